//! Passing each connection's bytes on, unchanged, in both directions.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use sledger_daemon::Outage;
use sledger_tap::{Budget, Conversation};

use super::record::Recorder;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const BUFFER_BYTES: usize = 32 << 10;

/// Whether connecting to `slurmdbd` would reach a listener at `own`.
pub fn reaches_listener(slurmdbd: &str, own: SocketAddr) -> bool {
    slurmdbd.to_socket_addrs().into_iter().flatten().any(|other| {
        other == own
            || own.ip().is_unspecified() && other.ip().is_loopback() && other.port() == own.port()
    })
}

pub fn accept_all(listener: &TcpListener, slurmdbd: &[String], recorder: &Recorder) {
    let (budget, outage) = (&Budget::default(), &Outage::new("forwarding"));
    thread::scope(|scope| {
        for client in listener.incoming() {
            let serve = |client| {
                thread::Builder::new().spawn_scoped(scope, move || match connect(slurmdbd) {
                    Ok(server) => {
                        outage.clear();
                        relay_connection(
                            &client,
                            &server,
                            Conversation::new(budget.clone()),
                            recorder,
                        );
                    }
                    Err(error) => outage.raise(format!("slurmdbd cannot be reached: {error}")),
                })
            };
            if let Err(error) = client.and_then(serve) {
                outage.raise(error);
                thread::sleep(Duration::from_millis(100));
            }
        }
    });
}

/// Names are looked up each time, since slurmdbd may move.
fn connect(slurmdbd: &[String]) -> io::Result<TcpStream> {
    let mut failure =
        io::Error::other("the host name in --slurmdbd does not resolve to an address");
    for address in slurmdbd.iter().filter_map(|name| name.to_socket_addrs().ok()).flatten() {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(server) => return Ok(server),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

fn relay_connection(
    client: &TcpStream,
    server: &TcpStream,
    conversation: Conversation,
    recorder: &Recorder,
) {
    let conversation = Mutex::new(conversation);
    let hear_client = |bytes: &[u8]| {
        let heard = conversation.lock().hear_client(bytes);
        heard.unwrap_or_else(|miss| recorder.miss(&miss));
    };
    let hear_slurmdbd = |bytes: &[u8]| {
        let heard = conversation.lock().hear_slurmdbd(bytes);
        match heard {
            Ok(accepted) => accepted.into_iter().for_each(|accepted| recorder.record(accepted)),
            Err(miss) => recorder.miss(&miss),
        }
    };
    thread::scope(|scope| {
        if thread::Builder::new()
            .spawn_scoped(scope, || forward_bytes(client, server, hear_client))
            .is_ok()
        {
            forward_bytes(server, client, hear_slurmdbd);
            // slurmdbd has stopped sending, so stop reading from the client too.
            let _ = client.shutdown(Shutdown::Read);
        }
    });
}

/// Copies bytes in one direction. A close or a failure is passed on, so each side sees what it
/// would without the tap.
fn forward_bytes(mut from: &TcpStream, mut to: &TcpStream, hear: impl Fn(&[u8])) {
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut copy = || {
        to.set_nodelay(true)?;
        loop {
            match from.read(&mut buffer) {
                Ok(0) => return to.shutdown(Shutdown::Write),
                Ok(length) => {
                    hear(&buffer[..length]);
                    to.write_all(&buffer[..length])?;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    };
    if copy().is_err() {
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    }
}

//! No caller can stall the others.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::daemon::Daemon;
use crate::support::{Ledger, assert_has, jobs};

/// More than a listener has room for.
const CROWD: usize = 300;

fn connect(address: &str, sent: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(sent).unwrap();
    stream
}

/// Logs in by PostgreSQL's protocol, and gives the connection or the server's refusal.
fn session(address: &str, token: &str) -> Result<TcpStream, String> {
    let sized = |body: &[u8]| [&(body.len() as u32 + 4).to_be_bytes(), body].concat();
    let mut stream = connect(address, &sized(b"\0\x03\0\0user\0ana\0\0"));
    loop {
        let mut head = [0; 5];
        stream.read_exact(&mut head).unwrap();
        let [kind, length @ ..] = head;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        stream.read_exact(&mut body).unwrap();
        match (kind, &body[..]) {
            (b'R', [0, 0, 0, 3]) => {
                let password = sized(format!("{token}\0").as_bytes());
                stream.write_all(&[b"p", &password[..]].concat()).unwrap();
            }
            (b'E', _) => return Err(String::from_utf8_lossy(&body).into()),
            (b'Z', _) => return Ok(stream),
            _ => {}
        }
    }
}

#[test]
fn queries_whose_callers_stop_reading_give_up_their_turns_and_lose_no_row() {
    let ledger = Ledger::with(&jobs(1..2));
    ledger.write("sledger.toml", "[sql]\nat_once = 2\ntimeout_s = 100000");
    let _server = Daemon::server(&mut ledger.command("serve --config sledger.toml"));
    let paused = [(); 2].map(|()| {
        let mut query =
            ledger.command("sql 'SELECT repeat(chr(120), 99) FROM range(200000)' --format csv");
        let mut caller = query.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(caller.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        (caller, lines)
    });

    assert_eq!(ledger.sql("SELECT 1"), ["1"]);

    for (mut caller, lines) in paused {
        assert_eq!(lines.count(), 200_000);
        assert!(caller.wait().unwrap().success());
    }
}

#[test]
fn unfinished_requests_keep_no_one_out() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = Daemon::server(&mut ledger.command("serve")).signed_in(&ledger.ok("login"));
    let address = server.url().replace("http://", "");

    for credential in ["guess", server.token()] {
        let head = format!(
            "POST /v1/sql HTTP/1.1\r\nHost: ledger\r\nAuthorization: Bearer {credential}\r\nContent-Length: 99\r\n\r\nSEL"
        );
        let _crowd = [(); CROWD].map(|()| connect(&address, head.as_bytes()));

        assert_eq!(server.get("/healthz").0, 200);
    }
}

#[test]
fn idle_sessions_keep_no_one_waiting() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = Daemon::server(&mut ledger.command("serve --postgres 127.0.0.1:0"))
        .signed_in(&ledger.ok("login"));
    let address = server.logged("SQL on postgresql://");
    let _silent = [(); CROWD].map(|()| connect(&address, b""));

    let _idle = [(); 64].map(|()| session(&address, server.token()).unwrap());

    assert_has(&session(&address, server.token()).unwrap_err(), "has 64 sessions");
    assert_has(&session(&address, "guess").unwrap_err(), "does not know this token");
    assert_eq!(server.get("/v1/clusters").0, 200);
}

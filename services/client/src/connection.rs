//! A conversation with a server on this host, over a Unix socket.

use std::fs::File;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use sledger_api::intake::{Channel, Order};
use sledger_api::{Error, Result};
use sledger_events::Additions;

use crate::frames::{Frames, MOST_FRAME_BYTES};
use crate::protocol::{Purpose, encode_order};

/// A server that is stopping has removed its sockets, and still has the ledger.
const PATIENCE: Duration = Duration::from_secs(60);

/// In a ledger's folder.
pub fn socket_name(may_write: bool) -> &'static str {
    if may_write { "write.sock" } else { "read.sock" }
}

/// A socket's path can have only about a hundred bytes, so a longer one goes through a descriptor.
pub fn with_short_path<T>(
    dir: &Path,
    name: &str,
    open: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    match dir.join(name) {
        path if path.as_os_str().len() < 100 => open(path),
        _ => File::open(dir)
            .and_then(|dir| open(format!("/proc/self/fd/{}/{name}", dir.as_raw_fd()).into())),
    }
}

pub struct Connection {
    pub answers: Frames,
    stream: UnixStream,
}

impl Connection {
    fn begin(mut stream: UnixStream, request: &[u8]) -> io::Result<Self> {
        // If the server has refused, its answer says why.
        let _ = stream.write_all(request);
        Ok(Self { answers: Frames::new(stream.try_clone()?, MOST_FRAME_BYTES), stream })
    }

    /// Says all that there is to say, and gives the answers.
    pub(crate) fn call(socket: &Path, request: &[u8]) -> io::Result<Frames> {
        let connection = Self::begin(UnixStream::connect(socket)?, request)?;
        let _ = connection.stream.shutdown(Shutdown::Write);
        Ok(connection.answers)
    }

    /// To the server of the ledger in `dir`. `None` if `is_served` says that it has none.
    pub fn to_folder(
        dir: &Path,
        must_write: bool,
        purpose: &Purpose,
        is_served: fn(&Path) -> bool,
    ) -> Result<Option<Self>> {
        let (name, began) = (socket_name(must_write), Instant::now());
        while is_served(dir) {
            match with_short_path(dir, name, UnixStream::connect) {
                Ok(stream) => return Ok(Some(Self::begin(stream, &purpose.encode()?)?)),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(Error::failed(format!("{}: {error}", dir.join(name).display())));
                }
                Err(error) if began.elapsed() > PATIENCE => {
                    return Err(Error::failed(format!(
                        "the server of {} does not answer ({error}). If it runs on another host, name it with --server",
                        dir.display()
                    )));
                }
                Err(_) => thread::sleep(Duration::from_millis(50)),
            }
        }
        Ok(None)
    }
}

/// For a connection whose purpose is `Purpose::Intake`.
impl Channel for Connection {
    fn send(&mut self, order: Order, additions: Additions) -> Result<Value> {
        // If the server has gone, the answer says so. A broken pipe would pass for our own.
        let _ = self.stream.write_all(&encode_order(&order, &additions)?);
        self.answers.value()
    }
}

//! The Unix sockets in a ledger's folder, and the frames that pass over them.
//!
//! A frame is a byte for its kind, its length in four, and its content. Who may connect is left to
//! the sockets' modes, so that the server admits those whom the folder would.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// It changes whenever what passes over the sockets does.
const PROTOCOL: u32 = 1;
const MAX_FRAME_BYTES: usize = 256 << 20;
/// A server that is stopping has removed its sockets, and still has the ledger.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A request or its answer, as JSON.
    Value,
    /// Journal entries' contents, as Avro.
    Contents,
    Stdout,
    Stderr,
    Progress,
    Failure,
}

/// What a connection is for. It is the first frame, after the protocol's number.
#[derive(Debug, Serialize, Deserialize)]
pub enum Purpose {
    /// A command line to run. Its output follows, and then its exit status.
    Command(serde_json::Value),
    /// The name of a snapshot, which stays until the connection is closed.
    Snapshot { may_lag: bool },
    /// Orders for an `Intake`, at this time.
    Intake(i64),
}

pub(crate) fn socket_name(may_write: bool) -> &'static str {
    if may_write { "write.sock" } else { "read.sock" }
}

/// A socket's path can have only about a hundred bytes, so a longer one goes through a descriptor.
pub(crate) fn with_short_path<T>(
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

/// The sending half of a connection, which threads can share.
#[derive(Clone)]
pub struct Replies(Arc<Mutex<UnixStream>>);

impl Replies {
    pub fn send(&self, kind: Frame, content: &[u8]) -> io::Result<()> {
        let length = u32::try_from(content.len()).map_err(io::Error::other)?;
        self.0.lock().write_all(&[&[kind as u8][..], &length.to_le_bytes(), content].concat())
    }

    pub fn send_value(&self, kind: Frame, value: &impl Serialize) -> io::Result<()> {
        self.send(kind, &serde_json::to_vec(value)?)
    }

    /// Sends whatever is written to it as frames of one kind.
    pub fn writer(&self, kind: Frame) -> impl Write + Send + use<> {
        FrameWriter(self.clone(), kind)
    }
}

struct FrameWriter(Replies, Frame);

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(1 << 20)];
        self.0.send(self.1, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Connection {
    input: BufReader<UnixStream>,
    pub replies: Replies,
}

impl Connection {
    pub(crate) fn new(stream: UnixStream) -> io::Result<Self> {
        Ok(Self {
            replies: Replies(Arc::new(Mutex::new(stream.try_clone()?))),
            input: BufReader::new(stream),
        })
    }

    /// A connection to the ledger's server; `None` if it has none.
    pub fn open(dir: &Path, must_write: bool, purpose: &Purpose) -> Result<Option<Self>> {
        let (name, began) = (socket_name(must_write), Instant::now());
        while sledger_ledger::is_served(dir) {
            match with_short_path(dir, name, UnixStream::connect) {
                Ok(stream) => {
                    let connection = Self::new(stream)?;
                    connection.replies.send_value(Frame::Value, &(PROTOCOL, purpose))?;
                    return Ok(Some(connection));
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    bail!("{}: {error}", dir.join(name).display())
                }
                Err(error) if began.elapsed() > PATIENCE => bail!(
                    "the server of {} does not answer ({error}). If it runs on another host, run this there",
                    dir.display()
                ),
                Err(_) => thread::sleep(Duration::from_millis(50)),
            }
        }
        Ok(None)
    }

    pub(crate) fn purpose(&mut self) -> Result<Purpose> {
        self.input.get_ref().set_read_timeout(Some(Duration::from_secs(10)))?;
        let (protocol, purpose): (u32, serde_json::Value) = self.value()?;
        anyhow::ensure!(
            protocol == PROTOCOL,
            "the server is of another version of sledger. Restart it"
        );
        self.input.get_ref().set_read_timeout(None)?;
        Ok(serde_json::from_value(purpose)?)
    }

    pub fn receive(&mut self) -> Result<(Frame, Vec<u8>)> {
        use Frame::*;
        let mut read = || {
            let mut head = [0; 5];
            self.input.read_exact(&mut head)?;
            let [kind, length @ ..] = head;
            let kind = [Value, Contents, Stdout, Stderr, Progress, Failure]
                .get(usize::from(kind))
                .copied();
            let length = Some(u32::from_le_bytes(length) as usize)
                .filter(|&length| length <= MAX_FRAME_BYTES);
            let (kind, length) = kind.zip(length).ok_or(io::ErrorKind::InvalidData)?;
            let mut content = vec![0; length];
            self.input.read_exact(&mut content).map(|()| (kind, content))
        };
        match read().map_err(|_| anyhow!("the server stopped before the command had finished"))? {
            (Failure, message) => bail!("{}", String::from_utf8_lossy(&message)),
            frame => Ok(frame),
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&self.receive()?.1)
            .context("a message between sledger and its server")
    }
}

//! What passes between a server, its callers and its workers, over any kind of connection.
//!
//! A frame is a byte for its kind, its length in four, and its content.

use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Forbidden;

/// It changes whenever what passes between a server and its callers does.
const PROTOCOL: u32 = 2;
pub(crate) const MOST_FRAME_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A request or its answer, as JSON.
    Value,
    /// Journal entries' contents, as Avro; or from a worker, PostgreSQL's rows.
    Contents,
    Stdout,
    Stderr,
    Progress,
    Failure,
    /// A failure for want of a role.
    Forbidden,
}

impl Frame {
    pub(crate) const HEAD_BYTES: usize = 5;

    /// Its kind, and the length of its content.
    pub(crate) fn decode([kind, length @ ..]: [u8; Self::HEAD_BYTES]) -> Option<(Self, usize)> {
        use Frame::{Contents, Failure, Forbidden, Progress, Stderr, Stdout, Value};
        let kinds = [Value, Contents, Stdout, Stderr, Progress, Failure, Forbidden];
        Some((*kinds.get(usize::from(kind))?, u32::from_le_bytes(length) as usize))
    }

    pub(crate) fn encode(self, content: &[u8]) -> io::Result<Vec<u8>> {
        let length = u32::try_from(content.len()).map_err(io::Error::other)?;
        Ok([&[self as u8][..], &length.to_le_bytes(), content].concat())
    }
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

impl Purpose {
    pub(crate) fn encode(&self) -> io::Result<Vec<u8>> {
        Frame::Value.encode(&serde_json::to_vec(&(PROTOCOL, self))?)
    }
}

type Sender = dyn Fn(Frame, &[u8]) -> io::Result<()> + Send + Sync;

/// Where frames go. Threads can share it.
#[derive(Clone)]
pub struct Replies(Arc<Sender>);

impl Replies {
    pub(crate) fn new(
        send: impl Fn(Frame, &[u8]) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(send))
    }

    pub(crate) fn to(out: impl Write + Send + 'static) -> Self {
        let out = Mutex::new(out);
        Self::new(move |kind, content| {
            let mut out = out.lock();
            out.write_all(&kind.encode(content)?).and_then(|()| out.flush())
        })
    }

    pub fn send(&self, kind: Frame, content: &[u8]) -> io::Result<()> {
        self.0(kind, content)
    }

    pub fn send_value(&self, kind: Frame, value: &impl Serialize) -> io::Result<()> {
        self.send(kind, &serde_json::to_vec(value)?)
    }

    pub(crate) fn send_failure(&self, error: &anyhow::Error) {
        let kind = if error.is::<Forbidden>() { Frame::Forbidden } else { Frame::Failure };
        let _ = self.send(kind, format!("{error:#}").as_bytes());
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

    /// An empty frame, which fails if no one is listening any more.
    fn flush(&mut self) -> io::Result<()> {
        self.0.send(self.1, &[])
    }
}

/// The other side went away, or sent what is no frame.
#[derive(Debug, thiserror::Error)]
#[error("the server stopped before the command had finished")]
pub(crate) struct CutOff;

/// Where frames come from.
pub struct Frames {
    input: BufReader<Box<dyn Read + Send>>,
    most_bytes: usize,
}

impl Frames {
    pub(crate) fn new(input: impl Read + Send + 'static, most_bytes: usize) -> Self {
        Self { input: BufReader::new(Box::new(input)), most_bytes }
    }

    pub(crate) fn purpose(&mut self) -> Result<Purpose> {
        let (protocol, purpose): (u32, serde_json::Value) = self.value()?;
        ensure!(
            protocol == PROTOCOL,
            "the server is of another version of sledger. Use one version, and restart it"
        );
        Ok(serde_json::from_value(purpose)?)
    }

    /// A `Failure` is an error.
    pub fn receive(&mut self) -> Result<(Frame, Vec<u8>)> {
        let mut head = [0; Frame::HEAD_BYTES];
        self.input.read_exact(&mut head).map_err(|_| CutOff)?;
        let (kind, length) = Frame::decode(head).ok_or(CutOff)?;
        ensure!(
            length <= self.most_bytes,
            "a message of {length} bytes is over the limit of {}",
            self.most_bytes
        );
        let mut content = vec![0; length];
        self.input.read_exact(&mut content).map_err(|_| CutOff)?;
        match kind {
            Frame::Failure => bail!("{}", String::from_utf8_lossy(&content)),
            Frame::Forbidden => bail!(Forbidden(String::from_utf8_lossy(&content).into())),
            kind => Ok((kind, content)),
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&self.receive()?.1)
            .context("a message between sledger and its server")
    }
}

//! What passes between a server, its callers and its workers, over any kind of connection.
//!
//! A frame is a byte for its kind, its length in four, and its content.

use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sledger_api::{Error, Result};

pub const MOST_FRAME_BYTES: usize = 256 << 20;

/// Every release must read `Value` and `Refusal` alike, so that one can turn another away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A request or its answer, as JSON.
    Value = 0,
    /// The events and notes of an order, as Avro.
    Additions = 1,
    Bytes = 2,
    /// A `Warning`, as JSON.
    Warning = 3,
    Progress = 4,
    /// A sentence, for a caller whose release is not yet known to be the server's.
    Refusal = 5,
    /// An `Error`, as JSON.
    Error = 6,
    /// A batch of a table, in Arrow's IPC format.
    Rows = 7,
    EndOfTable = 8,
}

impl Frame {
    pub const HEAD_BYTES: usize = 5;

    /// Its kind, and the length of its content.
    pub fn decode([kind, length @ ..]: [u8; Self::HEAD_BYTES]) -> Option<(Self, usize)> {
        use Frame::{Additions, Bytes, EndOfTable, Error, Progress, Refusal, Rows, Value, Warning};
        let kinds = [Value, Additions, Bytes, Warning, Progress, Refusal, Error, Rows, EndOfTable];
        Some((*kinds.get(usize::from(kind))?, u32::from_le_bytes(length) as usize))
    }

    pub fn encode(self, content: &[u8]) -> io::Result<Vec<u8>> {
        let length = u32::try_from(content.len()).map_err(io::Error::other)?;
        Ok([&[self as u8][..], &length.to_le_bytes(), content].concat())
    }
}

type Sender = dyn Fn(Frame, &[u8]) -> io::Result<()> + Send + Sync;

/// Where frames go. Threads can share it.
#[derive(Clone)]
pub struct Replies(Arc<Sender>);

impl Replies {
    pub fn new(send: impl Fn(Frame, &[u8]) -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(send))
    }

    pub fn to(out: impl Write + Send + 'static) -> Self {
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

    /// The last frame of an answer. If it cannot be sent, no one is left to tell.
    pub fn conclude(&self, outcome: &Result<impl Serialize>) {
        let _ = match outcome {
            Ok(answer) => self.send_value(Frame::Value, answer),
            Err(error) => self.send_value(Frame::Error, error),
        };
    }

    pub fn refuse(&self, error: &Error) {
        let _ = self.send(Frame::Refusal, error.sentence().as_bytes());
    }

    /// Sends whatever is written to it as `Bytes`.
    pub fn writer(&self) -> impl Write + Send + use<> {
        ByteFrames(self.clone())
    }
}

struct ByteFrames(Replies);

impl Write for ByteFrames {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(1 << 20)];
        self.0.send(Frame::Bytes, bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where frames come from.
pub struct Frames {
    input: BufReader<Box<dyn Read + Send>>,
    most_bytes: usize,
}

impl Frames {
    pub fn new(input: impl Read + Send + 'static, most_bytes: usize) -> Self {
        Self { input: BufReader::new(Box::new(input)), most_bytes }
    }

    /// An `Error` or a `Refusal` is returned as an error. So is `Error::CutOff`, if the other side
    /// has gone away or has sent what is no frame.
    pub fn receive(&mut self) -> Result<(Frame, Vec<u8>)> {
        let mut head = [0; Frame::HEAD_BYTES];
        self.input.read_exact(&mut head).map_err(|_| Error::CutOff)?;
        let (kind, length) = Frame::decode(head).ok_or(Error::CutOff)?;
        if length > self.most_bytes {
            return Err(Error::MessageTooLarge { bytes: length, most_bytes: self.most_bytes });
        }
        let mut content = vec![0; length];
        self.input.read_exact(&mut content).map_err(|_| Error::CutOff)?;
        match kind {
            Frame::Refusal => Err(Error::failed(String::from_utf8_lossy(&content))),
            Frame::Error => Err(from_json(&content)?),
            kind => Ok((kind, content)),
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        from_json(&self.receive()?.1)
    }
}

pub fn from_json<T: DeserializeOwned>(content: &[u8]) -> Result<T> {
    let unreadable = |error| {
        Error::failed(format!("a message between sledger and its server cannot be read: {error}"))
    };
    serde_json::from_slice(content).map_err(unreadable)
}

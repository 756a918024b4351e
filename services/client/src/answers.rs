//! A `Listener` across a connection: the server's end makes frames of what it hears, and the
//! caller's end passes them on.

use std::io;

use serde::de::DeserializeOwned;
use sledger_api::{Error, Listener, Result, Warning};
use sledger_tables::{RecordBatch, decode_batch, encode_batch};

use crate::frames::{Frame, Frames, Replies, from_json};

/// Gives `listener` all that comes before the answer.
pub fn read_answer<T: DeserializeOwned>(mut frames: Frames, listener: &dyn Listener) -> Result<T> {
    loop {
        match frames.receive()? {
            (Frame::Bytes, piece) => listener.bytes(&piece)?,
            (Frame::Rows, batch) => listener.rows(decode_batch(&batch).map_err(Error::failed)?)?,
            (Frame::EndOfTable, _) => listener.end_of_table()?,
            (Frame::Warning, warning) => listener.warning(from_json(&warning)?),
            (Frame::Progress, progress) => {
                let (task, done, total): (String, _, _) = from_json(&progress)?;
                listener.progress(&task, done, total);
            }
            (_, answer) => return from_json(&answer),
        }
    }
}

/// If a warning cannot be sent then neither can the answer, so no answer arrives without its warnings.
impl Listener for Replies {
    fn warning(&self, warning: Warning) {
        let _ = self.send_value(Frame::Warning, &warning);
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        let _ = self.send_value(Frame::Progress, &(task, done, total));
    }

    fn rows(&self, batch: RecordBatch) -> io::Result<()> {
        self.send(Frame::Rows, &encode_batch(&batch).map_err(io::Error::other)?)
    }

    fn end_of_table(&self) -> io::Result<()> {
        self.send(Frame::EndOfTable, &[])
    }

    fn bytes(&self, piece: &[u8]) -> io::Result<()> {
        self.send(Frame::Bytes, piece)
    }
}

//! How any request is asked and answered.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sledger_tables::RecordBatch;

use crate::warning::Warning;

pub trait Request: Serialize + DeserializeOwned {
    /// Tells a server which request it has been sent.
    const NAME: &'static str;
    type Answer: Serialize + DeserializeOwned;
}

/// The answer of a request whose rows have gone to the `Listener`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rows;

/// The answer of a request whose bytes have gone to the `Listener`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bytes;

/// Takes what arrives before the answer. If it fails, the request ends with that failure.
pub trait Listener: Send + Sync {
    fn warning(&self, warning: Warning);

    /// `total` is 0 if it is unknown.
    fn progress(&self, task: &str, done: u64, total: u64);

    /// A table has at least one batch, which may be empty, so that its columns are always known.
    fn rows(&self, batch: RecordBatch) -> io::Result<()>;

    fn end_of_table(&self) -> io::Result<()>;

    /// An empty piece only asks whether anyone is still listening.
    fn bytes(&self, piece: &[u8]) -> io::Result<()>;
}

/// Names a request's answer.
macro_rules! answered_by {
    ($request:ident => $answer:ty) => {
        impl $crate::request::Request for $request {
            const NAME: &'static str = stringify!($request);
            type Answer = $answer;
        }
    };
}
pub(crate) use answered_by;

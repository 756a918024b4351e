//! Letting an asynchronous task have the frames of work that needs a thread.

use std::io;

use sledger_client::frames::{Frame, Replies};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::limits::LONGEST_STALL;

pub type Answers = mpsc::Receiver<(Frame, Vec<u8>)>;

pub fn on_a_thread(work: impl FnOnce(&Replies) + Send + 'static) -> Answers {
    let ((sender, answers), runtime) = (mpsc::channel(4), Handle::current());
    let replies = Replies::new(move |kind, content| {
        let sent = runtime.block_on(sender.send_timeout((kind, content.to_vec()), LONGEST_STALL));
        sent.map_err(|error| match error {
            mpsc::error::SendTimeoutError::Timeout(_) => io::ErrorKind::TimedOut.into(),
            mpsc::error::SendTimeoutError::Closed(_) => io::ErrorKind::BrokenPipe.into(),
        })
    });
    tokio::task::spawn_blocking(move || work(&replies));
    answers
}

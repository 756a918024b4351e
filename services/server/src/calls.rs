//! Answering a caller who is known, on a thread of their own, however they have come.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use sledger_daemon::config::Role;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::{Frame, Frames, Identity, Purpose, Replies, Server, intake};

/// A caller who reads nothing for this long would keep the store from folding in its log.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(600);
/// So that no user takes up a whole listener. The dashboard asks for a dozen things at once.
const CALLS_OF_A_USER: usize = 16;

/// A command's exit status if the caller's role is not enough for it.
pub const FORBIDDEN: u8 = 4;

/// A command line to run.
pub struct Call {
    pub server: Arc<Server>,
    pub identity: Identity,
    pub request: Request,
    pub replies: Replies,
}

pub enum Request {
    /// From another `sledger`.
    Relayed(serde_json::Value),
    /// From a route of the HTTP API.
    Routed { words: Vec<String>, zone: crate::Zone, query: Option<String> },
}

/// Runs a command, and gives its exit status.
pub type Handler = fn(Call) -> u8;

/// How many calls each user has going.
#[derive(Default)]
pub(crate) struct Crowd(Mutex<HashMap<String, Arc<()>>>);

impl Crowd {
    /// The call counts for as long as the result is held.
    pub fn join(&self, identity: &Identity) -> Result<Arc<()>> {
        let mut calls = self.0.lock();
        calls.retain(|_, held| Arc::strong_count(held) > 1);
        let held = calls.entry(identity.login.clone()).or_default();
        ensure!(
            identity.role > Role::User || Arc::strong_count(held) <= CALLS_OF_A_USER,
            "{} has {CALLS_OF_A_USER} commands running. Wait for one to end",
            identity.login
        );
        Ok(held.clone())
    }
}

impl Server {
    pub(crate) fn talk(
        self: &Arc<Self>,
        identity: Identity,
        mut requests: Frames,
        replies: &Replies,
    ) {
        let talk = || {
            let _counted = self.crowd.join(&identity)?;
            match requests.purpose()? {
                Purpose::Command(invocation) => {
                    self.run(identity, Request::Relayed(invocation), replies)?
                }
                Purpose::Snapshot { may_lag } => {
                    identity.require(Role::Analyst)?;
                    let snapshot = self.live.snapshot(may_lag)?;
                    let name = snapshot.path.file_name().unwrap_or_default().to_string_lossy();
                    replies.send_value(Frame::Value, &name)?;
                    let _ = requests.receive();
                }
                Purpose::Intake(now) => {
                    identity.require(Role::Operator)?;
                    intake::take_orders(&mut requests, replies, self, now)?;
                }
            }
            anyhow::Ok(())
        };
        talk().unwrap_or_else(|error| replies.send_failure(&error));
    }

    pub(crate) fn run(
        self: &Arc<Self>,
        identity: Identity,
        request: Request,
        replies: &Replies,
    ) -> io::Result<()> {
        let status = (self.handler)(Call {
            server: self.clone(),
            identity,
            request,
            replies: replies.clone(),
        });
        replies.send_value(Frame::Value, &status)
    }
}

pub(crate) type Answers = mpsc::Receiver<(Frame, Vec<u8>)>;

/// Lets a task have the frames of work that needs a thread.
pub(crate) fn on_a_thread(work: impl FnOnce(&Replies) -> Result<()> + Send + 'static) -> Answers {
    let ((sender, answers), runtime) = (mpsc::channel(4), Handle::current());
    let replies = Replies::new(move |kind, content| {
        let sent = runtime.block_on(sender.send_timeout((kind, content.to_vec()), LONGEST_STALL));
        sent.map_err(|error| match error {
            mpsc::error::SendTimeoutError::Timeout(_) => io::ErrorKind::TimedOut.into(),
            mpsc::error::SendTimeoutError::Closed(_) => io::ErrorKind::BrokenPipe.into(),
        })
    });
    tokio::task::spawn_blocking(move || {
        work(&replies).unwrap_or_else(|error| replies.send_failure(&error))
    });
    answers
}

//! Answering a caller who is known, on a thread of their own, however they have come.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use sledger_daemon::config::Role;
use sledger_reports::printable;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::frames::CutOff;
use crate::{Frame, Frames, Identity, Purpose, Replies, Server, intake};

/// A caller who reads nothing for this long is taken to have gone.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(600);
/// So that no user takes up a whole listener. The dashboard asks for a dozen things at once.
const CALLS_OF_A_USER: usize = 16;
const CALLS_OF_ANYONE_ELSE: usize = 64;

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

/// How many calls, or sessions, each caller has going.
#[derive(Default)]
pub(crate) struct Crowd(Mutex<HashMap<String, Arc<()>>>);

/// A call counts for as long as this is held.
pub(crate) type Counted = Arc<Arc<()>>;

impl Crowd {
    pub fn join(&self, identity: &Identity) -> Result<Counted> {
        let most = if identity.role == Role::User { CALLS_OF_A_USER } else { CALLS_OF_ANYONE_ELSE };
        self.join_up_to(most, "commands running", identity)
    }

    pub fn join_up_to(&self, most: usize, what: &str, identity: &Identity) -> Result<Counted> {
        let mut calls = self.0.lock();
        calls.retain(|_, held| Arc::strong_count(held) > 1);
        let held = calls.entry(identity.login.clone()).or_default();
        ensure!(
            Arc::strong_count(held) <= most,
            "{} has {most} {what}. Wait for one to end",
            identity.login
        );
        Ok(Arc::new(held.clone()))
    }
}

/// Its caller is told too, and may be the only other one to know.
pub fn log_failure(login: &str, what: &str, error: &anyhow::Error) {
    tracing::warn!("{what} failed for {}: {}", printable(login), printable(&format!("{error:#}")));
}

impl Server {
    pub(crate) fn talk(
        self: &Arc<Self>,
        identity: Identity,
        mut requests: Frames,
        replies: &Replies,
    ) {
        let (login, mut what) = (identity.login.clone(), "a call");
        let talk = || {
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
                    what = "an import or a collection";
                    identity.require(Role::Operator)?;
                    intake::take_orders(&mut requests, replies, self, now)?;
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = talk() {
            let has_gone = error.is::<CutOff>()
                || error
                    .downcast_ref::<io::Error>()
                    .is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe);
            if !has_gone {
                log_failure(&login, what, &error);
            }
            replies.send_failure(&error);
        }
    }

    pub(crate) fn run(
        self: &Arc<Self>,
        identity: Identity,
        request: Request,
        replies: &Replies,
    ) -> io::Result<()> {
        let status = self.backlogs.through(replies, |replies| {
            (self.handler)(Call {
                server: self.clone(),
                identity,
                request,
                replies: replies.clone(),
            })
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

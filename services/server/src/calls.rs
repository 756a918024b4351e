//! Asking the service for a caller who is known, however they have come.

use std::sync::Arc;

use serde::Serialize;
use sledger_api::intake::Order;
use sledger_api::{Clock, Error, ErrorClass, Identity, Listener, Result, Role, Zone};
use sledger_client::frames::{Frames, Replies};
use sledger_client::protocol::{Purpose, Question, read_order};
use sledger_service::host::{Host, Server as _};
use sledger_service::intake::carry_out;
use sledger_service::{Call, Caller, ask_by_name, classify};
use sledger_slurm::time::UnixSeconds;
use sledger_words::printable;

use crate::server::Server;

/// A caller, with their time zone as they have sent it.
pub struct RemoteCaller {
    pub caller: Caller,
    zone: Zone,
}

impl RemoteCaller {
    /// At the server's time.
    pub fn new(identity: Identity, zone: Zone, server: &Server) -> Result<Self> {
        let unknown = |_| Error::invalid("tz", "it is not a time zone such as Europe/Berlin");
        let clock = Clock::real(zone.load().map_err(unknown)?);
        let clock = Clock { is_fixed: false, ..clock.fixed_at(server.now())? };
        Ok(Self { caller: Caller { identity, acting_for: None, clock }, zone })
    }

    /// Runs `ask` at its own pace, however slowly `replies` are read, and sends its outcome last.
    /// `listener` makes what takes the rest. `what` names the request in the log.
    pub fn answer<T: Serialize>(
        self,
        what: &str,
        server: &Server,
        replies: &Replies,
        listener: impl FnOnce(Replies) -> Arc<dyn Listener>,
        ask: impl FnOnce(&Call<'_>, &Replies) -> Result<T>,
    ) {
        let (login, host) =
            (self.caller.identity.login.clone(), Host::Server { server, zone: &self.zone });
        let outcome = server.backlogs.through(replies, |replies| {
            ask(&Call::new(host, self.caller, listener(replies.clone())), replies)
        });
        replies.conclude(&outcome.inspect_err(|error| log_failure(&login, what, error)));
    }
}

/// For a caller who takes frames as they are.
pub fn as_frames(replies: Replies) -> Arc<dyn Listener> {
    Arc::new(replies)
}

/// Its caller is told too, and may be the only other one to know.
fn log_failure(login: &str, what: &str, error: &Error) {
    let is_refusal = matches!(error.class(), ErrorClass::WrongRequest | ErrorClass::Forbidden);
    if !is_refusal && !matches!(error, Error::OutputClosed | Error::CutOff) {
        tracing::warn!(
            "{} failed for {}: {}",
            printable(what),
            printable(login),
            printable(&error.sentence())
        );
    }
}

/// The whole conversation with another `sledger`.
pub fn talk(server: &Server, identity: Identity, mut requests: Frames, replies: &Replies) {
    let login = identity.login.clone();
    let (what, outcome) = match Purpose::read(&mut requests) {
        Ok(Purpose::Ask(question)) => ("a request", ask(server, identity, question, replies)),
        Ok(Purpose::Snapshot { may_lag }) => {
            ("a snapshot", lend_snapshot(server, &identity, may_lag, requests, replies))
        }
        Ok(Purpose::Intake(now)) => {
            ("an import or a collection", take_orders(server, &identity, now, requests, replies))
        }
        Err(error) => {
            log_failure(&login, "a call", &error);
            return replies.refuse(&error);
        }
    };
    if let Err(error) = outcome {
        log_failure(&login, what, &error);
        replies.conclude(&Err::<(), _>(error));
    }
}

fn ask(server: &Server, identity: Identity, question: Question, replies: &Replies) -> Result<()> {
    let Question { name, request, fixed_now, zone, acting_for } = question;
    let mut remote = RemoteCaller::new(identity, zone, server)?;
    remote.caller.acting_for = acting_for;
    if let Some(now) = fixed_now {
        remote.caller.clock = remote.caller.clock.fixed_at(now)?;
    }
    remote.answer(&name, server, replies, as_frames, |call, _| ask_by_name(&name, request, call));
    Ok(())
}

fn lend_snapshot(
    server: &Server,
    identity: &Identity,
    may_lag: bool,
    mut requests: Frames,
    replies: &Replies,
) -> Result<()> {
    identity.require(Role::Analyst)?;
    let snapshot = server.live.snapshot(may_lag).map_err(|error| classify(error.into()))?;
    replies.conclude(&Ok(snapshot.path.file_name().unwrap_or_default().to_string_lossy()));
    // The copy is kept until the caller closes the connection.
    let _ = requests.receive();
    Ok(())
}

/// Others get their turns between orders, so a slow source holds up no one.
fn take_orders(
    server: &Server,
    identity: &Identity,
    now: UnixSeconds,
    mut requests: Frames,
    replies: &Replies,
) -> Result<()> {
    identity.require(Role::Operator)?;
    let mut take = || {
        while let Some((order, additions)) = read_order(&mut requests)? {
            let additions = server.without_dropped_fields(additions);
            let answer = match order {
                Order::Erase => {
                    let outcome = server.live.erase(additions.events, &Default::default());
                    outcome
                        .map(|()| serde_json::Value::Null)
                        .map_err(|error| classify(error.into()))?
                }
                order => carry_out(order, additions, &mut server.live.write(now))?,
            };
            replies.conclude(&Ok(answer));
        }
        Ok(())
    };
    // What came before an interruption is kept, and must show.
    take().and(server.live.write(now).close().map_err(|error| classify(error.into())))
}

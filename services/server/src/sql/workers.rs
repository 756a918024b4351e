//! Finding or starting a process for a query, and passing on its answer.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context as _, Result, bail};
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use sledger_api::requests::{RunSql, SqlEncoding};
use sledger_api::{Error, Zone};
use sledger_client::frames::{Frame, Frames, Replies};
use sledger_daemon::config::Sql;
use sledger_ledger::Live;
use sledger_query::Query;
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Turns;

use super::worker::{self, Job};

/// A worker sends text in smaller pieces, so this bounds only a row for PostgreSQL's clients.
const MOST_ANSWER_BYTES: usize = 32 << 20;

pub struct Workers {
    limits: Sql,
    turns: Turns,
    /// The longest idle first. Together with those at work, they are never more than may run at once.
    idle: Mutex<Vec<Worker>>,
    at_work: Mutex<usize>,
}

/// Killed when dropped.
struct Worker {
    process: Child,
    orders: Replies,
    answers: Frames,
    started_at: Instant,
    /// It runs no other caller's queries, and has no other copy of the store.
    caller: UserName,
    snapshot: PathBuf,
    zone: Zone,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// This very program, even if an upgrade has replaced its file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

impl Worker {
    fn start(caller: &UserName, snapshot: &Path, zone: &Zone) -> Result<Self> {
        let mut command = Command::new(own_program()?);
        command
            .arg(worker::COMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // It gets no secret of the server's. The allocator's first gigabyte would count as used.
        let needed = std::env::vars_os().filter(|(name, _)| {
            name == "TZDIR" || name.to_string_lossy().ends_with("LIBRARY_PATH")
        });
        command.env_clear().envs(needed).env("TZ", "UTC").env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let mut process = command.spawn().context("starting a process for the query")?;
        let (stdin, stdout) =
            process.stdin.take().zip(process.stdout.take()).context("it has no pipes")?;
        Ok(Self {
            process,
            orders: Replies::to(stdin),
            answers: Frames::new(stdout, MOST_ANSWER_BYTES),
            started_at: Instant::now(),
            caller: caller.clone(),
            snapshot: snapshot.into(),
            zone: zone.clone(),
        })
    }

    /// Gives whether it stays for another query.
    fn pass_on(&mut self, limits: Sql, take: &dyn Fn(&[u8]) -> io::Result<()>) -> Result<bool> {
        loop {
            match self.answers.receive() {
                Ok((Frame::Value, _)) => return Ok(true),
                Ok((_, piece)) => take(&piece)?,
                Err(Error::CutOff) => break,
                Err(error) => bail!(error),
            }
        }
        match self.process.wait()? {
            status if status.success() => Ok(false),
            status
                if status.signal() == Some(Signal::SIGALRM as i32)
                    || status.code() == Some(worker::TIMED_OUT) =>
            {
                bail!(Error::QueryTimedOut { limit_s: limits.timeout_s.get() })
            }
            status => bail!(Error::QueryOutOfMemory {
                ending: status.to_string(),
                limit_mib: limits.memory_mib.get()
            }),
        }
    }
}

impl Workers {
    pub fn new(limits: Sql) -> Self {
        let (idle, at_work) = Default::default();
        Self { limits, turns: Turns::new(limits.at_once.get() as usize), idle, at_work }
    }

    /// Ends those that may be given no more queries.
    pub fn dismiss_old(&self) {
        self.idle.lock().retain(|it| it.started_at.elapsed().as_secs() < worker::STAYS_S.into());
    }

    /// Gives `take` the pieces of the answer. It also gets an empty one every second, and ends the
    /// query by failing.
    pub fn run(
        &self,
        (request, caller): (&RunSql, &UserName),
        (zone, now): (&Zone, UnixSeconds),
        live: &Live,
        take: &dyn Fn(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        let _turn = self.turns.wait();
        take(&[])?;
        let snapshot = live.snapshot(true)?;
        // Balances are worked out as a worker starts, for that moment.
        let may_share = matches!(request.encoding, SqlEncoding::Postgres { .. })
            && !Query::may_name_budgets(&request.sql);
        let ready = self.make_room(|it| {
            may_share && it.caller == *caller && it.snapshot == snapshot.path && it.zone == *zone
        });
        let work = || {
            // If it has died, its status says so.
            let mut worker = match ready {
                Some(worker) => {
                    let _ = worker.orders.send_value(Frame::Value, request);
                    worker
                }
                None => {
                    let (worker, Sql { timeout_s, memory_mib, .. }) =
                        (Worker::start(caller, &snapshot.path, zone)?, self.limits);
                    let (store, zone, request) =
                        (snapshot.path.clone().into(), zone.clone(), request.clone());
                    let job = Job {
                        store,
                        timeout_s: timeout_s.get(),
                        memory_mib: memory_mib.get(),
                        zone,
                        now,
                        request,
                    };
                    let _ = worker.orders.send_value(Frame::Value, &job);
                    worker
                }
            };
            anyhow::Ok((worker.pass_on(self.limits, take)? && may_share).then_some(worker))
        };
        let outcome = work();
        *self.at_work.lock() -= 1;
        self.idle.lock().extend(outcome?);
        Ok(())
    }

    /// Counts one more at work. Gives an idle one that will do, or else ends one that is in the way.
    fn make_room(&self, will_do: impl Fn(&Worker) -> bool) -> Option<Worker> {
        self.dismiss_old();
        let (mut idle, mut at_work) = (self.idle.lock(), self.at_work.lock());
        *at_work += 1;
        let ready = idle.iter().rposition(will_do).map(|at| idle.remove(at));
        let surplus = (idle.len() + *at_work)
            .saturating_sub(self.limits.at_once.get() as usize)
            .min(idle.len());
        idle.drain(..surplus);
        ready
    }
}

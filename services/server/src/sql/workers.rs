//! Starting a process for a query, and passing on its answer.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, bail};
use nix::sys::signal::Signal;
use sledger_api::requests::RunSql;
use sledger_api::{Error, Zone};
use sledger_client::frames::{Frame, Frames, Replies};
use sledger_daemon::config::Sql;
use sledger_ledger::Live;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Turns;

use super::worker::{self, Job};

/// A worker sends text in smaller pieces, so this bounds only a row for PostgreSQL's clients.
const MOST_ANSWER_BYTES: usize = 32 << 20;

pub struct Workers {
    limits: Sql,
    turns: Turns,
}

/// Killed when dropped.
struct Worker(Child);

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// This very program, even if an upgrade has replaced its file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

impl Workers {
    pub fn new(limits: Sql) -> Self {
        Self { limits, turns: Turns::new(limits.at_once.get() as usize) }
    }

    /// Gives `take` the pieces of the answer. It also gets an empty one every second, and ends the
    /// query by failing.
    pub fn run(
        &self,
        request: &RunSql,
        (zone, now): (&Zone, UnixSeconds),
        live: &Live,
        take: &dyn Fn(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        let (_turn, Sql { timeout_s, memory_mib, .. }) = (self.turns.wait(), self.limits);
        take(&[])?;
        let snapshot = live.snapshot(true)?;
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
        let mut worker = Worker(command.spawn().context("starting a process for the query")?);

        let (stdin, stdout) =
            worker.0.stdin.take().zip(worker.0.stdout.take()).context("it has no pipes")?;
        let job = Job {
            store: snapshot.path.clone().into(),
            timeout_s: timeout_s.get(),
            memory_mib: memory_mib.get(),
            zone: zone.clone(),
            now,
            request: request.clone(),
        };
        // If it has died, its status says so.
        let _ = Replies::to(stdin).send_value(Frame::Value, &job);
        let mut answers = Frames::new(stdout, MOST_ANSWER_BYTES);
        loop {
            match answers.receive() {
                Ok((_, piece)) => take(&piece)?,
                Err(Error::CutOff) => break,
                Err(error) => bail!(error),
            }
        }
        match worker.0.wait()? {
            status if status.success() => Ok(()),
            status if status.signal() == Some(Signal::SIGALRM as i32) => {
                bail!(Error::QueryTimedOut { limit_s: timeout_s.get() })
            }
            status => bail!(Error::QueryOutOfMemory {
                ending: status.to_string(),
                limit_mib: memory_mib.get()
            }),
        }
    }
}

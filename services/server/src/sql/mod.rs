//! Callers' own SQL. DuckDB's switches do not contain it, so each query gets a process of its own,
//! over a snapshot, and the server only passes on what that prints.

mod sandbox;
pub mod worker;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, bail};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};
use sledger_daemon::config::Sql;
use sledger_reports::table::Format;
use sledger_store::Parameter;

use crate::frames::CutOff;
use crate::{Frame, Frames, Replies, Server, Zone};

/// A worker sends text in smaller pieces, so this bounds only a row for PostgreSQL's clients.
const MOST_ANSWER_BYTES: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    pub parameters: Vec<Parameter>,
    pub shape: Shape,
}

/// How an answer is wanted.
#[derive(Serialize, Deserialize)]
pub enum Shape {
    /// As `Stdout`.
    Table { format: Format, zone: Zone, is_at_terminal: bool },
    /// As PostgreSQL's columns in a `Value`, and then its rows in `Contents`. With one flag for each
    /// column, or one for all, or none.
    Rows { is_binary: Vec<bool> },
    /// As those columns alone, and then the number of parameters.
    Columns,
}

/// All that a worker is told.
#[derive(Serialize, Deserialize)]
struct Job {
    store: std::ffi::OsString,
    timeout_s: u32,
    memory_mib: u32,
    query: Query,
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

impl Server {
    /// Gives `take` the answer's frames. It also gets an empty `Stdout` every second, and ends the
    /// query by failing.
    pub fn query(
        &self,
        query: Query,
        mut take: impl FnMut(Frame, &[u8]) -> io::Result<()>,
    ) -> Result<()> {
        let (_turn, Sql { timeout_s, memory_mib, .. }) = (self.sql_turns.wait(), self.sql);
        take(Frame::Stdout, &[])?;
        let snapshot = self.live.snapshot(true)?;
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
            query,
        };
        // If it has died, its status says so.
        let _ = Replies::to(stdin).send_value(Frame::Value, &job);
        let mut answers = Frames::new(stdout, MOST_ANSWER_BYTES);
        loop {
            match answers.receive() {
                Ok((kind, content)) => take(kind, &content)?,
                Err(error) if error.is::<CutOff>() => break,
                Err(error) => return Err(error),
            }
        }
        match worker.0.wait()? {
            status if status.success() => Ok(()),
            status if status.signal() == Some(Signal::SIGALRM as i32) => {
                bail!(
                    "the query took longer than the server's limit of {timeout_s} s. Narrow it, or run it on `sledger export`"
                )
            }
            status => bail!(
                "the query's process ended ({status}), most likely at the server's limit of {memory_mib} MiB of memory"
            ),
        }
    }
}

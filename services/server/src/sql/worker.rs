//! The process that runs a query. Starting one takes longer than a small query does, so one that has
//! only read for a client of PostgreSQL's stays for a while, to run that caller's next.

use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sledger_api::requests::{RunSql, SqlEncoding};
use sledger_api::{Error, Result, Zone};
use sledger_client::frames::{Frame, Frames, MOST_FRAME_BYTES, Replies};
use sledger_query::{AsPostgres, Query};
use sledger_service::sql::{query_error, write_table};
use sledger_slurm::time::UnixSeconds;
use sledger_store::Store;

use super::{postgres_answer, sandbox};

/// The only argument of a worker's command line.
pub const COMMAND: &str = "sql-worker";
/// For how long after its start a worker may be given another query.
pub(super) const STAYS_S: u32 = 60;
pub(super) const TIMED_OUT: i32 = 124;

/// All that a worker is told at first. Each later query is only a `RunSql`.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub store: OsString,
    pub timeout_s: u32,
    pub memory_mib: u32,
    pub zone: Zone,
    pub now: UnixSeconds,
    pub request: RunSql,
}

/// Takes its work from standard input, answers on standard output, and ends the process.
pub fn work() -> ! {
    let (replies, mut orders) =
        (Replies::to(io::stdout()), Frames::new(io::stdin(), MOST_FRAME_BYTES));
    if let Err(error) = orders.value().and_then(|job| run(job, &mut orders, &replies)) {
        let _ = replies.send_value(Frame::Error, &error);
    }
    // Not while the other thread is in the middle of a frame.
    let _stdout = io::stdout().lock();
    std::process::exit(0)
}

fn run(job: Job, orders: &mut Frames, replies: &Replies) -> Result<()> {
    let Job { store, timeout_s, memory_mib, zone, now, mut request } = job;
    let is_postgres = matches!(request.encoding, SqlEncoding::Postgres { .. });
    let lifetime_s = timeout_s.saturating_add(if is_postgres { STAYS_S } else { 0 });
    sandbox::limit(lifetime_s, memory_mib).map_err(Error::failed)?;
    let to_server = replies.clone();
    // The query ends as soon as no one is listening.
    thread::spawn(move || {
        while to_server.send(Frame::Bytes, &[]).is_ok() {
            thread::sleep(Duration::from_secs(1));
        }
        std::process::exit(1)
    });
    let zone = zone.load().map_err(Error::failed)?;
    // DuckDB counts only some of what it uses. It is never closed, since that takes time.
    let store =
        Store::open_within(Path::new(&store), u64::from(memory_mib) / 2).map_err(query_error)?;
    let query = Query::of(Box::leak(Box::new(store)));
    let session_zone = zone.iana_name().filter(|_| is_postgres).unwrap_or("UTC");
    let postgres = is_postgres.then(|| AsPostgres::new(query)).transpose().map_err(query_error)?;
    query.confine(session_zone).map_err(query_error)?;
    // It reads the files of time zones, which it cannot once it is sealed.
    query.prepare_budgets_for(&request.sql, now).map_err(query_error)?;
    sandbox::seal().map_err(Error::failed)?;

    let Some(mut postgres) = postgres else {
        return write_table(
            &request,
            query,
            &zone,
            BufWriter::with_capacity(1 << 16, replies.writer()),
        );
    };
    while let SqlEncoding::Postgres { parameters, wanted } = &request.encoding {
        let deadline = end_after(timeout_s);
        let prepared = postgres.prepare(&request.sql, parameters).map_err(query_error)?;
        postgres_answer::send(query, &prepared, wanted, replies)?;
        if !prepared.only_reads {
            break;
        }
        drop(deadline);
        replies.send(Frame::Value, &[])?;
        request = orders.value()?;
    }
    Ok(())
}

/// Ends the process, unless what this gives is dropped first.
fn end_after(seconds: u32) -> mpsc::Sender<()> {
    let (deadline, dropped) = mpsc::channel();
    thread::spawn(move || {
        if dropped.recv_timeout(Duration::from_secs(seconds.into()))
            == Err(RecvTimeoutError::Timeout)
        {
            std::process::exit(TIMED_OUT)
        }
    });
    deadline
}

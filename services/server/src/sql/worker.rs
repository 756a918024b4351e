//! The process that runs one query.

use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sledger_api::requests::{RunSql, SqlEncoding};
use sledger_api::{Error, Result, Zone};
use sledger_client::frames::{Frame, Frames, MOST_FRAME_BYTES, Replies};
use sledger_query::Query;
use sledger_service::sql::{query_error, write_table};
use sledger_slurm::time::UnixSeconds;
use sledger_store::Store;

use super::{postgres_rows, sandbox};

/// The only argument of a worker's command line.
pub const COMMAND: &str = "sql-worker";

/// All that a worker is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub store: OsString,
    pub timeout_s: u32,
    pub memory_mib: u32,
    pub zone: Zone,
    pub now: UnixSeconds,
    pub request: RunSql,
}

/// Takes a job from standard input, answers on standard output, and ends the process.
pub fn work() -> ! {
    let replies = Replies::to(io::stdout());
    if let Err(error) =
        Frames::new(io::stdin(), MOST_FRAME_BYTES).value().and_then(|job| run(job, &replies))
    {
        let _ = replies.send_value(Frame::Error, &error);
    }
    // Not while the other thread is in the middle of a frame.
    let _stdout = io::stdout().lock();
    std::process::exit(0)
}

fn run(
    Job { store, timeout_s, memory_mib, zone, now, request }: Job,
    replies: &Replies,
) -> Result<()> {
    sandbox::limit(timeout_s, memory_mib).map_err(Error::failed)?;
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
    query.confine().map_err(query_error)?;
    // It reads the files of time zones, which it cannot once it is sealed.
    query.prepare_budgets_for(&request.sql, now).map_err(query_error)?;
    sandbox::seal().map_err(Error::failed)?;

    match &request.encoding {
        SqlEncoding::Formatted { .. } => {
            write_table(&request, query, &zone, BufWriter::with_capacity(1 << 16, replies.writer()))
        }
        SqlEncoding::PostgresRows { is_binary } => {
            let mut rows = postgres_rows::sender(is_binary.clone(), replies);
            query.run_sql(&request.sql, &request.parameters, &mut rows).map_err(query_error)
        }
        SqlEncoding::PostgresColumns => {
            let parameters =
                query.describe(&request.sql, &mut postgres_rows::sender(Vec::new(), replies));
            Ok(replies.send_value(Frame::Bytes, &parameters.map_err(query_error)?)?)
        }
    }
}

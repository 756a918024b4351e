//! The process that runs one query.

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use sledger_reports::table;
use sledger_store::Store;

use super::{Job, Query, Shape, sandbox};
use crate::frames::MOST_FRAME_BYTES;
use crate::postgres::rows;
use crate::{Frame, Frames, Replies};

/// The only argument of a worker's command line.
pub const COMMAND: &str = "sql-worker";

/// Takes a job from standard input, answers on standard output, and ends the process.
pub fn work() -> ! {
    let replies = Replies::to(io::stdout());
    let outcome =
        Frames::new(io::stdin(), MOST_FRAME_BYTES).value().and_then(|job| run(job, &replies));
    outcome.unwrap_or_else(|error| replies.send_failure(&error));
    // Not in the middle of a pulse.
    let _stdout = io::stdout().lock();
    std::process::exit(0)
}

fn run(job: Job, replies: &Replies) -> Result<()> {
    let Job { store, timeout_s, memory_mib, query: Query { sql, parameters, shape } } = job;
    sandbox::limit(timeout_s, memory_mib)?;
    let pulse = replies.clone();
    thread::spawn(move || {
        while pulse.send(Frame::Stdout, &[]).is_ok() {
            thread::sleep(Duration::from_secs(1));
        }
        std::process::exit(1)
    });
    let zone =
        if let Shape::Table { zone, .. } = &shape { zone.load()? } else { jiff::tz::TimeZone::UTC };
    // DuckDB counts only some of what it uses. It is never closed, since that takes time.
    let store =
        &*Box::leak(Box::new(Store::open_within(Path::new(&store), u64::from(memory_mib) / 2)?));
    store.confine()?;
    sandbox::seal()?;

    match shape {
        Shape::Table { format, is_at_terminal, .. } => {
            let mut out = BufWriter::with_capacity(1 << 16, replies.writer(Frame::Stdout));
            table::write(format, &zone, is_at_terminal, &mut out, |sink| {
                store.query(&sql, &parameters, sink)
            })?;
            out.flush()?;
        }
        Shape::Rows { is_binary } => {
            store.query(&sql, &parameters, &mut rows::sender(is_binary, replies))?
        }
        Shape::Columns => {
            let parameters = store.describe(&sql, &mut rows::sender(Vec::new(), replies))?;
            replies.send_value(Frame::Value, &parameters)?;
        }
    }
    Ok(())
}

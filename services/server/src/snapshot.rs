//! Reading a ledger from outside its server, through a copy of the store that the server makes.

use std::path::Path;

use anyhow::Result;
use sledger_ledger::{Ledger, LedgerError, Progress, Replay};
use sledger_store::Comparison;

use crate::{Connection, Purpose};

/// Calls `work` with the name of a snapshot, or with none if the ledger has no server.
fn with_snapshot<T>(
    dir: &Path,
    may_lag: bool,
    work: impl Fn(Option<&str>) -> sledger_ledger::Result<T>,
) -> Result<T> {
    loop {
        let mut connection = Connection::open(dir, false, &Purpose::Snapshot { may_lag })?;
        let name: Option<String> = connection.as_mut().map(|it| it.answers.value()).transpose()?;
        match work(name.as_deref()) {
            Err(LedgerError::Served(served)) if served == dir && name.is_none() => {}
            result => return Ok(result?),
        }
    }
}

/// Once it is open, it does not matter that the server removes the copy.
pub fn open_to_read(dir: &Path, progress: Progress) -> Result<Ledger> {
    with_snapshot(dir, true, |name| match name {
        Some(name) => Ledger::open_snapshot(dir, name),
        None => Ledger::open(dir, progress),
    })
}

/// A replay that makes a second ledger, with the caller's rights.
pub fn replay_into(dir: &Path, options: &Replay, progress: Progress) -> Result<Option<Comparison>> {
    with_snapshot(dir, false, |name| match name {
        Some(name) => sledger_ledger::replay_snapshot(dir, name, options, progress),
        None => sledger_ledger::replay(dir, options, progress),
    })
}

//! Copies of a ledger or of its store, which are written with the caller's rights.

use std::path::Path;

use sledger_api::requests::StoreChanges;
use sledger_api::{Result, Role};
use sledger_daemon::privacy;
pub use sledger_ledger::{Backup, Upgrade};
use sledger_ledger::{JOURNAL, Replay};
use sledger_slurm::time::UnixSeconds;

use crate::call::Call;
use crate::replay;

/// Copies the journal, or what it has gained since the last backup into that folder.
pub fn back_up(into: &Path, call: &Call<'_>) -> Result<Backup> {
    call.run_as(Role::Operator, || {
        privacy::keep_as_private_as(into, JOURNAL);
        Ok(sledger_ledger::back_up(call.dir(), into, &call.progress())?)
    })
}

/// Builds a second ledger from what this one had received by `until`.
pub fn replay_into(
    into: &Path,
    until: Option<UnixSeconds>,
    call: &Call<'_>,
) -> Result<Option<StoreChanges>> {
    call.run_as(Role::Operator, || {
        privacy::keep_as_private_as(into, JOURNAL);
        let (dir, options) =
            (call.dir(), Replay { until, into: Some(into.into()), ..Replay::default() });
        let comparison = call.with_snapshot(dir, false, |name| match name {
            Some(name) => sledger_ledger::replay_snapshot(dir, name, &options, &call.progress()),
            None => sledger_ledger::replay(dir, &options, &call.progress()),
        });
        Ok(comparison?.map(replay::changes))
    })
}

/// Builds this version's store, beside the ledger's server if it has one.
pub fn upgrade(call: &Call<'_>) -> Result<Upgrade> {
    call.run_as(Role::Operator, || Ok(sledger_ledger::upgrade(call.dir(), &call.progress())?))
}

//! Building the store again from the journal.

use anyhow::{Result, ensure};
use sledger_api::Error;
use sledger_api::requests::{ReplayJournal, StoreChanges, VerifyJournal};
use sledger_ledger::Replay;
use sledger_query::Comparison;
use sledger_tables::Table;

use crate::call::Call;

pub fn replay(
    &ReplayJournal { until, dry_run }: &ReplayJournal,
    call: &Call<'_>,
) -> Result<Option<StoreChanges>> {
    let problem =
        "it needs --into DIR or --dry-run, since a ledger never forgets what it has received";
    ensure!(until.is_none() || dry_run, Error::invalid("--until", problem));
    rebuild(&Replay { until, dry_run, ..Replay::default() }, call)
}

pub fn verify(_: &VerifyJournal, call: &Call<'_>) -> Result<Option<StoreChanges>> {
    // A store that is only behind, as after a kill, catches up here.
    drop(call.read()?);
    rebuild(&Replay { dry_run: true, audit: true, ..Replay::default() }, call)
}

fn rebuild(options: &Replay, call: &Call<'_>) -> Result<Option<StoreChanges>> {
    let comparison = match call.server() {
        Some(server) => server.live().replay(options, &call.progress())?,
        None => sledger_ledger::replay(call.dir(), options, &call.progress())?,
    };
    Ok(comparison.map(changes))
}

pub fn changes(comparison: Comparison) -> StoreChanges {
    let Comparison { jobs_added, jobs_removed, jobs_changed, findings, usage, differing } =
        comparison;
    let jobs = (jobs_added + jobs_removed + jobs_changed > 0).then(|| "jobs".to_owned());
    StoreChanges {
        jobs_added,
        jobs_removed,
        jobs_changed,
        findings: Table(findings),
        usage: Table(usage),
        differing: jobs.into_iter().chain(differing).collect(),
    }
}

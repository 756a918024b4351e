//! Holding a ledger's records of a period against slurmdbd's.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::ops::Range;

use anyhow::Result;
use sledger_events::{Body, Event};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::Batch;

use crate::sacct::{self, RunId, Sacct, id_of, job_of, run_of};
use crate::{Collector, jobs, now, slurm};

/// All that a charge is made from, and how each step went.
const FIELDS: &str = "JobID,JobIDRaw,User,Account,Partition,QOS,State,ExitCode,Submit,Start,End,Suspended,NodeList,AllocTRES";

/// Runs the ledger's own sacct in UTC, with values as recorded, and gives what it prints.
pub type OwnSacct<'a> = &'a mut dyn FnMut(&[&str]) -> Result<Vec<u8>>;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Same,
    /// As after slurmdbd has purged it.
    OnlyInLedger,
    Differs,
    Missing,
}

pub struct Checked {
    pub label: String,
    pub verdict: Verdict,
    runs: BTreeSet<RunId>,
}

/// A job's rows, less what changes with the clock.
fn by_job(batch: Batch) -> BTreeMap<u32, BTreeSet<Event>> {
    let mut jobs: BTreeMap<u32, BTreeSet<Event>> = BTreeMap::new();
    for mut event in batch.events {
        let execution = match &mut event.body {
            Body::Job(job) => &mut job.execution,
            Body::Step(step) => &mut step.execution,
            _ => continue,
        };
        if execution.ended_at.is_none() {
            (execution.suspended_s, event.as_of) = (None, None);
        }
        jobs.entry(id_of(&event).unwrap_or_default()).or_default().insert(event);
    }
    jobs
}

impl Collector {
    /// Each job that either side has in `period`, by raw id.
    pub fn compare(
        &self,
        period: &Range<UnixSeconds>,
        own: OwnSacct<'_>,
    ) -> Result<BTreeMap<u32, Checked>> {
        let real = Sacct::with_fields(&self.slurm, FIELDS);
        let theirs = sacct::period(&mut |selection| real.ask(selection), period.start, period.end)?;
        if let Some(row) = theirs.rejected.first() {
            anyhow::bail!(
                "a row of sacct cannot be read, so nothing can be proved: {}",
                row.reason
            );
        }
        let mut ask = |selection: &[&str]| {
            slurm::read(
                Cursor::new(own(&[&sacct::options(FIELDS)[..], selection].concat())?),
                now(),
            )
        };
        let (theirs, ours) =
            (by_job(theirs), by_job(sacct::period(&mut ask, period.start, period.end)?));
        let checked = ours.iter().chain(&theirs).map(|(&id, rows)| {
            let verdict = match (theirs.get(&id), ours.get(&id)) {
                (Some(theirs), Some(ours)) if theirs == ours => Verdict::Same,
                (Some(_), Some(_)) => Verdict::Differs,
                (Some(_), None) => Verdict::Missing,
                (None, _) => Verdict::OnlyInLedger,
            };
            let label =
                rows.first().and_then(Event::job).map(|job| job.label()).unwrap_or_default();
            (
                id,
                Checked {
                    label,
                    verdict,
                    runs: rows.iter().filter_map(job_of).filter_map(run_of).collect(),
                },
            )
        });
        Ok(checked.collect())
    }

    /// What slurmdbd says of some jobs now.
    pub fn fetch<'a>(&self, jobs: impl Iterator<Item = &'a Checked>) -> Result<Batch> {
        let runs = jobs.flat_map(|job| &job.runs).copied().collect();
        let mut batch = Sacct::learn(&self.slurm, &self.settings.drop_fields)?.runs(&runs)?;
        for event in &mut batch.events {
            event.cluster = self.cluster.as_str().into();
            jobs::date(event, true, now());
        }
        Ok(batch)
    }
}

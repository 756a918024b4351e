//! Asking sacct for the rows of a period, or of some job ids.
//!
//! When its query to the database fails, slurmdbd answers with no rows, and sacct exits with 0. An
//! answer is all or nothing, so one that has any row is whole, and an empty one proves nothing.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Body, Event, JobEvent};
use sledger_rollup::Period;
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_sources::marked::{self, NotRows};
use sledger_sources::{Batch, DroppedFields};

use crate::slurm::{CommandFailed, Slurm, Unfit};
use crate::{DAY_S, now};

pub const IDS_PER_QUERY: usize = 2000;
/// Without free text, rows are small, and most of a short query's time is the same for a long one.
/// Linux has room for 11,900 of the longest ids in one argument.
pub const IDS_PER_QUERY_WITHOUT_TEXT: usize = 10_000;

/// All that a charge is made from. None of it is free text.
const CHARGED_COLUMNS: &str = "JobIDRaw JobID User Account Partition QOS State Submit Eligible Start End Suspended AllocTRES NodeList";

/// Running, and every way to end. Suspended is left out, since slurmdbd looks that up row by row.
const RAN_OR_ENDED: &str = "R,BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,RV,TO";

/// A raw id and a submit time, which is how slurmdbd tells runs apart.
pub type RunId = (u32, UnixSeconds);

#[derive(Debug, thiserror::Error)]
#[error(
    "sacct listed no jobs although slurmdbd has some, which happens when slurmdbd's query has failed. See slurmdbd's log, and MariaDB's max_statement_time. No jobs were skipped: the next attempt asks for them again"
)]
pub struct QueryFailed;

/// Whether slurmdbd refused a period for being longer than its MaxQueryTimeRange.
pub fn is_too_wide(error: &anyhow::Error) -> bool {
    error.downcast_ref::<CommandFailed>().is_some_and(|failed| failed.stderr.contains("Too wide"))
}

pub fn job_of(event: &Event) -> Option<&JobEvent> {
    match &event.body {
        Body::Job(job) => Some(job),
        _ => None,
    }
}

pub fn jobs_in(batch: &Batch) -> impl Iterator<Item = &JobEvent> + Clone {
    batch.events.iter().filter_map(job_of)
}

pub fn id_of(event: &Event) -> Option<u32> {
    event.job()?.raw_id()
}

pub fn run_of(job: &JobEvent) -> Option<RunId> {
    job.job.raw_id().zip(job.job.submitted_at)
}

pub fn stamp(at: UnixSeconds) -> String {
    time::format(at, &TimeZone::UTC)
}

/// From `start` on, with room for a controller whose clock is ahead.
pub fn since(start: UnixSeconds) -> Period {
    start.max(1)..now() + DAY_S
}

/// Picks a witness: a job that slurmdbd is known to have, which is added to a query so that an
/// empty answer means failure. It prefers one that is cheap to query.
pub fn witness<'a>(jobs: impl Iterator<Item = &'a JobEvent>) -> Option<RunId> {
    // An id also selects its array's tasks.
    run_of(jobs.min_by_key(|job| job.job.array_job_id == job.job.job_id)?)
}

pub struct Sacct<'a> {
    pub slurm: &'a Slurm,
    columns: Vec<String>,
    with_steps: bool,
}

impl<'a> Sacct<'a> {
    /// Asks for every field that this release has.
    pub fn with_all_fields(slurm: &'a Slurm, dropped: &[String]) -> Result<Self> {
        slurm.ensure_is_slurm_command("sacct")?;
        // These follow from others, and would change at every poll.
        use Field::{CpuTime, CpuTimeRaw, Planned, PlannedCpu, PlannedCpuRaw};
        let unwanted = [CpuTime, CpuTimeRaw, Planned, PlannedCpu, PlannedCpuRaw];
        let dropped = DroppedFields::new(dropped).map_err(|error| Unfit(error.to_string()))?;
        let listed = slurm.text("sacct", &["--helpformat"])?;
        let is_wanted = |name: &&str| {
            Field::find(name).is_none_or(|field| !unwanted.contains(&field) && !dropped.has(field))
        };
        let names = CHARGED_COLUMNS.split(' ').chain(listed.split_whitespace().filter(is_wanted));
        Ok(Self { slurm, columns: names.unique().map(String::from).collect(), with_steps: true })
    }

    /// Asks only for what a charge is made from.
    pub fn without_text(slurm: &'a Slurm) -> Self {
        let columns = CHARGED_COLUMNS.split(' ').map(String::from).collect();
        Self { slurm, columns, with_steps: true }
    }

    /// As `without_text`, and for no steps, which is many times lighter on slurmdbd.
    pub fn allocations(slurm: &'a Slurm) -> Self {
        Self { with_steps: false, ..Self::without_text(slurm) }
    }

    /// As `allocations`, with the column in which jobstats leaves its summary.
    pub fn admin_comments(slurm: &'a Slurm) -> Self {
        let mut sacct = Self::allocations(slurm);
        sacct.columns.push(Field::AdminComment.name().into());
        sacct
    }

    fn ask(&self, period: &Period, selection: &[&str]) -> Result<Batch> {
        match self.ask_for(&self.columns, period, selection) {
            Err(error) if error.is::<NotRows>() => {
                let mut columns = self.columns.clone();
                columns
                    .retain(|name| Field::find(name).is_some_and(|it| it.shape() != Shape::Text));
                if columns == self.columns {
                    return Err(error);
                }
                tracing::warn!("{error:#}. These jobs are read without their free text");
                self.ask_for(&columns, period, selection)
            }
            answer => answer,
        }
    }

    fn ask_for(&self, columns: &[String], period: &Period, selection: &[&str]) -> Result<Batch> {
        let mark = format!("\x1f{:016x}", getrandom::u64()?);
        let (delimiter, format) = (format!("--delimiter={mark}"), columns.join(","));
        let [start, end] = [period.start, period.end].map(stamp);
        let mut arguments =
            vec!["--allusers", "--duplicates", "--local", "--noconvert", "-n", "-p"];
        arguments.extend([&delimiter, "-o", &format, "-S", &start, "-E", &end]);
        arguments.extend((!self.with_steps).then_some("-X"));
        arguments.extend(selection);
        let printed = self.slurm.text("sacct", &arguments)?;
        let rows = marked::read(&printed, columns, &mark).context("reading what sacct printed")?;
        Ok(rows.without_the_impossible(now()))
    }

    /// The jobs that were eligible in a period. That leaves out one that is held, even while it
    /// runs, and one of which slurmdbd heard only the end.
    pub fn eligible_in(&self, period: &Period) -> Result<Batch> {
        self.ask(period, &[])
    }

    /// The jobs that ran or ended in a period, whether or not they were ever eligible.
    pub fn ran_or_ended_in(&self, period: &Period) -> Result<Batch> {
        self.ask(period, &["-s", RAN_OR_ENDED])
    }

    /// The rows of some raw ids. `witness` is an id known to have a row in `period`: with it, an
    /// empty answer is told from a failed query.
    pub fn by_id(
        &self,
        ids: &BTreeSet<u32>,
        period: &Period,
        witness: Option<u32>,
    ) -> Result<Batch> {
        let mut batch = Batch::default();
        let has_text = self.columns.len() > CHARGED_COLUMNS.split(' ').count();
        let ids_per_query = if has_text { IDS_PER_QUERY } else { IDS_PER_QUERY_WITHOUT_TEXT };
        for chunk in &ids.iter().copied().chunks(ids_per_query) {
            let chunk: BTreeSet<u32> = chunk.collect();
            let ask = |extra: Option<u32>| {
                self.ask(period, &["-j", &chunk.iter().chain(&extra).join(",")])
            };
            // A witness may have very many steps, so a query with steps includes it only after an
            // empty answer.
            let mut found = if self.with_steps { ask(None)? } else { ask(witness)? };
            if found.is_empty() && witness.is_some() && self.with_steps {
                found = ask(witness)?;
            }
            ensure!(witness.is_none() || !found.is_empty(), QueryFailed);
            // An id also selects its array's tasks and its other components.
            let is_wanted = |id: Option<u32>| id.is_none_or(|id| chunk.contains(&id));
            found.events.retain(|event| is_wanted(id_of(event)));
            found.rejected.retain(|row| is_wanted(marked::job_id_of(row)));
            batch.absorb(found);
        }
        Ok(batch)
    }

    /// Some runs, with all the steps of their ids since the first was submitted. `witness` is a run
    /// that slurmdbd is known to have.
    pub fn runs(&self, runs: &BTreeSet<RunId>, witness: Option<RunId>) -> Result<Batch> {
        let submissions = runs.iter().chain(&witness).map(|&(_, submitted_at)| submitted_at);
        let period = since(submissions.min().unwrap_or(0));
        let ids = runs.iter().map(|&(id, _)| id).collect();
        let mut batch = self.by_id(&ids, &period, witness.map(|(id, _)| id))?;
        batch
            .events
            .retain(|event| job_of(event).and_then(run_of).is_none_or(|run| runs.contains(&run)));
        Ok(batch)
    }
}

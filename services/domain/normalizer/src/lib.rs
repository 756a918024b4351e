//! Events to runs, steps, TRES and findings.
//!
//! The normalizer is pure, and blind to arrival order: it sees one job's events and the site's
//! facts, and no file, clock or store. Any order or duplication of the same events gives the same
//! result. It repairs only what evidence proves, and raises a finding for the rest.

pub mod aliases;
mod allocation;
mod array;
mod billing;
mod cause;
mod checks;
mod contradictions;
mod controller;
mod finding;
pub mod finding_groups;
mod gpus;
mod identity;
pub mod jobstats;
mod liveness;
mod merge;
mod overallocation;
mod pieces;
mod placeholder;
pub mod proof;
pub mod quantities;
pub mod rejected;
mod reread;
mod run;
mod runs;
mod seal;
mod site;
mod standing;
mod step;
mod step_totals;
mod steps;
mod timing;

pub use allocation::{Allocation, Origin, Tres};
pub use array::still_pending;
pub use cause::{Cause, CauseCode};
pub use finding::{Finding, Kind};
use liveness::{Liveness, StepTimes};
pub use merge::is_login;
pub use overallocation::{Holding, Overallocation, overallocations};
pub use reread::{limit_to_arrival, reread};
pub use run::Run;
pub use seal::{Seal, SealedRows, Sealing};
pub use site::{
    Acknowledgement, Backdated, Corrections, Dated, Issued, NameMap, Reach, Renames, Reservation,
    Restated, Site, SiteEvents, Sites,
};
use sledger_events::Event;
pub use standing::{Charging, Phase, RunOrigin};
pub use step::Step;
use step_totals::StepTotals;
pub use timing::Timing;

/// Everything known about one job id and its aliases: all runs of all jobs that have had that id.
#[derive(Debug, Default, PartialEq)]
pub struct Job<'a> {
    /// How many earlier runs a `Seal` has left out of `runs`.
    pub sealed_runs: usize,
    /// In order of time.
    pub runs: Vec<Run<'a>>,
    pub steps: Vec<Step<'a>>,
    pub findings: Vec<Finding>,
    pub holdings: Vec<Holding>,
}

impl Job<'_> {
    /// Whether more events are to be expected, since something has yet to end.
    pub fn is_unfinished(&self) -> bool {
        let Some(last) = self.runs.len().checked_sub(1) else { return false };
        let is_pending_range =
            |run: &Run<'_>| run.record.job.array_tasks.is_some() && !run.timing.has_ended;
        let mut last_steps = self.steps.iter().rev().take_while(|step| step.run == Some(last));
        !self.runs[last].timing.has_ended
            || self.runs.iter().any(is_pending_range)
            || last_steps.any(|step| step.end_is_inherited())
    }
}

pub fn normalize<'a>(events: impl IntoIterator<Item = &'a Event>, site: &'a Site) -> Job<'a> {
    normalize_beside(&Seal::default(), events, site)
}

/// `events` are those that `seal` has left open.
fn normalize_beside<'a>(
    seal: &Seal,
    events: impl IntoIterator<Item = &'a Event>,
    site: &'a Site,
) -> Job<'a> {
    let mut runaway_reports = Vec::new();
    let events =
        events.into_iter().inspect(|event| runaway_reports.extend(liveness::runaway_report(event)));
    let (job_events, step_events, heartbeats) = merge::observations(events);
    let drafts = runs::find(job_events, &step_events);
    let step_drafts = steps::find(step_events, &drafts);

    let mut job = Job { sealed_runs: seal.run_count(), ..Job::default() };
    let mut step_drafts = step_drafts.into_iter().peekable();
    while let Some(draft) = step_drafts.next_if(|step| step.run.is_none()) {
        job.steps.push(Step::new(draft, None, Liveness::default(), site, &mut job.findings));
    }
    job.findings.extend(checks::steps_without_job(&job.steps, drafts.is_empty()));
    for (index, draft) in drafts.iter().enumerate() {
        let own: Vec<_> =
            std::iter::from_fn(|| step_drafts.next_if(|step| step.run == Some(index))).collect();
        let (sealed_times, sealed_totals) = seal.steps_of(index);
        let own_heartbeats = if index + 1 == drafts.len() { &heartbeats[..] } else { &[] };
        let liveness = Liveness::of(draft, &own, sealed_times, own_heartbeats, &runaway_reports);
        let mut run = Run::new(
            draft,
            job.runs.last(),
            liveness,
            &runs::place(&drafts, index),
            site,
            &mut job.findings,
        );
        let first_step = job.steps.len();
        for draft in own {
            job.steps.push(Step::new(draft, Some(&run), liveness, site, &mut job.findings));
        }
        run.learn_from_steps(&mut job.steps[first_step..], sealed_totals, site, &mut job.findings);
        job.holdings.extend(overallocation::holdings(&run, site));
        job.runs.push(run);
    }
    checks::across_runs(&job.runs, seal.matched_corrections(), site, &mut job.findings);
    job
}

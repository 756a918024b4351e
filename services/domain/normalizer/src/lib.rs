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
mod site;
mod standing;
mod step;
mod steps;
mod timing;

pub use allocation::{Allocation, Origin, Tres};
pub use array::still_pending;
pub use cause::{Cause, CauseCode};
pub use finding::{Finding, Kind};
use liveness::Liveness;
pub use overallocation::{Holding, Overallocation, overallocations};
pub use reread::{limit_to_arrival, reread};
pub use run::Run;
pub use site::{Acknowledgement, Corrections, Dated, Issued, Reach, Reservation, Site, Sites};
use sledger_events::Event;
pub use standing::{Charging, Phase, RunOrigin};
pub use step::Step;
pub use timing::Timing;

/// Everything known about one job id and its aliases: all runs of all jobs that have had that id.
#[derive(Debug, Default, PartialEq)]
pub struct Job<'a> {
    /// In order of time.
    pub runs: Vec<Run<'a>>,
    pub steps: Vec<Step<'a>>,
    pub findings: Vec<Finding>,
    pub holdings: Vec<Holding>,
}

pub fn normalize<'a>(events: impl IntoIterator<Item = &'a Event>, site: &'a Site) -> Job<'a> {
    let mut runaway_reports = Vec::new();
    let events =
        events.into_iter().inspect(|event| runaway_reports.extend(liveness::runaway_report(event)));
    let (job_events, step_events, heartbeats) = merge::observations(events);
    let drafts = runs::find(job_events, &step_events);
    let step_drafts = steps::find(step_events, &drafts);

    let mut job = Job::default();
    let mut step_drafts = step_drafts.into_iter().peekable();
    while let Some(draft) = step_drafts.next_if(|step| step.run.is_none()) {
        job.steps.push(Step::new(draft, None, Liveness::default(), site, &mut job.findings));
    }
    job.findings.extend(checks::steps_without_job(&job.steps, drafts.is_empty()));
    for (index, draft) in drafts.iter().enumerate() {
        let own: Vec<_> =
            std::iter::from_fn(|| step_drafts.next_if(|step| step.run == Some(index))).collect();
        let own_heartbeats = if index + 1 == drafts.len() { &heartbeats[..] } else { &[] };
        let liveness = Liveness::of(draft, &own, own_heartbeats, &runaway_reports);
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
        run.learn_from_steps(&mut job.steps[first_step..], site, &mut job.findings);
        job.holdings.extend(overallocation::holdings(&run, site));
        job.runs.push(run);
    }
    checks::across_runs(&job.runs, site, &mut job.findings);
    job
}

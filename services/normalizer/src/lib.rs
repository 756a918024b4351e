//! Events to runs, steps, TRES and findings.
//!
//! The normalizer is pure, and blind to arrival order: it sees one job's events and the site's
//! facts, and no file, clock or store. Any order or duplication of the same events gives the same
//! result. It repairs only what evidence proves, and raises a finding for the rest.

mod allocation;
mod array;
mod billing;
mod checks;
mod controller;
mod finding;
mod gpus;
mod identity;
mod merge;
mod overallocation;
mod placeholder;
mod run;
mod runs;
mod site;
mod step;
mod steps;
mod timing;

pub use allocation::{Allocation, LARGEST_COUNT, Origin, Tres};
pub use array::still_pending;
pub use finding::{Finding, Kind};
pub use overallocation::{Holding, Overallocation, overallocations};
pub use run::Run;
pub use site::{Acknowledgement, Corrections, Dated, Issued, Reach, Reservation, Site, Sites};
use sledger_events::Event;
pub use step::Step;
pub use timing::Timing;

/// All that is known of one job id and its aliases: every run, of every job that has had the id.
#[derive(Debug, Default, PartialEq)]
pub struct Job<'a> {
    /// In order of time.
    pub runs: Vec<Run<'a>>,
    pub steps: Vec<Step<'a>>,
    pub findings: Vec<Finding>,
    pub holdings: Vec<Holding>,
}

pub fn normalize<'a>(events: impl IntoIterator<Item = &'a Event>, site: &'a Site) -> Job<'a> {
    let (job_events, step_events, beats) = merge::observations(events);
    let drafts = runs::find(job_events, &step_events);
    let step_drafts = steps::find(step_events, &drafts);

    let mut job = Job::default();
    let mut step_drafts = step_drafts.into_iter().peekable();
    while let Some(draft) = step_drafts.next_if(|step| step.run.is_none()) {
        job.steps.push(Step::new(draft, None, None, site, &mut job.findings));
    }
    for (index, draft) in drafts.iter().enumerate() {
        let own: Vec<_> =
            std::iter::from_fn(|| step_drafts.next_if(|step| step.run == Some(index))).collect();
        let steps_alive_at = own.iter().filter_map(steps::Draft::last_sign_of_life).max();
        // A heartbeat names only an id, so it speaks of that id's latest run.
        let id = draft.marks.ids.raw_id().filter(|_| index + 1 == drafts.len());
        let own_beats =
            beats.iter().filter(|beat| id.is_some_and(|id| beat.record.job_ids.contains(&id)));
        let beat_at = own_beats.filter_map(|beat| beat.as_of).max();
        let mut run = Run::new(
            draft,
            job.runs.last(),
            steps_alive_at.max(beat_at),
            drafts.len() == 1,
            site,
            &mut job.findings,
        );
        let first_step = job.steps.len();
        for draft in own {
            job.steps.push(Step::new(draft, Some(&run), beat_at, site, &mut job.findings));
        }
        run.learn_from_steps(&mut job.steps[first_step..], site, &mut job.findings);
        job.holdings.extend(overallocation::holdings(&run, site));
        job.runs.push(run);
    }
    checks::across_runs(&job.runs, site, &mut job.findings);
    job
}

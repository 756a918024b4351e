//! Sealing the finished steps of a run that has very many.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event};
use sledger_slurm::field::Field;
use sledger_slurm::job_id::step_order;
use sledger_slurm::state::RESIZING;
use sledger_slurm::time::UnixSeconds;

use crate::{Job, Step, StepTimes, StepTotals, merge, runs, steps};

/// A run's latest steps stay open, since a second source may yet report them.
const OPEN_STEPS: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SealedSteps {
    /// Their run's index among the open runs.
    pub run: usize,
    pub times: StepTimes,
    pub totals: StepTotals,
    /// The run's steps up to this place in sacct's order are sealed, except for `still_open`.
    last_order: Option<i64>,
    still_open: BTreeSet<Option<i64>>,
    /// The value of `setting` that their rows were made with.
    setting: u64,
}

fn order_of(step: &Step<'_>) -> Option<i64> {
    step_order(&step.record.step)
}

/// False for an event that can move steps from one run to another, other than by changing the runs:
/// a resize, or a step's record that has no start.
pub fn leaves_steps_in_place(event: &Event) -> bool {
    match &event.body {
        Body::Job(job) => job.execution.state.as_deref() != Some(RESIZING),
        Body::Step(step) => step.execution.started_at.is_some(),
        _ => true,
    }
}

/// The indexes of the steps that are worth sealing, in the runs from `first_run` on.
pub fn finished(job: &Job<'_>, first_run: usize) -> Vec<usize> {
    if job.steps.len() < 2 * OPEN_STEPS || !job.is_unfinished() {
        return Vec::new();
    }
    // The batch step's state says whether its job had finished before a requeue.
    let is_finished = |step: &Step<'_>| {
        let has_own_end = !step.end_is_inherited() && step.record.execution.ended_at.is_some();
        step.timing.has_ended && has_own_end && step.record.step != "batch"
    };
    let by_run = job.steps.iter().enumerate().chunk_by(|(_, step)| step.run);
    let of_open_runs = by_run.into_iter().filter(|(run, _)| *run >= Some(first_run));
    let finished = of_open_runs.flat_map(|(_, steps)| {
        let mut finished =
            steps.filter(|(_, step)| is_finished(step)).map(|(at, _)| at).collect_vec();
        let older = finished.len().saturating_sub(OPEN_STEPS);
        finished.truncate(if older < OPEN_STEPS { 0 } else { older });
        finished
    });
    finished.collect()
}

/// Adds the `finished` steps of `job` to `sealed`, and marks their events as no longer open. The
/// runs before `cut` are being sealed too.
pub fn seal(
    sealed: &mut Vec<SealedSteps>,
    job: &Job<'_>,
    cut: usize,
    finished: &[usize],
    events: &[&Event],
    is_open: &mut [bool],
) {
    let (job_events, step_events, _) = merge::observations(events.iter().copied());
    let run_drafts = runs::find(job_events, &step_events);
    let step_drafts = steps::find(step_events, &run_drafts);
    let names = finished.iter().map(|&at| (job.steps[at].run, order_of(&job.steps[at])));
    let names: HashSet<_> = names.collect();

    for of_run in finished.chunk_by(|&a, &b| job.steps[a].run == job.steps[b].run) {
        let run = job.steps[of_run[0]].run.unwrap_or_default();
        let earlier = sealed.extract_if(.., |steps| steps.run == run - cut).next();
        let mut steps = earlier.unwrap_or(SealedSteps { run: run - cut, ..SealedSteps::default() });
        for &at in of_run {
            steps.times.add(&step_drafts[at]);
            steps.totals.add(&job.steps[at]);
            steps.last_order = steps.last_order.max(order_of(&job.steps[at]));
        }
        let orders = job.steps.iter().filter(|step| step.run == Some(run)).map(order_of);
        let earlier_orders = orders.filter(|&order| order <= steps.last_order);
        steps.still_open = earlier_orders.filter(|&it| !names.contains(&(Some(run), it))).collect();
        steps.setting = setting(&job.runs[cut..], steps.run, steps.times.last_ended_at);
        sealed.push(steps);
    }
    for (event, is_open) in events.iter().zip(is_open) {
        if let Body::Step(step) = &event.body {
            *is_open &= !names.contains(&(steps::place(step, &run_drafts), step_order(&step.step)));
        }
    }
}

/// A digest of all that decides which run a finished step is in, and of all that its row takes from
/// that run. The steps had ended by `until`.
fn setting(runs: &[crate::Run<'_>], index: usize, until: Option<UnixSeconds>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for run in runs {
        let timing = &run.recorded_timing;
        (&run.record.job, timing.started_at, timing.ended_at, run.is_charged()).hash(&mut hasher);
    }
    if let Some(run) = runs.get(index) {
        let execution = &run.record.execution;
        (run.account(), &execution.account, run.at(), run.timing.has_run).hash(&mut hasher);
        (&run.allocation, run.gpus, &run.node_detail, &execution.node_list).hash(&mut hasher);
        let has_submit_line = execution.other_fields.contains_key(Field::SubmitLine.name());
        (&execution.alloc_tres, has_submit_line, run.has_impossible_cpu_time()).hash(&mut hasher);
        for &(from, to) in run.timing.suspensions.iter().filter(|(from, _)| Some(*from) < until) {
            (from, Some(to).min(until)).hash(&mut hasher);
        }
    }
    hasher.finish()
}

impl SealedSteps {
    fn covers(&self, order: Option<i64>) -> bool {
        order <= self.last_order && !self.still_open.contains(&order)
    }

    pub fn may_cover(&self, event: &Event) -> bool {
        let Body::Step(step) = &event.body else { return false };
        self.covers(step_order(&step.step))
            && step.execution.started_at <= self.times.last_started_at
    }

    /// False if the open part of the job has one of these steps again, or would change their rows.
    pub fn stand_beside(&self, open: &Job<'_>) -> bool {
        let mut own = open.steps.iter().filter(|step| step.run == Some(self.run));
        !own.any(|step| self.covers(order_of(step)))
            && setting(&open.runs, self.run, self.times.last_ended_at) == self.setting
    }
}

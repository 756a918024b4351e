//! Sealing a job's early runs, with their steps.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event};
use sledger_slurm::state::RESIZING;
use sledger_slurm::time::UnixSeconds;

use super::is_heartbeat;
use crate::runs::NEARBY_RUNS;
use crate::{Job, Run, Step};

/// The open runs that follow the sealed ones, and that no admitted event is about. A step can
/// change a run that is nearby, which is in turn compared with the runs near it.
const BUFFER_RUNS: usize = 2 * NEARBY_RUNS + 2;
/// The buffer, and the latest runs, whose records may still be arriving.
const OPEN_RUNS: usize = BUFFER_RUNS + 14;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SealedRuns {
    pub count: usize,
    /// The ids of the corrections that name one of them.
    pub corrections: BTreeSet<String>,
    has_orphan_steps: bool,
    /// Events find their run by a time or a DBIndex. These are the greatest of each in the sealed
    /// runs and the buffer.
    last_time: UnixSeconds,
    last_db_index: Option<i64>,
}

/// The start of one run, which divides a job's events in two.
pub struct Boundary {
    run: usize,
    submitted_at: UnixSeconds,
    started_at: UnixSeconds,
}

impl Boundary {
    fn at(job: &Job<'_>, run: usize) -> Option<Self> {
        let first = &job.runs[run];
        let (submitted_at, started_at) = (first.record.job.submitted_at?, first.timing.started_at?);
        Some(Self { run, submitted_at, started_at })
    }

    pub fn comes_after(&self, event: &Event) -> bool {
        let boundary =
            if matches!(event.body, Body::Step(_)) { self.started_at } else { self.submitted_at };
        began_at(event).is_some_and(|at| at < boundary)
    }

    pub fn comes_after_step(&self, step: &Step<'_>) -> bool {
        match step.run {
            Some(run) => run < self.run,
            None => step.timing.started_at < Some(self.started_at),
        }
    }
}

/// The time that ties an event to one run: a step's start, or else the job's submission.
fn began_at(event: &Event) -> Option<UnixSeconds> {
    match &event.body {
        Body::Step(step) => step.execution.started_at,
        _ => event.job()?.submitted_at,
    }
}

/// Every time by which an event can be matched with another.
fn times(event: &Event) -> impl Iterator<Item = UnixSeconds> {
    let execution = match &event.body {
        Body::Job(job) => Some(&job.execution),
        Body::Step(step) => Some(&step.execution),
        _ => None,
    };
    let own = execution.into_iter().flat_map(|it| {
        // A time in the hour that clocks repeat may have been read an hour early.
        let an_hour_on = it.started_at.filter(|_| !it.doubts.is_empty()).map(|at| at + 3600);
        [it.started_at, it.ended_at, an_hour_on]
    });
    own.chain(event.job().map(|job| job.submitted_at)).flatten()
}

/// How many of a job's runs to try to seal. A few numbers are offered, since the events around one
/// run may not divide cleanly.
pub fn cuts(job: &Job<'_>) -> impl Iterator<Item = usize> + use<> {
    const TRIES: usize = 3;
    let most = job.runs.len().saturating_sub(OPEN_RUNS);
    (OPEN_RUNS / 2..=most).rev().take(TRIES)
}

impl SealedRuns {
    /// Adds the runs of `job` before `cut` to those that were sealed `earlier`.
    pub fn extend(
        earlier: Option<&Self>,
        job: &Job<'_>,
        cut: usize,
        events: &[&Event],
    ) -> Option<(Self, Boundary)> {
        let (boundary, buffer_end) =
            (Boundary::at(job, cut)?, Boundary::at(job, cut + BUFFER_RUNS)?);
        let (finished, buffer) = (&job.runs[..cut], &job.runs[cut..cut + BUFFER_RUNS]);
        let stands_alone = |run: &Run<'_>| {
            run.timing.held_until <= Some(boundary.submitted_at)
                && !run.timing.is_undated()
                && run.record.job.array_tasks.is_none()
        };
        // A step is followed back through any number of resizes.
        let was_resized = |run: &Run<'_>| run.state() == Some(RESIZING);
        let are_dated = events.iter().all(|event| is_heartbeat(event) || began_at(event).is_some());
        if !are_dated || !finished.iter().all(stands_alone) || buffer.iter().any(was_resized) {
            return None;
        }

        let mut sealed = earlier.cloned().unwrap_or_default();
        sealed.count += cut;
        let corrections = finished.iter().flat_map(|run| &run.corrections);
        sealed.corrections.extend(corrections.map(|issued| issued.id.clone()));
        sealed.has_orphan_steps |= job
            .steps
            .first()
            .is_some_and(|step| step.run.is_none() && boundary.comes_after_step(step));
        for event in events.iter().filter(|event| buffer_end.comes_after(event)) {
            sealed.last_time = times(event).fold(sealed.last_time, i64::max);
            sealed.last_db_index =
                sealed.last_db_index.max(event.job().and_then(|job| job.db_index));
        }
        Some((sealed, boundary))
    }

    /// Whether an event is certainly about a run after the buffer.
    pub fn precede(&self, event: &Event) -> bool {
        let db_index = event.job().and_then(|job| job.db_index);
        began_at(event).is_some()
            && times(event).all(|at| at > self.last_time)
            && (db_index.is_none() || db_index > self.last_db_index)
    }

    /// False if the open part of the job has something that is judged against all of its runs.
    pub fn stand_beside(&self, open: &Job<'_>) -> bool {
        let has_orphan_steps = open.steps.first().is_some_and(|step| step.run.is_none());
        let has_undated_run = open.runs.iter().any(|run| run.timing.is_undated());
        !(has_undated_run || (has_orphan_steps && self.has_orphan_steps))
    }
}

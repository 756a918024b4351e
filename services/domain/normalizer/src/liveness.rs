//! When a run that has not ended was last known to be running. It is charged up to that time.
//!
//! slurmdbd shows a run as running until it receives the end, and computes Elapsed from the current
//! time. That counts as evidence that the run is alive, unless the controller was found not to know
//! the run. In that case only the times that the controller itself reported count.

use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event, JobRef, Source};
use sledger_slurm::state::{COMPLETED, REQUEUED, Stage, State};
use sledger_slurm::time::UnixSeconds;

use crate::merge::{HeartbeatObservation, Observation, Progress, Record};
use crate::{runs, steps};

/// A run that slurmdbd listed as running, and the time at which the controller was found not to
/// know it.
pub type RunawayReport<'a> = (&'a JobRef, UnixSeconds);

pub fn runaway_report(event: &Event) -> Option<RunawayReport<'_>> {
    let Body::Runaway(runaway) = &event.body else { return None };
    Some((&runaway.job, event.as_of?))
}

/// What the records of a run's steps show of the run's own time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepTimes {
    first_started_at: Option<UnixSeconds>,
    pub last_started_at: Option<UnixSeconds>,
    pub last_ended_at: Option<UnixSeconds>,
    lacks_an_end: bool,
    last_seen_at: Option<UnixSeconds>,
    last_witnessed_at: Option<UnixSeconds>,
}

impl StepTimes {
    pub fn add(&mut self, step: &steps::Draft<'_>) {
        let ended_at = step.observations[0].record.execution.ended_at;
        self.last_ended_at = self.last_ended_at.max(ended_at);
        self.lacks_an_end |= ended_at.is_none();
        for seen in &step.observations {
            let starts = self.first_started_at.into_iter().chain(seen.record.execution.started_at);
            self.first_started_at = starts.min();
            self.last_started_at = self.last_started_at.max(seen.record.execution.started_at);
            self.last_seen_at = self.last_seen_at.max(seen.as_of);
            self.last_witnessed_at = self.last_witnessed_at.max(witnessed_at(seen));
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Liveness {
    /// The last time that the run was known to be running, from its own records, its steps' records
    /// and heartbeats.
    pub alive_at: Option<UnixSeconds>,
    heartbeat_at: Option<UnixSeconds>,
    /// Whether the controller did not know the run, and has not shown it since.
    pub is_unknown_to_controller: bool,
    /// When the run finished, if it was requeued only after finishing.
    pub finished_at: Option<UnixSeconds>,
    pub first_step_at: Option<UnixSeconds>,
}

impl Liveness {
    /// A heartbeat names only an id, so `heartbeats` is empty for all but that id's latest run.
    pub fn of(
        run: &runs::Draft<'_>,
        steps: &[steps::Draft<'_>],
        sealed_steps: StepTimes,
        heartbeats: &[HeartbeatObservation<'_>],
        runaway_reports: &[RunawayReport<'_>],
    ) -> Self {
        let ids = &run.identity.ids;
        let heartbeats = heartbeats
            .iter()
            .filter(|beat| ids.raw_id().is_some_and(|id| beat.record.job_ids.contains(&id)));
        let mut step_times = sealed_steps;
        steps.iter().for_each(|step| step_times.add(step));
        let is_this_run = |job: &JobRef| {
            job.raw_id() == ids.raw_id()
                && ids.submitted_at.is_none_or(|at| job.submitted_at == Some(at))
        };
        let found_unknown_at =
            runaway_reports.iter().filter(|(job, _)| is_this_run(job)).map(|&(_, at)| at).max();
        // A final state with no end time: the run is over, but slurmdbd has lost when it ended.
        let is_over = run.observations.iter().any(|seen| {
            seen.record.progress() == Progress::Running && stage(seen) == Some(Stage::Finished)
        });
        let found_unknown_at = if is_over { Some(UnixSeconds::MAX) } else { found_unknown_at };
        let finished_at = finished_before_requeue(run, steps, &step_times);
        let first_step_at = step_times.first_started_at;
        if found_unknown_at.is_some() {
            let controllers = heartbeats.clone().filter(|beat| beat.source == Source::Controller);
            let heartbeat_at = controllers.filter_map(|beat| beat.as_of).max();
            let own = run.observations.iter().map(|seen| match seen.record.is_only_a_change() {
                true => seen.as_of,
                false => witnessed_at(seen),
            });
            let alive_at = own.max().flatten().max(step_times.last_witnessed_at);
            let alive_at = alive_at.max(heartbeat_at);
            if alive_at < found_unknown_at {
                return Self {
                    alive_at,
                    heartbeat_at,
                    is_unknown_to_controller: true,
                    finished_at,
                    first_step_at,
                };
            }
        }
        let heartbeat_at = heartbeats.filter_map(|beat| beat.as_of).max();
        let own = run.observations.iter().map(|seen| seen.as_of);
        let alive_at = own.max().flatten().max(step_times.last_seen_at);
        Self {
            alive_at: alive_at.max(heartbeat_at),
            heartbeat_at,
            is_unknown_to_controller: false,
            finished_at,
            first_step_at,
        }
    }

    /// The last time that one of the run's steps was known to be running.
    pub fn of_step(&self, step: &steps::Draft<'_>) -> Option<UnixSeconds> {
        match self.is_unknown_to_controller {
            true => self.alive_at,
            false => step.last_sign_of_life().max(self.heartbeat_at),
        }
    }
}

fn stage<T: Record>(seen: &Observation<'_, T>) -> Option<Stage> {
    Some(State::find(seen.record.execution().state.as_deref()?)?.stage)
}

/// A finished job can be requeued for as long as the controller remembers it. slurmdbd then moves
/// the run's End to that moment, though it has held nothing since.
fn finished_before_requeue(
    run: &runs::Draft<'_>,
    steps: &[steps::Draft<'_>],
    step_times: &StepTimes,
) -> Option<UnixSeconds> {
    /// A step's times come from its node's clock, which may differ from the controller's.
    const CLOCK_SKEW_S: i64 = 10;
    let latest = &run.observations[0].record.execution;
    let requeued_at = latest.ended_at.filter(|_| latest.state.as_deref() == Some(REQUEUED))?;
    let finished = run.observations.iter().filter(|seen| stage(seen) == Some(Stage::Finished));
    let by_its_steps = || {
        let mut records = steps.iter().map(|step| &step.observations[0]);
        let script = records.find(|seen| seen.record.step == "batch")?;
        let has_run_out =
            matches!(script.record.execution.state.as_deref(), Some(COMPLETED | "FAILED"));
        let ended_at = step_times.last_ended_at.filter(|_| !step_times.lacks_an_end);
        ended_at.filter(|&at| has_run_out && at + CLOCK_SKEW_S < requeued_at)
    };
    let recorded = finished.filter_map(|seen| seen.record.execution.ended_at).min();
    recorded.or_else(by_its_steps).filter(|&at| Some(at) >= latest.started_at && at < requeued_at)
}

/// The latest time in a record that was really observed, and not computed by slurmdbd from the
/// current time.
fn witnessed_at<T: Record>(seen: &Observation<'_, T>) -> Option<UnixSeconds> {
    let is_from_slurmdbd = matches!(seen.source, Source::Sacct | Source::Database);
    match is_from_slurmdbd && seen.record.progress() == Progress::Running {
        true => seen.record.execution().started_at,
        false => seen.as_of,
    }
}

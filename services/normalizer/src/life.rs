//! The last sign of life of a run that has not ended, up to which it is charged.
//!
//! slurmdbd shows a run as running until it hears otherwise, and counts its Elapsed from the clock.
//! That is a sign of life unless the controller has been found not to know the run. Then only
//! what a controller witnessed counts.

use sledger_events::{Body, Event, JobRef, Source};
use sledger_slurm::time::UnixSeconds;

use crate::merge::{Beat, Observation, Progress, Record};
use crate::{runs, steps};

/// A run that slurmdbd had as running, and when the controller was found not to know it.
pub type Disowned<'a> = (&'a JobRef, UnixSeconds);

pub fn disowned(event: &Event) -> Option<Disowned<'_>> {
    let Body::Runaway(runaway) = &event.body else { return None };
    Some((&runaway.job, event.as_of?))
}

#[derive(Clone, Copy, Default)]
pub struct Life {
    /// The run's last sign of life, from its own records, its steps' and heartbeats.
    pub alive_at: Option<UnixSeconds>,
    heartbeat_at: Option<UnixSeconds>,
    /// Whether the controller did not know the run, and has not shown it since.
    pub is_disowned: bool,
}

impl Life {
    /// A heartbeat names only an id, so `beats` is empty for all but that id's latest run.
    pub fn of(
        run: &runs::Draft<'_>,
        steps: &[steps::Draft<'_>],
        beats: &[Beat<'_>],
        disowned: &[Disowned<'_>],
    ) -> Self {
        let ids = &run.marks.ids;
        let beats = beats
            .iter()
            .filter(|beat| ids.raw_id().is_some_and(|id| beat.record.job_ids.contains(&id)));
        let step_records = steps.iter().flat_map(|step| &step.observations);
        let is_this_run = |job: &JobRef| {
            job.raw_id() == ids.raw_id()
                && ids.submitted_at.is_none_or(|at| job.submitted_at == Some(at))
        };
        let disowned_at =
            disowned.iter().filter(|(job, _)| is_this_run(job)).map(|&(_, at)| at).max();
        if disowned_at.is_some() {
            let controllers = beats.clone().filter(|beat| beat.source == Source::Controller);
            let heartbeat_at = controllers.filter_map(|beat| beat.as_of).max();
            let own = run.observations.iter().map(|seen| match seen.record.is_only_a_change() {
                true => seen.as_of,
                false => witnessed_at(seen),
            });
            let alive_at = own.chain(step_records.clone().map(witnessed_at)).max().flatten();
            let alive_at = alive_at.max(heartbeat_at);
            if alive_at < disowned_at {
                return Self { alive_at, heartbeat_at, is_disowned: true };
            }
        }
        let heartbeat_at = beats.filter_map(|beat| beat.as_of).max();
        let own = run.observations.iter().map(|seen| seen.as_of);
        let alive_at = own.chain(step_records.map(|seen| seen.as_of)).max().flatten();
        Self { alive_at: alive_at.max(heartbeat_at), heartbeat_at, is_disowned: false }
    }

    /// The last sign of life of one of the run's steps.
    pub fn of_step(&self, step: &steps::Draft<'_>) -> Option<UnixSeconds> {
        match self.is_disowned {
            true => self.alive_at,
            false => step.last_sign_of_life().max(self.heartbeat_at),
        }
    }
}

/// The last moment of a record that does not come from counting the clock on.
fn witnessed_at<T: Record>(seen: &Observation<'_, T>) -> Option<UnixSeconds> {
    let is_from_slurmdbd = matches!(seen.source, Source::Sacct | Source::Database);
    match is_from_slurmdbd && seen.record.progress() == Progress::Running {
        true => seen.record.execution().started_at,
        false => seen.as_of,
    }
}

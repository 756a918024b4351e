//! Assigns to runs the messages that a controller sends about a job after a resize.
//!
//! Older Slurm releases keep the time of a resize for the rest of the job's life. Every message but
//! a start then gives that time as the job's submit and start time, even after a requeue, and 22.05
//! sends no further start at all. So these events are assigned last, by the time at which they were
//! sent.

use itertools::Itertools;
use sledger_events::{JobRef, Source};
use sledger_slurm::state::RESIZING;
use sledger_slurm::time::UnixSeconds;

use super::{Draft, RunIdentity};
use crate::merge::{JobObservation, StepObservation};

#[derive(Default)]
pub struct EventsAfterResize<'a> {
    /// In order of time. An entry with no event marks the start of a step.
    moments: Vec<(Option<UnixSeconds>, Option<JobObservation<'a>>)>,
}

/// Takes the events that are dated by a resize out of `observations`.
pub fn take_events_after_resize<'a>(
    observations: &mut Vec<JobObservation<'a>>,
    steps: &[StepObservation<'_>],
) -> EventsAfterResize<'a> {
    let executions = observations.iter().map(|seen| &seen.record.execution);
    let resized = executions.filter(|it| it.state.as_deref() == Some(RESIZING));
    let resizes = resized.filter_map(|it| it.ended_at).collect_vec();
    if resizes.is_empty() {
        return EventsAfterResize::default();
    }
    let is_dated_by_resize = |source, job: &JobRef| {
        source == Source::Controller && job.submitted_at.is_some_and(|at| resizes.contains(&at))
    };
    let steps = steps.iter().filter(|seen| is_dated_by_resize(seen.source, &seen.record.job));
    let events = observations.extract_if(.., |seen| {
        is_dated_by_resize(seen.source, &seen.record.job) && seen.record.execution.name.is_none()
    });
    let moments = (steps.map(|seen| (seen.record.execution.started_at, None)))
        .chain(events.map(|seen| (seen.as_of, Some(seen))));
    EventsAfterResize { moments: moments.sorted_by_key(|(at, _)| *at).collect() }
}

impl<'a> EventsAfterResize<'a> {
    pub fn place(self, drafts: &mut Vec<Draft<'a>>) {
        for (at, seen) in self.moments {
            let identity = seen.as_ref().map(RunIdentity::of);
            let mut run = run_at(at, identity.as_ref(), drafts);
            // Only a step's start or the job's end proves that a new run began. Other messages may
            // come from the requeued run, whose steps take a while to end.
            if identity.as_ref().is_none_or(|identity| identity.has_ended)
                && let Some(next) = run.and_then(|run| drafts[run].successor(at, seen.is_none()))
            {
                run = Some(drafts.len());
                drafts.push(next);
            }
            match (run, seen.zip(identity)) {
                (Some(run), Some((seen, identity))) => {
                    drafts[run].add_event_after_resize(seen, identity)
                }
                (None, Some((seen, _))) => drafts.push(Draft::of(seen)),
                (_, None) => {}
            }
        }
    }
}

/// The run that was the job's latest at `at`, unless the event's DBIndex identifies its run.
fn run_at(
    at: Option<UnixSeconds>,
    event: Option<&RunIdentity<'_>>,
    drafts: &[Draft<'_>],
) -> Option<usize> {
    let submitted_at = event.and_then(|event| event.ids.submitted_at);
    let is_same_row = |run: &RunIdentity<'_>| {
        event.is_some_and(|it| it.ids.db_index.is_some() && it.ids.db_index == run.ids.db_index)
    };
    // A requeue submits the next run in the second in which the last one ends.
    let had_begun = |run: &RunIdentity<'_>| {
        run.began_at() < at || run.began_at() == at && (run.started_at.is_some() || event.is_none())
    };
    let runs = drafts.iter().map(|draft| &draft.identity).enumerate();
    runs.filter(|(_, run)| run.began_at() >= submitted_at && (is_same_row(run) || had_begun(run)))
        .max_by_key(|(_, run)| (is_same_row(run), run.began_at()))
        .map(|(position, _)| position)
}

impl<'a> Draft<'a> {
    /// The run that must have followed this one, if that was requeued before `at`.
    fn successor(&self, at: Option<UnixSeconds>, has_started: bool) -> Option<Self> {
        let was_requeued = self.identity.was_interrupted() && !self.identity.was_resized();
        let requeued_at = self.identity.ended_at.filter(|&end| was_requeued && Some(end) < at)?;
        let request = self.observations.iter().find(|seen| {
            seen.source == Source::Controller && seen.record.execution.name.is_some()
        })?;
        let mut next = Self::of(JobObservation { as_of: None, ..*request });
        next.identity.ids =
            JobRef { db_index: None, submitted_at: Some(requeued_at), ..next.identity.ids };
        next.identity.started_at = at.filter(|_| has_started);
        Some(Self { has_stale_times: true, lacks_start_message: true, ..next })
    }

    fn add_event_after_resize(&mut self, seen: JobObservation<'a>, identity: RunIdentity<'a>) {
        let is_stale = self.identity.ids.submitted_at > identity.ids.submitted_at;
        self.has_stale_times |= is_stale;
        if identity.has_ended {
            // slurmdbd may have written the end of the job's last run into this run's record, so
            // the controller's end replaces it.
            (self.identity.has_ended, self.identity.ended_at) = (false, None);
        }
        self.identity.learn(&RunIdentity {
            started_at: identity.started_at.filter(|_| !is_stale),
            ..identity
        });
        self.observations.push(seen);
    }
}

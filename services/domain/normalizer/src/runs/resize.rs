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

use super::{Draft, Marks};
use crate::merge::{JobObservation, StepObservation};

#[derive(Default)]
pub struct Late<'a> {
    /// In order of time. An entry with no event marks the start of a step.
    moments: Vec<(Option<UnixSeconds>, Option<JobObservation<'a>>)>,
}

/// Takes the events that are dated by a resize out of `observations`.
pub fn set_aside<'a>(
    observations: &mut Vec<JobObservation<'a>>,
    steps: &[StepObservation<'_>],
) -> Late<'a> {
    let executions = observations.iter().map(|seen| &seen.record.execution);
    let resized = executions.filter(|it| it.state.as_deref() == Some(RESIZING));
    let resizes = resized.filter_map(|it| it.ended_at).collect_vec();
    if resizes.is_empty() {
        return Late::default();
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
    Late { moments: moments.sorted_by_key(|(at, _)| *at).collect() }
}

impl<'a> Late<'a> {
    pub fn place(self, drafts: &mut Vec<Draft<'a>>) {
        for (at, seen) in self.moments {
            let marks = seen.as_ref().map(Marks::of);
            let mut run = run_at(at, marks.as_ref(), drafts);
            // Only a step's start or the job's end proves that a new run began. Other messages may
            // come from the requeued run, whose steps take a while to end.
            if marks.as_ref().is_none_or(|marks| marks.has_ended)
                && let Some(next) = run.and_then(|run| drafts[run].successor(at, seen.is_none()))
            {
                run = Some(drafts.len());
                drafts.push(next);
            }
            match (run, seen.zip(marks)) {
                (Some(run), Some((seen, marks))) => drafts[run].take_late(seen, marks),
                (None, Some((seen, _))) => drafts.push(Draft::of(seen)),
                (_, None) => {}
            }
        }
    }
}

/// The run that was the job's latest at `at`, unless the event's DBIndex identifies its run.
fn run_at(
    at: Option<UnixSeconds>,
    event: Option<&Marks<'_>>,
    drafts: &[Draft<'_>],
) -> Option<usize> {
    let submitted_at = event.and_then(|event| event.ids.submitted_at);
    let is_same_row = |run: &Marks<'_>| {
        event.is_some_and(|it| it.ids.db_index.is_some() && it.ids.db_index == run.ids.db_index)
    };
    // A requeue submits the next run in the second in which the last one ends.
    let had_begun = |run: &Marks<'_>| {
        run.began_at() < at || run.began_at() == at && (run.started_at.is_some() || event.is_none())
    };
    let runs = drafts.iter().map(|draft| &draft.marks).enumerate();
    runs.filter(|(_, run)| run.began_at() >= submitted_at && (is_same_row(run) || had_begun(run)))
        .max_by_key(|(_, run)| (is_same_row(run), run.began_at()))
        .map(|(position, _)| position)
}

impl<'a> Draft<'a> {
    /// The run that must have followed this one, if that was requeued before `at`.
    fn successor(&self, at: Option<UnixSeconds>, has_started: bool) -> Option<Self> {
        let was_requeued = self.marks.was_interrupted() && !self.marks.was_resized();
        let requeued_at = self.marks.ended_at.filter(|&end| was_requeued && Some(end) < at)?;
        let request = self.observations.iter().find(|seen| {
            seen.source == Source::Controller && seen.record.execution.name.is_some()
        })?;
        let mut next = Self::of(JobObservation { as_of: None, ..*request });
        next.marks.ids =
            JobRef { db_index: None, submitted_at: Some(requeued_at), ..next.marks.ids };
        next.marks.started_at = at.filter(|_| has_started);
        Some(Self { has_stale_times: true, is_unannounced: true, ..next })
    }

    fn take_late(&mut self, seen: JobObservation<'a>, marks: Marks<'a>) {
        let is_stale = self.marks.ids.submitted_at > marks.ids.submitted_at;
        self.has_stale_times |= is_stale;
        if marks.has_ended {
            // slurmdbd may have written the end of the job's last run into this run's record, so
            // the controller's end replaces it.
            (self.marks.has_ended, self.marks.ended_at) = (false, None);
        }
        self.marks.learn(&Marks { started_at: marks.started_at.filter(|_| !is_stale), ..marks });
        self.observations.push(seen);
    }
}

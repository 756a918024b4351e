//! Finds the steps among one job id's events, and the run that each belongs to.

use std::collections::HashSet;

use itertools::Itertools;
use sledger_events::{JobRef, StepEvent};
use sledger_slurm::job_id;
use sledger_slurm::time::UnixSeconds;

use crate::merge::{self, Progress, Record, StepObservation};
use crate::runs::{self, NEARBY_RUNS, differ, names_differ};

/// How far outside its run a step may start. A step in the hour that clocks repeat can be an hour off.
const START_SLACK_S: i64 = 3600;

/// The events of one step.
pub struct Draft<'a> {
    pub run: Option<usize>,
    pub observations: Vec<StepObservation<'a>>,
    pub fits_several_runs: bool,
}

impl Draft<'_> {
    pub fn last_sign_of_life(&self) -> Option<UnixSeconds> {
        self.observations.iter().filter_map(|seen| seen.as_of).max()
    }
}

/// The steps, by run and then as sacct lists them. Those with no run come first.
pub fn find<'a>(
    observations: Vec<StepObservation<'a>>,
    runs: &[runs::Draft<'_>],
) -> Vec<Draft<'a>> {
    let placed = observations.into_iter().map(|seen| {
        let run = place(seen.record, runs);
        // Without a run, only the start time distinguishes this step from one of the same name in
        // another run.
        let start = seen.record.execution.started_at.filter(|_| run.is_none());
        ((run, start, job_id::step_order(&seen.record.step)), seen)
    });
    let mut placed: Vec<_> = placed.collect();
    if runs.len() > 1 {
        place_by_namesake(&mut placed);
        follow_through_resizes(&mut placed, runs);
    }
    placed.sort_by_key(|(key, _)| *key);
    let (mut drafts, mut last_key) = (Vec::<Draft<'a>>::new(), None);
    for (key, seen) in placed {
        match drafts.last_mut().filter(|_| last_key == Some(key)) {
            Some(draft) => draft.observations.push(seen),
            None => drafts.push(Draft {
                run: key.0,
                fits_several_runs: key.0.is_none() && key.1.is_none() && !runs.is_empty(),
                observations: vec![seen],
            }),
        }
        last_key = Some(key);
    }
    drafts.iter_mut().for_each(|draft| merge::sort_by_trust(&mut draft.observations));
    drafts
}

/// A step's run; its start, if it has no run; and its place in sacct's order.
type Key = (Option<usize>, Option<UnixSeconds>, Option<i64>);

/// Assigns a record with no times to the known step of the same name that fits it. If several fit,
/// the record is dropped, since it adds no step and could describe any of them.
fn place_by_namesake(placed: &mut Vec<(Key, StepObservation<'_>)>) {
    let in_runs = placed.iter().filter(|(key, _)| key.0.is_some());
    let by_name = in_runs.map(|(key, seen)| (key.2, (*key, seen.record))).into_group_map();
    placed.retain_mut(|(key, seen)| {
        let fits = |(_, other): &&(Key, &StepEvent)| {
            let (own, theirs) = (&seen.record.execution, &other.execution);
            [seen.record, other].iter().any(|step| step.progress() != Progress::Ended)
                || !(differ(&own.state, &theirs.state) || differ(&own.elapsed_s, &theirs.elapsed_s))
        };
        let namesakes = by_name.get(&key.2).filter(|_| (key.0, key.1) == (None, None));
        match namesakes.into_iter().flatten().filter(fits).map(|(key, _)| *key).all_equal_value() {
            Ok(only) => *key = only,
            Err(several) => return several.is_none(),
        }
        true
    });
}

/// The end of a step that outlived a resize is reported under a later run than its start. This
/// moves it to the run in which the step started.
fn follow_through_resizes(placed: &mut [(Key, StepObservation<'_>)], runs: &[runs::Draft<'_>]) {
    let known = placed.iter().filter(|(_, seen)| !seen.record.is_only_an_end());
    let known: HashSet<Key> = known.map(|(key, _)| *key).collect();
    for (key, _) in placed.iter_mut().filter(|(_, seen)| seen.record.is_only_an_end()) {
        let before_resize =
            |&at: &usize| at.checked_sub(1).filter(|&before| runs[before].identity.was_resized());
        let mut keys =
            std::iter::successors(key.0, before_resize).map(|at| (Some(at), key.1, key.2));
        *key = keys.find(|key| known.contains(key)).unwrap_or(*key);
    }
}

/// `runs` are in order of time.
pub fn place(step: &StepEvent, runs: &[runs::Draft<'_>]) -> Option<usize> {
    let may_be_in = |&at: &usize| {
        let run = &runs[at];
        let never_started = run.identity.started_at.is_none()
            && run.identity.ids.submitted_at.is_some()
            && run.identity.ended_at.is_none();
        !run.ambiguous && !never_started && !names_differ(&step.job, &run.identity.ids)
    };
    let start = step.execution.started_at;
    let begun = runs.partition_point(|run| start.is_none() || run.identity.began_at() <= start);
    let earlier = (0..begun).rev().take(NEARBY_RUNS);
    let nearby = || earlier.clone().chain((begun..runs.len()).take(1)).filter(may_be_in);
    let has_same = |id: fn(&JobRef) -> Option<i64>| {
        nearby().find(|&at| id(&step.job).is_some() && id(&step.job) == id(&runs[at].identity.ids))
    };
    // After a resize and a requeue, a controller still gives the resize as the job's submission.
    let is_over = |&at: &usize| {
        !runs[at].identity.was_resized()
            && runs[at].identity.ended_at.is_some_and(|end| start > Some(end))
    };
    let is_followed = |&at: &usize| runs.get(at + 1).is_some_and(|next| next.lacks_start_message);
    let by_index = has_same(|job| job.db_index).filter(|at| !(is_over(at) && is_followed(at)));
    let by_submit = || has_same(|job| job.submitted_at).filter(|at| !is_over(at));
    by_index.or_else(by_submit).or_else(|| {
        let Some(start) = start else {
            return nearby().next().filter(|_| nearby().count() == 1);
        };
        let is_within = |at: usize, slack_s: i64| {
            let identity = &runs[at].identity;
            identity.started_at.is_none_or(|run_start| start >= run_start - slack_s)
                && identity.ended_at.is_none_or(|end| start <= end + slack_s)
        };
        // A step that is over by the time a run begins was in the run before.
        let is_left_over = |at: usize| {
            at > 0
                && step.execution.ended_at.is_some()
                && step.execution.ended_at <= runs[at - 1].identity.ended_at
                && step.execution.ended_at > Some(start)
        };
        nearby()
            .find(|&at| is_within(at, 0) && !is_left_over(at))
            .or_else(|| nearby().find(|&at| is_within(at, START_SLACK_S)))
    })
}

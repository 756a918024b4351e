//! Finds the runs among one job id's events.
//!
//! An id is used again by a requeue, a resize and a wrap of the counter, and no column tells runs
//! apart in every source. So events are assigned to runs one by one, beginning with those that have
//! a submit and a start time.

mod resize;

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{JobEvent, JobRef, Source};
use sledger_slurm::state::{self, Stage, State};
use sledger_slurm::time::UnixSeconds;

use crate::merge::{self, JobObservation, Progress, Record, StepObservation};
use crate::site::RunPosition;
use crate::{pieces, quantities};

/// No two time zones are further apart.
pub const WIDEST_ZONE_GAP_S: i64 = 26 * 3600;
/// A step that is not in its run's time is at most this many runs away from it, and so is a run's
/// copy that was read in another time zone.
pub const NEARBY_RUNS: usize = 8;
/// A start this long after a submission is another job's, under a reused id.
const LONGEST_WAIT_S: i64 = 366 * 86_400;

/// The events of one run.
#[derive(Debug)]
pub struct Draft<'a> {
    /// The most trusted first.
    pub observations: Vec<JobObservation<'a>>,
    pub identity: RunIdentity<'a>,
    /// Set for a record that fits several runs, and so is kept by itself.
    pub ambiguous: bool,
    /// True if some of its events carry an earlier run's submit and start times. `identity` has the
    /// right ones.
    pub has_stale_times: bool,
    /// True if the controller sent no start for this run; its request is then copied from the run
    /// before.
    pub lacks_start_message: bool,
}

impl<'a> Draft<'a> {
    fn of(seen: JobObservation<'a>) -> Self {
        let identity = RunIdentity::of(&seen);
        let [ambiguous, has_stale_times, lacks_start_message] = [false; 3];
        Self { observations: vec![seen], identity, ambiguous, has_stale_times, lacks_start_message }
    }
}

/// The values that distinguish one run of a job from another.
#[derive(Debug)]
pub struct RunIdentity<'a> {
    pub ids: JobRef,
    pub started_at: Option<UnixSeconds>,
    pub ended_at: Option<UnixSeconds>,
    has_ended: bool,
    state: Option<&'a str>,
    elapsed_s: Option<i64>,
    cpu_used_us: Option<i64>,
    seen_at: Option<UnixSeconds>,
    /// True if slurmdbd showed it as not ended. That may be out of date, since the controller's end
    /// message can be delayed.
    may_lag: bool,
    /// True if its record was ambiguous, for example because its times fall in the hour that
    /// repeats when clocks go back.
    is_in_doubt: bool,
}

/// Better fits sort later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Possible,
    /// The run's last known moment lies this many seconds before the event's.
    Follows(Reverse<i64>),
    SameOutcome,
    SameStart,
    Certain,
}

/// A way to look runs up, so that a job with very many (as scrontab makes) stays cheap.
#[derive(PartialEq, Eq, Hash)]
enum LookupKey {
    DbIndex(i64),
    /// A submit, start or end time.
    Time(UnixSeconds),
    NoStart,
    /// The length of a run that has ended.
    Elapsed(i64),
    NoElapsed,
    Any,
}

impl LookupKey {
    /// The candidate runs for this key. Any key but a DBIndex or a time may match every run, so
    /// only the latest few are tried.
    fn candidates_in<'r>(&self, runs: &'r [usize]) -> &'r [usize] {
        const LATEST_RUNS: usize = 32;
        match self {
            Self::DbIndex(_) | Self::Time(_) => runs,
            _ => &runs[runs.len().saturating_sub(LATEST_RUNS)..],
        }
    }
}

/// The runs, in order of time.
pub fn find<'a>(
    mut observations: Vec<JobObservation<'a>>,
    steps: &[StepObservation<'_>],
) -> Vec<Draft<'a>> {
    merge::sort_by_trust(&mut observations);
    observations.sort_by_key(|seen| {
        (seen.record.job.submitted_at.is_none(), seen.record.execution.started_at.is_none())
    });
    let late = resize::take_events_after_resize(&mut observations, steps);
    let is_alone = observations.len() == 1;
    let mut drafts: Vec<Draft<'_>> = Vec::new();
    let mut by_key: HashMap<LookupKey, Vec<usize>> = HashMap::default();
    let mut are_pieces_joined = is_alone;
    for seen in observations {
        let identity = RunIdentity::of(&seen);
        if identity.began_at().is_none() && !std::mem::replace(&mut are_pieces_joined, true) {
            // A record with no times would fit each piece of one run.
            drafts = pieces::join_drafts(in_order_of_time(drafts));
            by_key.clear();
            for (at, draft) in drafts.iter().enumerate().filter(|(_, draft)| !draft.ambiguous) {
                draft
                    .identity
                    .lookup_keys()
                    .chain(draft.identity.fallback_keys())
                    .for_each(|key| by_key.entry(key).or_default().push(at));
            }
        }
        let fallback_keys =
            match (identity.ids.submitted_at, identity.started_at, identity.final_elapsed_s()) {
                (None, None, Some(elapsed_s)) => {
                    vec![LookupKey::Elapsed(elapsed_s), LookupKey::NoElapsed]
                }
                (None, None, None) => vec![LookupKey::Any],
                (None, Some(_), _) => vec![LookupKey::NoStart],
                (Some(_), ..) => Vec::new(),
            };
        let candidates = identity.lookup_keys().chain(fallback_keys);
        let candidates = candidates
            .flat_map(|key| key.candidates_in(by_key.get(&key).map_or(&[], Vec::as_slice)));
        let fits = candidates.copied().sorted().dedup();
        let best = fits
            .filter_map(|at| Some((identity.fit(&drafts[at].identity)?, at)))
            .max_set_by_key(|fit| fit.0);
        // A record of a run that has not ended adds no charge of its own, so it may join any run
        // that it fits.
        let ambiguous = best.len() > 1 && identity.has_ended;
        let at = best.last().filter(|_| !ambiguous).map_or(drafts.len(), |fit| fit.1);
        if !is_alone && !ambiguous {
            let of_a_new_run = identity.fallback_keys().filter(|_| at == drafts.len());
            for key in identity.lookup_keys().chain(of_a_new_run) {
                let runs = by_key.entry(key).or_default();
                runs.extend((runs.last() != Some(&at)).then_some(at));
            }
        }
        match drafts.get_mut(at) {
            Some(draft) => {
                draft.identity.learn(&identity);
                draft.observations.push(seen);
            }
            None => drafts.push(Draft { ambiguous, ..Draft::of(seen) }),
        }
    }
    late.place(&mut drafts);
    if is_alone { in_order_of_time(drafts) } else { pieces::join_drafts(in_order_of_time(drafts)) }
}

pub fn place(drafts: &[Draft<'_>], index: usize) -> RunPosition {
    let boundary_before = |index: usize| {
        let (before, after) =
            (&drafts.get(index.checked_sub(1)?)?.identity, &drafts.get(index)?.identity);
        let resized_at = before.ended_at.filter(|_| before.was_resized());
        let is_same_submission = before.ids.submitted_at == after.ids.submitted_at
            && !names_differ(&before.ids, &after.ids);
        resized_at.or(after.started_at).filter(|_| is_same_submission)
    };
    let starts =
        boundary_before(index).unwrap_or(i64::MIN)..boundary_before(index + 1).unwrap_or(i64::MAX);
    RunPosition { is_only_run: drafts.len() == 1, starts }
}

fn in_order_of_time(mut drafts: Vec<Draft<'_>>) -> Vec<Draft<'_>> {
    drafts.iter_mut().for_each(|draft| merge::sort_by_trust(&mut draft.observations));
    drafts.sort_by_key(|Draft { identity, .. }| {
        (identity.began_at(), identity.ended_at.is_none(), identity.ended_at)
    });
    drafts
}

impl<'a> RunIdentity<'a> {
    fn of(seen: &JobObservation<'a>) -> Self {
        let record: &'a JobEvent = seen.record;
        let (execution, progress) = (&record.execution, record.progress());
        Self {
            ids: record.job.clone(),
            started_at: execution.started_at.filter(|_| progress != Progress::Waiting),
            ended_at: execution.ended_at.filter(|_| progress == Progress::Ended),
            cpu_used_us: execution.usage.cpu_us().filter(|&us| us > 0),
            has_ended: progress == Progress::Ended,
            state: execution.state.as_deref(),
            elapsed_s: quantities::elapsed_s(execution),
            seen_at: seen.as_of,
            may_lag: progress != Progress::Ended
                && matches!(seen.source, Source::Database | Source::Sacct),
            is_in_doubt: !execution.doubts.is_empty(),
        }
    }

    pub fn learn(&mut self, other: &Self) {
        merge::fill_ids(&mut self.ids, &other.ids);
        self.started_at = self.started_at.or(other.started_at);
        self.ended_at = self.ended_at.or(other.ended_at);
        self.seen_at = self.seen_at.max(other.seen_at);
        self.cpu_used_us = self.cpu_used_us.or(other.cpu_used_us);
        self.may_lag |= other.may_lag;
        if other.has_ended && !self.has_ended {
            (self.has_ended, self.state, self.elapsed_s) = (true, other.state, other.elapsed_s);
        }
    }

    fn final_elapsed_s(&self) -> Option<i64> {
        self.elapsed_s.filter(|_| self.has_ended)
    }

    fn lookup_keys(&self) -> impl Iterator<Item = LookupKey> + use<> {
        let times = [self.ids.submitted_at, self.started_at, self.ended_at];
        let an_hour_on = self.started_at.filter(|_| self.is_in_doubt).map(|at| at + 3600);
        times
            .into_iter()
            .chain([an_hour_on])
            .flatten()
            .map(LookupKey::Time)
            .chain(self.ids.db_index.map(LookupKey::DbIndex))
    }

    /// The keys by which a record with fewer times can find this run.
    fn fallback_keys(&self) -> impl Iterator<Item = LookupKey> + use<> {
        let length = self.final_elapsed_s().map_or(LookupKey::NoElapsed, LookupKey::Elapsed);
        [LookupKey::Any, length]
            .into_iter()
            .chain(self.started_at.is_none().then_some(LookupKey::NoStart))
    }

    /// When the run began. Slurm 22.05 gives a resized job's second run the start of its first.
    pub fn began_at(&self) -> Option<UnixSeconds> {
        self.started_at.max(self.ids.submitted_at).or(self.ended_at)
    }

    pub fn was_resized(&self) -> bool {
        self.state == Some(state::RESIZING)
    }

    pub fn was_interrupted(&self) -> bool {
        self.state.and_then(State::find).is_some_and(|state| state.stage == Stage::Interrupted)
    }

    /// How well the event with this identity fits `run`.
    fn fit(&self, run: &Self) -> Option<Fit> {
        let both_ended = self.has_ended && run.has_ended;
        let outlives = |resized: &Self, other: &Self| {
            let Some(end) = resized.ended_at.filter(|_| resized.was_resized()) else {
                return false;
            };
            // slurmdbd's row for the next run is submitted at the resize.
            let is_old_row = other.may_lag && other.ids.submitted_at.is_some_and(|at| at < end);
            other.seen_at > Some(end) && !is_old_row
        };
        let outlives_resize = outlives(run, self) || outlives(self, run);
        // Parts of an array that are cancelled at different times each get a record.
        let is_other_part = both_ended
            && self.ids.array_job_id.and(run.ids.array_job_id).is_some()
            && self.ids.array_tasks != run.ids.array_tasks;
        if names_differ(&self.ids, &run.ids) || is_other_part || outlives_resize {
            return None;
        }
        if self.was_resized()
            && run.was_resized()
            && self.ended_at.is_some()
            && self.ended_at == run.ended_at
        {
            return Some(Fit::Certain);
        }
        let is_read_early = |early: &Self, exact: &Self| {
            early.is_in_doubt
                && early.started_at.is_some_and(|at| exact.started_at == Some(at + 3600))
                && early.ended_at.zip(exact.ended_at).is_none_or(|(a, b)| b == a || b == a + 3600)
                && !early.was_interrupted()
        };
        if is_read_early(self, run) || is_read_early(run, self) {
            return Some(Fit::Certain);
        }
        let same_db_index = self.ids.db_index.is_some() && self.ids.db_index == run.ids.db_index;
        // The controller's resize message has only the time of the resize, which is also the next
        // run's submit time.
        let is_next_run = self.was_resized()
            && self.started_at.is_none()
            && self.ended_at.is_some()
            && run.ids.submitted_at >= self.ended_at;
        if is_next_run && !same_db_index {
            return None;
        }
        if let (Some(own), Some(theirs)) = (self.ids.submitted_at, run.ids.submitted_at) {
            // Some sources keep the first submit time through a resize, and move only the start.
            let is_after_resize = own < theirs
                && self.started_at == Some(theirs)
                && self.seen_at > Some(theirs)
                && run.began_at() == Some(theirs);
            // A recreated database numbers its rows from 1 again, so the submit times must be close
            // too.
            let is_same_row = same_db_index && (own - theirs).abs() <= WIDEST_ZONE_GAP_S;
            // A submit time in the hour that clocks repeat may have been read an hour early.
            let is_same_start = self.started_at == run.started_at
                && self.started_at >= Some(own.max(theirs))
                && (own - theirs).abs() == 3600
                && !differ(&self.ended_at, &run.ended_at);
            return (own == theirs || is_same_row || is_after_resize || is_same_start)
                .then_some(Fit::Certain);
        }
        let ends_differ = differ(&self.ended_at, &run.ended_at);
        match (self.started_at, run.started_at) {
            _ if same_db_index => Some(Fit::Certain),
            _ if ends_differ && (self.was_interrupted() || run.was_interrupted()) => None,
            (Some(own), Some(theirs)) if own != theirs && Some(own) != run.began_at() => None,
            (Some(_), Some(_)) if differ(&self.ids.db_index, &run.ids.db_index) => None,
            _ if self.ended_at.is_some() && self.ended_at == run.ended_at => Some(Fit::Certain),
            (Some(_), Some(_)) => Some(Fit::SameStart),
            _ if ends_differ => None,
            _ if both_ended => {
                let differs = differ(&self.state, &run.state)
                    || differ(&self.elapsed_s, &run.elapsed_s)
                    || differ(&self.cpu_used_us, &run.cpu_used_us);
                (!differs).then_some(Fit::SameOutcome)
            }
            _ => match (self.began_at(), run.began_at()) {
                (Some(own), Some(theirs)) => {
                    let follows = !run.has_ended && (0..LONGEST_WAIT_S).contains(&(own - theirs));
                    follows.then_some(Fit::Follows(Reverse(own - theirs)))
                }
                _ => Some(Fit::Possible),
            },
        }
    }
}

/// Whether both are known, and are not the same.
pub fn differ<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

/// Whether two references cannot be to the same job.
pub fn names_differ(a: &JobRef, b: &JobRef) -> bool {
    differ(&a.job_id, &b.job_id) || differ(&a.alias(), &b.alias())
}

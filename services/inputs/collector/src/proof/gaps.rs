//! Finds the jobs of a period that sacct does not return when it is queried by time.
//!
//! Job ids are consecutive, so such a job lies in a gap between the ids that are known, or just
//! beyond them. From each id that was given out in the period, a walk goes either way until it
//! meets another, or jobs of another time, or the controller's next id.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use crate::job_ids::IdSpace;

const FIRST_STRIDE: usize = 250;
const LONGEST_STRIDE: usize = 8000;
/// A walk ends after this many ids in a row that have no row, as where FirstJobId was raised.
const MAX_UNUSED_IDS: usize = 50_000;
/// How many ids are sampled at each step of looking for a time among them.
const SAMPLE: u32 = 100;

/// What is needed of one of slurmdbd's rows.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub id: u32,
    pub submitted_at: UnixSeconds,
    pub ended_at: Option<UnixSeconds>,
    pub is_array_task: bool,
}

impl Row {
    /// Whether it was waiting or running at some time in `period`.
    pub fn touches(&self, period: &Period) -> bool {
        self.submitted_at < period.end && self.ended_at.is_none_or(|at| at >= period.start)
    }

    /// An array's task gets its id when it leaves the array, at any time after the submission.
    fn may_be_issued_in(&self, period: &Period) -> bool {
        self.touches(period) && (self.submitted_at >= period.start || self.is_array_task)
    }
}

/// Gives the rows of some ids, from all of time.
pub type Ask<'a> = &'a mut dyn FnMut(&BTreeSet<u32>) -> Result<Vec<Row>>;

#[derive(Default)]
pub struct Found {
    /// The rows in the gaps that touch the period.
    pub rows: Vec<Row>,
    pub ids_asked: u64,
    pub ids_without_row: u64,
    /// The last id that is known to have been given out by the period's end.
    pub last_id: Option<u32>,
}

struct Walk {
    at: u32,
    is_upward: bool,
    stride: usize,
    unused: usize,
    /// Whether it has gone down past FirstJobId, to ids that most clusters never reach.
    has_wrapped: bool,
}

/// `known` are rows of the period, and `last_id` the last id from before it, if that is known.
pub fn search(
    ids: IdSpace,
    period: &Period,
    known: &[Row],
    last_id: Option<u32>,
    ask: Ask<'_>,
) -> Result<Found> {
    let starts: BTreeSet<u32> =
        known.iter().filter(|row| row.may_be_issued_in(period)).map(|row| row.id).collect();
    let walk =
        |at, is_upward| Walk { at, is_upward, stride: FIRST_STRIDE, unused: 0, has_wrapped: false };
    let mut walks = starts.iter().flat_map(|&id| [walk(id, true), walk(id, false)]).collect_vec();
    let last_id = match last_id {
        None if starts.is_empty() => last_id_before(period.start, ids, ask)?,
        last_id => last_id,
    };
    walks.extend(last_id.map(|id| walk(id, true)));

    let known_ids: BTreeSet<u32> = known.iter().map(|row| row.id).collect();
    let (mut visited, mut found) = (starts, Found::default());
    while !walks.is_empty() {
        let strides =
            walks.iter_mut().map(|walk| walk.next_stride(ids, &mut visited)).collect_vec();
        let wanted =
            strides.iter().flatten().filter(|id| !known_ids.contains(id)).copied().collect();
        let mut rows: BTreeMap<u32, Vec<Row>> = BTreeMap::new();
        ask(&wanted)?.into_iter().for_each(|row| rows.entry(row.id).or_default().push(row));
        found.ids_asked += wanted.len() as u64;
        found.ids_without_row += wanted.iter().filter(|id| !rows.contains_key(id)).count() as u64;
        found.rows.extend(rows.values().flatten().filter(|row| row.touches(period)));
        let mut strides = strides.iter();
        walks.retain_mut(|walk| {
            strides.next().is_some_and(|stride| walk.should_continue(stride, &rows, period))
        });
    }
    let issued = known.iter().chain(&found.rows).filter(|row| row.may_be_issued_in(period));
    found.last_id = issued.map(|row| row.id).chain(last_id).min_by_key(|&id| ids.age_of(id));
    Ok(found)
}

impl Walk {
    /// The next ids to ask about. Fewer than a stride if the walk has reached its end.
    fn next_stride(&mut self, ids: IdSpace, visited: &mut BTreeSet<u32>) -> Vec<u32> {
        let mut stride = Vec::new();
        while stride.len() < self.stride {
            let next = if self.is_upward { ids.after(self.at) } else { ids.before(self.at) };
            self.has_wrapped |= !self.is_upward && next > self.at;
            self.at = next;
            if (self.is_upward && Some(self.at) == ids.next) || !visited.insert(self.at) {
                break;
            }
            stride.push(self.at);
        }
        stride
    }

    fn should_continue(
        &mut self,
        stride: &[u32],
        rows: &BTreeMap<u32, Vec<Row>>,
        period: &Period,
    ) -> bool {
        let rows = stride.iter().filter_map(|id| rows.get(id)).flatten().collect_vec();
        self.unused = if rows.is_empty() { self.unused + stride.len() } else { 0 };
        let is_past_the_period =
            !rows.is_empty() && !rows.iter().any(|row| row.may_be_issued_in(period));
        let has_ended = stride.len() < self.stride || is_past_the_period;
        let most_unused = if self.has_wrapped { FIRST_STRIDE } else { MAX_UNUSED_IDS };
        self.stride = (self.stride * 2).min(LONGEST_STRIDE);
        !has_ended && self.unused < most_unused
    }
}

/// An id from shortly before `at`, found by halving. Ids that have no row count as old.
fn last_id_before(at: UnixSeconds, ids: IdSpace, ask: Ask<'_>) -> Result<Option<u32>> {
    let mut is_later = |age: u32| -> Result<bool> {
        let sample =
            (age..(age + SAMPLE).min(ids.len())).filter_map(|age| ids.issued_ago(age)).collect();
        Ok(ask(&sample)?.iter().any(|row| row.submitted_at >= at))
    };
    // Most periods that are proved are recent.
    let (mut later, mut earlier) = (0, 1);
    while earlier < ids.len() && is_later(earlier)? {
        (later, earlier) = (earlier, (earlier * 8).max(SAMPLE).min(ids.len()));
    }
    while earlier - later > SAMPLE {
        let middle = later.midpoint(earlier);
        *if is_later(middle)? { &mut later } else { &mut earlier } = middle;
    }
    Ok(ids.issued_ago(earlier))
}

#[cfg(test)]
mod tests;

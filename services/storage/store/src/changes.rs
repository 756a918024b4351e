//! What one transaction has changed, from which the second stage knows what to bring up to date.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{JobKey, Text};
use sledger_rollup::{Catalog, Charge, Difference, Period};
use sledger_slurm::time::UnixSeconds;

use crate::Cells;
use crate::charges::{self, ReservationNames};

/// A *tracked* run adjusts the rollups by what it has gained or lost. For any other, its hours are
/// summed anew, which is quicker for very many and needs no memory for each. Beyond this many
/// families, new runs are not tracked, and only this many of those that were known before.
const MOST_TRACKED: usize = 100_000;
const DAY_S: i64 = 86_400;

pub struct Changes {
    /// The journal position that the store reflected before. 0 if it was empty.
    pub(crate) from: u64,
    /// Whether site facts or corrections have arrived.
    pub(crate) has_learned: bool,
    /// Whether prices or the tree of accounts have changed.
    pub may_reprice: bool,
    /// Whether attributes, names, the tree of accounts or the clusters' calendars have changed.
    pub may_reorganise: bool,
    /// Whether a closing has arrived, or has become void or ceased to be.
    pub has_new_closings: bool,
    /// Whether findings, links or steps without a run may have changed. `Cluster` counts those.
    pub(crate) may_affect_findings: bool,
    /// Whether to keep what changes in usage, for `Store::usage_changes`.
    pub(crate) note_usage: bool,
    /// Whether too many families have changed to track all their runs.
    pub(crate) is_large: bool,
    pub(crate) clusters: BTreeMap<String, ClusterChanges>,
}

/// Whether some rows are leaving the store, or entering it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Before,
    After,
}

#[derive(Default)]
pub(crate) struct ClusterChanges {
    pub has_new_rows: bool,
    /// The keys of the replaced families. Empty if the store was.
    pub keys: Vec<JobKey>,
    /// Those of them that have changed by more than a heartbeat.
    pub keys_with_news: Vec<JobKey>,
    /// For each family that kept sealed runs, the index and submit time of the first that it did not.
    pub first_open_runs: HashMap<JobKey, (u32, UnixSeconds)>,
    /// The earliest start among the new runs, and the earliest of their latest times. `i64::MIN` if
    /// one is unknown.
    pub earliest: Option<(UnixSeconds, UnixSeconds)>,
    /// Each tracked run as it was and as it is, by family and index.
    pub runs: HashMap<(u64, u32), [Option<Charge>; 2]>,
    /// For runs that are not tracked, and by the day on which they began, the time in which they
    /// waited and the time in which they ran.
    pub untracked: HashMap<i64, Difference>,
    /// The periods whose sums are out of date because of a site fact.
    pub stale: Vec<Period>,
    /// The periods in which usage may have changed. They are complete once the rollups are.
    pub used: Vec<Period>,
    /// For each node and TRES, the time in which what jobs held of it has changed.
    pub nodes: HashMap<(Text, Text), Period>,
}

impl Changes {
    pub(crate) fn new(from: u64, has_learned: bool, note_usage: bool) -> Self {
        let (
            may_reprice,
            may_reorganise,
            has_new_closings,
            may_affect_findings,
            is_large,
            clusters,
        ) = Default::default();
        Self {
            from,
            has_learned,
            may_reprice,
            may_reorganise,
            has_new_closings,
            may_affect_findings,
            note_usage,
            is_large,
            clusters,
        }
    }

    /// Call this before any family is replaced.
    pub fn expect(&mut self, families: usize) {
        self.is_large = families > MOST_TRACKED;
    }

    /// Notes the jobs that new events or facts are about. A heartbeat is no such news.
    pub fn note_news(&mut self, cluster: &str, keys: &[JobKey]) {
        if self.from > 0 {
            self.of(cluster).keys_with_news.extend(keys);
        }
    }

    pub(crate) fn of(&mut self, cluster: &str) -> &mut ClusterChanges {
        self.clusters.entry(cluster.to_owned()).or_default()
    }

    /// Whether any usage of a cluster may have changed within `period`.
    pub fn touch(&self, cluster: &str, period: &Period) -> bool {
        let changed = self.clusters.get(cluster).into_iter().flat_map(|changes| &changes.used);
        changed.clone().any(|used| used.start < period.end && period.start < used.end)
    }

    /// `runs` has columns of `internal.runs`.
    pub(crate) fn note_runs(
        &mut self,
        cluster: &str,
        (side, runs): (Side, &RecordBatch),
        reservations: &ReservationNames,
        catalog: &mut Catalog,
    ) {
        let cells = |name| Cells::of(runs, name);
        let (family, index, job) =
            (cells("family").ulong(), cells("run").uint(), cells("job").text());
        let [has_ended, is_charged, is_refunded, is_spent] =
            ["has_ended", "is_charged", "is_refunded", "is_spent"].map(|name| cells(name).flag());
        let energy_joules = cells("energy_joules").int();
        let is_large = self.is_large;
        let changes = self.of(cluster);
        charges::read(runs, UnixSeconds::MAX, reservations, catalog, &mut |row, run, _| {
            if is_spent(row) || !(is_charged(row) || is_refunded(row)) {
                return;
            }
            let label = job(row).unwrap_or_default();
            let charge = Charge::new(run, label, has_ended(row), energy_joules(row));
            let key = (family(row).unwrap_or_default(), index(row).unwrap_or_default());
            let has_room = side == Side::Before && changes.runs.len() < MOST_TRACKED;
            if is_large && !has_room && !changes.runs.contains_key(&key) {
                let extent = Difference::between([Some(&charge), None]);
                let day = extent.used.start.max(extent.waited.start) / DAY_S;
                return changes.untracked.entry(day).or_default().widen_to(&extent);
            }
            let [before, after] = changes.runs.entry(key).or_default();
            match side {
                Side::After => *after = Some(charge),
                // It may have been written earlier in this transaction.
                Side::Before if after.take().is_some() => {}
                Side::Before => *before = Some(charge),
            }
        });
    }
}

impl ClusterChanges {
    pub fn note_times(&mut self, runs: &RecordBatch) {
        let cells = |name| Cells::of(runs, name);
        let (started_at, last_at) = (cells("started_at").int(), cells("last_at").int());
        let has_run = cells("has_run").flag();
        for row in (0..runs.num_rows()).filter(|&row| has_run(row)) {
            let [start, last] = [started_at(row), last_at(row)].map(|at| at.unwrap_or(i64::MIN));
            let earliest = self.earliest.get_or_insert((start, last));
            *earliest = (earliest.0.min(start), earliest.1.min(last));
        }
    }

    /// Notes where the holdings in `before` and `after` differ.
    pub fn note_holdings(&mut self, before: &[RecordBatch], after: &RecordBatch) {
        let holdings =
            before.iter().map(|batch| (Side::Before, batch)).chain([(Side::After, after)]);
        let ends = holdings.flat_map(|(side, batch)| {
            let cells = |name| Cells::of(batch, name);
            let [node, tres, job] = ["node", "tres", "job"].map(|name| cells(name).text());
            let [from, until] = ["held_from", "held_until"].map(|name| cells(name).int());
            let [count, capacity] = ["count", "capacity"].map(|name| cells(name).ulong());
            (0..batch.num_rows()).filter_map(move |row| {
                let holding =
                    (node(row)?, tres(row)?, from(row)?, job(row), count(row), capacity(row));
                Some((holding, (side, until(row)?)))
            })
        });
        for ((node, tres, from, ..), ends) in ends.into_group_map() {
            let changed = match ends[..] {
                [(Side::Before, was), (Side::After, is)] => was.min(is)..was.max(is),
                _ => from..ends.iter().map(|(_, until)| *until).max().unwrap_or(from),
            };
            if !changed.is_empty() {
                let known = self.nodes.entry((node.into(), tres.into())).or_insert(changed.clone());
                *known = known.start.min(changed.start)..known.end.max(changed.end);
            }
        }
    }
}

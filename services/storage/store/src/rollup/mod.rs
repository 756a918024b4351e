//! Keeping the rollups current.
//!
//! A changed run adjusts only the hours in which it differs. An hour is summed anew from its runs
//! when it is first reached, when a site fact about it changes, and after a large import.

mod adjust;
mod catalog;
mod days;
mod hours;

pub(crate) use catalog::StoredCatalog;
use itertools::Itertools;
use sledger_rollup::{Calendar, Difference, Period};
use sledger_slurm::time::UnixSeconds;

use crate::changes::ClusterChanges;
use crate::sql::{params, statement};
use crate::{Changes, Cluster, Result, Store};

const SQL: &str = include_str!("../../../../../queries/store/rollup.sql");
const ALL_TIME: Period = UnixSeconds::MIN + 1..UnixSeconds::MAX;
const TABLES: [&str; 9] = [
    "hours",
    "days",
    "months",
    "claims",
    "utilization",
    "share_days",
    "run_days",
    "run_months",
    "dates",
];

impl Store {
    /// `before` and `now` are the clusters as they were before this transaction, and as they are.
    pub(crate) fn roll_up(
        &self,
        before: &[Cluster],
        now: &[Cluster],
        changes: &mut Changes,
    ) -> Result<()> {
        // Discard the sums of a cluster whose time zone has changed, or that has no records left.
        let (kept, void): (Vec<_>, Vec<_>) =
            before.iter().filter(|old| old.known_until().is_some()).partition(|old| {
                now.iter().any(|new| {
                    (&new.name, &new.timezone) == (&old.name, &old.timezone)
                        && new.known_until().is_some()
                })
            });
        for cluster in void {
            TABLES
                .iter()
                .try_for_each(|table| self.delete_sums(table, &cluster.name, &ALL_TIME))?;
            self.catalogs
                .borrow_mut()
                .get_mut(cluster.name.as_str())
                .into_iter()
                .for_each(|it| it.dated.clear());
            changes.of(&cluster.name).used.push(ALL_TIME);
        }
        for cluster in now {
            let old = kept.iter().copied().find(|old| old.name == cluster.name);
            let has_moved_on = old.is_none_or(|old| old.rolled_until() != cluster.rolled_until());
            if has_moved_on || changes.clusters.contains_key(cluster.name.as_str()) {
                self.roll_up_cluster(old, cluster, changes.of(&cluster.name))?;
            }
        }
        Ok(())
    }

    fn roll_up_cluster(
        &self,
        old: Option<&Cluster>,
        cluster: &Cluster,
        changes: &mut ClusterChanges,
    ) -> Result<()> {
        let Some((until, counted_until)) = cluster.rolled_until().zip(cluster.counted_until())
        else {
            return Ok(());
        };
        let (calendar, of_cluster) =
            (cluster.calendar(), params!["cluster" => cluster.name.as_str()]);
        let (first_event, first_reservation): (Option<i64>, Option<i64>) =
            self.one(statement(SQL, "first_facts"), &of_cluster)?;
        // Time in the queue counts only from when the cluster's capacity is known.
        let periods_of = |difference: &Difference| {
            let waited =
                difference.waited.start.max(first_event.unwrap_or(until))..difference.waited.end;
            [waited, difference.used.clone()]
        };

        let mut stale = std::mem::take(&mut changes.stale);
        let (mut stale_days, mut ends) = (stale.clone(), [until, counted_until]);
        match old.and_then(|old| old.rolled_until().zip(old.counted_until())) {
            Some((was_until, was_counted_until)) => {
                stale.push(was_until.min(until)..was_until.max(until));
                stale_days.push(
                    was_counted_until.min(counted_until)..was_counted_until.max(counted_until),
                );
                ends = [was_until.max(until), was_counted_until.max(counted_until)];
            }
            None => {
                let (first_run,): (Option<i64>,) =
                    self.one(statement(SQL, "first_run"), &of_cluster)?;
                let first = [first_run, first_event, first_reservation].into_iter().flatten().min();
                stale = Vec::from_iter(first.map(|first| first..until));
                stale_days.clone_from(&stale);
                (changes.runs, changes.untracked) = Default::default();
            }
        }
        stale.extend(changes.untracked.values().flat_map(periods_of));
        stale_days.extend(changes.untracked.values().map(|it| it.held.clone()));
        let runs = changes.runs.values().map(|versions| {
            let versions = versions.each_ref().map(Option::as_ref);
            (versions, Difference::between(versions))
        });
        let runs =
            runs.filter(|(_, it)| !(it.waited.is_empty() && it.used.is_empty())).collect_vec();
        stale_days.extend(runs.iter().map(|(_, difference)| difference.held.clone()));

        let stale = whole_units(stale, ends[0], &calendar, Calendar::hour);
        let stale_days = whole_units(stale_days, ends[1], &calendar, Calendar::day);
        let adjusted = runs.iter().flat_map(|(_, difference)| periods_of(difference));
        let adjusted = without(whole_units(adjusted, until, &calendar, Calendar::hour), &stale);
        self.with_catalog(&cluster.name, |stored| {
            self.adjust(cluster, &adjusted, &runs, stored)?;
            let uncounted =
                without(stale_days.clone(), &self.sum_anew(cluster, &stale, &stale_days, stored)?);
            self.count_anew(cluster, &uncounted, &mut stored.catalog)?;
            self.sum_counted_months(cluster, &stale_days)
        })?;
        changes.used.extend(stale.into_iter().chain(runs.iter().map(|(_, it)| it.used.clone())));
        Ok(())
    }

    fn delete_sums(&self, table: &str, cluster: &str, period: &Period) -> Result<()> {
        let params = params!["cluster" => cluster, "from" => period.start, "to" => period.end];
        self.execute(&statement(SQL, "delete").replace("{table}", table), &params).map(drop)
    }
}

/// The whole hours or days before `end` that some periods overlap, in order, with consecutive ones
/// merged.
fn whole_units(
    periods: impl IntoIterator<Item = Period>,
    end: UnixSeconds,
    calendar: &Calendar,
    unit: fn(&Calendar, UnixSeconds) -> Period,
) -> Vec<Period> {
    let merge = |a: Period, b: Period| {
        if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }
    };
    let periods =
        periods.into_iter().map(|it| it.start..it.end.min(end)).filter(|it| !it.is_empty());
    let periods = periods.sorted_unstable_by_key(|period| period.start).coalesce(merge);
    let units = periods.map(|it| unit(calendar, it.start).start..unit(calendar, it.end - 1).end);
    units.coalesce(merge).collect()
}

/// What is left of `periods` outside `others`. Both are in order, and do not overlap themselves.
fn without(periods: Vec<Period>, others: &[Period]) -> Vec<Period> {
    let mut left = Vec::new();
    for mut period in periods {
        for other in others.iter().filter(|other| other.start < period.end) {
            left.push(period.start..other.start);
            period.start = period.start.max(other.end);
        }
        left.push(period);
    }
    left.retain(|period| !period.is_empty());
    left
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    const DAY: i64 = 86_400;

    #[test]
    fn only_the_units_that_are_touched_are_summed_again() {
        let periods = [
            10 * DAY + 5..11 * DAY,
            3 * DAY - 1..3 * DAY + 1,
            11 * DAY + 9..11 * DAY + 10,
            20 * DAY..20 * DAY,
            29 * DAY..i64::MAX,
        ];

        let days = whole_units(periods, 30 * DAY, &Calendar(TimeZone::UTC), Calendar::day);

        assert_eq!(days, [2 * DAY..4 * DAY, 10 * DAY..12 * DAY, 29 * DAY..30 * DAY]);
    }

    #[test]
    fn what_is_summed_anew_is_not_adjusted_too() {
        assert_eq!(without(vec![0..10, 20..30], &[2..4, 8..22, 40..50]), [0..2, 4..8, 22..30]);
    }
}

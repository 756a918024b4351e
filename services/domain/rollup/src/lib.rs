//! Runs, node events and reservations, summed by the hour.
//!
//! This is pure arithmetic on whole TRES-seconds. The same code fills the store's tables and answers
//! for hours that those do not cover, so the two cannot differ.

mod calendar;
mod catalog;
mod change;
mod earlier;
mod hour;
mod months;
pub mod reports;
mod run;
mod site;

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Range;

pub use calendar::{Calendar, Month};
use catalog::{CPU, ENERGY};
pub use catalog::{Catalog, Payer, PayerId, TresId, Use};
pub use change::{Charge, Difference};
pub use earlier::Earlier;
use foldhash::HashMap;
use hour::Hour;
pub use hour::{Claim, Claims, Usage, Utilization};
pub use months::Months;
pub use run::{Held, Run};
pub use site::{Availability, NodeEvent, Reservation, Site};
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;

/// Includes its start and excludes its end.
pub type Period = Range<UnixSeconds>;
/// A count times a time. A month of a large count does not fit 64 bits.
pub type TresSeconds = i128;

pub fn intersection(a: &Period, b: &Period) -> Period {
    a.start.max(b.start)..a.end.min(b.end)
}

fn length_s(period: &Period) -> i64 {
    (period.end - period.start).max(0)
}

fn count_in(counts: &[(TresId, u64)], tres: TresId) -> Option<u64> {
    counts.iter().find(|(other, _)| *other == tres).map(|(_, count)| *count)
}

fn times(count: u64, seconds: i64) -> TresSeconds {
    i128::from(count) * i128::from(seconds)
}

/// How what happens in and around a reservation is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Each job uses only its own allocation out of the reservation. Whatever it has outside the
    /// reservation counts as allocated in addition.
    Exact,
    /// As slurmdbd does: each job uses up the whole reservation, and adds nothing to the allocated
    /// time.
    Slurm(Release),
}

pub struct Rollup<'a> {
    site: &'a Site,
    rules: Rules,
    hours: Vec<(Hour, Sums)>,
}

/// The sums over an hour's runs.
#[derive(Default)]
struct Sums {
    usage: Usage,
    claims: Claims,
}

/// One hour's sums.
#[derive(Debug, PartialEq)]
pub struct Totals {
    pub hour: UnixSeconds,
    /// Has no entries of zero.
    pub usage: Usage,
    /// Has no entries of zero.
    pub claims: Claims,
    /// Empty if the cluster's capacity is unknown.
    pub utilization: Vec<Utilization>,
}

/// What changed runs do to one hour.
pub struct Adjustment {
    pub hour: UnixSeconds,
    /// To be added to the hour's usage. Has no entries of zero.
    pub usage: Usage,
    /// The hour's new claims and utilization, if the claims have changed.
    pub settled: Option<(Claims, Vec<Utilization>)>,
}

impl<'a> Rollup<'a> {
    /// `period` must begin on the hour. If it ends within an hour, that last hour is cut short.
    pub fn new(calendar: &Calendar, period: &Period, site: &'a Site, rules: Rules) -> Self {
        let hours = calendar.hours(period).map(|hour| (Hour::new(hour), Sums::default()));
        let mut rollup = Self { site, rules, hours: hours.collect() };
        for (index, reservation) in site.reservations.iter().enumerate() {
            for (hour, _) in rollup.hours_of(&reservation.period) {
                hour.reserve(index, reservation);
            }
        }
        // Apply the cluster's events first, since a node's down time is subtracted from the
        // capacity that they add.
        let (nodes, cluster): (Vec<_>, Vec<_>) =
            site.events.iter().partition(|event| event.node.is_some());
        for event in cluster.into_iter().chain(nodes) {
            for (hour, _) in rollup.hours_of(&event.period) {
                hour.apply(event, site, rules);
            }
        }
        rollup
    }

    fn hours_of(&mut self, period: &Period) -> &mut [(Hour, Sums)] {
        let first = self.hours.partition_point(|(hour, _)| hour.period.end <= period.start);
        let later = &mut self.hours[first..];
        let overlaps = |(hour, _): &&(Hour, Sums)| !intersection(&hour.period, period).is_empty();
        let count = later.iter().take_while(overlaps).count();
        &mut later[..count]
    }

    pub fn add(&mut self, run: &Run<'_>, catalog: &mut Catalog) {
        self.count(run, 1, &Difference::EVERYWHERE, catalog);
    }

    /// Takes a run out as it was `before`, and puts it in as it is `after`. Only the hours in which
    /// the two differ are visited.
    pub fn replace(
        &mut self,
        [before, after]: [Option<&Charge>; 2],
        difference: &Difference,
        catalog: &mut Catalog,
    ) {
        for (charge, sign) in [(before, -1), (after, 1)] {
            if let Some(charge) = charge {
                self.count(&charge.run(), sign, difference, catalog);
            }
        }
    }

    /// Adds `sign` times the run to each whole hour that `within` touches.
    fn count(&mut self, run: &Run<'_>, sign: i128, within: &Difference, catalog: &mut Catalog) {
        let (site, rules) = (self.site, self.rules);
        let claim =
            |claims: &mut Claims, on, tres, seconds| add_to(claims, (on, tres), sign * seconds);
        for (hour, sums) in self.hours_of_both(&run.waited, &within.waited) {
            claim(&mut sums.claims, Claim::Planned, CPU, hour.planned(run, site, rules));
        }
        if let Some(held) = &run.refunded {
            for (hour, sums) in self.hours_of_both(&held.period, &within.used) {
                hour.refund(run, held, site, &mut |on, tres, seconds| {
                    claim(&mut sums.claims, on, tres, seconds)
                });
            }
        }
        let hours = self.hours_of_both(&run.held.period, &within.used);
        if hours.is_empty() {
            return;
        }
        let payer = catalog.payer_id(&run.payer);
        let suspended = (run.held.suspended_s > 0).then(|| {
            catalog.payer_id(&Payer {
                kind: Use::Suspended,
                reservation: None,
                ..run.payer.clone()
            })
        });
        for (hour, sums) in hours {
            for &(tres, count) in run.tres {
                let seconds = run.held.tres_seconds(tres, count, &hour.period);
                add_to(&mut sums.usage, (payer, tres), sign * seconds);
                if let Some(suspended) = suspended.filter(|_| tres == CPU) {
                    let held_s = length_s(&intersection(&run.held.period, &hour.period));
                    let released = (times(count, held_s) - seconds).max(0);
                    add_to(&mut sums.usage, (suspended, CPU), sign * released);
                }
            }
            hour.allocate(run, site, rules, &mut |on, tres, seconds| {
                claim(&mut sums.claims, on, tres, seconds)
            });
        }
    }

    /// The hours that each of two periods touches, even if the periods do not overlap.
    fn hours_of_both(&mut self, a: &Period, b: &Period) -> &mut [(Hour, Sums)] {
        if a.is_empty() || b.is_empty() {
            return &mut [];
        }
        let Period { start, end } = intersection(a, b);
        let first = self.hours.partition_point(|(hour, _)| hour.period.end <= start);
        let later = &mut self.hours[first..];
        let count = later.iter().take_while(|(hour, _)| hour.period.start < end).count();
        &mut later[..count]
    }

    pub fn finish(self, catalog: &mut Catalog) -> Vec<Totals> {
        let totals = self.hours.into_iter().map(|(hour, Sums { mut usage, claims })| {
            let start = hour.period.start;
            let (idle, utilization) = hour.settle(&claims, self.site, catalog);
            idle.into_iter().for_each(|(key, seconds)| add_to(&mut usage, key, seconds));
            Totals { hour: start, usage, claims, utilization }
        });
        totals.collect()
    }

    /// Drops the hours that are not within `periods`.
    pub fn keep_only(&mut self, periods: &[Period]) {
        self.hours.retain(|(hour, _)| periods.iter().any(|it| it.contains(&hour.period.start)));
    }

    /// Whether `adjustments` will ask for any hour's claims.
    pub fn changes_claims(&self) -> bool {
        self.hours.iter().any(|(_, sums)| !sums.claims.is_empty())
    }

    /// What `replace` has done to each hour. `stored` gives the claims that an hour had before.
    pub fn adjustments(
        self,
        mut stored: impl FnMut(UnixSeconds) -> Claims,
        catalog: &mut Catalog,
    ) -> Vec<Adjustment> {
        let adjusted = self.hours.into_iter().map(|(hour, Sums { mut usage, claims: more })| {
            let start = hour.period.start;
            let settled = (!more.is_empty()).then(|| {
                let mut claims = stored(start);
                let (was_idle, _) = hour.clone().settle(&claims, self.site, catalog);
                more.into_iter().for_each(|(key, seconds)| add_to(&mut claims, key, seconds));
                let (idle, utilization) = hour.settle(&claims, self.site, catalog);
                let idle = idle.into_iter().chain(was_idle.into_iter().map(|(key, it)| (key, -it)));
                idle.for_each(|(key, seconds)| add_to(&mut usage, key, seconds));
                (claims, utilization)
            });
            Adjustment { hour: start, usage, settled }
        });
        adjusted.filter(|it| it.settled.is_some() || !it.usage.is_empty()).collect()
    }
}

/// Keeps `sums` free of zeros.
pub fn add_to<K: Eq + Hash>(sums: &mut HashMap<K, TresSeconds>, key: K, seconds: TresSeconds) {
    match sums.entry(key) {
        Entry::Occupied(sum) if *sum.get() == -seconds => _ = sum.remove(),
        Entry::Occupied(sum) => *sum.into_mut() += seconds,
        Entry::Vacant(sum) if seconds != 0 => _ = sum.insert(seconds),
        Entry::Vacant(_) => {}
    }
}

#[cfg(test)]
mod tests;

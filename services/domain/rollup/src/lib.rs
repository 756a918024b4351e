//! Runs, node events and reservations, summed by the hour.
//!
//! This is pure arithmetic on whole TRES-seconds. The same code fills the store's tables and answers
//! for hours that those do not cover, so the two cannot differ.

mod calendar;
mod catalog;
mod hour;
pub mod reports;
mod run;
mod site;

use std::ops::Range;

pub use calendar::{Calendar, Month};
use catalog::{CPU, ENERGY};
pub use catalog::{Catalog, Payer, PayerId, TresId, Use};
use foldhash::HashMap;
use hour::Hour;
pub use hour::Utilization;
pub use run::{Held, Run};
pub use site::{Availability, NodeEvent, Reservation, Site};
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;

/// Includes its start and excludes its end.
pub type Period = Range<UnixSeconds>;
/// A count times a time. A month of a large count does not fit 64 bits.
pub type TresSeconds = i128;

fn intersection(a: &Period, b: &Period) -> Period {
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
    hours: Vec<Hour>,
}

/// One hour's sums.
pub struct Totals {
    pub hour: UnixSeconds,
    /// Has no entries of zero.
    pub usage: HashMap<(PayerId, TresId), TresSeconds>,
    /// Empty if the cluster's capacity is unknown.
    pub utilization: Vec<Utilization>,
}

impl<'a> Rollup<'a> {
    /// `period` must begin on the hour. If it ends within an hour, that last hour is cut short.
    pub fn new(calendar: &Calendar, period: &Period, site: &'a Site, rules: Rules) -> Self {
        let mut rollup =
            Self { site, rules, hours: calendar.hours(period).map(Hour::new).collect() };
        for (index, reservation) in site.reservations.iter().enumerate() {
            for hour in rollup.hours_of(&reservation.period) {
                hour.reserve(index, reservation);
            }
        }
        // Apply the cluster's events first, since a node's down time is subtracted from the
        // capacity that they add.
        let (nodes, cluster): (Vec<_>, Vec<_>) =
            site.events.iter().partition(|event| event.node.is_some());
        for event in cluster.into_iter().chain(nodes) {
            for hour in rollup.hours_of(&event.period) {
                hour.apply(event, site, rules);
            }
        }
        rollup
    }

    fn hours_of(&mut self, period: &Period) -> &mut [Hour] {
        let first = self.hours.partition_point(|hour| hour.period.end <= period.start);
        let later = &mut self.hours[first..];
        let count =
            later.iter().take_while(|hour| !intersection(&hour.period, period).is_empty()).count();
        &mut later[..count]
    }

    pub fn add(&mut self, run: &Run<'_>, catalog: &mut Catalog) {
        let (site, rules) = (self.site, self.rules);
        for hour in self.hours_of(&run.waited) {
            hour.wait(run, site, rules);
        }
        if let Some(held) = &run.refunded {
            self.hours_of(&held.period).iter_mut().for_each(|hour| hour.refund(run, held, site));
        }
        let hours = self.hours_of(&run.held.period);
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
        for hour in hours {
            for &(tres, count) in run.tres {
                let seconds = run.held.tres_seconds(tres, count, &hour.period);
                hour.charge(payer, tres, seconds);
                if let Some(suspended) = suspended.filter(|_| tres == CPU) {
                    let held_s = length_s(&intersection(&run.held.period, &hour.period));
                    hour.charge(suspended, CPU, times(count, held_s) - seconds);
                }
            }
            hour.allocate(run, site, rules);
        }
    }

    pub fn finish(self, catalog: &mut Catalog) -> Vec<Totals> {
        self.hours.into_iter().map(|hour| hour.finish(self.site, catalog)).collect()
    }
}

#[cfg(test)]
mod tests;

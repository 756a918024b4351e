//! The checks that decide which doubts a month has.

use sledger_rollup::{Calendar, Month, Period};
use sledger_slurm::time::{LATEST, UnixSeconds};

use crate::{Coverage, Doubt, MOST_LAG_MESSAGES, Quantity};

/// A period that has not ended is up to date if its records are no older than this.
const FRESH_FOR_S: i64 = 3600;

/// What the ledger knows about one cluster's records of a period.
pub struct Records {
    /// The latest moment for which any record has arrived.
    pub known_to: Option<UnixSeconds>,
    pub unread_messages: u64,
    pub quarantined_messages: u64,
    /// One doubt for each kind of finding.
    pub findings: Vec<Doubt>,
    pub coverage: Coverage,
    /// How many runs were last seen running before the period's end, and one of them.
    pub last_seen_running: Option<(u64, String)>,
    pub runs_charged_twice: u64,
}

impl Records {
    /// A period that ends at `LATEST` asks only for what is known so far, so it is never stale.
    pub fn doubts(self, period: &Period, calendar: &Calendar, now: UnixSeconds) -> Vec<Doubt> {
        let has_ended = period.end <= now;
        let is_current = |at| at >= period.end || (!has_ended && at >= now - FRESH_FOR_S);
        let mut doubts = Vec::new();
        if period.end < LATEST && !self.known_to.is_some_and(is_current) {
            doubts.push(Doubt::Stale { known_to: self.known_to });
        }
        if self.unread_messages > MOST_LAG_MESSAGES {
            doubts.push(Doubt::UnreadMessages { count: self.unread_messages });
        }
        if self.quarantined_messages > 0 {
            doubts.push(Doubt::Quarantine { count: self.quarantined_messages });
        }
        doubts.extend(self.findings);
        if has_ended {
            let unproved_from = self.coverage.first_unproved(period).filter(|_| period.start > 0);
            doubts.extend(
                unproved_from.map(|from| Doubt::Unproved { month: calendar.month_of(from), from }),
            );
            doubts.extend(
                self.last_seen_running.map(|(runs, job)| Doubt::LastSeenRunning { runs, job }),
            );
        }
        if self.runs_charged_twice > 0 {
            doubts.push(Doubt::ChargedTwice { runs: self.runs_charged_twice });
        }
        doubts
    }
}

/// For each quantity, the number of runs for which it is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps {
    pub times: u64,
    pub cpus: u64,
    pub nodes: u64,
    pub gpus: u64,
    pub billing: u64,
    pub memory: u64,
    pub energy: u64,
}

impl Gaps {
    /// Each quantity that totals of the TRES in `needed` are made from, and how many runs lack it.
    pub fn affecting(&self, needed: &[impl AsRef<str>]) -> Vec<(Quantity, u64)> {
        let if_needed =
            |tres: &str, runs| if needed.iter().any(|it| it.as_ref() == tres) { runs } else { 0 };
        let unknown = [
            (Quantity::Times, self.times),
            (Quantity::Gpus, if_needed("gres/gpu", self.gpus)),
            (Quantity::Cpus, if_needed("cpu", self.cpus)),
            (Quantity::Nodes, if_needed("node", self.nodes)),
            (Quantity::Billing, if_needed("billing", self.billing)),
            (Quantity::Memory, if_needed("mem", self.memory)),
            (Quantity::Energy, if_needed("energy", self.energy)),
        ];
        unknown.into_iter().filter(|(_, runs)| *runs > 0).collect()
    }
}

/// How completely the prices cover one cluster's usage in a month.
#[derive(Clone)]
pub struct Pricing {
    pub month: Month,
    /// The TRES that have or had any price in the month, without their types.
    pub priced: Vec<String>,
    /// For each priced TRES that some runs or reservations have no price for: its name, their
    /// number, and one example.
    pub unpriced: Vec<(String, u64, String)>,
    /// The reservations whose idle time costs money, and that no known account holds.
    pub without_holders: Vec<String>,
}

impl Pricing {
    pub fn doubts(&self, mut gaps: Gaps, is_closed: bool) -> Vec<Doubt> {
        let month = self.month;
        if is_closed {
            // A run without times could belong to any month, so it is reported only for the open
            // month.
            gaps.times = 0;
        }
        let unpriced = self.unpriced.iter().cloned().map(|(tres, runs, job)| Doubt::Unpriced {
            month,
            tres,
            runs,
            job,
        });
        let unheld = self
            .without_holders
            .iter()
            .cloned()
            .map(|reservation| Doubt::NoHolder { month, reservation });
        let unknown = gaps
            .affecting(&self.priced)
            .into_iter()
            .map(|(quantity, runs)| Doubt::UnknownUsage { month, quantity, runs });
        let is_free = self.priced.is_empty().then_some(Doubt::NoPrices { month });
        unpriced.chain(unheld).chain(unknown).chain(is_free).collect()
    }
}

/// Months are closed in order, so that each one's changes are settled in the next.
pub fn skipped_month(closing: Month, last_closed: Option<Month>) -> Option<Doubt> {
    last_closed
        .map(Month::next)
        .filter(|due| *due < closing)
        .map(|month| Doubt::MonthSkipped { month })
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::Code::{self, *};

    const DAY: Period = 86_400..172_800;

    fn records(known_to: UnixSeconds) -> Records {
        Records {
            known_to: Some(known_to),
            unread_messages: MOST_LAG_MESSAGES,
            quarantined_messages: 0,
            findings: Vec::new(),
            coverage: Coverage { is_collected: false, proofs: Vec::new() },
            last_seen_running: None,
            runs_charged_twice: 0,
        }
    }

    fn codes(records: Records, period: Period, now: UnixSeconds) -> Vec<Code> {
        records.doubts(&period, &Calendar(TimeZone::UTC), now).iter().map(Doubt::code).collect()
    }

    #[test]
    fn a_period_that_has_ended_is_stale_until_records_reach_its_end() {
        assert_eq!(codes(records(DAY.end - 1), DAY, DAY.end), [Stale]);
        assert_eq!(codes(records(DAY.end), DAY, 2 * DAY.end), []);
    }

    #[test]
    fn a_period_that_is_going_on_may_be_an_hour_behind() {
        assert_eq!(codes(records(100_000), DAY, 103_600), []);
        assert_eq!(codes(records(100_000), DAY, 103_601), [Stale]);
        assert_eq!(codes(records(100_000), 0..LATEST, 900_000), []);
    }

    #[test]
    fn a_proof_and_the_ends_of_jobs_are_due_only_once_the_period_has_ended() {
        let collected = || Records {
            coverage: Coverage { is_collected: true, proofs: Vec::new() },
            last_seen_running: Some((1, "7".into())),
            ..records(DAY.end)
        };

        assert_eq!(codes(collected(), DAY, DAY.end - 1), []);
        assert_eq!(codes(collected(), DAY, DAY.end), [Unproved, LastSeenRunning]);
    }

    #[test]
    fn an_unknown_quantity_is_a_doubt_only_if_it_has_a_price() {
        let month = "2025-03".parse().unwrap();
        let pricing = Pricing {
            month,
            priced: vec!["cpu".into()],
            unpriced: Vec::new(),
            without_holders: Vec::new(),
        };

        let doubts = pricing.doubts(Gaps { times: 1, cpus: 2, gpus: 3, ..Gaps::default() }, true);

        assert_eq!(doubts, [Doubt::UnknownUsage { month, quantity: Quantity::Cpus, runs: 2 }]);
    }
}

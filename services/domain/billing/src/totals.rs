//! Comparing a day's runs with slurmdbd's own rollup, and explaining the difference.

use sledger_events::ControlTotals;

/// Why the rollup's CPU-seconds differ from those of slurmdbd's runs. The runs' total, minus the
/// first three fields and plus the last three, equals the rollup's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reconciliation {
    /// CPU-seconds that the rollup omits because their runs have no eligible time, such as a job
    /// that was put on hold while it ran.
    pub ineligible: i64,
    pub suspended: i64,
    /// The rollup is behind, has been purged, or stops at the cluster's capacity.
    pub not_rolled_up: i64,
    /// Reservations that no job used.
    pub reserved: i64,
    /// Runs that the ledger has and slurmdbd no longer does.
    pub purged: i64,
    /// Usage for which neither slurmdbd nor the ledger has a run.
    pub unexplained: i64,
}

impl Reconciliation {
    /// `None` if the rollup was not asked for.
    pub fn of(totals: &ControlTotals, ledger_cpu_seconds: i64) -> Option<Self> {
        let eligible = totals.cpu_seconds.saturating_sub(totals.ineligible_cpu_seconds);
        let difference = totals.rolled_up_cpu_seconds?.saturating_sub(eligible);
        let mut rest = difference.saturating_abs();
        let mut explain = |at_most: i64| {
            let part = at_most.clamp(0, rest);
            rest -= part;
            part
        };
        let ineligible = totals.ineligible_cpu_seconds;
        Some(if difference < 0 {
            let suspended = explain(totals.suspended_cpu_seconds);
            Self { ineligible, suspended, not_rolled_up: rest, ..Self::default() }
        } else {
            let reserved = explain(totals.reserved_cpu_seconds);
            let purged = explain(ledger_cpu_seconds.saturating_sub(totals.cpu_seconds));
            Self { ineligible, reserved, purged, unexplained: rest, ..Self::default() }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOTALS: ControlTotals = ControlTotals {
        runs: 3,
        cpu_seconds: 1000,
        ineligible_cpu_seconds: 100,
        suspended_cpu_seconds: 30,
        reserved_cpu_seconds: 50,
        rolled_up_cpu_seconds: None,
        ids_asked: 3,
        ids_without_row: 0,
        may_be_purged: false,
    };

    fn against(rolled_up: i64, in_ledger: i64) -> Reconciliation {
        let totals = ControlTotals { rolled_up_cpu_seconds: Some(rolled_up), ..TOTALS };
        Reconciliation::of(&totals, in_ledger).unwrap()
    }

    #[test]
    fn the_parts_add_up_to_the_difference() {
        for rolled_up in 0..1500 {
            let it = against(rolled_up, 1200);
            let (less, more) = (
                it.ineligible + it.suspended + it.not_rolled_up,
                it.reserved + it.purged + it.unexplained,
            );
            assert_eq!(1000 - less + more, rolled_up);
        }
    }

    #[test]
    fn only_usage_beyond_all_runs_and_reservations_is_unexplained() {
        assert_eq!(
            against(870, 1000),
            Reconciliation { ineligible: 100, suspended: 30, ..Default::default() }
        );
        assert_eq!(against(950, 1000).unexplained, 0);
        assert_eq!(against(951, 1000).unexplained, 1);
        assert_eq!(
            against(1150, 1200),
            Reconciliation { ineligible: 100, reserved: 50, purged: 200, ..Default::default() }
        );
        assert_eq!(Reconciliation::of(&TOTALS, 1000), None);
    }
}

//! A bill is right, and the same in every copy of a ledger.

mod copies;
mod decisions;
mod histories;
mod reservations;
mod trees;

use sledger_api::requests::ShowStatement;
use sledger_billing::StatementTable::Totals;

use crate::requests::{some, statement};
use crate::support::{HEADER, Ledger, job};

/// Shows that the ledger has word of the cluster after March.
const IN_AUGUST: &str = "99|ana|physics|main|2025-08-01T00:00:00|2025-08-01T00:00:00|2025-08-01T01:00:00|COMPLETED|n1|cpu=1\n";

/// Job 1 has 100 CPU-hours in March.
fn hundred_hours() -> Ledger {
    Ledger::with(&[HEADER, &job("1", 0..10, "n1", "cpu=10"), IN_AUGUST].concat())
}

impl Ledger {
    /// Each account and its amount.
    #[track_caller]
    fn bill(&self, month: &str) -> Vec<String> {
        self.amounts(&statement(month, Totals))
    }

    #[track_caller]
    fn bill_on(&self, cluster: &str, month: &str) -> Vec<String> {
        self.amounts(&ShowStatement { cluster: some(cluster), ..statement(month, Totals) })
    }

    #[track_caller]
    fn amounts(&self, totals: &ShowStatement) -> Vec<String> {
        let rows = self.cells(totals).into_iter();
        rows.map(|row| format!("{} {}", row["account"], row["amount"].parse::<f64>().unwrap()))
            .collect()
    }
}

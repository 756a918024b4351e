//! A bill is right, and the same in every copy of a ledger.

mod copies;
mod decisions;
mod histories;
mod reservations;
mod trees;

use crate::support::{HEADER, Ledger, job};

/// Shows that the ledger has word of the cluster after March.
const IN_AUGUST: &str = "99|ana|physics|main|2025-08-01T00:00:00|2025-08-01T00:00:00|2025-08-01T01:00:00|COMPLETED|n1|cpu=1\n";

/// Job 1 has 100 CPU-hours in March.
fn hundred_hours() -> Ledger {
    Ledger::with(&[HEADER, &job("1", 0..10, "n1", "cpu=10"), IN_AUGUST].concat())
}

impl Ledger {
    /// Gives the price's id.
    #[track_caller]
    fn set_price(&self, options: &str) -> String {
        id_in(&self.ok(&format!("rate set {options} --from 2025-01-01 --reason list")))
    }

    /// Each account and its amount.
    #[track_caller]
    fn bill(&self, options: &str) -> Vec<String> {
        let rows = self.rows(&format!("statement {options} --totals"));
        let cells = rows.iter().map(|row| row.split(',').collect::<Vec<_>>());
        cells.map(|cells| format!("{} {}", cells[1], cells[2].parse::<f64>().unwrap())).collect()
    }
}

/// From `Recorded correction ID: ...`.
fn id_in(receipt: &str) -> String {
    receipt.split([' ', ':']).nth(2).unwrap().into()
}

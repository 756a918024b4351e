//! Files as users have them: no usage is lost, doubled or invented.

mod damaged;
mod histories;
mod identity;
mod impossible;
mod lines;
mod quantities;
mod respelled;
mod upgrade;

use std::fs;

use sledger_api::requests::ClosingReceipt;

use crate::support::{Ledger, Reply, fixture, on_cluster};

fn text(file: &str) -> String {
    fs::read_to_string(fixture(&format!("files/{file}"))).unwrap()
}

impl Ledger {
    /// A ledger of the cluster `c`, with each file imported in turn.
    #[track_caller]
    fn of_files(files: &[&str]) -> Self {
        let ledger = Self::new();
        for file in files {
            ledger.add_with(text(file), on_cluster("c"));
        }
        ledger
    }

    /// Tries to close March, beside one sound job of a CPU-hour, at 1 for a CPU-hour.
    fn close_march(&self) -> Reply<Vec<ClosingReceipt>> {
        self.add_with(text("other.psv"), on_cluster("c"));
        self.set_price("cpu=1");
        self.try_to_close("2025-03")
    }
}

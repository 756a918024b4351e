//! Each day's totals in the ledger, beside slurmdbd's own.

use itertools::Itertools;
use sledger_billing::Reconciliation;
use sledger_events::ControlTotals;
use sledger_store::{Columns, RecordBatch};

pub struct DayTotals {
    pub day: String,
    pub totals: ControlTotals,
    pub ledger_cpu_seconds: i64,
}

impl DayTotals {
    pub fn reconciliation(&self) -> Option<Reconciliation> {
        Reconciliation::of(&self.totals, self.ledger_cpu_seconds)
    }
}

fn hours(cpu_seconds: i64) -> f64 {
    cpu_seconds as f64 / 3600.0
}

/// The days on which anything ran.
pub fn table(days: &[DayTotals]) -> RecordBatch {
    let has_usage = |day: &&DayTotals| {
        day.totals.runs > 0
            || day.ledger_cpu_seconds > 0
            || day.totals.rolled_up_cpu_seconds > Some(0)
    };
    Columns::of(&days.iter().filter(has_usage).collect_vec())
        .text("day", |it| it.day.as_str())
        .ulong("runs", |it| it.totals.runs)
        .float("ledger_cpu_hours", |it| hours(it.ledger_cpu_seconds))
        .float("sacct_cpu_hours", |it| hours(it.totals.cpu_seconds))
        .float("sreport_cpu_hours", |it| it.totals.rolled_up_cpu_seconds.map(hours))
        .owned_text("why_sreport_differs", |it| it.reconciliation().map(reasons))
        .finish()
}

fn reasons(of: Reconciliation) -> String {
    let parts = [
        (-of.ineligible, "never eligible"),
        (-of.suspended, "suspended"),
        (-of.not_rolled_up, "not rolled up"),
        (of.reserved, "idle in reservations"),
        (of.purged, "purged jobs that the ledger has"),
        (of.unexplained, "UNEXPLAINED"),
    ];
    let parts = parts.into_iter().filter(|&(cpu_seconds, _)| cpu_seconds != 0);
    parts.map(|(cpu_seconds, why)| format!("{:+.4} {why}", hours(cpu_seconds))).join(", ")
}

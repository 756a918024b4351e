//! The GrpTRESMins by which a controller enforces the ledger's balances.
//!
//! Slurm holds that limit against a counter of its own, which decays, can be reset, and knows no
//! refund. So a limit is that counter plus the balance, and is renewed as the counter moves.

mod allowance;
mod claims;
mod hierarchy;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use allowance::{Allowances, Obstacle, Unenforced, allowances};
pub use plan::{Plan, Recorded, plan};
use serde::{Deserialize, Serialize};
use sledger_events::AssociationRef;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres;

/// Minutes by TRES.
pub type Minutes = BTreeMap<String, u64>;

/// An association as its controller has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Association {
    pub name: AssociationRef,
    /// The index of the one above it, which comes before it.
    pub parent: Option<usize>,
    /// GrpTRESMins.
    pub limits: Minutes,
    /// GrpTRESRaw, without its zeros.
    pub counters: Minutes,
    /// TRESRunMins, without its zeros: what running jobs may still use.
    pub running: Minutes,
    /// When its own jobs have lately run, each with its AllocTRES.
    pub recent_runs: Vec<(Period, String)>,
}

impl Association {
    /// In TRES-seconds, and only by its own jobs.
    fn held_s(&self, tres: &str) -> i128 {
        self.name.user.as_ref().and(self.running.get(tres)).map_or(0, |&it| i128::from(it) * 60)
    }

    /// Likewise.
    fn used_s_after(&self, name: &str, since: UnixSeconds) -> i128 {
        let each = self.recent_runs.iter().map(|(ran, held)| {
            let seconds = ran.end.saturating_sub(ran.start.max(since)).max(0);
            i128::from(seconds) * i128::from(tres::count(held, name).unwrap_or(0))
        });
        each.sum()
    }
}

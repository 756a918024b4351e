//! The GrpTRESMins by which a controller enforces the ledger's balances.
//!
//! Slurm holds that limit against a counter of its own, which decays, can be reset, and knows no
//! refund. So a limit is that counter plus the balance, and is renewed as the counter moves.

mod allowance;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use allowance::{Allowances, Obstacle, Unenforced, allowances};
pub use plan::{Plan, Recorded, plan};
use serde::{Deserialize, Serialize};
use sledger_events::AssociationRef;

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
}

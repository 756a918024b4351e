//! Computing fair-share factors from usage and shares, and comparing usage with a controller's.
//!
//! This is pure arithmetic. Usage is in billing-seconds, as sshare's RawUsage is. It decays
//! continuously, where a controller's decays at each recalculation.

mod assumption;
pub mod drift;
mod factors;
mod obstacle;
mod policy;
mod settings;
mod tree;
mod what_if;

use std::collections::BTreeSet;

pub use assumption::Assumption;
pub use factors::{Standing, standings};
pub use obstacle::Obstacle;
pub use policy::Policy;
pub use settings::{Algorithm, Reset, Settings};
use sledger_rollup::Payer;
use sledger_slurm::time::UnixSeconds;
pub use tree::{Life, Node, NodeId, Shares, Tree};
pub use what_if::WhatIf;

/// A cluster's fair-share at one moment.
pub struct Book {
    pub at: UnixSeconds,
    pub policy: Policy,
    pub tree: Tree,
    /// Indexed by `NodeId`. Each association's usage includes all that is below it.
    pub raw_usage: Vec<f64>,
    /// What had to be assumed because the ledger lacks a fact.
    pub assumptions: Vec<Assumption>,
}

impl Book {
    pub fn new(
        at: UnixSeconds,
        policy: Policy,
        tree: Tree,
        usage: &[(&Payer, NodeId, f64)],
    ) -> Result<Self, Obstacle> {
        policy.check(at)?;
        let payers = || usage.iter().filter(|(.., usage)| *usage >= 1.0).map(|(payer, ..)| *payer);
        let strangers = payers().filter(|payer| !tree.has_known(payer)).map(|payer| {
            [&payer.account, &payer.user].map(|name| name.as_deref().unwrap_or("?")).join("/")
        });
        let unknown_qos = payers().filter_map(|payer| policy.unknown_qos(payer.qos.as_deref()));
        let (strangers, unknown_qos) = (names_of(strangers), names_of(unknown_qos));
        let assumptions = [
            (!policy.is_stated()).then_some(Assumption::DefaultSettings),
            strangers.map(|associations| Assumption::NoAssociation { associations }),
            unknown_qos.map(|qos| Assumption::NoUsageFactor { qos }),
        ];
        let raw_usage = tree.sum(usage.iter().map(|&(_, place, usage)| (place, usage)));
        Ok(Self {
            at,
            assumptions: assumptions.into_iter().flatten().collect(),
            policy,
            tree,
            raw_usage,
        })
    }

    pub fn settings(&self) -> &Settings {
        self.policy.at(self.at)
    }

    pub fn standings(&self) -> Vec<Standing> {
        standings(&self.tree, &self.raw_usage, self.settings())
    }
}

/// Usage as sshare prints it, without its fraction. It is nudged up first, since a floating-point
/// sum may fall just short of a whole number.
pub fn truncated(usage: f64) -> u64 {
    (usage * (1.0 + 1e-12)) as u64
}

/// `None` if there are none.
fn names_of(names: impl Iterator<Item = impl ToString>) -> Option<BTreeSet<String>> {
    Some(names.map(|name| name.to_string()).collect())
        .filter(|names: &BTreeSet<_>| !names.is_empty())
}

#[cfg(test)]
mod tests;

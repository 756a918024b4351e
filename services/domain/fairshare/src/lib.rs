//! Usage and shares turned into fair-share factors, and held against a controller's.
//!
//! This is pure arithmetic. Usage is in billing-seconds, as sshare's RawUsage is. It decays
//! continuously, where a controller's decays at each recalculation.

pub mod drift;
mod factors;
mod policy;
mod settings;
mod tree;
mod what_if;

use std::collections::BTreeSet;

pub use factors::{Standing, standings};
use itertools::Itertools;
pub use policy::Policy;
pub use settings::{Algorithm, Reset, Settings};
use sledger_rollup::Payer;
use sledger_slurm::sacctmgr::{ASSOCIATIONS, QOS};
use sledger_slurm::time::UnixSeconds;
pub use tree::{Life, Node, NodeId, Shares, Tree};
pub use what_if::WhatIf;

/// Why a cluster's factors cannot be given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("the ledger lacks {0}. Run `sledger collect`, or import the output of: {ASSOCIATIONS}")]
    Lacking(String),
    #[error("account {0} is its own ancestor, or over {limit} levels deep", limit = tree::DEEPEST)]
    Tangled(String),
    #[error("{key}={value} is not {expected}. Import a slurm.conf that sets it right")]
    Setting { key: &'static str, value: String, expected: &'static str },
}

/// A cluster's fair-share at one moment.
pub struct Book {
    pub at: UnixSeconds,
    pub policy: Policy,
    pub tree: Tree,
    /// By `NodeId`, each with all that is below it.
    pub raw_usage: Vec<f64>,
    /// What was assumed for want of a fact.
    pub doubts: Vec<String>,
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
        let doubts = [
            (!policy.is_stated()).then(|| {
                "its priority settings are unknown, so Slurm's defaults are used. Import slurm.conf"
                    .to_owned()
            }),
            some_of(strangers).map(|names| {
                format!("the usage of {names} has no association, and counts only for the accounts above. Import the output of: {ASSOCIATIONS}")
            }),
            some_of(unknown_qos).map(|names| {
                format!("the UsageFactor of QOS {names} is unknown, and taken as 1. Import the output of: {QOS}")
            }),
        ];
        let raw_usage = tree.sum(usage.iter().map(|&(_, place, usage)| (place, usage)));
        Ok(Self { at, doubts: doubts.into_iter().flatten().collect(), policy, tree, raw_usage })
    }

    pub fn settings(&self) -> &Settings {
        self.policy.at(self.at)
    }

    pub fn standings(&self) -> Vec<Standing> {
        standings(&self.tree, &self.raw_usage, self.settings())
    }
}

/// Usage as sshare prints it. A sum that should be whole may fall just short.
pub fn truncated(usage: f64) -> u64 {
    (usage * (1.0 + 1e-12)) as u64
}

/// The first few names, if there are any.
fn some_of(names: impl Iterator<Item = impl ToString>) -> Option<String> {
    const NAMED: usize = 5;
    let names: BTreeSet<String> = names.map(|name| name.to_string()).collect();
    let more = (names.len() > NAMED).then(|| format!(" and {} more", names.len() - NAMED));
    (!names.is_empty()).then(|| names.iter().take(NAMED).join(", ") + &more.unwrap_or_default())
}

#[cfg(test)]
mod tests;

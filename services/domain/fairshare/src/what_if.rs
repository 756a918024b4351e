//! What-if options, which compute fair-share as if a setting had always had another value.

use sledger_rollup::{Catalog, Run};
use sledger_slurm::billing::{Formula, Weights};
use sledger_slurm::tres::BILLING;

use crate::{Algorithm, Reset, Settings, Shares};

/// The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WhatIf {
    pub algorithm: Option<Algorithm>,
    pub half_life_s: Option<i64>,
    pub reset: Option<Reset>,
    /// For one partition or for all. The last that applies counts.
    pub weights: Vec<(Option<String>, Weights)>,
    pub formula: Option<Formula>,
    /// By the name that `Node` prints.
    pub shares: Vec<(String, Shares)>,
    /// As if nothing had been repaired or corrected.
    pub as_recorded: bool,
}

impl WhatIf {
    /// Whether the stored daily sums do not apply, so that usage must be summed from the runs.
    pub fn changes_usage(&self) -> bool {
        self.half_life_s.is_some() || !self.weights.is_empty() || self.as_recorded
    }

    pub(crate) fn settings(&self, real: Settings) -> Settings {
        Settings {
            algorithm: self.algorithm.unwrap_or(real.algorithm),
            half_life_s: self.half_life_s.unwrap_or(real.half_life_s),
            reset: self.reset.unwrap_or(real.reset),
            formula: self.formula.unwrap_or(real.formula),
            ..real
        }
    }

    /// A warning for each name in the weights that no job has had, and so may be misspelt.
    pub fn unused_names(&self, catalog: &Catalog) -> Vec<crate::Assumption> {
        let partitions = self.weights.iter().filter_map(|(only, _)| only.as_deref());
        let partitions = partitions.filter(|&name| {
            !catalog.payers.iter().any(|payer| payer.partition.as_deref() == Some(name))
        });
        let tres = self.weights.iter().flat_map(|(_, weights)| weights.names());
        let names = partitions.chain(tres.filter(|&name| !catalog.tres.contains(name)));
        names.map(|name| crate::Assumption::UnusedWeight { name: name.into() }).collect()
    }

    pub fn billing_rate(&self, run: &Run<'_>, catalog: &Catalog, formula: Formula) -> f64 {
        let count = |name: &str| run.count(catalog.tres.get_index_of(name)? as u32);
        let applies = |only: &Option<String>| {
            only.is_none() || only.as_deref() == run.payer.partition.as_deref()
        };
        if let Some((_, weights)) = self.weights.iter().rfind(|(only, _)| applies(only)) {
            return weights.apply(|name| count(name).unwrap_or(0) as f64, formula);
        }
        // `billing_rate` is the ledger's billing with its fraction. If the run's billing count is
        // another number, as it can be when read as recorded, use that count.
        let recorded = count(BILLING).filter(|&billing| billing != run.billing_rate as u64);
        recorded.map_or(run.billing_rate, |billing| billing as f64)
    }
}

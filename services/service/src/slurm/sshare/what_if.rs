//! sshare's options that suppose other rules.

use sledger_fairshare::{Algorithm, Reset, Settings, Shares, WhatIf};
use sledger_slurm::billing::{Formula, Weights};

#[derive(clap::Args)]
#[command(next_help_heading = "What if it had always been so (shown beside the real figures)")]
#[group(conflicts_with = "compare")]
pub struct WhatIfArgs {
    /// fair-tree, classic or depth-oblivious
    #[arg(long, value_name = "NAME", value_parser = algorithm)]
    algorithm: Option<Algorithm>,
    /// PriorityDecayHalfLife, such as 14-0, or 0 for no decay
    #[arg(long, value_name = "LENGTH", value_parser = |text: &str| Settings::seconds(text).ok_or("expected minutes, or a time such as 6:00:00 or 7-0"))]
    half_life: Option<i64>,
    /// PriorityUsageResetPeriod
    #[arg(long, value_name = "PERIOD", value_parser = |text: &str| Reset::parse(text).filter(|&reset| reset != Reset::Now).ok_or("expected NONE, DAILY, WEEKLY, MONTHLY, QUARTERLY or YEARLY"))]
    reset_period: Option<Reset>,
    /// TRESBillingWeights, such as CPU=1,Mem=0.25G, or gpu:CPU=1,GRES/gpu=8 for one partition. Can be repeated
    #[arg(long, value_parser = weights)]
    weights: Vec<(Option<String>, Weights)>,
    /// How --weights are combined: sum, max-tres or max-tres-gres [default: as PriorityFlags says]
    #[arg(long, value_name = "NAME", value_parser = formula, requires = "weights")]
    formula: Option<Formula>,
    /// Such as physics=10,physics/ana=parent
    #[arg(long, value_delimiter = ',', value_name = "ASSOCIATION=SHARES", value_parser = shares)]
    shares: Vec<(String, Shares)>,
}

impl WhatIfArgs {
    pub fn over(&self, real: &WhatIf) -> WhatIf {
        WhatIf {
            algorithm: self.algorithm,
            half_life_s: self.half_life,
            reset: self.reset_period,
            weights: self.weights.clone(),
            formula: self.formula,
            shares: self.shares.clone(),
            as_recorded: real.as_recorded,
        }
    }
}

/// slurm.conf's spelling of a flag will do too.
fn keyword(text: &str) -> String {
    text.to_lowercase().replace('_', "-")
}

fn algorithm(text: &str) -> Result<Algorithm, &'static str> {
    match &*keyword(text) {
        "fair-tree" => Ok(Algorithm::FairTree),
        "classic" | "no-fair-tree" => Ok(Algorithm::Classic),
        "depth-oblivious" => Ok(Algorithm::DepthOblivious),
        _ => Err("expected fair-tree, classic or depth-oblivious"),
    }
}

fn formula(text: &str) -> Result<Formula, &'static str> {
    match &*keyword(text) {
        "sum" => Ok(Formula::Sum),
        "max-tres" => Ok(Formula::MaxTres),
        "max-tres-gres" => Ok(Formula::MaxTresGres),
        _ => Err("expected sum, max-tres or max-tres-gres"),
    }
}

fn weights(text: &str) -> Result<(Option<String>, Weights), String> {
    // The colon in GRES/gpu:a100 follows a slash.
    let (partition, list) = match text.split_once(':') {
        Some((partition, list)) if !partition.contains(['/', '=']) => {
            (Some(partition.into()), list)
        }
        _ => (None, text),
    };
    let weights: Weights = list.parse().map_err(|error| format!("{error}"))?;
    if let Some(name) = weights.names().find(|name| !sledger_slurm::tres::is_allocated(name)) {
        return Err(format!("{name} is not a TRES such as CPU, Mem, Node or GRES/gpu"));
    }
    Ok((partition, weights))
}

fn shares(text: &str) -> Result<(String, Shares), &'static str> {
    let pair = text.split_once('=');
    let pair =
        pair.and_then(|(name, shares)| Some((name.trim().into(), Shares::parse(shares.trim())?)));
    pair.ok_or(
        "expected ACCOUNT, ACCOUNT/USER or ACCOUNT/USER/PARTITION, then = and a number or parent",
    )
}

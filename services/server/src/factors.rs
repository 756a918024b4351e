//! Every user's fair-share factor, as `sledger feed` takes them.

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sledger_fairshare::WhatIf;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Store;

use crate::Server;

#[derive(Serialize, Deserialize)]
pub struct Factors {
    pub cluster: String,
    /// The latest moment of which the ledger has word from the cluster.
    pub current_to: Option<UnixSeconds>,
    /// Those that the ledger's server has yet to read from Kafka.
    pub lag_messages: i64,
    pub warnings: Vec<String>,
    pub factors: Vec<Factor>,
}

#[derive(Serialize, Deserialize)]
pub struct Factor {
    pub account: String,
    pub user: String,
    pub partition: Option<String>,
    pub factor: f64,
}

impl Factors {
    pub fn of(
        store: &Store,
        name: &str,
        now: UnixSeconds,
        server: Option<&Server>,
    ) -> Result<Self> {
        let cluster = store.clusters()?.into_iter().find(|cluster| cluster.name == name);
        let cluster = cluster.with_context(|| format!("the ledger has no cluster {name}"))?;
        let book = store.book(&cluster, now, &WhatIf::default())?;
        let standings = book.standings();
        let factors = book.tree.nodes.into_iter().zip(standings).filter_map(|(node, standing)| {
            let (account, user, partition) =
                (node.fact.account, node.fact.user?, node.fact.partition);
            Some(Factor { account, user, partition, factor: standing.factor })
        });
        let pulse = server.map(|server| server.pulse(store)).transpose()?;
        Ok(Self {
            current_to: store.current_to(name, now)?,
            lag_messages: pulse.map_or(0, |pulse| pulse.lag.values().sum()),
            cluster: cluster.name,
            warnings: book.doubts,
            factors: factors.collect(),
        })
    }
}

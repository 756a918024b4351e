//! `sledger-agent poll`.

use std::collections::BTreeSet;

use anyhow::Result;
use sledger_collector::{Collector, Destination, RunId, Scope, State, follow};
use sledger_daemon::{Config, Outage, Stop};
use sledger_events::Proof;
use sledger_sources::Batch;

use crate::spool::{Spool, never_spooled};

#[derive(clap::Args)]
pub struct Args {
    /// Poll up to the present, send any proofs that are due, wait until Kafka has acknowledged
    /// everything, and exit
    #[arg(long)]
    pub once: bool,

    /// The time from which the first poll reads jobs [default: slurmdbd's first job]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
}

impl Args {
    pub fn run(self, mut config: Config, spool: &Spool, stop: &Stop) -> Result<()> {
        config.collect.since = self.since.or(config.collect.since);
        if self.once {
            return Collector::connect(&config.collect, stop)?
                .collect_once(&mut ToSpool { spool, stop });
        }
        keep_polling(&config, Scope::All, spool, stop)
    }
}

pub fn keep_polling(config: &Config, scope: Scope, spool: &Spool, stop: &Stop) -> Result<()> {
    follow(&config.collect, scope, &mut ToSpool { spool, stop }, &Outage::new("collecting"), stop)
}

pub struct ToSpool<'a> {
    pub spool: &'a Spool,
    pub stop: &'a Stop,
}

impl Destination for ToSpool<'_> {
    fn resume(&mut self, cluster: &str) -> Result<State> {
        Ok(State::load(&self.spool.state_file(cluster)).unwrap_or_default())
    }

    fn take(&mut self, cluster: &str, batch: Batch, state: Option<&State>) -> Result<()> {
        self.spool.push(&batch.events)?;
        self.spool.set_aside(batch.rejected.iter().map(|row| row.text.as_str()))?;
        state.map_or(Ok(()), |state| state.save(&self.spool.state_file(cluster)))
    }

    fn lacking(&mut self, cluster: &str, proofs: &[Proof]) -> Result<BTreeSet<RunId>> {
        never_spooled(Some(self.spool.dir()), cluster, proofs)
    }

    fn wait_for_room(&self) -> Result<()> {
        self.spool.wait_for_room(self.stop)
    }
}

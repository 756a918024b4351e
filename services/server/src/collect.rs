//! From this host's Slurm straight into the ledger.

use serde_json::Value;
use sledger_api::Result;
use sledger_api::intake::{Channel, Intake, Order};
use sledger_collector::Scope;
use sledger_daemon::{Stop, config};
use sledger_events::Additions;
use sledger_service::classify;
use sledger_service::intake::carry_out;
use sledger_service::local::collect::ToLedger;

use crate::server::Server;

pub fn run(server: &Server, settings: &config::Collect, stop: &Stop) -> anyhow::Result<()> {
    let mut ledger = ToLedger::new(server.live.dir(), Intake::through(Streaming(server)));
    sledger_collector::follow(settings, Scope::All, &mut ledger, &server.collecting, stop)
}

/// Takes a turn at the writer for each order, and makes what it has added visible at once.
struct Streaming<'a>(&'a Server);

impl Channel for Streaming<'_> {
    fn send(&mut self, order: Order, additions: Additions) -> Result<Value> {
        let Self(server) = self;
        let added = matches!(order, Order::AddCollected { .. }).then_some(additions.events.len());
        let mut turn = server.live.stream(server.now());
        let answer = carry_out(order, additions, &mut turn)?;
        if let Some(events) = added {
            turn.close().map_err(|error| classify(error.into()))?;
            server.throughput.add(events as u64);
        }
        Ok(answer)
    }
}

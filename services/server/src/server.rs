//! What all of a server's threads share, and what it lends to the service.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use sledger_api::requests::{Login, RunSql, ServerActivity};
use sledger_api::{Error, Identity, Result, Zone};
use sledger_daemon::{Config, Outage};
use sledger_events::{Additions, Content, Event, Quarantined};
use sledger_kafka::{Decoder, Refusal, Watch};
use sledger_ledger::Live;
use sledger_query::{Lag, Query};
use sledger_service::{classify, host};
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;
use sledger_sources::DroppedFields;

use crate::access::{Credential, Gate};
use crate::backlog::Backlogs;
use crate::limits::PerCaller;
use crate::sql::workers::Workers;
use crate::throughput::Throughput;

pub struct Server {
    pub live: Live,
    pub gate: Gate,
    pub calls: PerCaller,
    pub backlogs: Backlogs,
    /// Where the portal is.
    pub url: String,
    pub decoder: Arc<Decoder>,
    pub kafka: Arc<Watch>,
    pub collecting: Outage,
    pub throughput: Throughput,
    dropped: DroppedFields,
    pub workers: Workers,
    /// Set if the clock is to stand still.
    fixed_now: Option<UnixSeconds>,
}

impl Server {
    pub fn open(
        dir: &Path,
        config: &Config,
        url: String,
        fixed_now: Option<UnixSeconds>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            live: Live::open(dir)?,
            gate: Gate::new(config, dir)?,
            calls: PerCaller::default(),
            backlogs: Backlogs::default(),
            url,
            decoder: Arc::new(Decoder::new(config)?),
            kafka: Arc::default(),
            collecting: Outage::new("collecting"),
            throughput: Throughput::default(),
            dropped: DroppedFields::new(&config.collect.drop_fields).map_err(Error::wrong_usage)?,
            workers: Workers::new(config.sql),
            fixed_now,
        })
    }

    pub fn now(&self) -> UnixSeconds {
        self.fixed_now.unwrap_or_else(|| jiff::Timestamp::now().as_second())
    }

    pub async fn admit(self: &Arc<Self>, credential: Option<Credential>) -> Result<Identity> {
        let server = self.clone();
        tokio::task::spawn_blocking(move || server.gate.admit(credential.as_ref()))
            .await
            .map_err(Error::failed)?
    }
}

impl host::Server for Server {
    fn live(&self) -> &Live {
        &self.live
    }

    /// As of the brokers' last answer.
    fn lag(&self, query: Query<'_>) -> anyhow::Result<Lag> {
        let (offsets, ends) = (query.offsets()?, self.kafka.ends.lock().clone());
        let read: BTreeMap<_, _> =
            offsets.into_iter().map(|it| ((it.topic, it.partition), it.next)).collect();
        let lag = ends.into_iter().map(|(place, end)| {
            let lag = (end - read.get(&place).unwrap_or(&0)).max(0);
            (place, lag)
        });
        Ok(lag.collect())
    }

    fn activity(&self) -> ServerActivity {
        let outages = [&self.kafka.brokers, &self.kafka.reading, &self.collecting];
        ServerActivity {
            events: self.throughput.total(),
            events_in_last_minute: self.throughput.in_last_minute(),
            outages: outages.into_iter().filter_map(Outage::describe).collect(),
        }
    }

    fn log_in(&self, identity: &Identity) -> Result<Login> {
        let (token, lifetime) = self.gate.log_in(identity)?;
        Ok(Login {
            token,
            lifetime_s: lifetime.as_secs(),
            identity: identity.clone(),
            url: self.url.clone(),
        })
    }

    fn run_sql(
        &self,
        request: (&RunSql, &UserName),
        clock: (&Zone, UnixSeconds),
        take: &dyn Fn(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        self.workers.run(request, clock, &self.live, take).map_err(classify)
    }

    fn decode(
        &self,
        message: &Quarantined,
    ) -> anyhow::Result<std::result::Result<Vec<Event>, String>> {
        match self.decoder.decode(&message.topic, &message.payload, self.now()) {
            Ok(events) => Ok(Ok(events)),
            Err(Refusal::Bad(reason)) => Ok(Err(reason)),
            Err(Refusal::Outage(error)) => Err(error.into()),
        }
    }

    fn without_dropped_fields(&self, mut additions: Additions) -> Additions {
        additions.events.iter_mut().for_each(|event| self.dropped.apply_to_event(event));
        for note in &mut additions.notes {
            if let Content::Rejected(row) = note {
                self.dropped.apply_to_rejected(row);
            }
        }
        additions
    }
}

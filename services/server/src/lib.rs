//! The server: one process that takes events from Kafka or Slurm, and runs commands meanwhile.
//!
//! A change that fails part of the way ends the server. The journal is then whole, and starting
//! again brings the store up to it.

mod accept;
mod access;
mod backlog;
mod calls;
mod client;
mod collect;
mod factors;
mod frames;
mod http;
mod ingest;
mod intake;
mod listeners;
mod logins;
mod munge;
mod postgres;
mod pulse;
mod quarantine;
mod snapshot;
mod sockets;
mod sql;
mod zone;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use access::{Credential, Gate};
pub use access::{Exposed, Forbidden, Identity, digest, login, new_token};
use anyhow::Result;
pub use calls::{Call, FORBIDDEN, Handler, Request, log_failure};
pub use client::{Connection, Remote};
pub use collect::ToLedger;
pub use factors::{Factor, Factors};
pub use frames::{Frame, Frames, Purpose, Replies};
pub use intake::{Conclusion, Intake};
use listeners::Listeners;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
pub use pulse::Pulse;
pub use quarantine::{Sifted, discard};
use sledger_collector::saved::usage;
use sledger_daemon::{Config, Stop, Trouble, config};
use sledger_events::Content;
pub use sledger_kafka::KafkaError;
use sledger_kafka::{Consumer, Decoder, Watch};
use sledger_ledger::{Additions, LedgerError, Live};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::DroppedFields;
use sledger_store::{StoreError, Turns};
pub use snapshot::{open_to_read, replay_into};
pub use sql::{Query, Shape, worker};
use tokio::task::JoinSet;
pub use zone::Zone;

/// One for each connection that the listeners take, and some for the server itself.
const MOST_THREADS: usize = 2048;

pub struct Server {
    pub live: Live,
    handler: Handler,
    gate: Gate,
    crowd: calls::Crowd,
    backlogs: backlog::Backlogs,
    dropped: DroppedFields,
    /// Where the dashboard is.
    pub url: String,
    sql: config::Sql,
    sql_turns: Turns,
    decoder: Arc<Decoder>,
    kafka: Arc<Watch>,
    collecting: Trouble,
    rate: pulse::Rate,
    /// Set if the clock is to stand still.
    fixed_now: Option<UnixSeconds>,
}

impl Server {
    pub fn now(&self) -> UnixSeconds {
        self.fixed_now.unwrap_or_else(|| jiff::Timestamp::now().as_second())
    }

    /// A token that stands for the caller, and how long it lasts.
    pub fn log_in(&self, identity: &Identity) -> Result<(String, Duration)> {
        self.gate.log_in(identity)
    }

    async fn admit(self: &Arc<Self>, credential: Option<Credential>) -> Result<Identity> {
        let server = self.clone();
        tokio::task::spawn_blocking(move || server.gate.admit(credential.as_ref())).await?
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

/// Serves the ledger in `dir` until SIGTERM or SIGINT.
pub fn serve(
    dir: &Path,
    config: &Config,
    fixed_now: Option<UnixSeconds>,
    handler: Handler,
) -> Result<()> {
    Gate::check(config)?;
    // Otherwise callers could use up the descriptors that the journal needs.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(MOST_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(run(dir, config, fixed_now, handler));
    // A command may still be writing to a caller who has stopped reading.
    runtime.shutdown_background();
    outcome
}

async fn run(
    dir: &Path,
    config: &Config,
    fixed_now: Option<UnixSeconds>,
    handler: Handler,
) -> Result<()> {
    let _claim = sledger_ledger::claim_server(dir)?;
    let listeners = Listeners::bind(dir, &config.server).await?;
    let server = Arc::new(Server {
        live: Live::open(dir)?,
        handler,
        gate: Gate::new(config, dir)?,
        crowd: calls::Crowd::default(),
        backlogs: backlog::Backlogs::default(),
        dropped: DroppedFields::new(&config.collect.drop_fields).map_err(usage)?,
        url: listeners.url()?,
        sql: config.sql,
        sql_turns: Turns::new(config.sql.at_once.get() as usize),
        decoder: Arc::new(Decoder::new(config)?),
        kafka: Arc::default(),
        collecting: Trouble::new("collecting"),
        rate: pulse::Rate::default(),
        fixed_now,
    });

    let (stop, mut parts) = (Stop::on_signals()?, JoinSet::<Result<()>>::new());
    if config.kafka.brokers.is_some() {
        let own_group =
            || format!("sledger-{}", server.live.journal_id().chars().take(8).collect::<String>());
        let group = config.server.group.clone().unwrap_or_else(own_group);
        let offsets = server.live.read()?.store().offsets()?;
        let consumer = Consumer::new(
            &config.kafka,
            &group,
            offsets,
            server.decoder.clone(),
            server.kafka.clone(),
        )?;
        tracing::info!("committing offsets to the consumer group {group}");
        let (server, stop) = (server.clone(), stop.clone());
        parts.spawn_blocking(move || ingest::run(&server, consumer, &stop));
    }
    if config.server.collect {
        let (server, stop, settings, dir) =
            (server.clone(), stop.clone(), config.collect.clone(), dir.to_owned());
        parts.spawn_blocking(move || {
            let mut destination = ToLedger::in_server(&dir, server.clone());
            sledger_collector::follow(
                &settings,
                sledger_collector::Scope::All,
                &mut destination,
                &server.collecting,
                &stop,
            )
        });
    }
    parts.spawn(watch_soundness(server.clone(), stop.clone()));
    tracing::info!("serving {}", dir.display());
    listeners.answer(&server, &stop, &mut parts)?;

    let mut outcome = Ok(());
    while let Some(ended) = parts.join_next().await {
        stop.ask();
        outcome = outcome.and(ended.unwrap_or_else(|panic| Err(panic.into())));
    }
    if let Err(error) = &outcome
        && let Some(LedgerError::Store(damage @ StoreError::Damaged(_))) = error.downcast_ref()
    {
        server.live.discard_store()?;
        anyhow::bail!("{damage}. The next start builds it anew from the journal");
    }
    outcome.and(server.live.close().map_err(Into::into))?;
    tracing::info!("stopped");
    Ok(())
}

/// A command's change may be the one that fails.
async fn watch_soundness(server: Arc<Server>, stop: Stop) -> Result<()> {
    while tokio::time::timeout(Duration::from_millis(500), stop.asked()).await.is_err() {
        anyhow::ensure!(server.live.is_sound(), LedgerError::Unsound);
    }
    Ok(())
}

//! The server: one process that takes events from Kafka or Slurm, and runs commands meanwhile.
//!
//! A change that fails part of the way ends the server. The journal is then whole, and starting
//! again brings the store up to it.

mod calls;
mod collect;
mod connection;
mod factors;
mod ingest;
mod intake;
mod monitor;
mod pulse;
mod quarantine;
mod snapshot;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
pub use calls::{Call, Handler};
pub use collect::ToLedger;
pub use connection::{Connection, Frame, Purpose, Replies};
pub use factors::{Factor, Factors};
pub use intake::{Conclusion, Intake};
pub use pulse::Pulse;
pub use quarantine::{Sifted, discard};
use sledger_daemon::{Config, Stop, Trouble};
pub use sledger_kafka::KafkaError;
use sledger_kafka::{Consumer, Decoder, Watch};
use sledger_ledger::{LedgerError, Live};
use sledger_slurm::time::UnixSeconds;
use sledger_store::StoreError;
pub use snapshot::{open_to_read, replay_into};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

/// How long a stop waits for the commands that are running.
const GRACE: Duration = Duration::from_secs(20);

pub struct Server {
    pub live: Live,
    decoder: Arc<Decoder>,
    kafka: Arc<Watch>,
    collecting: Trouble,
    rate: pulse::Rate,
    /// Set if the clock is to stand still.
    fixed_now: Option<UnixSeconds>,
}

impl Server {
    fn now(&self) -> UnixSeconds {
        self.fixed_now.unwrap_or_else(|| jiff::Timestamp::now().as_second())
    }
}

/// Serves the ledger in `dir` until SIGTERM or SIGINT.
pub fn serve(
    dir: &Path,
    config: &Config,
    fixed_now: Option<UnixSeconds>,
    handler: Handler,
) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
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
    let address = config.server.listen;
    let web =
        TcpListener::bind(address).await.with_context(|| format!("listening on {address}"))?;
    // Callers queue here while the store catches up.
    let sockets = calls::Sockets::bind(dir)?;
    let server = Arc::new(Server {
        live: Live::open(dir)?,
        decoder: Arc::new(Decoder::new(config)),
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
    parts.spawn(sockets.answer(server.clone(), handler, stop.clone()));
    tracing::info!(
        "serving {}, with /healthz and /metrics on http://{}",
        dir.display(),
        web.local_addr()?
    );
    tokio::spawn(monitor::answer(web, server.clone(), config.server.publish_factors));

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

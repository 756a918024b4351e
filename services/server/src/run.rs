//! Starting the server's parts, and stopping them.
//!
//! A change that fails part of the way ends the server. The journal is then whole, and starting
//! again brings the store up to it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sledger_api::Error;
use sledger_daemon::{Config, Stop};
use sledger_kafka::{Consumer, KafkaError};
use sledger_ledger::LedgerError;
use sledger_slurm::time::UnixSeconds;
use sledger_store::StoreError;
use tokio::task::JoinSet;

use crate::access::Gate;
use crate::links::{self, Invitation};
use crate::listeners::Listeners;
use crate::notices::Couriers;
use crate::server::Server;
use crate::{collect, ingest, notices, retention};

/// One for each connection that the listeners take, and some for the server itself.
const MOST_THREADS: usize = 2048;

/// Serves the ledger in `dir` until SIGTERM or SIGINT.
pub fn serve(
    dir: &Path,
    config: &Config,
    fixed_now: Option<UnixSeconds>,
    invitations: &[Invitation],
) -> Result<(), Error> {
    Gate::check(config).map_err(Error::wrong_usage)?;
    // Otherwise callers could use up the descriptors that the journal needs.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(MOST_THREADS)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(run(dir, config, fixed_now, invitations));
    // A command may still be writing to a caller who has stopped reading.
    runtime.shutdown_background();
    outcome.map_err(|error| match error.is::<KafkaError>() {
        // It comes of Kafka's settings, since an outage of the brokers is waited out.
        true => Error::wrong_usage(error),
        false => sledger_service::classify(error),
    })
}

async fn run(
    dir: &Path,
    config: &Config,
    fixed_now: Option<UnixSeconds>,
    invitations: &[Invitation],
) -> Result<()> {
    let couriers = Couriers::new(&config.notices).map_err(Error::wrong_usage)?;
    let _claim = sledger_ledger::claim_server(dir)?;
    let listeners = Listeners::bind(dir, &config.server).await?;
    let server = Arc::new(Server::open(dir, config, listeners.url()?, fixed_now)?);

    let (stop, mut parts) = (Stop::on_signals()?, JoinSet::<Result<()>>::new());
    if config.kafka.brokers.is_some() {
        let own_group =
            || format!("sledger-{}", server.live.journal_id().chars().take(8).collect::<String>());
        let group = config.server.group.clone().unwrap_or_else(own_group);
        let offsets = server.live.read()?.query().offsets()?;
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
        let (server, stop, settings) = (server.clone(), stop.clone(), config.collect.clone());
        parts.spawn_blocking(move || collect::run(&server, &settings, &stop));
    }
    if let Some(couriers) = couriers {
        let (server, stop, settings) = (server.clone(), stop.clone(), config.notices.clone());
        parts.spawn_blocking(move || notices::run(&server, &settings, couriers, &stop));
    }
    if config.retention.keep_days.is_some() {
        // A stop does not wait for it. The next start removes what it has built so far.
        let (server, stop, settings) = (server.clone(), stop.clone(), config.retention);
        std::thread::spawn(move || retention::run(&server, &settings, &stop));
    }
    parts.spawn(watch_soundness(server.clone(), stop.clone()));
    tracing::info!("serving {}", dir.display());
    listeners.answer(&server, &stop, &mut parts)?;
    links::show(&server, invitations)?;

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

/// A command's change may be the one that fails. It also sees to the idle workers.
async fn watch_soundness(server: Arc<Server>, stop: Stop) -> Result<()> {
    while tokio::time::timeout(Duration::from_millis(500), stop.asked()).await.is_err() {
        anyhow::ensure!(server.live.is_sound(), LedgerError::Unsound);
        server.workers.dismiss_old();
    }
    Ok(())
}

//! `sledger-agent tap`.
//!
//! Slurm's accounting passes through this process, so once it listens, only a signal ends it.

mod forward;
mod metrics;
mod notices;
mod record;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result};
use metrics::Metrics;
use record::Recorder;
use sledger_collector::Scope;
use sledger_collector::saved::usage;
use sledger_daemon::{Config, Outage, Stop};
use sledger_kafka::Publisher;
use tokio::time::sleep;

use crate::spool::Spool;
use crate::{poll, send};

const RETRY: Duration = Duration::from_secs(1);

/// Empty until the spool can be opened.
type SpoolSlot = Arc<OnceLock<Spool>>;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on. Point slurmctld here instead of at slurmdbd
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,

    /// slurmdbd's address. If there are several, each is tried in turn until one can be reached
    #[arg(long, value_name = "HOST:PORT", required = true, value_delimiter = ',', value_parser = host_and_port)]
    slurmdbd: Vec<String>,

    /// Also poll slurmdbd for jobs, to recover any that the tap has missed
    #[arg(long)]
    poll: bool,

    /// Serve /metrics here
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    has_port.then(|| text.into()).ok_or("expected a host and a port, such as dbhost:6819")
}

impl Args {
    pub async fn run(self, config: Config, spool_dir: &Path, stop: Stop) -> Result<()> {
        let listener = TcpListener::bind(self.listen)
            .with_context(|| format!("listening on {}", self.listen))?;
        let address = listener.local_addr()?;
        if self.slurmdbd.iter().any(|slurmdbd| forward::reaches_listener(slurmdbd, address)) {
            return Err(usage(
                "--slurmdbd is the tap's own address. Give the address on which slurmdbd itself listens",
            ));
        }
        let (metrics, slot, outage) =
            (Metrics::default(), SpoolSlot::default(), Outage::new("the spool"));
        let open = || {
            let spool = Spool::open(spool_dir, &config)
                .inspect_err(|error| outage.raise(format!("{error:#}")));
            spool.ok().map(|spool| slot.get_or_init(|| spool).clone())
        };
        let mut spool = open();
        if let Some(address) = self.metrics
            && let Err(error) = metrics.serve(address, slot.clone()).await
        {
            tracing::error!("cannot serve /metrics on {address}: {error}");
        }
        let recorder = Recorder::start(slot.clone(), &config.collect.drop_fields, metrics)?;
        tracing::info!("forwarding from {address} to {}", self.slurmdbd.join(" or "));
        thread::spawn(move || forward::accept_all(&listener, &self.slurmdbd, &recorder));

        while spool.is_none() && !stop.is_asked() {
            sleep(RETRY).await;
            spool = open();
        }
        let Some(spool) = spool else { return Ok(()) };
        outage.clear();
        let scope = if self.poll { Scope::All } else { Scope::AllButJobs };
        thread::spawn({
            let (config, spool, stop) = (config.clone(), spool.clone(), stop.clone());
            move || {
                while let Err(error) = poll::keep_polling(&config, scope, &spool, &stop) {
                    tracing::error!("{error:#}");
                    stop.sleep(Duration::from_secs(60));
                }
            }
        });
        keep_sending(&spool, &config, &stop).await;
        Ok(())
    }
}

async fn keep_sending(spool: &Spool, config: &Config, stop: &Stop) {
    let ((done, has_finished), asked) = (tokio::sync::watch::channel(false), stop.clone());
    tokio::spawn(async move {
        asked.asked().await;
        done.send_replace(true);
    });
    let outage = Outage::new("publishing");
    while !stop.is_asked() {
        let drain = async {
            send::drain(
                spool,
                Publisher::new(&config.kafka)?,
                &config.kafka,
                has_finished.clone(),
                true,
                stop,
            )
            .await
        };
        if let Err(error) = drain.await {
            outage.raise(format!("{error:#}"));
            sleep(RETRY).await;
        }
    }
}

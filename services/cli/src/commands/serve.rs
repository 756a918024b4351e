//! `sledger serve`.

use std::net::SocketAddr;

use anyhow::Result;
use sledger_server::{Exposed, KafkaError};

use crate::context::{ConfigFile, Context, usage};

#[derive(clap::Args)]
pub struct Args {
    /// Where the dashboard, the HTTP API, /healthz and /metrics are [default: 127.0.0.1:9477]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,

    /// Where PostgreSQL's clients connect, such as 127.0.0.1:9478
    #[arg(long, value_name = "ADDR")]
    postgres: Option<SocketAddr>,

    /// Kafka's brokers, with commas between them
    #[arg(long, value_name = "BROKERS")]
    kafka: Option<String>,

    /// Poll this host's Slurm straight into the ledger
    #[arg(long)]
    collect: bool,

    #[command(flatten)]
    config: ConfigFile,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let mut config = self.config.load()?;
        config.server.listen = self.listen.unwrap_or(config.server.listen);
        config.server.postgres = self.postgres.or(config.server.postgres);
        config.server.collect |= self.collect;
        config.kafka.brokers = self.kafka.clone().or(config.kafka.brokers);
        sledger_daemon::start_logging(config.log);
        let fixed_now = context.is_now_fixed.then(|| context.now_s());
        sledger_server::serve(&context.dir, &config, fixed_now, crate::relay::answer).map_err(
            |error| {
                if error.is::<KafkaError>() || error.is::<Exposed>() { usage(error) } else { error }
            },
        )
    }
}

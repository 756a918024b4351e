//! `sledger serve`.

use std::net::SocketAddr;

use sledger_api::Result;
use sledger_daemon::ConfigFile;

use crate::options;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// Where the portal, the HTTP API, /healthz and /metrics are [default: 127.0.0.1:9477]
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
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let mut config = options::load(&self.config)?;
        config.server.listen = self.listen.unwrap_or(config.server.listen);
        config.server.postgres = self.postgres.or(config.server.postgres);
        config.server.collect |= self.collect;
        config.kafka.brokers = self.kafka.clone().or(config.kafka.brokers);
        sledger_daemon::start_logging(config.log);
        sledger_server::serve(
            &shell.dir,
            &config,
            shell.clock.is_fixed.then(|| shell.clock.now_s()),
            &[],
        )
    }
}

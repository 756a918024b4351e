//! `sledger quarantine`.

use std::io::Write;

use anyhow::{Context as _, Result};
use sledger_reports::counted;
use sledger_reports::table::Format;
use sledger_server::Sifted;

use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each message's position, and why it could not be taken
    List {
        #[command(flatten)]
        which: Which,
        /// table, csv, json, parquet or arrow
        #[arg(long, default_value = "table")]
        format: Format,
    },
    /// Have the server read them again, as after an upgrade or a change of its configuration
    Retry(Which),
    /// Give them up. They stay in the journal, and are no longer counted
    Discard(Which),
}

#[derive(clap::Args)]
pub struct Which {
    /// Only this topic's
    #[arg(long)]
    topic: Option<String>,
}

impl Command {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        match self {
            Self::List { which, format } => {
                let table = context.read()?.store().quarantine_table(which.topic.as_deref())?;
                context.print_table(&table, *format)
            }
            Self::Retry(Which { topic }) => {
                let server = (context.server.as_ref())
                    .context("only the server knows the topics and the registry. Start `sledger serve` first")?;
                let Sifted { taken, still_held } =
                    server.retry(topic.as_deref(), context.now_s())?;
                Ok(writeln!(
                    context.out,
                    "{} taken, {still_held} still in quarantine.",
                    counted(taken, "message")
                )?)
            }
            Self::Discard(Which { topic }) => {
                let mut writer = context.write()?;
                let count = sledger_server::discard(&mut writer, topic.as_deref())?;
                writer.close()?;
                Ok(writeln!(context.out, "{} discarded.", counted(count, "message"))?)
            }
        }
    }
}

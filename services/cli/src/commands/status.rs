//! `sledger status`.

use std::io::Write;

use anyhow::Result;
use indicatif::HumanBytes;
use sledger_daemon::privacy;
use sledger_ledger::JOURNAL;
use sledger_reports::table::Format;
use sledger_reports::{counted, printable};

use crate::context::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Show only the imports, and all of them
    #[arg(long)]
    imports: bool,

    /// Show only Kafka's partitions
    #[arg(long, conflicts_with = "imports")]
    partitions: bool,

    /// Show only how far behind each cluster the ledger is
    #[arg(long, conflicts_with_all = ["imports", "partitions"])]
    pub lag: bool,

    /// table, or csv, json, parquet or arrow for one table alone
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        const LATEST_IMPORTS: usize = 20;
        let ledger = context.read()?;
        let store = ledger.store();
        let pulse = context.server.as_ref().map(|server| server.pulse(store)).transpose()?;
        let lag = pulse.as_ref().map(|pulse| pulse.lag.clone()).unwrap_or_default();
        if self.lag {
            return context.print_table(&store.currency_table(&lag, context.now_s())?, self.format);
        }
        let partitions = store.partition_table(&lag)?;
        if self.partitions {
            return context.print_table(&partitions, self.format);
        }
        let imports = store.import_table()?;
        if self.imports {
            return context.print_table(&imports, self.format);
        }
        let clusters = store.cluster_table()?;
        if self.format != Format::Table {
            return context.print_table(&clusters, self.format);
        }
        let (journal, store) =
            (HumanBytes(ledger.journal_bytes()), HumanBytes(ledger.store_bytes()));
        let in_force = ledger.corrections()?.in_force().count();
        writeln!(
            context.out,
            "Ledger {}: journal {journal}, store {store}, corrections in force {in_force}",
            context.named_as.as_ref().unwrap_or(&context.dir).display()
        )?;
        if privacy::is_open_to_all(&context.dir, JOURNAL) {
            let dir = std::path::absolute(&context.dir)?;
            writeln!(
                context.out,
                "Every user of this host may read its jobs. To close it: chmod go= {}",
                shlex::try_quote(&dir.to_string_lossy())?
            )?;
        }
        if let Some(pulse) = pulse {
            let (events, recent) = (counted(pulse.events, "event"), pulse.events_in_last_minute);
            writeln!(
                context.out,
                "Server: {events} since it started, {recent} in the last minute"
            )?;
            for trouble in pulse.troubles {
                writeln!(context.out, "Trouble with {}", printable(&trouble))?;
            }
        }
        let earlier = imports.num_rows().saturating_sub(LATEST_IMPORTS);
        let latest = imports.slice(earlier, imports.num_rows() - earlier);
        for table in [clusters, partitions, latest].iter().filter(|table| table.num_rows() > 0) {
            writeln!(context.out)?;
            context.print_table(table, self.format)?;
        }
        if earlier > 0 {
            writeln!(context.out, "--imports also lists the {earlier} before these.")?;
        }
        Ok(())
    }
}

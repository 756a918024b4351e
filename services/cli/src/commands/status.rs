//! `sledger status`.

use indicatif::HumanBytes;
use sledger_api::requests::{ListLag, ListStatus, ShowStatus, Status};
use sledger_api::{Error, Result};
use sledger_tables::Format;
use sledger_words::counted;

use crate::printer::print_line;
use crate::shell::Shell;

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
    lag: bool,

    /// table, or csv, json, parquet or arrow for one table alone
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Args {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self { lag: true, .. } => shell.list(&ListLag, self.format),
            Self { partitions: true, .. } => shell.list(&ListStatus::Partitions, self.format),
            Self { imports: true, .. } => shell.list(&ListStatus::Imports, self.format),
            Self { format: Format::Table, .. } => print(shell.ask(&ShowStatus)?, shell),
            _ => shell.list(&ListStatus::Clusters, self.format),
        }
    }
}

fn print(status: Status, shell: &Shell) -> Result<()> {
    let name = shell
        .servers
        .remote
        .as_ref()
        .map_or_else(|| shell.dir.display().to_string(), ToString::to_string);
    let (journal, store) = (HumanBytes(status.journal_bytes), HumanBytes(status.store_bytes));
    print_line(format!(
        "Ledger {name}: journal {journal}, store {store}, corrections in force {}",
        status.corrections_in_force
    ))?;
    if let Some(folder) = &status.open_folder {
        let folder = shlex::try_quote(folder).map_err(Error::failed)?;
        print_line(format!(
            "Every user of this host may read its jobs. To close it: chmod go= {folder}"
        ))?;
    }
    if let Some(server) = status.server {
        let (events, recent) = (counted(server.events, "event"), server.events_in_last_minute);
        print_line(format!("Server: {events} since it started, {recent} in the last minute"))?;
        server
            .outages
            .iter()
            .try_for_each(|outage| print_line(format!("Trouble with {outage}")))?;
    }
    for table in
        [status.clusters, status.partitions, status.imports].iter().filter(|it| !it.is_empty())
    {
        print_line("")?;
        shell.print_table(&table.0)?;
    }
    if let earlier @ 1.. = status.earlier_imports {
        print_line(format!("--imports also lists the {earlier} before these."))?;
    }
    Ok(())
}

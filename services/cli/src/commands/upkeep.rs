//! `sledger replay`, `upgrade`, `backup` and `export`.

use std::path::{Path, PathBuf};

use sledger_api::Result;
use sledger_api::requests::{ReplayJournal, StoreChanges};
use sledger_service::local::copies::{self, Backup, Upgrade};
use sledger_service::local::export::{self, ExportFormat};
use sledger_words::counted;

use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Replay {
    /// Use only what the ledger had received by this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,

    /// Build a second ledger in this new folder, and leave this one as it is
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,

    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Replay {
    pub fn second_ledger(&self) -> Option<&Path> {
        self.into.as_deref().filter(|_| !self.dry_run)
    }

    pub fn run(&self, shell: &Shell) -> Result<()> {
        let until = shell.clock.parse_optional("--until", self.until.as_deref())?;
        let changes = match self.second_ledger() {
            Some(into) => copies::replay_into(into, until, &shell.call()),
            None => shell.ask(&ReplayJournal { until, dry_run: self.dry_run }),
        }?;
        print_line(match self.second_ledger() {
            Some(into) => format!("Built a ledger in {}.", into.display()),
            None if self.dry_run => "Dry run: the ledger is unchanged.".into(),
            None => "Rebuilt the store from the journal.".into(),
        })?;
        match changes {
            Some(changes) => print_changes(&changes, shell),
            None => Ok(print_line("There was no earlier store to compare with.")?),
        }
    }
}

pub fn print_changes(changes: &StoreChanges, shell: &Shell) -> Result<()> {
    let StoreChanges { jobs_added, jobs_removed, jobs_changed, findings, usage, .. } = changes;
    print_line(format!(
        "Jobs: {jobs_added} added, {jobs_removed} removed, {jobs_changed} changed."
    ))?;
    for (what, table) in [("Findings", findings), ("Usage", usage)] {
        if table.is_empty() {
            print_line(format!("{what}: no change."))?;
        } else {
            print_line(format!("{what}:"))?;
            shell.print_table(&table.0)?;
        }
    }
    Ok(())
}

pub fn upgrade(shell: &Shell) -> Result<()> {
    Ok(print_line(match copies::upgrade(&shell.call())? {
        Upgrade::Done => "The store is this version's. The ledger has no server to restart.",
        Upgrade::NotNeeded => "The server's store suits this version as it is. Restart the server.",
        Upgrade::Prepared => "Built the new store. Restart the server, which will switch to it.",
    })?)
}

pub fn back_up(dir: &Path, shell: &Shell) -> Result<()> {
    let Backup { held_bytes, holds_bytes } = copies::back_up(dir, &shell.call())?;
    let new_bytes = holds_bytes - held_bytes;
    Ok(print_line(format!(
        "Backed up to {}: {holds_bytes} bytes, of which {new_bytes} are new.",
        dir.display()
    ))?)
}

pub fn export(dir: &Path, format: Option<ExportFormat>, shell: &Shell) -> Result<()> {
    let export = export::export(dir, format, &shell.call())?;
    let (written, rows) =
        (counted(export.written, "partition"), counted(export.rows_written, "row"));
    Ok(print_line(format!(
        "Wrote {written} with {rows} to {}; {} unchanged.",
        dir.display(),
        export.unchanged
    ))?)
}

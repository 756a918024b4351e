//! `sledger replay`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use sledger_daemon::privacy;
use sledger_ledger::{JOURNAL, Replay};
use sledger_reports::table::Format;
use sledger_store::Comparison;

use crate::context::{Context, usage};
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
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

impl Args {
    pub fn makes_a_ledger(&self) -> bool {
        self.into.is_some() && !self.dry_run
    }

    pub fn run(&self, context: &mut Context) -> Result<()> {
        if self.until.is_some() && self.into.is_none() && !self.dry_run {
            return Err(usage(
                "--until needs --into DIR or --dry-run: a ledger never forgets what it has received",
            ));
        }
        let until = self.until.as_ref().map(|text| context.time("--until", text)).transpose()?;
        let options =
            Replay { until, into: self.into.clone(), dry_run: self.dry_run, audit: false };
        let comparison = match &context.server {
            None if let Some(into) = self.into.as_ref().filter(|_| self.makes_a_ledger()) => {
                privacy::keep_as_private_as(into, JOURNAL);
                sledger_server::replay_into(&context.dir, &options, terminal::show_progress)?
            }
            _ => rebuild(&options, context)?,
        };
        match &self.into {
            _ if self.dry_run => writeln!(context.out, "Dry run: the ledger is unchanged.")?,
            Some(into) => writeln!(context.out, "Built a ledger in {}.", into.display())?,
            None => writeln!(context.out, "Rebuilt the store from the journal.")?,
        }
        match comparison {
            Some(changes) => print(&changes, context),
            None => Ok(writeln!(context.out, "There was no earlier store to compare with.")?),
        }
    }
}

pub fn rebuild(options: &Replay, context: &Context) -> Result<Option<Comparison>> {
    Ok(match &context.server {
        Some(server) => server.live.replay(options, terminal::show_progress)?,
        None => sledger_ledger::replay(&context.dir, options, terminal::show_progress)?,
    })
}

pub fn print(changes: &Comparison, context: &mut Context) -> Result<()> {
    writeln!(
        context.out,
        "Jobs: {} added, {} removed, {} changed.",
        changes.jobs_added, changes.jobs_removed, changes.jobs_changed
    )?;
    for (what, table) in [("Findings", &changes.findings), ("Usage", &changes.usage)] {
        if table.num_rows() == 0 {
            writeln!(context.out, "{what}: no change.")?;
        } else {
            writeln!(context.out, "{what}:")?;
            context.print_table(table, Format::Table)?;
        }
    }
    Ok(())
}

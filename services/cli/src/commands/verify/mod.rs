//! `sledger verify`.

mod against_slurm;

use std::io::Write;

use anyhow::{Context as _, Result, bail};
use sledger_ledger::Replay;

use super::replay;
use crate::context::{ConfigFile, Context};

#[derive(clap::Args)]
pub struct Args {
    /// Prove this period complete against this host's slurmdbd: 2026, 2026-03, 2026-03-14 or FROM..TO
    #[arg(long, value_name = "PERIOD")]
    against_slurm: Option<String>,

    /// Name the jobs that differ from slurmdbd's, and fetch and record nothing
    #[arg(long, requires = "against_slurm")]
    dry_run: bool,

    #[command(flatten)]
    config: ConfigFile,
}

impl Args {
    pub fn asks_slurm(&self) -> bool {
        self.against_slurm.is_some()
    }

    pub fn run(&self, context: &mut Context) -> Result<()> {
        let Self { against_slurm, dry_run, config } = self;
        match against_slurm {
            Some(period) => against_slurm::Check { period, dry_run: *dry_run, config }.run(context),
            None => against_journal(context),
        }
    }
}

/// Builds a second store from every block of the journal, and holds the ledger's against it.
fn against_journal(context: &mut Context) -> Result<()> {
    const REMEDY: &str = "`sledger replay` builds it anew";
    // A store that is only behind, as after a kill, catches up here.
    drop(context.read()?);
    let audit = Replay { dry_run: true, audit: true, ..Replay::default() };
    let changes = replay::rebuild(&audit, context)?;
    writeln!(context.out, "The journal is whole.")?;
    let changes = changes.with_context(|| format!("the store cannot be read. {REMEDY}"))?;
    let has_jobs = changes.jobs_added + changes.jobs_removed + changes.jobs_changed > 0;
    let parts =
        has_jobs.then_some("jobs").into_iter().chain(changes.differing.iter().map(|it| &**it));
    let parts = parts.collect::<Vec<_>>().join(", ");
    if parts.is_empty() {
        return Ok(writeln!(context.out, "The store agrees with it.")?);
    }
    replay::print(&changes, context)?;
    bail!("the store differs from the journal in: {parts}. {REMEDY}")
}

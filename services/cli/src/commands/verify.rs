//! `sledger verify`.

use sledger_api::requests::VerifyJournal;
use sledger_api::{Error, Result};
use sledger_daemon::ConfigFile;
use sledger_service::local::prove::{Prove, Proved, prove};
use sledger_words::counted;

use super::upkeep::print_changes;
use crate::options;
use crate::printer::print_line;
use crate::shell::Shell;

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
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let Some(period) = &self.against_slurm else { return against_journal(shell) };
        let settings = &options::load(&self.config)?.collect;
        let proved = prove(&Prove { period, dry_run: self.dry_run, settings }, &shell.call())?;
        print_proof(&proved, shell)?;
        if !proved.faults.is_empty() {
            return Err(Error::NotProved { period: period.clone(), faults: proved.faults });
        }
        if !proved.missing.is_empty() || !proved.different.is_empty() {
            print_line("Fetched them from slurmdbd.")?;
        }
        let so_far = if proved.has_ended { "" } else { " so far" };
        Ok(print_line(format!("The ledger has all that slurmdbd has of {period}{so_far}."))?)
    }
}

fn against_journal(shell: &Shell) -> Result<()> {
    let changes = shell.ask(&VerifyJournal)?;
    print_line("The journal is whole.")?;
    let changes = changes.ok_or(Error::StoreUnreadable)?;
    if changes.differing.is_empty() {
        return Ok(print_line("The store agrees with it.")?);
    }
    print_changes(&changes, shell)?;
    Err(Error::StoreDiffers { tables: changes.differing })
}

fn print_proof(proved: &Proved, shell: &Shell) -> Result<()> {
    print_line(format!("The same in both: {}", counted(proved.jobs_in_both, "job")))?;
    for (title, jobs) in [
        ("Only in the ledger, as after a purge", &proved.only_in_ledger),
        ("Missing from the ledger", &proved.missing),
        ("Different in the ledger", &proved.different),
    ] {
        if !jobs.is_empty() {
            print_line(format!("{title}: {}", jobs.join(" ")))?;
        }
    }
    let asked: u64 = proved.days.iter().map(|day| day.totals.ids_asked).sum();
    let unused: u64 = proved.days.iter().map(|day| day.totals.ids_without_row).sum();
    print_line(format!(
        "Lookups by job id: {asked}, of which {unused} found an unused id, which is no fault"
    ))?;
    let table = sledger_reports::proofs::table(&proved.days);
    if table.num_rows() > 0 {
        print_line("")?;
        shell.print_table(&table)?;
        print_line("")?;
    }
    Ok(())
}

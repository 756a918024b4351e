//! `sledger statement`, `close`, `reopen` and `invoice`.

use std::path::PathBuf;

use itertools::Itertools;
use sledger_api::requests::{
    CloseMonth, ClosingReceipt, ListDoubts, ListInvoices, MakeInvoices, ReopenMonth, ShowStatement,
    WhichInvoices,
};
use sledger_api::{Error, Result};
use sledger_billing::Code;
use sledger_billing::StatementTable::{Changes, Jobs, Summary, Totals};
use sledger_rollup::{Month, Months};
use sledger_service::local::invoices;
use sledger_slurm::names::{AccountName, ClusterName};
use sledger_tables::Format;
use sledger_words::counted;

use super::decision;
use crate::options::{Output, SignatureArgs};
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Args)]
struct WhichMonth {
    /// Such as 2025-03, by each cluster's own clocks
    month: Month,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,
}

#[derive(clap::Args)]
pub struct Statement {
    /// Such as 2025-03, or a quarter or a year such as 2025-Q1 or 2025, by each cluster's own clocks
    #[arg(value_name = "MONTH")]
    months: Months,

    /// Only this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Only these accounts
    #[arg(long, value_delimiter = ',')]
    account: Vec<AccountName>,

    /// Every line, down to the jobs
    #[arg(long, group = "part")]
    jobs: bool,

    /// Only each account's total: as billed, and as now known
    #[arg(long, group = "part")]
    totals: bool,

    /// Only the jobs that have changed since the month was closed, and why
    #[arg(long, group = "part")]
    changes: bool,

    /// Only what keeps the month from closing
    #[arg(long, group = "part", conflicts_with = "account")]
    doubts: bool,

    #[command(flatten)]
    output: Output,
}

impl Statement {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        if self.doubts {
            let mut months = self.months.each();
            let month = months.next().filter(|_| months.next().is_none());
            let month = month.ok_or_else(|| Error::invalid("--doubts", "it takes one month"))?;
            return shell
                .list(&ListDoubts { month, cluster: self.cluster.clone() }, self.output.format);
        }
        // Only people can read several tables in a row.
        let is_for_a_program = self.output.format != Format::Table;
        let tables = [
            (self.jobs, Jobs),
            (self.totals, Totals),
            (self.changes, Changes),
            (is_for_a_program, Summary),
        ];
        let request = ShowStatement {
            months: self.months,
            cluster: self.cluster.clone(),
            accounts: self.account.clone(),
            table: tables.into_iter().find_map(|(is_wanted, table)| is_wanted.then_some(table)),
        };
        shell.list(&request, self.output.format)
    }
}

#[derive(clap::Args)]
pub struct Close {
    #[command(flatten)]
    which: WhichMonth,

    /// Close it in spite of the doubts with these codes, and no others
    #[arg(long, value_name = "CODE,...", value_delimiter = ',', requires = "reason")]
    waive: Vec<Code>,

    /// Why it is closed in this way; this is kept with the closing
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// Check and add up, and record nothing
    #[arg(long)]
    dry_run: bool,
}

impl Close {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let Self { which: WhichMonth { month, ref cluster }, dry_run, .. } = *self;
        let request = CloseMonth {
            month,
            cluster: cluster.clone(),
            waive: self.waive.clone(),
            reason: self.reason.clone(),
            dry_run,
        };
        let verb = if dry_run { "Dry run: would close" } else { "Closed" };
        for ClosingReceipt { cluster, amount, lines, accounts } in shell.ask(&request)? {
            let (lines, accounts) = (counted(lines, "line"), counted(accounts, "account"));
            print_line(format!(
                "{verb} {month} for {cluster}: {amount} in {lines} for {accounts}."
            ))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Reopen {
    #[command(flatten)]
    which: WhichMonth,

    #[command(flatten)]
    signature: SignatureArgs,
}

impl Reopen {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let WhichMonth { month, ref cluster } = self.which;
        let request =
            ReopenMonth { month, cluster: cluster.clone(), signature: self.signature.read() };
        decision::print(&shell.ask(&request)?, shell)
    }
}

#[derive(clap::Args)]
pub struct Invoice {
    #[command(flatten)]
    which: WhichMonth,

    /// Write ACCOUNT.html and ACCOUNT.csv for each, and invoices.csv. Without it, they are listed
    #[arg(long, value_name = "DIR", conflicts_with = "format")]
    into: Option<PathBuf>,

    /// Only these accounts
    #[arg(long, value_delimiter = ',')]
    account: Vec<AccountName>,

    #[command(flatten)]
    output: Output,
}

impl Invoice {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let WhichMonth { month, ref cluster } = self.which;
        let which =
            WhichInvoices { month, cluster: cluster.clone(), accounts: self.account.clone() };
        let Some(dir) = &self.into else {
            return shell.list(&ListInvoices(which), self.output.format);
        };
        let made = shell.ask(&MakeInvoices(which))?;
        invoices::write(&made, dir, &shell.call())?;
        let counts = [
            (made.invoices, "invoice"),
            (made.credit_notes, "credit note"),
            (made.drafts, "draft"),
        ];
        let counts = counts
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, noun)| counted(count, noun));
        let written = counts.pad_using(1, |_| "no invoices".into()).join(" and ");
        Ok(print_line(format!("Wrote {written} for {month} into {}.", dir.display()))?)
    }
}

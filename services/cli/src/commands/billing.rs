//! `sledger rate`, `statement` and `close`.

use jiff::civil::Date;
use sledger_api::requests::{CloseMonth, ClosingReceipt, ListRates, SetPrices, ShowStatement};
use sledger_api::{Clock, Error, Result};
use sledger_billing::StatementTable::{Changes, Jobs, Summary, Totals};
use sledger_billing::{Code, parse_price};
use sledger_events::Price;
use sledger_rollup::{Calendar, Month};
use sledger_slurm::names::{AccountName, ClusterName};
use sledger_tables::Format;
use sledger_words::counted;

use super::decision;
use crate::options::{NewNames, Output, SignatureArgs};
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum Rate {
    /// Set prices from a day on
    Set(Box<SetRate>),
    /// List the prices
    List {
        /// Only those that can apply on this cluster
        #[arg(long)]
        cluster: Option<ClusterName>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
pub struct SetRate {
    /// Such as cpu=0.02 or gres/gpu:a100=1.50, for an hour. mem is by the GiB-hour, energy by the kWh
    #[arg(required = true, value_name = "TRES=PRICE", value_delimiter = ',', value_parser = parse_price)]
    prices: Vec<Price>,

    /// From this day on, by the cluster's clocks
    #[arg(long, value_name = "DATE")]
    from: String,

    /// Up to this day, and not including it
    #[arg(long, value_name = "DATE")]
    to: Option<String>,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Only in this partition
    #[arg(long)]
    partition: Option<String>,

    /// Only with this QOS
    #[arg(long)]
    qos: Option<String>,

    /// Only for this account, and those below it
    #[arg(long)]
    account: Option<AccountName>,

    /// For the idle time in this reservation, or in all, and not for jobs
    #[arg(long, value_name = "NAME|all")]
    reservation: Option<String>,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

impl Rate {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self::Set(set) => set.run(shell),
            Self::List { cluster, output } => {
                shell.list(&ListRates { cluster: cluster.clone() }, output.format)
            }
        }
    }
}

impl SetRate {
    fn run(&self, shell: &Shell) -> Result<()> {
        let set = shell.ask(&SetPrices {
            prices: self.prices.clone(),
            from: day("--from", &self.from, &shell.clock)?,
            to: self.to.as_ref().map(|text| day("--to", text, &shell.clock)).transpose()?,
            cluster: self.cluster.clone(),
            partition: self.partition.clone(),
            qos: self.qos.clone(),
            account: self.account.clone(),
            reservation: self.reservation.clone(),
            allows_new_names: self.names.new,
            signature: self.signature.read(),
        })?;
        decision::print(&set.decision, shell)?;
        set.overlaps.iter().try_for_each(|overlap| print_line(&overlap.description))?;
        if let more @ 1.. = set.further_overlaps {
            print_line(format!("It overlaps {more} more. `sledger rate list` has them all."))?;
        }
        Ok(())
    }
}

/// A month stands for its first day.
fn day(option: &str, text: &str, clock: &Clock) -> Result<Date> {
    if let Ok(month) = text.parse::<Month>() {
        return Ok(month.first_day());
    }
    let (calendar, at) = (Calendar(clock.zone().clone()), clock.parse(option, text)?);
    match calendar.day(at).start == at {
        true => Ok(calendar.date(at)),
        false => Err(Error::invalid(option, "prices change at midnight, so give a date alone")),
    }
}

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
    #[command(flatten)]
    which: WhichMonth,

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

    #[command(flatten)]
    output: Output,
}

impl Statement {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        // Only people can read several tables in a row.
        let is_for_a_program = self.output.format != Format::Table;
        let tables = [
            (self.jobs, Jobs),
            (self.totals, Totals),
            (self.changes, Changes),
            (is_for_a_program, Summary),
        ];
        let request = ShowStatement {
            month: self.which.month,
            cluster: self.which.cluster.clone(),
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

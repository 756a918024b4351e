//! `sledger rate` and `adjust`.

use jiff::civil::Date;
use sledger_api::requests::{AdjustAccount, ListRates, SetPrices};
use sledger_api::{Clock, Error, Result};
use sledger_billing::{BadPrice, Money, parse_price};
use sledger_events::Price;
use sledger_rollup::{Calendar, Month};
use sledger_slurm::names::{AccountName, ClusterName};

use super::decision;
use crate::options::{NewNames, Output, SignatureArgs};
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum Rate {
    /// Set prices, a factor or monthly fees from a day on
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
    /// Such as cpu=0.02 or gres/gpu:a100=1.50, for an hour. mem is by the GiB-hour, energy by the kWh.
    /// fee=50 or fee:NAME=50 is for a month, and needs --account
    #[arg(required_unless_present = "factor", value_name = "TRES=PRICE", value_delimiter = ',', value_parser = parse_price)]
    prices: Vec<Price>,

    /// Multiply whichever price applies, such as by 0.5
    #[arg(long, value_name = "F", conflicts_with = "prices", value_parser = parse_factor)]
    factor: Option<Price>,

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
            prices: self.prices.iter().chain(&self.factor).cloned().collect(),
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

fn parse_factor(text: &str) -> std::result::Result<Price, BadPrice> {
    parse_price(&format!("{}={text}", Price::FACTOR))
}

#[derive(clap::Args)]
pub struct Adjust {
    /// The account that pays
    account: AccountName,

    /// What to charge or, if it is negative, to credit
    #[arg(allow_negative_numbers = true)]
    amount: Money,

    /// The month that it belongs to, such as 2025-03
    #[arg(long)]
    month: Month,

    /// The cluster whose statement has it, if the ledger has several
    #[arg(long)]
    cluster: Option<ClusterName>,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

impl Adjust {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let request = AdjustAccount {
            account: self.account.clone(),
            amount: self.amount,
            month: self.month,
            cluster: self.cluster.clone(),
            allows_new_names: self.names.new,
            signature: self.signature.read(),
        };
        decision::print(&shell.ask(&request)?, shell)
    }
}

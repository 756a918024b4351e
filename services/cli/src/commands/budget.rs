//! `sledger budget`.

use std::path::PathBuf;

use sledger_api::requests::{
    ListBudgets, ListNotices, MakeGrants, ShowBudgetStatement, TransferBalance, WhichBudgets,
    WhichPeriods,
};
use sledger_api::{Clock, Error, Result};
use sledger_billing::budget::{Amount, Draft, Renewal, Unit};
use sledger_organisation::Since;
use sledger_rollup::Months;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_words::counted;

use super::{decision, enforce};
use crate::options::{NewNames, Output, SignatureArgs, read_sheet};
use crate::printer::print_line;
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give an account, and those below it, an amount to use in a period
    Grant(Box<Grant>),
    /// Make the grants in a CSV file, but for those that are in force already
    Import {
        /// It has the columns account, unit, amount, from and to, and may have one for each option of `grant`. - is standard input
        file: PathBuf,
        #[command(flatten)]
        recording: Recording,
    },
    /// Move part of a grant's balance to another account, from now until that grant's period ends
    Transfer(Transfer),
    /// Show what is left of each grant, and the overdrafts
    List {
        #[command(flatten)]
        which: Which,
        /// latest: each grant once. active: only what can be drawn on now. all: also the past periods of grants that renew
        #[arg(long, default_value = "latest")]
        periods: WhichPeriods,
        /// Also show each grant's terms and id, and what was carried over and transferred
        #[arg(long, short)]
        long: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Show how each balance has moved in a month, a quarter or a year
    Statement {
        /// Such as 2025-03, 2025-Q1 or 2025
        period: Months,
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        output: Output,
    },
    /// List the notices that a server has raised, and whether each was delivered
    Notices(Output),
    /// Give the balances to this host's Slurm, as GrpTRESMins
    Enforce(enforce::Args),
}

#[derive(clap::Args)]
pub struct Grant {
    /// The account that gets it
    account: AccountName,

    /// Such as cpu=50000 or gres/gpu=800 in hours, mem in GiB-hours, energy in kWh, or cost=2500
    #[arg(value_name = "UNIT=AMOUNT", value_parser = quantity)]
    quantity: (Unit, Amount),

    /// From this day on, by the cluster's clocks, or from this time
    #[arg(long, value_name = "DATE")]
    from: String,

    /// Up to this day or time, and not including it
    #[arg(long, value_name = "DATE")]
    to: String,

    /// What to call it [default: its first day]
    #[arg(long)]
    name: Option<String>,

    /// Give the amount anew each month, quarter or year, counted from --from
    #[arg(long, value_name = "PERIOD")]
    renew: Option<Renewal>,

    /// Hand on up to this much of what is left to the next period
    #[arg(long, value_name = "AMOUNT", requires = "renew", allow_negative_numbers = true)]
    carry_over: Option<Amount>,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Only for this user's jobs
    #[arg(long)]
    user: Option<UserName>,

    /// Only in this partition
    #[arg(long)]
    partition: Option<String>,

    /// Only with this QOS
    #[arg(long)]
    qos: Option<String>,

    #[command(flatten)]
    recording: Recording,
}

#[derive(clap::Args)]
pub struct Recording {
    /// Replace all the terms of the grant with the same account, unit and name, as to raise, extend or end it
    #[arg(long)]
    replace: bool,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

#[derive(clap::Args)]
pub struct Transfer {
    /// The account that gives
    from: AccountName,

    /// The account that receives
    to: AccountName,

    /// As for `grant`
    #[arg(value_name = "UNIT=AMOUNT", value_parser = quantity)]
    quantity: (Unit, Amount),

    /// The name or id of the grant that gives, if there are several or it has not begun
    #[arg(long, value_name = "NAME")]
    grant: Option<String>,

    /// What to call the new grant [default: from-ACCOUNT]
    #[arg(long)]
    name: Option<String>,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

#[derive(clap::Args)]
pub struct Which {
    /// Only these accounts, and those above and below them
    #[arg(long, value_delimiter = ',')]
    account: Vec<AccountName>,

    /// Only grants that hold on this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,
}

fn quantity(
    text: &str,
) -> std::result::Result<(Unit, Amount), Box<dyn std::error::Error + Send + Sync>> {
    let (unit, amount) = text.split_once('=').ok_or("expected UNIT=AMOUNT, such as cpu=50000")?;
    Ok((unit.parse()?, amount.parse()?))
}

/// A date or a time, also one that is relative to the present, such as `now+90days`.
fn moment(option: &str, text: &str, clock: &Clock) -> Result<Since> {
    // A spreadsheet's midnight stands for its day. One that is typed here is a time like any other.
    let is_instant = text.contains(':') || text.trim().to_lowercase().starts_with("now");
    let instant = clock.parse(option, text).ok().filter(|_| is_instant);
    let instant = instant.and_then(|at| jiff::Timestamp::from_second(at).ok());
    let typed = instant.map_or(text.into(), |at| at.to_string());
    Since::typed(&typed, clock.zone()).map_err(|error| Error::invalid(option, error))
}

impl Command {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self::Grant(grant) => {
                grant.recording.make(vec![(0, grant.draft(&shell.clock)?)], None, shell)
            }
            Self::Import { file, recording } => {
                let grants = read_sheet(file, |bytes| {
                    sledger_sources::grants::read(bytes, shell.clock.zone())
                })?;
                recording.make(grants, Some(file.display().to_string()), shell)
            }
            Self::Transfer(transfer) => decision::print(&shell.ask(&transfer.request())?, shell),
            Self::List { which, periods, long, output } => shell.list(
                &ListBudgets { which: which.read(), periods: *periods, is_long: *long },
                output.format,
            ),
            Self::Statement { period, which, output } => shell
                .list(&ShowBudgetStatement { which: which.read(), months: *period }, output.format),
            Self::Notices(output) => shell.list(&ListNotices, output.format),
            Self::Enforce(args) => args.run(shell),
        }
    }
}

impl Grant {
    fn draft(&self, clock: &Clock) -> Result<Draft> {
        Ok(Draft {
            account: self.account.clone(),
            name: self.name.clone(),
            unit: self.quantity.0.clone(),
            amount: self.quantity.1,
            from: moment("--from", &self.from, clock)?,
            to: moment("--to", &self.to, clock)?,
            cluster: self.cluster.clone(),
            user: self.user.clone(),
            partition: self.partition.clone(),
            qos: self.qos.clone(),
            renewal: self.renew,
            carry_over: self.carry_over.unwrap_or_default(),
        })
    }
}

impl Recording {
    fn make(&self, grants: Vec<(u64, Draft)>, file: Option<String>, shell: &Shell) -> Result<()> {
        let (replaces, allows_new_names, signature) =
            (self.replace, self.names.new, self.signature.read());
        let made =
            shell.ask(&MakeGrants { grants, file, replaces, allows_new_names, signature })?;
        made.decision.iter().try_for_each(|decision| decision::print(decision, shell))?;
        if made.already_granted > 0 {
            print_line(format!(
                "In force already, and left alone: {}.",
                counted(made.already_granted, "grant")
            ))?;
        }
        Ok(())
    }
}

impl Transfer {
    fn request(&self) -> TransferBalance {
        TransferBalance {
            from: self.from.clone(),
            to: self.to.clone(),
            unit: self.quantity.0.clone(),
            amount: self.quantity.1,
            grant: self.grant.clone(),
            name: self.name.clone(),
            allows_new_names: self.names.new,
            signature: self.signature.read(),
        }
    }
}

impl Which {
    fn read(&self) -> WhichBudgets {
        WhichBudgets { accounts: self.account.clone(), cluster: self.cluster.clone() }
    }
}

//! `sledger report`, `jobs` and `explain`.

use std::io::{self, Write};

use sledger_api::Result;
use sledger_api::requests::{
    ExplainJob, Limit, ListGroupings, ListReports, ListRuns, RunReport, ShowReportSql,
    ShowTimeline, WhichJob,
};
use sledger_rollup::reports::{Condition, Dimension, ReportFilter, ReportName};
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_tables::Format;

use crate::options::{Output, Period};
use crate::shell::Shell;

/// Which usage is meant.
#[derive(clap::Args)]
struct Selection {
    /// Only this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Only these accounts, and those that were below them
    #[arg(long, value_delimiter = ',')]
    account: Vec<AccountName>,

    /// Only these users
    #[arg(long, value_delimiter = ',')]
    user: Vec<UserName>,

    /// Only these partitions
    #[arg(long, value_delimiter = ',')]
    partition: Vec<String>,

    /// Only these QOS
    #[arg(long, value_delimiter = ',')]
    qos: Vec<String>,

    /// Only what the row with this value has in a report by KEY, such as department=Physics. KEY= is the
    /// row with no value
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<Condition>,
}

impl Selection {
    fn filter(&self) -> ReportFilter {
        ReportFilter {
            accounts: self.account.clone(),
            users: self.user.clone(),
            partitions: self.partition.clone(),
            qos: self.qos.clone(),
            conditions: self.conditions.clone(),
        }
    }
}

#[derive(clap::Args)]
pub struct Report {
    /// Which report; without one, they are listed
    name: Option<ReportName>,

    #[command(flatten)]
    period: Period,

    /// Break it down by any of cluster, account, user, partition, qos, wckey, size, job, hour, day, month,
    /// quarter and year, or by an attribute such as department or user.name
    #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
    by: Vec<String>,

    #[command(flatten)]
    selection: Selection,

    /// Put an earlier period beside it: the one just before, the same a year ago, or one from TIME
    #[arg(long, value_name = "previous|year|TIME", requires_all = ["from", "to"])]
    compare: Option<String>,

    /// List what a report can be broken down by
    #[arg(long, conflicts_with = "name")]
    groupings: bool,

    /// Print its query, to copy and change
    #[arg(long, requires = "name", conflicts_with = "format")]
    sql: bool,

    #[command(flatten)]
    output: Output,
}

impl Report {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        if self.groupings {
            return shell.list(&ListGroupings, self.output.format);
        }
        let Some(name) = self.name else { return shell.list(&ListReports, self.output.format) };
        let request = RunReport {
            name,
            by: self.by.iter().cloned().map(Dimension::from).collect(),
            filter: self.selection.filter(),
            compare_with: self
                .compare
                .as_ref()
                .map(|text| shell.clock.parse_earlier("--compare", text))
                .transpose()?,
            cluster: self.selection.cluster.clone(),
            period: self.period.read(&shell.clock)?,
        };
        match self.sql {
            true => Ok(writeln!(io::stdout(), "{}", shell.ask(&ShowReportSql(request))?)?),
            false => shell.list(&request, self.output.format),
        }
    }
}

#[derive(clap::Args)]
pub struct Jobs {
    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    selection: Selection,

    /// Only the runs that this report counts, each with its part of the report's figures
    #[arg(long, value_name = "NAME")]
    report: Option<ReportName>,

    /// List the earlier period that `report --compare` would take, in place of the one given
    #[arg(long, value_name = "previous|year|TIME", requires_all = ["from", "to"])]
    earlier: Option<String>,

    /// Only this job, with all parts of an array or a heterogeneous job
    #[arg(long)]
    job: Option<String>,

    /// Only runs in these states
    #[arg(long, value_delimiter = ',')]
    state: Vec<String>,

    /// Sort by this column; with - before it, the greatest first [default: -submitted_at]
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    sort: Option<String>,

    /// The most runs to list, or all [default: 100]
    #[arg(long, value_name = "N")]
    limit: Option<Limit>,

    /// Go on where an earlier page has ended
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,

    #[command(flatten)]
    output: Output,
}

impl Jobs {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let request = ListRuns {
            report: self.report,
            cluster: self.selection.cluster.clone(),
            filter: self.selection.filter(),
            period: self.period.read(&shell.clock)?,
            earlier: self
                .earlier
                .as_ref()
                .map(|text| shell.clock.parse_earlier("--earlier", text))
                .transpose()?,
            job: self.job.clone(),
            states: self.state.clone(),
            sort: self.sort.clone(),
            limit: self.limit.unwrap_or_default(),
            after: self.after.clone(),
        };
        shell.list(&request, self.output.format)
    }
}

#[derive(clap::Args)]
pub struct Explain {
    /// The job as sacct prints it, or its raw id
    job: String,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    /// Only its runs and steps over time, as a table, csv, json, parquet or arrow
    #[arg(long)]
    format: Option<Format>,
}

impl Explain {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let which = WhichJob { job: self.job.clone(), cluster: self.cluster.clone() };
        match self.format {
            Some(format) => shell.list(&ShowTimeline(which), format),
            None => Ok(write!(io::stdout(), "{}", shell.ask(&ExplainJob(which))?)?),
        }
    }
}

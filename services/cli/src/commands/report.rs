//! `sledger report` and `explain`.

use std::io::{self, Write};

use sledger_api::Result;
use sledger_api::requests::{
    ExplainJob, ListReports, RunReport, ShowReportSql, ShowTimeline, WhichJob,
};
use sledger_rollup::reports::{Dimension, ReportFilter, ReportName};
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_tables::Format;

use crate::options::{Output, Period};
use crate::shell::Shell;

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

    /// Put an earlier period beside it: the one just before, the same a year ago, or one from TIME
    #[arg(long, value_name = "previous|year|TIME", requires_all = ["from", "to"])]
    compare: Option<String>,

    /// Print its query, to copy and change
    #[arg(long, requires = "name", conflicts_with = "format")]
    sql: bool,

    #[command(flatten)]
    output: Output,
}

impl Report {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let Some(name) = self.name else { return shell.list(&ListReports, self.output.format) };
        let request = RunReport {
            name,
            by: self.by.iter().cloned().map(Dimension::from).collect(),
            filter: ReportFilter {
                accounts: self.account.clone(),
                users: self.user.clone(),
                partitions: self.partition.clone(),
                qos: self.qos.clone(),
            },
            compare_with: self
                .compare
                .as_ref()
                .map(|text| shell.clock.parse_earlier("--compare", text))
                .transpose()?,
            cluster: self.cluster.clone(),
            period: self.period.read(&shell.clock)?,
        };
        match self.sql {
            true => Ok(writeln!(io::stdout(), "{}", shell.ask(&ShowReportSql(request))?)?),
            false => shell.list(&request, self.output.format),
        }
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

//! The parameters of routes about usage, jobs and findings.

use itertools::Itertools;
use serde::Deserialize;
use sledger_api::requests::{ListRuns, RunReport, WhichFindings, WhichJob};
use sledger_api::{Clock, Error, Result};
use sledger_rollup::reports::{ReportFilter, ReportName};
use sledger_slurm::names::ClusterName;
use utoipa::IntoParams;

use super::{each_parsed, items, parsed, period};

fn filter(
    [accounts, users, partitions, qos]: [&[String]; 4],
    conditions: &[String],
) -> Result<ReportFilter> {
    // A value may have commas, and spaces at its ends.
    let conditions = conditions.iter().map(|text| text.parse());
    Ok(ReportFilter {
        accounts: each_parsed("account", accounts)?,
        users: each_parsed("user", users)?,
        partitions: each_parsed("partition", partitions)?,
        qos: each_parsed("qos", qos)?,
        conditions: conditions.try_collect().map_err(|error| Error::invalid("where", error))?,
    })
}

#[derive(Deserialize, IntoParams)]
pub struct OfReport {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// From this time on, such as 2025-03-01, 2025-03-01T12:00 or now-7days.
    from: Option<String>,
    /// Up to this time, and not including it.
    to: Option<String>,
    /// Break it down by any of cluster, account, user, partition, qos, wckey, size, job, hour, day, month,
    /// quarter and year, or by an attribute such as department.
    #[serde(default)]
    by: Vec<String>,
    /// Only these accounts, and those that were below them.
    #[serde(default)]
    account: Vec<String>,
    /// Only these users.
    #[serde(default)]
    user: Vec<String>,
    /// Only these partitions.
    #[serde(default)]
    partition: Vec<String>,
    /// Only these QOS.
    #[serde(default)]
    qos: Vec<String>,
    /// KEY=VALUE: only what the row with that value has in a report by KEY. Repeat it for more.
    #[serde(default)]
    r#where: Vec<String>,
    /// Put an earlier period beside it: previous, year, or the time at which that begins.
    compare: Option<String>,
}

impl OfReport {
    pub fn request(self, name: ReportName, clock: &Clock) -> Result<RunReport> {
        Ok(RunReport {
            name,
            by: items(&self.by).map(|text| text.to_owned().into()).collect(),
            cluster: self.cluster,
            filter: filter([&self.account, &self.user, &self.partition, &self.qos], &self.r#where)?,
            compare_with: self
                .compare
                .map(|text| clock.parse_earlier("compare", &text))
                .transpose()?,
            period: period(self.from, self.to, clock)?,
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfRuns {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// From this time on, such as 2025-03-01, 2025-03-01T12:00 or now-7days.
    from: Option<String>,
    /// Up to this time, and not including it.
    to: Option<String>,
    /// Only these accounts, and those that were below them.
    #[serde(default)]
    account: Vec<String>,
    /// Only these users.
    #[serde(default)]
    user: Vec<String>,
    /// Only these partitions.
    #[serde(default)]
    partition: Vec<String>,
    /// Only these QOS.
    #[serde(default)]
    qos: Vec<String>,
    /// KEY=VALUE: only what the row with that value has in a report by KEY. Repeat it for more.
    #[serde(default)]
    r#where: Vec<String>,
    /// Only the runs that this report counts, each with its part of the report's figures.
    report: Option<String>,
    /// List the period that a report's `compare` would take, in place of the one given.
    earlier: Option<String>,
    /// Only this job, with all parts of an array or a heterogeneous job.
    job: Option<String>,
    /// Only runs in these states.
    #[serde(default)]
    state: Vec<String>,
    /// A column, with - before it for the greatest first. By default -submitted_at.
    sort: Option<String>,
    /// The most runs of a page, or all. By default 100.
    limit: Option<String>,
    /// Where the page begins. The header Link has it for the next page.
    after: Option<String>,
}

impl OfRuns {
    pub fn request(self, clock: &Clock) -> Result<ListRuns> {
        Ok(ListRuns {
            report: self.report.map(|text| parsed("report", &text)).transpose()?,
            filter: filter([&self.account, &self.user, &self.partition, &self.qos], &self.r#where)?,
            cluster: self.cluster,
            period: period(self.from, self.to, clock)?,
            earlier: self.earlier.map(|text| clock.parse_earlier("earlier", &text)).transpose()?,
            job: self.job,
            states: items(&self.state).map(String::from).collect(),
            sort: self.sort,
            limit: self.limit.map(|text| parsed("limit", &text)).transpose()?.unwrap_or_default(),
            after: self.after,
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfSearch {
    /// A job's id in any of Slurm's spellings, or a part of a user's or an account's name.
    pub q: String,
}

#[derive(Deserialize, IntoParams)]
pub struct OfJob {
    /// As sacct prints it, or its raw id.
    job: String,
    /// Only on this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
}

impl OfJob {
    pub fn which(self) -> WhichJob {
        WhichJob { job: self.job, cluster: self.cluster }
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfFindings {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// From this time on, such as 2025-03-01, 2025-03-01T12:00 or now-7days.
    from: Option<String>,
    /// Up to this time, and not including it.
    to: Option<String>,
    /// Only these kinds.
    #[serde(default)]
    kind: Vec<String>,
    /// Only this cause.
    cause: Option<String>,
}

impl OfFindings {
    pub fn which(self, clock: &Clock) -> Result<WhichFindings> {
        Ok(WhichFindings {
            kinds: each_parsed("kind", &self.kind)?,
            cluster: self.cluster,
            cause: self.cause,
            period: period(self.from, self.to, clock)?,
            with_acknowledged: false,
        })
    }
}

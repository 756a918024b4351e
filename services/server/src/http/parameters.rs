//! What routes take in their paths and query strings. OpenAPI describes them from these types.

use std::fmt::Display;
use std::str::FromStr;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sledger_api::requests::{
    ListAttributes, ListBudgets, RunReport, ShowBudgetStatement, ShowStatement, WhichBudgets,
    WhichFindings, WhichInvoices, WhichJob,
};
use sledger_api::{Clock, Error, Result, TimeRange};
use sledger_billing::StatementTable;
use sledger_events::Owner;
use sledger_rollup::reports::{ReportFilter, ReportName};
use sledger_slurm::names::ClusterName;
use utoipa::IntoParams;
use utoipa::openapi::path::ParameterIn;

pub type Pairs = Vec<(String, String)>;

pub fn read<P: DeserializeOwned + IntoParams>(pairs: &[(String, String)]) -> Result<P> {
    let known =
        P::into_params(|| Some(ParameterIn::Query)).into_iter().map(|it| it.name).collect_vec();
    for (name, value) in pairs {
        if !known.contains(name) {
            let all = known.iter().map(String::as_str).chain(Common::NAMES).join(", ");
            return Err(Error::invalid(
                name,
                format!("there is no such parameter. This route takes {all}"),
            ));
        }
        // A script's variable is unset. Without the filter, the answer would be about everything.
        if value.trim().is_empty() {
            return Err(Error::invalid(name, "it is empty. Give it a value, or leave it out"));
        }
    }
    let text = serde_html_form::to_string(pairs).map_err(Error::failed)?;
    let form = serde_html_form::Deserializer::from_bytes(text.as_bytes());
    // Each is text or a list of texts, so only a text that is repeated can fail.
    serde_path_to_error::deserialize(form)
        .map_err(|error| Error::invalid(&error.path().to_string(), "give it only once"))
}

fn parsed<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.trim().parse().map_err(|error| Error::invalid(name, error))
}

/// A parameter may be repeated, and each may be a list with commas.
fn items(lists: &[String]) -> impl Iterator<Item = &str> {
    lists.iter().flat_map(|list| list.split(','))
}

fn each_parsed<T: FromStr<Err: Display>>(name: &str, lists: &[String]) -> Result<Vec<T>> {
    items(lists).map(|text| parsed(name, text)).collect()
}

fn period(from: Option<String>, to: Option<String>, clock: &Clock) -> Result<TimeRange> {
    Ok(TimeRange {
        from: clock.parse_optional("from", from.as_deref())?,
        to: clock.parse_optional("to", to.as_deref())?,
    })
}

/// Every route takes these.
#[derive(Deserialize, IntoParams)]
pub struct Common {
    /// Of a table: json, csv, arrow, parquet or table. By default as the Accept header says, or else json.
    pub format: Option<String>,
    /// The time zone of times, days and months, such as Europe/Berlin. By default UTC.
    pub tz: Option<String>,
    /// Answer as if it were this time.
    pub now: Option<String>,
}

impl Common {
    pub const NAMES: [&str; 3] = ["format", "tz", "now"];
}

#[derive(Deserialize, IntoParams)]
pub struct Nothing {}

#[derive(Deserialize, IntoParams)]
pub struct OfCluster {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    pub cluster: Option<ClusterName>,
}

#[derive(Deserialize, IntoParams)]
pub struct OfClusters {
    /// Only these clusters.
    #[serde(default)]
    cluster: Vec<String>,
}

impl OfClusters {
    /// Empty for all.
    pub fn names(&self) -> Vec<ClusterName> {
        let names: Vec<_> = items(&self.cluster).map(ClusterName::new).collect();
        if names.contains(&ClusterName::new("all")) { Vec::new() } else { names }
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfTopic {
    /// Only this topic of Kafka's.
    pub topic: Option<String>,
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
    /// Put an earlier period beside it: previous, year, or the time at which that begins.
    compare: Option<String>,
}

impl OfReport {
    pub fn request(self, name: ReportName, clock: &Clock) -> Result<RunReport> {
        Ok(RunReport {
            name,
            by: items(&self.by).map(|text| text.to_owned().into()).collect(),
            cluster: self.cluster,
            filter: ReportFilter {
                accounts: each_parsed("account", &self.account)?,
                users: each_parsed("user", &self.user)?,
                partitions: each_parsed("partition", &self.partition)?,
                qos: each_parsed("qos", &self.qos)?,
            },
            compare_with: self
                .compare
                .map(|text| clock.parse_earlier("compare", &text))
                .transpose()?,
            period: period(self.from, self.to, clock)?,
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfStatement {
    /// Such as 2025-03, or a quarter or a year such as 2025-Q1 or 2025, by each cluster's own clocks.
    month: String,
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only these accounts.
    #[serde(default)]
    account: Vec<String>,
}

impl OfStatement {
    pub fn request(self, table: StatementTable) -> Result<ShowStatement> {
        Ok(ShowStatement {
            months: parsed("month", &self.month)?,
            cluster: self.cluster,
            accounts: each_parsed("account", &self.account)?,
            table: Some(table),
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfInvoices {
    /// Such as 2025-03.
    month: String,
    /// Only those that include this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only these accounts.
    #[serde(default)]
    account: Vec<String>,
}

impl OfInvoices {
    pub fn which(self) -> Result<WhichInvoices> {
        let accounts = each_parsed("account", &self.account)?;
        Ok(WhichInvoices { month: parsed("month", &self.month)?, cluster: self.cluster, accounts })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfInvoice {
    /// Such as 2025-03.
    month: String,
    /// The account that pays.
    account: String,
    /// Which one, if the account has an invoice from each of several clusters.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
}

impl OfInvoice {
    pub fn which(self) -> Result<WhichInvoices> {
        let accounts = vec![parsed("account", &self.account)?];
        Ok(WhichInvoices { month: parsed("month", &self.month)?, cluster: self.cluster, accounts })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfBudgets {
    /// Only these accounts, and those above and below them.
    #[serde(default)]
    account: Vec<String>,
    /// Only grants that hold on this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// latest (the default), active or all.
    periods: Option<String>,
}

impl OfBudgets {
    pub fn request(self) -> Result<ListBudgets> {
        Ok(ListBudgets {
            which: WhichBudgets {
                accounts: each_parsed("account", &self.account)?,
                cluster: self.cluster,
            },
            periods: self
                .periods
                .map(|text| parsed("periods", &text))
                .transpose()?
                .unwrap_or_default(),
            is_long: true,
        })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfBudgetStatement {
    /// Such as 2025-03, or a quarter or a year such as 2025-Q1 or 2025.
    month: String,
    /// Only these accounts, and those above and below them.
    #[serde(default)]
    account: Vec<String>,
    /// Only grants that hold on this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
}

impl OfBudgetStatement {
    pub fn request(self) -> Result<ShowBudgetStatement> {
        let which = WhichBudgets {
            accounts: each_parsed("account", &self.account)?,
            cluster: self.cluster,
        };
        Ok(ShowBudgetStatement { which, months: parsed("month", &self.month)? })
    }
}

#[derive(Deserialize, IntoParams)]
pub struct OfAttributes {
    /// Only this cluster.
    #[param(value_type = Option<String>)]
    cluster: Option<ClusterName>,
    /// Only those with these names.
    #[serde(default)]
    name: Vec<String>,
}

impl OfAttributes {
    pub fn request(self, of: Owner) -> Result<ListAttributes> {
        Ok(ListAttributes { of, names: each_parsed("name", &self.name)?, cluster: self.cluster })
    }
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

//! Questions about usage and jobs.

use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sledger_fairshare::Assumption;
use sledger_rollup::Earlier;
use sledger_rollup::reports::{Dimension, ReportFilter, ReportName};
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_slurm::time::UnixSeconds;
use sledger_tables::{CopyOptions, Format, Parameter};

use crate::clock::TimeRange;
use crate::request::{Bytes, Rows, answered_by};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListReports;
answered_by!(ListReports => Rows);

/// Its days and months are on the caller's clocks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunReport {
    pub name: ReportName,
    pub by: Vec<Dimension>,
    pub cluster: Option<ClusterName>,
    pub filter: ReportFilter,
    pub period: TimeRange,
    /// It needs a `period` with both ends.
    pub compare_with: Option<Earlier>,
}
answered_by!(RunReport => Rows);

impl RunReport {
    /// For all runs, and all time.
    pub fn of(name: ReportName) -> Self {
        let (by, cluster, filter, period, compare_with) = Default::default();
        Self { name, by, cluster, filter, period, compare_with }
    }
}

/// What a report can be broken down by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListGroupings;
answered_by!(ListGroupings => Rows);

/// A page of runs. If there are more, a warning says where the next page begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListRuns {
    /// Only the runs that this report counts, each with its part of the report's figures.
    pub report: Option<ReportName>,
    pub cluster: Option<ClusterName>,
    pub filter: ReportFilter,
    pub period: TimeRange,
    /// List the period that a report would be compared with, in place of that one.
    pub earlier: Option<Earlier>,
    /// As sacct prints it, or its raw id.
    pub job: Option<String>,
    pub states: Vec<String>,
    /// A column, with `-` before it for the greatest first.
    pub sort: Option<String>,
    pub limit: Limit,
    /// What the page before gave.
    pub after: Option<String>,
}
answered_by!(ListRuns => Rows);

/// The most rows of a page. `None` is for all.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limit(pub Option<NonZeroU32>);

impl Default for Limit {
    fn default() -> Self {
        Self(NonZeroU32::new(100))
    }
}

impl FromStr for Limit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.eq_ignore_ascii_case("all") {
            true => Ok(Self(None)),
            false => text.parse().map(Some).map(Self).or(Err("expected a number from 1, or all")),
        }
    }
}

/// The jobs with an id in any of Slurm's spellings, and the users and accounts with a name like it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    pub text: String,
}
answered_by!(Search => Rows);

/// The query that a report would run, to copy and change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowReportSql(pub RunReport);
answered_by!(ShowReportSql => String);

/// A caller's own query. A server runs it in a confined process, which also encodes the rows: the
/// server itself only passes the bytes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSql {
    pub sql: String,
    pub encoding: SqlEncoding,
}
answered_by!(RunSql => Bytes);

impl RunSql {
    /// For a query as a user has typed or saved it, which may begin with a byte-order mark.
    pub fn formatted(text: &str, format: Format, is_at_terminal: bool) -> Self {
        Self {
            sql: text.trim_start_matches('\u{feff}').into(),
            encoding: SqlEncoding::Formatted { format, is_at_terminal },
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SqlEncoding {
    Formatted {
        format: Format,
        is_at_terminal: bool,
    },
    /// The query is read as PostgreSQL would read it. The first piece of the answer describes it, and
    /// each of the others has whole messages.
    Postgres {
        parameters: Vec<Parameter>,
        wanted: Wanted,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Wanted {
    Description,
    /// There is one flag for each column, or one for all, or none.
    Rows {
        is_binary: Vec<bool>,
    },
    Copy(CopyOptions),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WhichJob {
    /// As sacct prints it, or its raw id.
    pub job: String,
    pub cluster: Option<ClusterName>,
}

/// A job's events, repairs and charge, in words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExplainJob(pub WhichJob);
answered_by!(ExplainJob => String);

/// A job's runs and steps over time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowTimeline(pub WhichJob);
answered_by!(ShowTimeline => Rows);

/// The fair-share tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListShares {
    /// All, if it is empty.
    pub clusters: Vec<ClusterName>,
}
answered_by!(ListShares => Rows);

/// Every user's fair-share factor, to give to a scheduler.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetFactors {
    pub cluster: ClusterName,
}
answered_by!(GetFactors => Factors);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Factors {
    pub cluster: ClusterName,
    /// The latest moment for which any record of the cluster has arrived.
    pub current_to: Option<UnixSeconds>,
    /// How many messages the ledger's server has yet to read from Kafka.
    pub lag_messages: u64,
    pub assumptions: Vec<Assumption>,
    pub factors: Vec<Factor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Factor {
    pub account: AccountName,
    pub user: UserName,
    pub partition: Option<String>,
    pub factor: f64,
}

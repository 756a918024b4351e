//! The named reports, and what each can be broken down by.

use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_slurm::names::{AccountName, UserName};
use sledger_slurm::time::UnixSeconds;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use crate::{Calendar, Period};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive, parse_err_ty = UnknownReport, parse_err_fn = unknown_report)]
pub enum ReportName {
    Usage,
    Accounts,
    Gpus,
    NoConsume,
    Utilization,
    Waits,
    Efficiency,
    Waste,
    Lost,
    Energy,
    Idle,
    Active,
}

/// What a report can be broken down by.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, EnumString)]
#[serde(into = "String", from = "String")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Dimension {
    Cluster,
    Account,
    User,
    Partition,
    Qos,
    Wckey,
    Size,
    Job,
    Hour,
    Day,
    Month,
    Quarter,
    Year,
    /// An attribute's key, which may have `account.` or `user.` before it.
    #[strum(default)]
    Attribute(String),
}

impl Dimension {
    pub const BUILT_IN: [Self; 13] = {
        use Dimension::*;
        [Cluster, Account, User, Partition, Qos, Wckey, Size, Job, Hour, Day, Month, Quarter, Year]
    };

    /// The period of this length that a moment is in, if this is a length of time.
    pub fn unit(&self) -> Option<fn(&Calendar, UnixSeconds) -> Period> {
        match self {
            Self::Hour => Some(Calendar::hour),
            Self::Day => Some(Calendar::day),
            Self::Month => Some(Calendar::month),
            Self::Quarter => Some(Calendar::quarter),
            Self::Year => Some(Calendar::year),
            _ => None,
        }
    }
}

impl From<String> for Dimension {
    fn from(text: String) -> Self {
        let text = text.trim().to_lowercase();
        text.parse().unwrap_or(Self::Attribute(text))
    }
}

impl From<Dimension> for String {
    fn from(dimension: Dimension) -> Self {
        dimension.to_string()
    }
}

/// Which runs a report covers. A run must be in each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReportFilter {
    /// Each with the accounts that were below it at the time.
    pub accounts: Vec<AccountName>,
    pub users: Vec<UserName>,
    pub partitions: Vec<String>,
    pub qos: Vec<String>,
    /// A run must meet one of those of each key.
    pub conditions: Vec<Condition>,
}

/// Selects what one row of a report by `key` has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// A dimension, or one of the report's own `keys`.
    pub key: Dimension,
    /// `None` for the usage that has no value.
    pub value: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("expected KEY=VALUE, such as department=Physics")]
pub struct MalformedCondition;

impl FromStr for Condition {
    type Err = MalformedCondition;

    fn from_str(text: &str) -> Result<Self, MalformedCondition> {
        let (key, value) = text.split_once('=').ok_or(MalformedCondition)?;
        Ok(Self { key: key.to_owned().into(), value: (!value.is_empty()).then(|| value.into()) })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the reports are {}", ReportName::VARIANTS.iter().join(", "))]
pub struct UnknownReport;

fn unknown_report(_: &str) -> UnknownReport {
    UnknownReport
}

impl ReportName {
    /// The built-in dimensions that it can be by. Every report can be by any attribute.
    pub fn dimensions(self) -> Vec<Dimension> {
        use Dimension::*;
        let in_every_row: &[Dimension] = match self {
            Self::Accounts => &[Cluster, Account],
            Self::NoConsume | Self::Waste => &[Job],
            _ => &[],
        };
        Dimension::BUILT_IN.into_iter().filter(|it| !in_every_row.contains(it)).collect()
    }

    /// The columns that say what a row is about, beside those of `--by`. `None` for a list of runs.
    pub fn keys(self) -> Option<&'static [&'static str]> {
        Some(match self {
            Self::NoConsume | Self::Waste => return None,
            Self::Accounts => &["cluster", "account", "parent", "depth"],
            Self::Gpus => &["kind", "model"],
            Self::Utilization => &["tres"],
            Self::Lost => &["state"],
            Self::Idle => &["resource"],
            Self::Usage | Self::Waits | Self::Efficiency | Self::Energy | Self::Active => &[],
        })
    }

    /// The TRES that its figures are made from. It leaves out the runs for which these are unknown.
    pub fn tres(self) -> &'static [&'static str] {
        match self {
            Self::Usage | Self::Accounts | Self::Lost => &["gres/gpu", "cpu", "node", "billing"],
            Self::Efficiency | Self::Waste | Self::Idle | Self::Utilization => &["gres/gpu", "cpu"],
            Self::Gpus => &["gres/gpu"],
            Self::Energy => &["energy"],
            Self::NoConsume | Self::Waits | Self::Active => &[],
        }
    }
}

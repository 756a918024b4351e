//! The named reports, and what each can be broken down by.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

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
}

/// What a report can be broken down by.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = UnknownDimension, parse_err_fn = unknown_dimension)]
pub enum Dimension {
    Cluster,
    Account,
    User,
    Partition,
    Qos,
    Job,
    Hour,
    Day,
    Month,
}

#[derive(Debug, thiserror::Error)]
#[error("the reports are {}", ReportName::VARIANTS.iter().join(", "))]
pub struct UnknownReport;

fn unknown_report(_: &str) -> UnknownReport {
    UnknownReport
}

#[derive(Debug, thiserror::Error)]
#[error("a report can be broken down by {}", Dimension::VARIANTS.iter().join(", "))]
pub struct UnknownDimension;

fn unknown_dimension(_: &str) -> UnknownDimension {
    UnknownDimension
}

impl ReportName {
    pub fn dimensions(self) -> &'static [Dimension] {
        use Dimension::*;
        match self {
            Self::Accounts => &[Partition, Qos, Hour, Day, Month],
            Self::NoConsume => &[Cluster, Account, Partition, Qos, Hour, Day, Month],
            Self::Utilization => &[Cluster, Hour, Day, Month],
            Self::Waste => &[],
            Self::Usage
            | Self::Gpus
            | Self::Waits
            | Self::Efficiency
            | Self::Lost
            | Self::Energy => Dimension::VARIANTS,
        }
    }

    /// The TRES that its figures are made from. It leaves out the runs for which these are unknown.
    pub fn tres(self) -> &'static [&'static str] {
        match self {
            Self::Usage | Self::Accounts | Self::Lost => &["gres/gpu", "cpu", "node", "billing"],
            Self::Efficiency | Self::Waste | Self::Utilization => &["gres/gpu", "cpu"],
            Self::Gpus => &["gres/gpu"],
            Self::Energy => &["energy"],
            Self::NoConsume | Self::Waits => &[],
        }
    }
}

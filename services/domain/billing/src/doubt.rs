//! Why a month's statement may be incomplete.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_events::WaivedDoubt;
use sledger_rollup::Month;
use sledger_slurm::time::UnixSeconds;

macro_rules! codes {
    ($($variant:ident $name:literal,)*) => {
        /// Names a kind of doubt. Journals and scripts hold these names, so none ever changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Code { $(#[serde(rename = $name)] $variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

codes! {
    ChargedTwice "charged-twice",
    ImpossibleValue "impossible-value",
    JobDiffers "job-differs",
    JobMissing "job-missing",
    LastSeenRunning "last-seen-running",
    MonthSkipped "month-skipped",
    NoHolder "no-holder",
    NoPrices "no-prices",
    Quarantine "quarantine",
    RowAmbiguous "row-ambiguous",
    RowRejected "row-rejected",
    RowSetAside "row-set-aside",
    RunAmbiguous "run-ambiguous",
    RunawayJob "runaway-job",
    SourcesDisagree "sources-disagree",
    Stale "stale",
    StepExceedsJob "step-exceeds-job",
    StepWithoutJob "step-without-job",
    StreamGap "stream-gap",
    TotalsDiffer "totals-differ",
    UnknownUsage "unknown-usage",
    Unpriced "unpriced",
    Unproved "unproved",
    UnreadMessages "unread-messages",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("no doubt has this code. The codes are: {}", Code::ALL.iter().join(", "))]
pub struct UnknownCode;

impl FromStr for Code {
    type Err = UnknownCode;

    fn from_str(text: &str) -> Result<Self, UnknownCode> {
        let is_named = |code: &Self| code.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().copied().find(is_named).ok_or(UnknownCode)
    }
}

/// What a run's usage is computed from. Closings hold these names, so none ever changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Quantity {
    Times,
    #[strum(serialize = "GPUs")]
    Gpus,
    #[strum(serialize = "CPUs")]
    Cpus,
    Nodes,
    Billing,
    Memory,
    Energy,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "doubt", rename_all = "kebab-case")]
pub enum Doubt {
    /// Nothing has arrived from the cluster since `known_to`.
    Stale {
        known_to: Option<UnixSeconds>,
    },
    UnreadMessages {
        count: u64,
    },
    Quarantine {
        count: u64,
    },
    /// Findings that are not acknowledged, and the first few jobs that they name.
    Findings {
        code: Code,
        count: u64,
        jobs: Vec<String>,
    },
    /// No proof covers the month at `from`.
    Unproved {
        month: Month,
        from: UnixSeconds,
    },
    LastSeenRunning {
        runs: u64,
        job: String,
    },
    ChargedTwice {
        runs: u64,
    },
    /// An earlier month is still open.
    MonthSkipped {
        month: Month,
    },
    /// A reservation's idle time has a price, and no account to pay it.
    NoHolder {
        month: Month,
        reservation: String,
    },
    NoPrices {
        month: Month,
    },
    Unpriced {
        month: Month,
        tres: String,
        runs: u64,
        job: String,
    },
    /// No record has the `quantity`, such as the times or the GPUs, of some runs.
    UnknownUsage {
        month: Month,
        quantity: Quantity,
        runs: u64,
    },
}

impl Doubt {
    pub fn code(&self) -> Code {
        match self {
            Self::Stale { .. } => Code::Stale,
            Self::UnreadMessages { .. } => Code::UnreadMessages,
            Self::Quarantine { .. } => Code::Quarantine,
            Self::Findings { code, .. } => *code,
            Self::Unproved { .. } => Code::Unproved,
            Self::LastSeenRunning { .. } => Code::LastSeenRunning,
            Self::ChargedTwice { .. } => Code::ChargedTwice,
            Self::MonthSkipped { .. } => Code::MonthSkipped,
            Self::NoHolder { .. } => Code::NoHolder,
            Self::NoPrices { .. } => Code::NoPrices,
            Self::Unpriced { .. } => Code::Unpriced,
            Self::UnknownUsage { .. } => Code::UnknownUsage,
        }
    }

    /// The form in which a closing stores this doubt. A waiver also covers a later doubt whose
    /// record is the same.
    pub fn record(&self) -> WaivedDoubt {
        let bare = WaivedDoubt { code: self.code().name().into(), ..WaivedDoubt::default() };
        let of = |month: &Month| WaivedDoubt { month: Some(month.to_string()), ..bare.clone() };
        match self {
            Self::Stale { known_to } => WaivedDoubt { at: *known_to, ..bare },
            Self::UnreadMessages { count }
            | Self::Quarantine { count }
            | Self::ChargedTwice { runs: count } => WaivedDoubt { count: Some(*count), ..bare },
            Self::Findings { count, jobs, .. } => {
                WaivedDoubt { count: Some(*count), job: jobs.first().cloned(), ..bare }
            }
            Self::Unproved { month, from } => WaivedDoubt { at: Some(*from), ..of(month) },
            Self::LastSeenRunning { runs, job } => {
                WaivedDoubt { count: Some(*runs), job: Some(job.clone()), ..bare }
            }
            Self::MonthSkipped { month } | Self::NoPrices { month } => of(month),
            Self::NoHolder { month, reservation } => {
                WaivedDoubt { subject: Some(reservation.clone()), ..of(month) }
            }
            Self::Unpriced { month, tres, runs, job } => WaivedDoubt {
                subject: Some(tres.clone()),
                count: Some(*runs),
                job: Some(job.clone()),
                ..of(month)
            },
            Self::UnknownUsage { month, quantity, runs } => {
                WaivedDoubt { subject: Some(quantity.to_string()), count: Some(*runs), ..of(month) }
            }
        }
    }
}

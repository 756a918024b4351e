//! What fair-share's figures assume, where the ledger lacks a fact.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_slurm::sacctmgr::{ASSOCIATIONS, QOS};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Assumption {
    DefaultSettings,
    /// Each is an account and a user, with a slash between them.
    NoAssociation {
        associations: BTreeSet<String>,
    },
    NoUsageFactor {
        qos: BTreeSet<String>,
    },
    /// A what-if's weights name a partition or a TRES that no job has had.
    UnusedWeight {
        name: String,
    },
    /// Replaces the other assumptions when they may name people whom the caller may not see.
    Withheld,
}

impl Assumption {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::DefaultSettings => Some("Import slurm.conf".into()),
            Self::NoAssociation { .. } => Some(format!("Import the output of: {ASSOCIATIONS}")),
            Self::NoUsageFactor { .. } => Some(format!("Import the output of: {QOS}")),
            Self::UnusedWeight { .. } => Some("Check its spelling".into()),
            Self::Withheld => None,
        }
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DefaultSettings => {
                write!(f, "its priority settings are unknown, so Slurm's defaults are used")
            }
            Self::NoAssociation { associations } => write!(
                f,
                "the usage of {} has no association, and counts only towards the nearest known account and its parents",
                first_few(associations)
            ),
            Self::NoUsageFactor { qos } => {
                write!(f, "the UsageFactor of QOS {} is unknown, and taken as 1", first_few(qos))
            }
            Self::UnusedWeight { name } => {
                write!(f, "the weights name {name}, which no job has had")
            }
            Self::Withheld => {
                write!(
                    f,
                    "some figures are based on assumptions. Someone with the analyst role can run sshare to list them"
                )
            }
        }
    }
}

fn first_few(names: &BTreeSet<String>) -> String {
    const NAMED: usize = 5;
    let more = (names.len() > NAMED).then(|| format!(" and {} more", names.len() - NAMED));
    names.iter().take(NAMED).join(", ") + &more.unwrap_or_default()
}

//! Why a cluster's factors cannot be given.

use serde::{Deserialize, Serialize};
use sledger_slurm::sacctmgr::ASSOCIATIONS;

pub(crate) const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    #[error("the ledger lacks {0}")]
    Lacking(String),
    #[error("account {0} is its own ancestor, or over {MAX_DEPTH} levels deep")]
    Tangled(String),
    #[error("{key}={value} is not {expected}")]
    Setting { key: String, value: String, expected: String },
}

impl Obstacle {
    pub fn hint(&self) -> String {
        match self {
            Self::Lacking(_) => {
                format!("Run `sledger collect`, or import the output of: {ASSOCIATIONS}")
            }
            Self::Tangled(_) => "Import the current associations again".into(),
            Self::Setting { .. } => "Import a slurm.conf with a valid value".into(),
        }
    }
}

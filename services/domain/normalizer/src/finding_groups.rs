//! Findings, grouped by cause so that years of them stay readable.

use serde::{Deserialize, Serialize};
use sledger_slurm::time::UnixSeconds;

/// The findings of one kind, cluster and cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingGroup {
    pub kind: String,
    pub cluster: String,
    /// In words.
    pub cause: String,
    /// As an acknowledgement holds it.
    pub cause_key: String,
    pub count: u64,
    pub acknowledged: u64,
    pub first_at: Option<UnixSeconds>,
    pub last_at: Option<UnixSeconds>,
    /// When the latest of them began.
    pub latest_began_at: Option<UnixSeconds>,
    /// The earliest few.
    pub examples: Vec<FindingExample>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindingExample {
    /// A job or a step; empty if the finding is about neither.
    pub subject: String,
    pub message: String,
    pub effect: String,
}

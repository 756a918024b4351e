//! What a caller may do.

use serde::{Deserialize, Serialize};

/// Each may do all that the one before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Role {
    /// Sees their own jobs, and the accounts that they coordinate.
    User,
    /// Reads everything.
    Analyst,
    /// Changes the ledger.
    Operator,
}

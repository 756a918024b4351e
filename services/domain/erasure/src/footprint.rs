//! How much an erasure would reach.

use serde::{Deserialize, Serialize};

/// The first six counts are of the users whose logins are replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub runs: u64,
    pub steps: u64,
    pub unended_runs: u64,
    pub associations: u64,
    pub billed_lines: u64,
    pub attributes: u64,
    /// Of any user, from before the time.
    pub old_runs: u64,
    /// Those of the old runs who keep their logins.
    pub other_users: u64,
    pub quarantined_messages: u64,
}

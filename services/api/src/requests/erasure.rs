//! Removing personal data.

use serde::{Deserialize, Serialize};
use sledger_slurm::time::UnixSeconds;

use super::Signature;
use crate::request::answered_by;

/// It cannot be undone. A dry run says what it would reach.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forget {
    pub what: Forgotten,
    pub signature: Signature,
}
answered_by!(Forget => Reach);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Forgotten {
    User(String),
    Before {
        time: UnixSeconds,
        /// Also the users who have run nothing since.
        with_users: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    /// Those that are replaced. The next five counts are of these users.
    pub logins: Vec<String>,
    pub runs: u64,
    pub steps: u64,
    pub associations: u64,
    pub billed_lines: u64,
    pub attributes: u64,
    pub unended_runs: u64,
    /// Of any user, from before the time.
    pub old_runs: u64,
    /// Those of the old runs who keep their logins.
    pub other_users: u64,
    pub quarantined_messages: u64,
    /// The kind and the name of each other thing that has one of the logins in its name.
    pub namesakes: Vec<(String, String)>,
}

//! Removing personal data.

use serde::{Deserialize, Serialize};
use sledger_erasure::Footprint;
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
    /// Those that are replaced.
    pub logins: Vec<String>,
    #[serde(flatten)]
    pub footprint: Footprint,
    /// The kind and the name of each other thing that has one of the logins in its name.
    pub namesakes: Vec<(String, String)>,
}

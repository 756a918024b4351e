//! sacct, sreport and sshare. They keep Slurm's contract, which is arguments in and bytes out.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

use sledger_events::ListedUsage;
use sledger_slurm::names::ClusterName;

use crate::request::{Bytes, answered_by};

/// A command line, with all else that Slurm's own command would learn from its caller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunSlurmCommand {
    /// Such as `sacct`, `-j`, `7`. sledger's global options may be among them, and are ignored.
    pub arguments: Vec<String>,
    /// Those of `Self::VARIABLES` that are set.
    pub variables: BTreeMap<String, String>,
    pub gid: u32,
    /// The cluster in the caller's slurm.conf.
    pub local_cluster: Option<ClusterName>,
    pub is_at_terminal: bool,
    /// For `sshare --compare`.
    pub listing: Option<ShareListing>,
}
answered_by!(RunSlurmCommand => Bytes);

impl RunSlurmCommand {
    pub const NAMES: [&str; 3] = ["sacct", "sreport", "sshare"];
    /// The environment variables that shape an answer.
    pub const VARIABLES: [&str; 4] =
        ["SACCT_FORMAT", "SLURM_TIME_FORMAT", "SREPORT_CLUSTER", "SREPORT_TRES"];

    /// `None` if it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        debug_assert!(Self::VARIABLES.contains(&name));
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// What a controller's sshare showed. The caller reads it, since a server must not open their files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShareListing {
    /// A file's name, or `live`.
    pub origin: String,
    pub cluster: Option<ClusterName>,
    /// Each with its FairShare as it was printed.
    pub rows: Vec<(ListedUsage, String)>,
    /// Whether its time is known, and has passed.
    pub is_dated: bool,
}

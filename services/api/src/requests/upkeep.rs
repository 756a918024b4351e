//! The state of a ledger, and keeping it sound.

use serde::{Deserialize, Serialize};
use sledger_slurm::time::UnixSeconds;
use sledger_tables::Table;

use crate::request::{Rows, answered_by};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowStatus;
answered_by!(ShowStatus => Status);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub journal_bytes: u64,
    pub store_bytes: u64,
    pub corrections_in_force: usize,
    /// The ledger's folder, if every user of its host may read it.
    pub open_folder: Option<String>,
    pub server: Option<ServerActivity>,
    pub clusters: Table,
    pub partitions: Table,
    /// The latest few.
    pub imports: Table,
    pub earlier_imports: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerActivity {
    /// Since the server started, counting those that were known already.
    pub events: u64,
    pub events_in_last_minute: u64,
    /// What keeps events from arriving.
    pub outages: Vec<String>,
}

/// One table of the status, whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListStatus {
    Clusters,
    /// Kafka's.
    Partitions,
    Imports,
}
answered_by!(ListStatus => Rows);

/// How far behind each cluster the ledger is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListLag;
answered_by!(ListLag => Rows);

/// The messages from Kafka that could not be taken.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListQuarantine {
    pub topic: Option<String>,
}
answered_by!(ListQuarantine => Rows);

/// Decodes quarantined messages again, with the server's present version and configuration.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RetryQuarantine {
    pub topic: Option<String>,
}
answered_by!(RetryQuarantine => Retried);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Retried {
    pub taken: u64,
    pub still_held: u64,
}

/// Gives quarantined messages up, and says how many. They stay in the journal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DiscardQuarantine {
    pub topic: Option<String>,
}
answered_by!(DiscardQuarantine => u64);

/// Rebuilds the store from the journal. The answer is `None` if there was no store to compare with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplayJournal {
    /// Use only what had been received by then. Only a dry run can.
    pub until: Option<UnixSeconds>,
    pub dry_run: bool,
}
answered_by!(ReplayJournal => Option<StoreChanges>);

/// Builds a second store from every block of the journal, and compares all its tables with the ledger's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifyJournal;
answered_by!(VerifyJournal => Option<StoreChanges>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoreChanges {
    pub jobs_added: u64,
    pub jobs_removed: u64,
    /// Jobs of which any run or step differs.
    pub jobs_changed: u64,
    /// Findings raised and cleared, by kind.
    pub findings: Table,
    /// Hours before and after, for each account and TRES that differs.
    pub usage: Table,
    /// The tables of which any row differs. Only `VerifyJournal` compares them all.
    pub differing: Vec<String>,
}

//! Small ledgers that several tests start from.

use std::fs;

use super::{HEADER, Ledger, fixture, job};

pub const EVENTS: &str = "Cluster|NodeName|TimeStart|TimeEnd|State|Reason|TRES\n";
pub const RESERVATIONS: &str = "Cluster|Name|ID|TimeStart|TimeEnd|TRES|NodeName|Flags|Assocs\n";
pub const TREE: &str = "Cluster|Account|User|ID|ParentName|Share
lab|root||1||1\nlab|physics||2|root|1\nlab|physics|ana|3||1\nlab|biology||4|root|1\nlab|biology|ana|5||1\n";

/// Ten CPUs since the new year.
pub fn with_capacity(jobs: &str) -> Ledger {
    let ledger = Ledger::with(jobs);
    ledger.import(&format!("{EVENTS}lab||2025-01-01T00:00:00|Unknown||Registered|cpu=10\n"));
    ledger.import(TREE);
    ledger
}

pub const SHARE_TREE: &str = "Account|User|ParentName|Share\n\
    physics||root|3\nphysics|ana||1\nphysics|ben||1\nbiology||root|1\nbiology|cleo||1\n";
pub const PRIORITY_CONF: &str = "ClusterName=lab\nPriorityType=priority/multifactor\nPriorityDecayHalfLife=0\n\
    AccountingStorageEnforce=limits\nPartitionName=main Nodes=n1 TRESBillingWeights=CPU=1,Mem=0.25G\n";

/// ana has used 3 × 7200 billing-seconds, ben 1.5 × 3600, and cleo 2 × 3600.
pub fn with_shares(settings: &str) -> Ledger {
    let ledger = Ledger::with(SHARE_TREE);
    ledger.import(&format!("{PRIORITY_CONF}{settings}"));
    ledger.import(
        &[
            HEADER,
            &job("1", 0..2, "n1", "billing=3,cpu=2,mem=4G"),
            &job("2", 0..1, "n1", "billing=1,cpu=1,mem=2G").replace("ana", "ben"),
            &job("3", 1..2, "n1", "billing=2,cpu=1,mem=4G").replace("ana|physics", "cleo|biology"),
        ]
        .concat(),
    );
    ledger
}

pub fn kept(format: &str) -> Ledger {
    let ledger = Ledger::new();
    for file in fs::read_dir(fixture(&format!("journals/{format}"))).unwrap().map(Result::unwrap) {
        let name = format!("ledger/journal/{}", file.file_name().display());
        ledger.write(&name, fs::read(file.path()).unwrap());
    }
    ledger
}

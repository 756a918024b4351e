//! Facts about a cluster.

use crate::records;

records! {
    pub struct SiteFact {
        pub subject: Subject,
    }

    pub enum Subject {
        #[serde(rename = "sledger.NodeFact")]
        Node(NodeFact),
        #[serde(rename = "sledger.DeviceFact")]
        Device(DeviceFact),
        #[serde(rename = "sledger.PartitionFact")]
        Partition(PartitionFact),
        #[serde(rename = "sledger.SettingFact")]
        Setting(SettingFact),
        #[serde(rename = "sledger.TresFact")]
        Tres(TresFact),
    }

    pub struct NodeFact {
        pub nodes: String,
        pub gres: String,
    }

    pub struct DeviceFact {
        pub nodes: Option<String>,
        pub name: String,
        pub model: Option<String>,
        pub count: Option<String>,
        pub file: Option<String>,
        pub flags: Option<String>,
    }

    pub struct PartitionFact {
        pub name: String,
        pub nodes: Option<String>,
        pub tres_billing_weights: String,
        pub max_time: Option<String>,
    }

    pub struct SettingFact {
        pub key: String,
        pub value: String,
    }

    pub struct TresFact {
        pub id: u32,
        pub name: String,
    }
}

/// The keys of `SettingFact` that the normalizer reads.
pub mod setting {
    pub const ACCOUNTING_STORAGE_TRES: &str = "AccountingStorageTRES";
    pub const GRES_TYPES: &str = "GresTypes";
    pub const OVER_TIME_LIMIT: &str = "OverTimeLimit";
    pub const PRIORITY_FLAGS: &str = "PriorityFlags";
    pub const SLURM_VERSION: &str = "SlurmVersion";
}

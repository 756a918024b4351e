//! Facts about a cluster.

use sledger_slurm::time::UnixSeconds;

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
        #[serde(rename = "sledger.AssociationFact")]
        Association(AssociationFact),
        #[serde(rename = "sledger.QosFact")]
        Qos(QosFact),
        #[serde(rename = "sledger.NodeEventFact")]
        NodeEvent(NodeEventFact),
        #[serde(rename = "sledger.ReservationFact")]
        Reservation(ReservationFact),
        #[serde(rename = "sledger.CoordinatorsFact")]
        Coordinators(CoordinatorsFact),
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

    #[derive(Default)]
    pub struct AssociationFact {
        pub account: String,
        pub user: Option<String>,
        pub partition: Option<String>,
        pub id: Option<u32>,
        pub parent: Option<String>,
        pub shares: Option<String>,
        pub default_qos: Option<String>,
        pub grp_tres_mins: Option<String>,
        pub is_deleted: bool,
    }

    pub struct QosFact {
        pub name: String,
        pub id: Option<u32>,
        pub usage_factor: Option<String>,
        pub flags: Option<String>,
    }

    pub struct NodeEventFact {
        pub node: Option<String>,
        pub started_at: UnixSeconds,
        pub ended_at: Option<UnixSeconds>,
        pub state: Option<String>,
        pub reason: Option<String>,
        pub tres: String,
    }

    #[derive(Default)]
    pub struct ReservationFact {
        pub name: String,
        pub id: Option<u32>,
        pub started_at: UnixSeconds,
        pub ended_at: UnixSeconds,
        pub tres: String,
        pub nodes: Option<String>,
        pub flags: Option<String>,
        pub association_ids: Option<String>,
        pub users: Option<String>,
        pub accounts: Option<String>,
    }

    pub struct CoordinatorsFact {
        pub account: String,
        pub users: Vec<String>,
    }
}

/// The keys of `SettingFact` that are read.
pub mod setting {
    pub const ACCOUNTING_STORAGE_TRES: &str = "AccountingStorageTRES";
    /// When the controller started, in seconds since 1970.
    pub const BOOT_TIME: &str = "BootTime";
    pub const CALC_PERIOD: &str = "PriorityCalcPeriod";
    pub const DAMPENING: &str = "FairShareDampeningFactor";
    pub const ENFORCE: &str = "AccountingStorageEnforce";
    pub const FAIRSHARE_WEIGHT: &str = "PriorityWeightFairshare";
    pub const GRES_TYPES: &str = "GresTypes";
    pub const HALF_LIFE: &str = "PriorityDecayHalfLife";
    /// The zone of the host that collects. A stated `TIME_ZONE` overrules it.
    pub const HOST_TIME_ZONE: &str = "HostTimeZone";
    /// The TRES of GPUs that the nodes have in CfgTRES, which is part of AccountingStorageTRES.
    pub const NODE_GPU_TRES: &str = "NodeGpuTRES";
    pub const OVER_TIME_LIMIT: &str = "OverTimeLimit";
    pub const PRIORITY_FLAGS: &str = "PriorityFlags";
    pub const PRIORITY_TYPE: &str = "PriorityType";
    pub const RESET_PERIOD: &str = "PriorityUsageResetPeriod";
    pub const SLURM_VERSION: &str = "SlurmVersion";
    pub const TIME_ZONE: &str = "TimeZone";
}

impl ReservationFact {
    pub fn has_flag(&self, flag: &str) -> bool {
        let mut flags = self.flags.as_deref().unwrap_or_default().split(',');
        flags.any(|other| other.trim().eq_ignore_ascii_case(flag))
    }

    /// Whether it has TIME_FLOAT: its start always stays in the future, and Slurm never accounts
    /// it.
    pub fn is_floating(&self) -> bool {
        self.has_flag("TIME_FLOAT")
    }
}

impl Subject {
    pub fn times(&self) -> [Option<UnixSeconds>; 2] {
        match self {
            Self::NodeEvent(event) => [Some(event.started_at), event.ended_at],
            Self::Reservation(reservation) => {
                [reservation.started_at, reservation.ended_at].map(Some)
            }
            _ => [None; 2],
        }
    }
}

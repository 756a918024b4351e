//! Grants, the notices that were sent about them, and the limits that enforce them.

use sledger_slurm::time::UnixSeconds;

use crate::records;

records! {
    pub struct SetGrants {
        pub grants: Vec<GrantTerms>,
    }

    pub struct GrantTerms {
        pub account: String,
        pub name: String,
        pub unit: String,
        pub amount_millionths: i64,
        pub starts_at: UnixSeconds,
        pub ends_at: UnixSeconds,
        pub timezone: String,
        pub cluster: Option<String>,
        pub user: Option<String>,
        pub partition: Option<String>,
        pub qos: Option<String>,
        pub renewal_months: Option<u32>,
        pub carry_over_millionths: i64,
        pub replaces: Option<String>,
        pub taken_from: Option<String>,
    }

    #[derive(Default)]
    pub struct Notice {
        pub id: String,
        pub grant: String,
        pub account: String,
        pub name: String,
        pub unit: String,
        pub used_percent: Option<u32>,
        pub days_left: Option<u32>,
        pub granted_millionths: i64,
        pub used_millionths: i64,
        pub ends_at: UnixSeconds,
        pub timezone: String,
        pub destinations: Vec<String>,
    }

    pub struct Delivery {
        pub notice: String,
        pub destination: String,
        pub refusal: Option<String>,
    }

    pub struct LimitChanges {
        pub author: String,
        pub sequence: u32,
        pub changes: Vec<LimitChange>,
        pub completes: Option<u32>,
    }

    #[derive(serde::Deserialize)]
    pub struct LimitChange {
        pub association: AssociationRef,
        pub tres: String,
        pub before_minutes: Option<u64>,
        pub after_minutes: Option<u64>,
        pub original_minutes: Option<u64>,
        pub is_release: bool,
    }

    #[derive(serde::Deserialize)]
    pub struct AssociationRef {
        pub account: String,
        pub user: Option<String>,
        pub partition: Option<String>,
    }
}

impl Notice {
    /// Every other destination is an email address.
    pub const WEBHOOK: &str = "webhook";
}

/// Such as `physics`, `physics/ada` or `physics/ada/gpu`.
impl std::fmt::Display for AssociationRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.account)?;
        self.user.iter().chain(&self.partition).try_for_each(|part| write!(f, "/{part}"))
    }
}

//! Evidence of whether a ledger has all of a cluster's jobs.

use std::ops::Range;

use sledger_slurm::time::UnixSeconds;

use crate::{JobRef, Text, records};

records! {
    pub struct Proof {
        pub period_start: UnixSeconds,
        pub period_end: UnixSeconds,
        pub gathered_at_us: i64,
        pub totals: ControlTotals,
        pub part: u32,
        pub runs: Vec<ProvedRun>,
    }

    #[derive(Copy, Default, serde::Deserialize)]
    pub struct ControlTotals {
        pub runs: u64,
        pub cpu_seconds: i64,
        pub ineligible_cpu_seconds: i64,
        pub suspended_cpu_seconds: i64,
        pub reserved_cpu_seconds: i64,
        pub rolled_up_cpu_seconds: Option<i64>,
        pub ids_asked: u64,
        pub ids_without_row: u64,
        pub may_be_purged: bool,
    }

    #[derive(Default)]
    pub struct ProvedRun {
        pub job: JobRef,
        pub started_at: Option<UnixSeconds>,
        pub ended_at: Option<UnixSeconds>,
        pub suspended_s: Option<i64>,
        pub state: Option<Text>,
        pub user_name: Option<Text>,
        pub account: Option<Text>,
        pub partition: Option<Text>,
        pub qos: Option<Text>,
        pub alloc_tres: Option<Text>,
        pub ended_steps: u32,
    }

    pub struct SetAside {
        pub cause: String,
        pub job_id: Option<u32>,
        pub since: Option<UnixSeconds>,
        pub until: Option<UnixSeconds>,
        pub reason: String,
    }
}

impl Proof {
    pub fn period(&self) -> Range<UnixSeconds> {
        self.period_start..self.period_end
    }
}

/// The codes of `SetAside::cause`.
pub mod set_aside {
    /// A row that one of Slurm's commands printed.
    pub const UNREADABLE_ROW: &str = "unreadable-row";
    /// A message that passed through a tap.
    pub const UNREADABLE_MESSAGE: &str = "unreadable-message";
    /// An event that Kafka refused, even without its free text.
    pub const TOO_LARGE: &str = "too-large";
    /// Events that the spool could not take, or did not give back.
    pub const NOT_SPOOLED: &str = "not-spooled";
}

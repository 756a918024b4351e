//! The named reports. A figure is null if it is unknown for every run of its row.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::{Amount, Time};

/// A named report.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ReportRow {
    pub report: String,
    pub shows: String,
}

/// Something that reports can be broken down by.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GroupingRow {
    pub by: String,
    /// slurm, time or attribute.
    pub kind: String,
}

/// What a row of a report is about. It has only the columns that `by` names. An attribute's
/// column is named as in `by`. With `compare`, each figure `X` is followed by `X_before` and `X_change`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Group {
    pub cluster: Option<String>,
    pub account: Option<String>,
    pub user: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub wckey: Option<String>,
    /// The run's CPUs, rounded up to a power of two.
    pub size: Option<i64>,
    pub job: Option<String>,
    /// The time at which it begins.
    pub hour: Option<String>,
    /// Such as 2025-03-14.
    pub day: Option<String>,
    /// Such as 2025-03.
    pub month: Option<String>,
    /// Such as 2025-Q1.
    pub quarter: Option<String>,
    pub year: Option<String>,
}

/// The hours that are charged.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UsageRow {
    pub jobs: i64,
    pub cpu_hours: Option<f64>,
    pub node_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub billing_hours: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// The hours of an account, with all that was below it at the time.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AccountsRow {
    pub cluster: String,
    pub account: String,
    pub parent: Option<String>,
    /// 0 for the root.
    pub depth: i64,
    pub jobs: i64,
    pub cpu_hours: Option<f64>,
    pub node_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub billing_hours: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// The hours of one model of GPU.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct GpusRow {
    /// gpu, mig, shard or mps.
    pub kind: String,
    pub model: String,
    pub jobs: i64,
    pub gpu_seconds: Option<i64>,
    pub gpu_hours: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// A run that had a no_consume GRES.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NoConsumeRow {
    pub gres: String,
    pub job: String,
    pub user_name: Option<String>,
    pub state: Option<String>,
    pub node_list: Option<String>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    #[serde(flatten)]
    pub group: Group,
}

/// How the capacity of one TRES was spent. For only some jobs, the hours that no job had are null.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UtilizationRow {
    pub tres: String,
    pub capacity_hours: f64,
    pub allocated_hours: f64,
    pub down_hours: Option<f64>,
    pub planned_down_hours: Option<f64>,
    pub planned_hours: Option<f64>,
    pub idle_hours: Option<f64>,
    /// Allocated hours over capacity, from 0 to 1.
    pub utilization: Option<f64>,
    #[serde(flatten)]
    pub group: Group,
}

/// Time in the queue, from becoming eligible to starting.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WaitsRow {
    pub jobs: i64,
    pub median_wait_s: Option<f64>,
    pub p95_wait_s: Option<f64>,
    pub longest_wait_s: Option<i64>,
    pub mean_wait_s: Option<f64>,
    /// The time that ended runs waited and ran, over the time that they ran.
    pub expansion_factor: Option<f64>,
    #[serde(flatten)]
    pub group: Group,
}

/// How much of what jobs held they used. Each efficiency is from 0 to 1.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EfficiencyRow {
    pub jobs: i64,
    pub measured_jobs: i64,
    pub cpu_efficiency: Option<f64>,
    pub memory_efficiency: Option<f64>,
    pub gpu_efficiency: Option<f64>,
    pub unused_cpu_hours: Option<f64>,
    pub unused_gib_hours: Option<f64>,
    pub unused_gpu_hours: Option<f64>,
    #[serde(flatten)]
    pub group: Group,
}

/// One of the runs that left the most of a resource unused.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WasteRow {
    /// cpu, mem or gpu.
    pub resource: String,
    pub cluster: String,
    pub job: String,
    pub user_name: Option<String>,
    pub account: Option<String>,
    pub name: Option<String>,
    pub efficiency: f64,
    /// For memory, GiB-hours.
    pub unused_hours: f64,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// The hours of runs that were requeued, preempted or lost with a node.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LostRow {
    pub state: String,
    pub jobs: i64,
    pub cpu_hours: Option<f64>,
    pub node_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub billing_hours: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// The energy that was measured.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct EnergyRow {
    pub jobs: i64,
    pub measured_jobs: i64,
    pub energy_kwh: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// What jobs held of one resource and did not use. For memory, hours are GiB-hours.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IdleRow {
    /// cpu, mem or gpu.
    pub resource: String,
    pub jobs: i64,
    pub measured_jobs: i64,
    pub held_hours: f64,
    pub measured_hours: f64,
    /// Of the measured hours alone.
    pub idle_hours: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
    #[serde(flatten)]
    pub group: Group,
}

/// How many users and accounts ran any job.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ActiveRow {
    pub users: i64,
    pub accounts: i64,
    pub jobs: i64,
    #[serde(flatten)]
    pub group: Group,
}

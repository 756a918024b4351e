//! Callers, clusters, jobs, findings, and what has come into the ledger.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::{Amount, Time};

/// Who the server takes the caller for.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CallerRow {
    pub user_name: String,
    /// user, analyst or operator.
    pub role: Option<String>,
    pub known_by: String,
}

/// A cluster, and how far behind it the ledger is.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ClusterRow {
    pub cluster: String,
    /// The version of Slurm that it was last known to run.
    pub release: Option<String>,
    /// Of its days and months.
    pub timezone: Option<String>,
    /// The first day with usage.
    pub first_day: Option<String>,
    /// The latest time in its runs.
    pub last_seen: Option<Time>,
    pub newest_event: Option<Time>,
    /// Seconds since `newest_event`.
    pub age_s: Option<i64>,
    /// Messages in Kafka that the server has yet to read.
    pub lag_messages: Option<i64>,
    /// Up to when proofs against slurmdbd cover it without a break, since its last closed month.
    pub proved_to: Option<Time>,
    /// The latest month that is closed.
    pub closed_through: Option<String>,
}

/// A run, with its figures for the period. With `report`, that report's figures take the place of
/// those from `waited_s` on.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RunRow {
    pub cluster: String,
    pub job: String,
    /// From 1.
    pub run: i64,
    pub name: Option<String>,
    pub user_name: Option<String>,
    pub account: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub state: Option<String>,
    pub submitted_at: Option<Time>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub cpus: Option<i64>,
    pub gpus: Option<i64>,
    pub is_refunded: bool,
    /// Null unless it started in the period.
    pub waited_s: Option<i64>,
    /// Hours are those that are charged.
    pub cpu_hours: Option<f64>,
    pub node_hours: Option<f64>,
    pub gpu_hours: Option<f64>,
    pub billing_hours: Option<f64>,
    pub cpu_efficiency: Option<f64>,
    pub memory_efficiency: Option<f64>,
    pub gpu_efficiency: Option<f64>,
    /// Only if there are prices.
    pub cost: Option<Amount>,
}

/// A job, a user or an account that a search has found.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MatchRow {
    /// job, user or account.
    pub kind: String,
    pub cluster: String,
    /// A job's id, a login or an account.
    pub name: String,
    /// A job's name, a user's full name or an account's title.
    pub title: Option<String>,
    /// This and the rest are only of a job.
    pub user_name: Option<String>,
    pub account: Option<String>,
    /// Of all its parts.
    pub runs: Option<i64>,
    pub submitted_at: Option<Time>,
}

/// A run of a job, or one of its steps.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TimelineRow {
    pub cluster: String,
    pub job: String,
    /// From 1.
    pub run: Option<i64>,
    /// Null in a run's own row.
    pub step: Option<String>,
    pub name: Option<String>,
    pub user_name: Option<String>,
    pub account: Option<String>,
    pub state: Option<String>,
    pub submitted_at: Option<Time>,
    pub started_at: Option<Time>,
    /// Its end or, if it has none, when it was last seen running.
    pub held_until: Option<Time>,
    pub node_list: Option<String>,
    pub cpus: Option<i64>,
    pub gpus: Option<i64>,
}

/// An association in the fair-share tree, with the figures of sshare.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ShareRow {
    pub cluster: String,
    pub account: String,
    pub user_name: Option<String>,
    pub partition: Option<String>,
    /// 0 for the root.
    pub depth: i64,
    pub raw_shares: Option<i64>,
    pub norm_shares: Option<f64>,
    pub raw_usage: Option<i64>,
    pub norm_usage: Option<f64>,
    pub effective_usage: Option<f64>,
    pub fair_share: Option<f64>,
}

/// Something that is wrong in the data.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FindingRow {
    pub kind: String,
    pub cluster: String,
    pub job: Option<String>,
    pub step: Option<String>,
    pub node: Option<String>,
    pub occurred_at: Option<Time>,
    /// The same for findings that have the same origin.
    pub cause: String,
    /// The evidence.
    pub message: String,
    /// What it does to usage.
    pub effect: String,
    pub is_acknowledged: bool,
    pub remedy: String,
}

/// The findings of one kind, cluster and cause.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CauseRow {
    pub kind: String,
    pub cluster: String,
    pub cause: String,
    /// How many there are.
    pub findings: i64,
    pub first_at: Option<Time>,
    pub last_at: Option<Time>,
    pub example_job: Option<String>,
    pub example: String,
    pub remedy: String,
}

/// A correction or a price.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CorrectionRow {
    pub id: String,
    /// As `--now` gave it.
    pub issued: Time,
    pub author: String,
    /// Empty if it is for the whole ledger.
    pub cluster: String,
    /// in force, or undone.
    pub state: String,
    /// What it does, in words.
    pub correction: String,
    pub reason: String,
    /// By the host's clock.
    pub recorded: Option<Time>,
}

/// An import. Its counts are null if it was interrupted.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImportRow {
    pub import: i64,
    pub received: Time,
    pub file: String,
    pub format: String,
    pub timezone: Option<String>,
    pub jobs: Option<i64>,
    pub steps: Option<i64>,
    pub facts: Option<i64>,
    pub new: Option<i64>,
    pub already_known: Option<i64>,
    pub rejected: Option<i64>,
    /// complete, interrupted or retracted.
    pub state: String,
}

/// A partition of a Kafka topic.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PartitionRow {
    pub topic: String,
    pub partition: i64,
    pub next_offset: i64,
    /// Messages that the server has yet to read.
    pub lag: Option<i64>,
    pub last_read: Option<Time>,
    pub quarantined: i64,
}

/// A message from Kafka that could not be taken.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct QuarantineRow {
    pub topic: String,
    pub partition: i64,
    pub offset: i64,
    pub received: Time,
    pub reason: String,
}

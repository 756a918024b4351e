//! Balances, and the notices about them. Amounts are in hours, GiB-hours, kWh or money, as prices are.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::{Amount, Day, Time};

/// One period of a grant, or an overdraft.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BudgetRow {
    pub account: String,
    pub name: String,
    /// A TRES, or cost.
    pub unit: String,
    /// With what was carried and transferred.
    pub granted: Amount,
    pub used: Amount,
    /// What running jobs will use, if they run to their time limits.
    pub held: Amount,
    /// Granted, less used and lapsed. What is held is still part of it.
    pub remaining: Amount,
    /// When it ran out, or will at the recent rate. Null if it lasts.
    pub runs_out_on: Option<Day>,
    pub lapsed: Amount,
    /// upcoming, active, ended, overdraft, or earlier for an overdraft from before the first grant.
    pub state: String,
    pub valid_until: Option<Time>,
    pub valid_from: Option<Time>,
    /// From the period before, less what went on to the next.
    pub carried: Amount,
    /// From another grant, less what went to others.
    pub transferred: Amount,
    /// month, quarter or year.
    pub renews: Option<String>,
    pub cluster: Option<String>,
    pub user_name: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    /// Null for an overdraft.
    pub id: Option<String>,
}

/// How a grant's balance, or an overdraft, has moved in a period.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BudgetStatementRow {
    pub account: String,
    pub name: String,
    pub unit: String,
    pub opening: Amount,
    pub granted: Amount,
    /// In, less out.
    pub transferred: Amount,
    /// With that of refunded runs.
    pub usage: Amount,
    pub refunds: Amount,
    pub lapsed: Amount,
    pub closing: Amount,
    pub cluster: Option<String>,
    pub id: Option<String>,
}

/// A notice, for one of its destinations.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NoticeRow {
    pub raised_at: Time,
    pub account: String,
    pub subject: String,
    /// An email address, or webhook.
    pub destination: String,
    /// waiting, delivered or given up.
    pub state: String,
    pub ended_at: Option<Time>,
    /// Why it was given up.
    pub reason: Option<String>,
    pub id: String,
}

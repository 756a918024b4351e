//! Prices, statements and invoices, and who pays.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::{Amount, Day, Time};

/// A price that is in force. A cluster, partition, QOS or account of null stands for all.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RateRow {
    /// The id of the correction that set it.
    pub rate: String,
    pub cluster: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub account: Option<String>,
    pub tres: String,
    /// For one `unit`.
    pub price: Amount,
    /// hour, GiB-hour or kWh; month for a fee, and times for a factor.
    pub unit: String,
    pub valid_from: Day,
    /// The day after the last.
    pub valid_until: Option<Day>,
    pub author: String,
    /// Users do not see it.
    pub reason: Option<String>,
    /// Set if the price is for this reservation's idle time, and not for jobs.
    pub reservation: Option<String>,
}

/// The lines of a statement that have the same account, kind, TRES and price.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StatementRow {
    pub cluster: String,
    pub account: Option<String>,
    /// usage, suspended, reservation, refund, fee, adjustment, credit or late charge.
    pub kind: String,
    /// The month in which it was used, which for a settlement is an earlier one.
    pub usage_month: String,
    pub tres: String,
    pub jobs: i64,
    /// In `unit`.
    pub quantity: Option<f64>,
    pub unit: String,
    pub price: Option<Amount>,
    pub amount: Amount,
}

/// One line of a statement.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StatementLine {
    pub cluster: String,
    pub account: Option<String>,
    /// usage, suspended, reservation, refund, fee, adjustment, credit or late charge.
    pub kind: String,
    /// The month in which it was used, which for a settlement is an earlier one.
    pub usage_month: String,
    /// Null for a reservation's idle time.
    pub job: Option<String>,
    pub started_at: Option<Time>,
    pub reservation: Option<String>,
    pub user_name: Option<String>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    pub tres: String,
    /// With memory in MiB. For energy, joules.
    pub tres_seconds: Option<i64>,
    /// The id of the price that applied.
    pub rate: Option<String>,
    pub price: Option<Amount>,
    pub amount: Amount,
    /// Of a refund or a settlement.
    pub reason: Option<String>,
}

/// An account's total for a month.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AccountTotal {
    pub cluster: String,
    pub account: Option<String>,
    /// As it was billed, if the month is closed.
    pub amount: Amount,
    /// By the records, corrections and prices that the ledger has now.
    pub now_known: Amount,
    pub difference: Amount,
    /// How much of the difference later closings have billed.
    pub settled: Amount,
}

/// A charge that has changed since its month was closed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StatementChange {
    pub cluster: String,
    pub account: Option<String>,
    pub job: Option<String>,
    pub reservation: Option<String>,
    pub user_name: Option<String>,
    pub tres: String,
    pub billed: Amount,
    pub now_known: Amount,
    pub difference: Amount,
    /// How much of the difference later closings have billed.
    pub settled: Amount,
    pub reason: String,
}

/// Something that keeps a month from closing.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DoubtRow {
    pub cluster: String,
    /// As `close --waive` takes it.
    pub code: String,
    pub doubt: String,
    pub remedy: Option<String>,
}

/// An invoice, a credit note or a draft.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct InvoiceRow {
    /// Null for a draft.
    pub number: Option<String>,
    /// invoice or credit note.
    pub kind: String,
    /// issued or draft.
    pub status: String,
    pub month: String,
    pub issued_on: Option<Day>,
    pub account: Option<String>,
    /// With spaces between them.
    pub clusters: String,
    pub currency: Option<String>,
    /// In the currency's own decimals.
    pub total: Amount,
    pub statement_amount: Amount,
    /// The total, less the statement's amount.
    pub rounding: Amount,
    pub pi_name: Option<String>,
    pub pi: Option<String>,
    pub department: Option<String>,
    pub funder: Option<String>,
    pub code: Option<String>,
    pub address: Option<String>,
    pub name: Option<String>,
    pub reference: Option<String>,
    /// Set if the charge code changed during the month.
    pub total_by_code: Option<String>,
    /// The numbers of void invoices that it stands in for.
    pub replaces: Option<String>,
    pub file: String,
}

/// One line of an invoice.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct InvoiceLineRow {
    pub number: Option<String>,
    pub status: String,
    pub account: Option<String>,
    pub cluster: Option<String>,
    /// As in a statement, or rounding.
    pub kind: String,
    pub usage_month: Option<String>,
    pub user_name: Option<String>,
    pub full_name: Option<String>,
    pub reservation: Option<String>,
    pub tres: Option<String>,
    pub jobs: i64,
    pub quantity: Option<f64>,
    pub unit: Option<String>,
    pub price: Option<Amount>,
    /// These add up to the statement's amount.
    pub exact_amount: Amount,
    /// These add up to the invoice's total.
    pub amount: Amount,
    pub currency: Option<String>,
    pub reason: Option<String>,
}

/// A time in which an attribute of an account or a user had one value.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AttributeRow {
    pub cluster: String,
    pub name: String,
    pub key: String,
    pub value: String,
    pub inherited_from: Option<String>,
    pub valid_from: Time,
    pub valid_until: Option<Time>,
}

/// One role that a user has in an account.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MemberRow {
    pub cluster: String,
    pub account: String,
    pub user_name: String,
    pub full_name: Option<String>,
    /// member, coordinator or pi.
    pub role: String,
}

/// One of the centre's details.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CentreRow {
    pub key: String,
    pub value: String,
}

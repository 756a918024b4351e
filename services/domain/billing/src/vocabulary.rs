//! The choices that requests about prices and statements offer.

use serde::{Deserialize, Serialize};

/// What a name in a price or a correction is the name of.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NameKind {
    Account,
    User,
    Partition,
    #[strum(serialize = "QOS")]
    Qos,
    Reservation,
    #[strum(serialize = "TRES")]
    Tres,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StatementTable {
    /// By account, kind of line, TRES and price.
    Summary,
    /// Every line, down to the jobs.
    Jobs,
    /// Each account's total: as billed, and as now known.
    Totals,
    /// The jobs that have changed since the month was closed.
    Changes,
}

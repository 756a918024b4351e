//! Prices, statements, closings and invoices.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sledger_billing::{Code, Money, StatementTable};
use sledger_events::Price;
use sledger_rollup::{Month, Months};
use sledger_slurm::names::{AccountName, ClusterName};

use super::corrections::{Decision, Signature};
use crate::request::{Rows, answered_by};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListRates {
    /// Only those that can apply on this cluster.
    pub cluster: Option<ClusterName>,
}
answered_by!(ListRates => Rows);

/// Each of `cluster`, `partition`, `qos` and `account` that is given narrows where they apply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SetPrices {
    /// Prices of TRES, or one factor, or fees.
    pub prices: Vec<Price>,
    /// The first day, by each cluster's own clocks.
    pub from: Date,
    /// The day after the last.
    pub to: Option<Date>,
    pub cluster: Option<ClusterName>,
    pub partition: Option<String>,
    pub qos: Option<String>,
    /// With the accounts below it.
    pub account: Option<AccountName>,
    /// If set, they are for the idle time of this reservation, or of `all`, and not for jobs.
    pub reservation: Option<String>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(SetPrices => PricesSet);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PricesSet {
    pub decision: Decision,
    /// The first few earlier prices that the new ones overlap. Those that still apply come first.
    pub overlaps: Vec<PriceOverlap>,
    pub further_overlaps: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PriceOverlap {
    /// The id of the earlier price.
    pub rate: String,
    pub new_price_wins: bool,
    pub description: String,
}

/// A charge that no usage gives rise to or, if it is negative, a credit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdjustAccount {
    pub account: AccountName,
    pub amount: Money,
    pub month: Month,
    /// Whose statement has it. It may be left out if the ledger has only one.
    pub cluster: Option<ClusterName>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(AdjustAccount => Decision);

/// What each account owes. A `Warning::StatementBasis` for each cluster and month comes first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowStatement {
    pub months: Months,
    pub cluster: Option<ClusterName>,
    /// All, if it is empty.
    pub accounts: Vec<AccountName>,
    /// If none is named: the summary, the totals, and the changes if there are any.
    pub table: Option<StatementTable>,
}
answered_by!(ShowStatement => Rows);

/// Records a month's statement as billed, on each cluster where it is still open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloseMonth {
    pub month: Month,
    pub cluster: Option<ClusterName>,
    /// Any other doubt keeps the month open.
    pub waive: Vec<Code>,
    /// It is needed if any doubt is waived.
    pub reason: Option<String>,
    pub dry_run: bool,
}
answered_by!(CloseMonth => Vec<ClosingReceipt>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClosingReceipt {
    pub cluster: ClusterName,
    pub amount: Money,
    pub lines: u64,
    pub accounts: u64,
}

/// Voids the latest closing, on each cluster that it was made for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReopenMonth {
    pub month: Month,
    /// All that have closed the month, if it is `None`.
    pub cluster: Option<ClusterName>,
    pub signature: Signature,
}
answered_by!(ReopenMonth => Decision);

/// The invoices of a month, or its drafts where it is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhichInvoices {
    pub month: Month,
    /// Only those that include this cluster. Each is still whole.
    pub cluster: Option<ClusterName>,
    /// All, if it is empty.
    pub accounts: Vec<AccountName>,
}

/// One row for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListInvoices(pub WhichInvoices);
answered_by!(ListInvoices => Rows);

/// The lines of the one invoice that is meant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListInvoiceLines(pub WhichInvoices);
answered_by!(ListInvoiceLines => Rows);

/// The one invoice that is meant, in HTML.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowInvoice(pub WhichInvoices);
answered_by!(ShowInvoice => String);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MakeInvoices(pub WhichInvoices);
answered_by!(MakeInvoices => InvoiceFiles);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InvoiceFiles {
    /// Each file's name and text. The caller writes them.
    pub files: Vec<(String, String)>,
    pub invoices: u64,
    pub credit_notes: u64,
    pub drafts: u64,
}

/// What keeps a month from closing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListDoubts {
    pub month: Month,
    pub cluster: Option<ClusterName>,
}
answered_by!(ListDoubts => Rows);

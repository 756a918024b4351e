//! Grants, their balances, and the limits that enforce them.

use serde::{Deserialize, Serialize};
use sledger_billing::budget::limits::{Association, Unenforced};
use sledger_billing::budget::{Amount, Draft, Unit};
use sledger_events::{AssociationRef, LimitChange};
use sledger_rollup::Months;
use sledger_slurm::names::{AccountName, ClusterName};

use super::corrections::{Decision, Signature};
use crate::request::{Rows, answered_by};

/// All of them are recorded as one correction, or none is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MakeGrants {
    /// Each with its line in `file`.
    pub grants: Vec<(u64, Draft)>,
    /// `None` if they were typed.
    pub file: Option<String>,
    /// Whether a grant's terms replace those of one with the same account, unit and name.
    pub replaces: bool,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(MakeGrants => GrantsMade);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrantsMade {
    /// `None` if there was nothing new.
    pub decision: Option<Decision>,
    pub already_granted: u64,
}

/// Moves part of a grant's balance, as of now, into a new grant that ends when it does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TransferBalance {
    pub from: AccountName,
    pub to: AccountName,
    pub unit: Unit,
    pub amount: Amount,
    /// The name or id of the grant that gives. It may be left out if only one could.
    pub grant: Option<String>,
    /// Of the new grant.
    pub name: Option<String>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(TransferBalance => Decision);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WhichBudgets {
    /// With the accounts above and below them. All, if it is empty.
    pub accounts: Vec<AccountName>,
    /// Only those that hold on this cluster. Each is still whole.
    pub cluster: Option<ClusterName>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::EnumString)]
#[strum(ascii_case_insensitive, parse_err_ty = String, parse_err_fn = unknown_periods)]
pub enum WhichPeriods {
    /// Each grant once: in its present period, or else its last or its first.
    #[default]
    Latest,
    /// Only grants that can be drawn on now, and overdrafts since the first grant.
    Active,
    /// Also the past periods of grants that renew.
    All,
}

fn unknown_periods(_: &str) -> String {
    "expected latest, active or all".into()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListBudgets {
    pub which: WhichBudgets,
    pub periods: WhichPeriods,
    /// With each grant's terms too.
    pub is_long: bool,
}
answered_by!(ListBudgets => Rows);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowBudgetStatement {
    pub which: WhichBudgets,
    pub months: Months,
}
answered_by!(ShowBudgetStatement => Rows);

/// One row for each notice and destination.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListNotices;
answered_by!(ListNotices => Rows);

/// What a controller's limits should become. The caller has read them, and makes the changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanLimits {
    /// As the controller calls it.
    pub cluster: ClusterName,
    pub associations: Vec<Association>,
    /// The TRES that the controller counts.
    pub counted: Vec<String>,
    pub options: EnforceOptions,
}
answered_by!(PlanLimits => LimitPlan);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EnforceOptions {
    /// Record the changes, so that they can be made.
    pub apply: bool,
    /// Put back the limits that were there before.
    pub undo: bool,
    /// Also replace a limit that something else has set.
    pub overwrite: bool,
    /// Refuse a ledger that has had no record from the cluster for this long.
    pub max_age_s: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LimitPlan {
    pub changes: Vec<LimitChange>,
    /// Set if they were recorded.
    pub sequence: Option<u32>,
    pub already_right: u64,
    /// The limits that something else has set, each with its TRES.
    pub foreign: Vec<(AssociationRef, String)>,
    pub unenforced: Vec<Unenforced>,
    /// These have limits, which some jobs get past.
    pub loopholes: Vec<Unenforced>,
}

/// Says that all the changes of a plan have been made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConfirmLimits {
    pub cluster: ClusterName,
    pub sequence: u32,
}
answered_by!(ConfirmLimits => ());

//! Corrections. Each is recorded as an event, with an author, a time and a reason.

use serde::{Deserialize, Serialize};
use sledger_events::Renamed;
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_slurm::state::State;
use sledger_slurm::time::UnixSeconds;
use sledger_tables::Table;

use crate::clock::TimeRange;
use crate::request::{Rows, answered_by};

/// What every price and correction comes with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signature {
    pub reason: String,
    /// Who decided, if not the caller. Both are recorded.
    pub on_behalf_of: Option<String>,
    /// Work out the effect, and record nothing.
    pub dry_run: bool,
}

/// What was recorded or, in a dry run, would be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub corrections: Vec<Recorded>,
    /// Each account's hours, before and after. `None` for what cannot change usage, such as a price.
    pub usage_changes: Option<Table>,
    /// Each account's bill by month, before and after. Only a dry run has it.
    pub bill_changes: Option<Table>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recorded {
    /// `None` in a dry run.
    pub id: Option<String>,
    pub description: String,
}

/// Which runs are meant, if a job's id has several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum RunChoice {
    /// It is an error if there are several.
    #[default]
    TheOnlyOne,
    /// From 1, in the order in which `Error::AmbiguousRun` lists them.
    Numbered(usize),
    /// Each requeue, array task and component.
    All,
}

/// Sets whichever of a run's `account`, `tres` and `ended_at` are given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CorrectJob {
    /// As sacct prints it, or its raw id.
    pub job: String,
    pub cluster: Option<ClusterName>,
    pub runs: RunChoice,
    pub account: Option<AccountName>,
    /// Such as `cpu=4,gres/gpu:a100=2`.
    pub tres: Option<String>,
    pub ended_at: Option<UnixSeconds>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(CorrectJob => Decision);

/// A run must match each condition that is given, and there must be one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WhichRuns {
    pub jobs: Vec<String>,
    pub runs: RunChoice,
    pub cluster: Option<ClusterName>,
    pub accounts: Vec<AccountName>,
    pub users: Vec<UserName>,
    pub partitions: Vec<String>,
    pub qos: Vec<String>,
    pub states: Vec<State>,
    /// A host list.
    pub nodes: Option<String>,
    /// A run that was running at any time in it is meant whole.
    pub period: TimeRange,
}

/// Takes runs out of usage.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RefundRuns {
    pub which: WhichRuns,
    pub signature: Signature,
}
answered_by!(RefundRuns => Decision);

/// Charges runs to another account.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MoveRuns {
    pub which: WhichRuns,
    pub into: AccountName,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(MoveRuns => Decision);

/// Reads one name as another, in past and future records.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergeNames {
    pub of: Renamed,
    pub former: String,
    pub name: String,
    /// Where a user or an account is renamed. All, if it is `None`.
    pub cluster: Option<ClusterName>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(MergeNames => Decision);

/// Reads one GRES name as another, in past and future records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AliasGres {
    /// What records say: a name, a hash, a TRES id, or name:type.
    pub alias: String,
    pub name: String,
    /// It may be left out if the ledger has only one.
    pub cluster: Option<ClusterName>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(AliasGres => Decision);

/// States which GRES some nodes had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateNodeGres {
    /// A host list.
    pub nodes: String,
    /// All that each of them had, such as `gpu:v100:4`.
    pub gres: String,
    /// It needs a start.
    pub period: TimeRange,
    pub cluster: Option<ClusterName>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(StateNodeGres => Decision);

/// Computes billing anew for the runs that start in a period.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RebillRuns {
    pub partition: Option<String>,
    /// As TRESBillingWeights. By default, each partition's own.
    pub weights: Option<String>,
    /// It needs a start.
    pub period: TimeRange,
    pub cluster: Option<ClusterName>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(RebillRuns => Decision);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetractImport {
    pub import: u32,
    pub signature: Signature,
}
answered_by!(RetractImport => Decision);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UndoCorrection {
    /// The correction's id, or the start of that.
    pub id: String,
    pub signature: Signature,
}
answered_by!(UndoCorrection => Decision);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListCorrections;
answered_by!(ListCorrections => Rows);

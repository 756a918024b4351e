//! Attributes of accounts and users, and the centre's own details.

use serde::{Deserialize, Serialize};
use sledger_events::{Attribute, Owner};
use sledger_slurm::names::{AccountName, ClusterName, UserName};

use super::corrections::{Decision, Signature};
use crate::request::{Rows, answered_by};

/// All of them are recorded as one correction, or none is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssignAttributes {
    pub of: Owner,
    /// Each with its line in `file`.
    pub values: Vec<(u64, Attribute)>,
    /// `None` if they were typed.
    pub file: Option<String>,
    /// All, if it is `None`.
    pub cluster: Option<ClusterName>,
    pub allows_new_names: bool,
    pub signature: Signature,
}
answered_by!(AssignAttributes => Decision);

/// Every value that they have had, with what accounts inherit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListAttributes {
    pub of: Owner,
    /// All, if it is empty.
    pub names: Vec<String>,
    pub cluster: Option<ClusterName>,
}
answered_by!(ListAttributes => Rows);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetCentre {
    /// Keys and values. An empty value removes its key.
    pub details: Vec<(String, String)>,
    pub signature: Signature,
}
answered_by!(SetCentre => Decision);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShowCentre;
answered_by!(ShowCentre => Rows);

/// Who belongs to, coordinates or is the PI of each account now. An empty list is no filter.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListMembers {
    pub cluster: Option<ClusterName>,
    pub accounts: Vec<AccountName>,
    pub users: Vec<UserName>,
}
answered_by!(ListMembers => Rows);

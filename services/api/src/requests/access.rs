//! Who the caller is.

use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::request::{Rows, answered_by};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhoAmI;
answered_by!(WhoAmI => Rows);

/// Asks a server for a short-lived token that stands for the caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LogIn;
answered_by!(LogIn => Login);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Login {
    pub token: String,
    pub lifetime_s: u64,
    pub identity: Identity,
    /// Where the server listens for HTTP.
    pub url: String,
}

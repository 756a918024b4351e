//! Who is asking.

use serde::{Deserialize, Serialize};
use sledger_slurm::names::UserName;

use crate::error::{Error, Result};
use crate::role::Role;

/// How a caller's login was established.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum KnownBy {
    #[strum(to_string = "no server: the folder's permissions decide")]
    NoServer,
    /// They could connect to one of the server's sockets in the ledger's folder.
    #[strum(to_string = "the ledger's folder")]
    Folder,
    #[strum(to_string = "the socket")]
    Socket,
    #[strum(to_string = "MUNGE")]
    Munge,
    #[strum(to_string = "a token")]
    Token,
    #[strum(to_string = "the site's proxy")]
    Proxy,
    /// They have started the server.
    #[strum(to_string = "the terminal")]
    Terminal,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub login: UserName,
    pub role: Role,
    pub known_by: KnownBy,
}

impl Identity {
    /// Of someone who opens a ledger's files themselves, and can do whatever those allow.
    pub fn without_server(login: UserName) -> Self {
        Self { login, role: Role::Operator, known_by: KnownBy::NoServer }
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        match self.role >= needed {
            true => Ok(()),
            false => Err(Error::Forbidden { login: self.login.clone(), role: self.role, needed }),
        }
    }
}

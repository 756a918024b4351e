//! All that a command learns from whoever runs it, so that a server can run it for them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::{env, fs};

use nix::unistd::{Gid, Uid};
use serde::{Deserialize, Serialize};
use sledger_server::Identity;

use crate::commands::Listing;

/// The variables that shape an answer.
const VARIABLES: [&str; 5] =
    ["SACCT_FORMAT", "SLURM_TIME_FORMAT", "SREPORT_CLUSTER", "SREPORT_TRES", "SUDO_USER"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Caller {
    pub arguments: Vec<OsString>,
    /// Set by a server, which takes no caller's word for it.
    #[serde(skip)]
    pub identity: Option<Identity>,
    pub gid: u32,
    /// The cluster in the caller's slurm.conf.
    pub cluster: Option<String>,
    pub is_at_terminal: bool,
    pub variables: BTreeMap<String, String>,
    /// For `sshare --compare`.
    pub listing: Option<Listing>,
    /// For `sql --file`.
    pub query: Option<String>,
}

impl Caller {
    pub fn of_this_process(arguments: Vec<OsString>) -> Self {
        let variable = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
        Self {
            arguments,
            identity: None,
            gid: Gid::current().into(),
            cluster: local_cluster(),
            is_at_terminal: io::stdout().is_terminal(),
            variables: VARIABLES.into_iter().filter_map(variable).collect(),
            listing: None,
            query: None,
        }
    }

    /// `None` if it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        debug_assert!(VARIABLES.contains(&name));
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn login(&self) -> String {
        self.identity
            .as_ref()
            .map_or_else(|| crate::accounts::login(Uid::current().into()), |it| it.login.clone())
    }

    /// Always the caller, and beside them whoever they say that they act for.
    pub fn author(&self, on_behalf_of: Option<&str>) -> String {
        let login = self.login();
        match on_behalf_of.or(self.variable("SUDO_USER")).filter(|other| *other != login) {
            Some(other) => format!("{login} for {other}"),
            None => login,
        }
    }
}

fn local_cluster() -> Option<String> {
    let path = env::var_os("SLURM_CONF").unwrap_or_else(|| "/etc/slurm/slurm.conf".into());
    fs::read_to_string(path).ok()?.to_lowercase().lines().find_map(|line| {
        Some(line.trim().strip_prefix("clustername=")?.split([' ', '#']).next()?.to_owned())
    })
}

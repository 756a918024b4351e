//! Which balances a user may see.

use sledger_billing::budget::Grant;
use sledger_slurm::names::UserName;
use sledger_store::sql::{list, params, statement};

use super::SQL;
use crate::{Query, Result, Viewer};

/// The accounts that a user belongs to or manages, and those above them, whose grants they draw on.
pub struct OwnAccounts {
    viewer: Viewer,
    /// A cluster, an account, and whether it is their own and not only above one.
    accounts: Vec<(String, String, bool)>,
}

impl Query<'_> {
    /// This connection must see everything.
    pub fn own_accounts(&self, login: &UserName) -> Result<OwnAccounts> {
        let viewer = self.viewer(login)?;
        let managed = || viewer.coordinated.iter();
        let params = params![
            "login" => login.as_str(), "clusters" => list(managed().map(|it| &it.0)), "accounts" => list(managed().map(|it| &it.1)),
        ];
        Ok(OwnAccounts { accounts: self.rows(statement(SQL, "own_accounts"), &params)?, viewer })
    }
}

impl OwnAccounts {
    pub fn names(&self) -> Vec<&str> {
        self.accounts
            .iter()
            .filter(|(.., is_own)| *is_own)
            .map(|(_, account, _)| account.as_str())
            .collect()
    }

    pub fn has(&self, account: &str) -> bool {
        self.accounts.iter().any(|(_, own, _)| own == account)
    }

    /// `grant` is `None` for an overdraft. A grant for one user is for them, and for those who manage its account.
    pub fn sees(&self, account: &str, cluster: Option<&str>, grant: Option<&Grant>) -> bool {
        self.accounts.iter().any(|(on, name, is_own)| {
            let is_for_them = match grant.map(|it| it.terms.user.as_deref()) {
                None => *is_own,
                Some(None) => true,
                Some(user) => self.viewer.sees(on, Some(account), user),
            };
            name == account && cluster.is_none_or(|it| it == on) && is_for_them
        })
    }
}

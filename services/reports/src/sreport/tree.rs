//! A cluster's accounts, as they are now.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use sledger_query::Query;
use sledger_rollup::Payer;
use sledger_slurm::sacctmgr::{ASSOCIATIONS, ROOT};
use sledger_store::{Association, Cluster};

use super::{Result, Sheet, lacks};

/// An association.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key<'a> {
    pub account: &'a str,
    pub user: Option<&'a str>,
    /// Set if the user has an association for that partition alone.
    pub partition: Option<&'a str>,
}

impl<'a> Key<'a> {
    pub fn of_account(account: &'a str) -> Self {
        Self { account, user: None, partition: None }
    }
}

pub struct Tree<'a> {
    associations: HashMap<Key<'a>, &'a Association>,
}

pub fn associations(
    query: Query<'_>,
    cluster: &Cluster,
    needs_parents: bool,
) -> Result<Vec<Association>> {
    let associations = query.associations(&cluster.name)?;
    let is_loose = |known: &&Association| {
        known.user.is_none() && known.parent.is_none() && known.account != ROOT
    };
    match associations.iter().find(is_loose) {
        _ if !needs_parents => Ok(associations),
        Some(loose) => {
            Err(lacks(cluster, format!("the parent of account {}", loose.account), ASSOCIATIONS))
        }
        None if associations.is_empty() => Err(lacks(cluster, "the accounts", ASSOCIATIONS)),
        None => Ok(associations),
    }
}

impl<'a> Tree<'a> {
    pub fn new(associations: &'a [Association]) -> Self {
        let key = |known: &'a Association| Key {
            account: &known.account,
            user: known.user.as_deref(),
            partition: known.partition.as_deref(),
        };
        Self { associations: associations.iter().map(|known| (key(known), known)).collect() }
    }

    /// The association that a payer's usage goes to. `None` if the account is unknown.
    pub fn key_of(&self, payer: &'a Payer) -> Option<Key<'a>> {
        let own = Key {
            account: payer.account.as_deref()?,
            user: payer.user.as_deref(),
            partition: payer.partition.as_deref(),
        };
        Some(if self.associations.contains_key(&own) {
            own
        } else {
            Key { partition: None, ..own }
        })
    }

    /// The accounts from the root down to `account`. An unknown account is placed directly below
    /// the root.
    pub fn path(&self, account: &'a str) -> Vec<&'a str> {
        let mut path = vec![account];
        while let Some(&last) = path.last().filter(|&&last| last != ROOT) {
            let parent = self
                .associations
                .get(&Key::of_account(last))
                .and_then(|known| known.parent.as_deref());
            // Listings of different dates can make a loop between them.
            path.push(parent.filter(|parent| !path.contains(parent)).unwrap_or(ROOT));
        }
        path.reverse();
        path
    }

    /// The order in which slurmdbd returns associations, which breaks all ties.
    pub fn table_order(&self, key: Key<'a>) -> impl Ord + use<'a> {
        (self.path(key.account), key)
    }

    pub fn warn_of_unknown_accounts(
        &self,
        accounts: impl Iterator<Item = &'a str>,
        sheet: &mut Sheet,
    ) {
        let strays: BTreeSet<&str> = accounts
            .filter(|account| !self.associations.contains_key(&Key::of_account(account)))
            .collect();
        if !strays.is_empty() {
            sheet.warnings.push(format!(
                "accounts that are missing from the imported associations are counted under {ROOT}: {}. Import the output of: {ASSOCIATIONS}",
                strays.iter().join(", ")
            ));
        }
    }
}

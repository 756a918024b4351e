//! Whose grants and whose usage an account's balance depends on.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_organisation::ROOT;

use super::links::Links;
use super::{Grant, Site};

/// The accounts that bear on some accounts' balances.
pub struct Reach<'a> {
    /// Those accounts, and all that are or were above or below one.
    pub relatives: HashSet<&'a str>,
    /// Those, and all that compete with them for a grant. `None` for every account.
    pub rivals: Option<HashSet<&'a str>>,
}

impl<'a> Reach<'a> {
    /// `wanted` does not have the root.
    pub fn of(wanted: &[&'a str], grants: &[Grant], sites: &[Site<'a>]) -> Self {
        let paths = sites.iter().flat_map(|site| {
            let accounts = site.tree.accounts().chain(wanted.iter().copied()).unique();
            accounts.flat_map(|account| site.tree.paths(account)).map(|(_, path)| path)
        });
        let paths = paths.collect_vec();
        let is_wanted: HashSet<&str> = wanted.iter().copied().collect();
        let through_wanted =
            paths.iter().filter(|path| path.iter().any(|it| is_wanted.contains(it)));
        let relatives: HashSet<&str> = through_wanted.flatten().chain(wanted).copied().collect();

        let holders = grants.iter().map(|grant| grant.terms.account.as_str()).unique();
        let number_of: HashMap<&str, usize> = holders.zip(0..).collect();
        if number_of.contains_key(ROOT) {
            return Self { relatives, rivals: None };
        }
        let holders_on =
            |path: &[&str]| path.iter().filter_map(|it| number_of.get(it).copied()).collect_vec();
        let mut links = Links::among(number_of.len());
        paths.iter().for_each(|path| links.join(holders_on(path)));
        let related = holders_on(&relatives.iter().copied().collect_vec());
        let groups: HashSet<usize> = related.into_iter().map(|it| links.group_of(it)).collect();
        let rivals = paths
            .iter()
            .filter(|path| {
                holders_on(path).first().is_some_and(|&it| groups.contains(&links.group_of(it)))
            })
            .map(|path| path[0]);
        Self { rivals: Some(rivals.collect()), relatives }
    }
}

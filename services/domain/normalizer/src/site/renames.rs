//! Reading one name as another.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_events::{AssociationFact, Rename, Renamed};

use super::{Dated, Site};

/// Each former name, with the name that it is read as now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NameMap(BTreeMap<String, String>);

impl NameMap {
    /// Renames come oldest first. Each acts on the result of those before it, so none can go round
    /// in a circle.
    pub fn add(&mut self, former: &str, name: &str) {
        self.0.entry(former.into()).or_insert_with(|| former.into());
        self.0.values_mut().filter(|it| *it == former).for_each(|it| *it = name.into());
        self.0.retain(|former, name| former != name);
    }

    pub fn of<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(former, name)| (former.as_str(), name.as_str()))
    }

    /// The names, as `before` reads them, of which this reads some otherwise.
    pub fn changed_since(&self, before: &Self) -> BTreeSet<String> {
        let changed =
            self.0.keys().chain(before.0.keys()).filter(|it| self.of(it) != before.of(it));
        changed.map(|former| before.of(former).to_owned()).collect()
    }
}

impl FromIterator<(String, String)> for NameMap {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(pairs: T) -> Self {
        Self(pairs.into_iter().collect())
    }
}

/// The renames that are in force on one cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Renames {
    pub accounts: NameMap,
    pub users: NameMap,
}

impl Renames {
    pub fn add(&mut self, Rename { of, former, name }: &Rename) {
        match of {
            Renamed::Account => self.accounts.add(former, name),
            Renamed::User => self.users.add(former, name),
            Renamed::Cluster => {}
        }
    }

    fn apply_to(&self, fact: &mut AssociationFact) {
        fact.account = self.accounts.of(&fact.account).into();
        fact.parent = fact.parent.as_deref().map(|name| self.accounts.of(name).into());
        fact.user = fact.user.as_deref().map(|name| self.users.of(name).into());
    }

    /// Where two associations become one, it has the history of the one that kept its name. An
    /// account that takes in its own parent gets that parent's place in the tree.
    fn merge(&self, associations: Vec<Dated<AssociationFact>>) -> Vec<Dated<AssociationFact>> {
        let key =
            |it: &AssociationFact| (it.account.clone(), it.user.clone(), it.partition.clone());
        let histories =
            associations.split_inclusive(|it| it.valid_until.is_none()).map(|recorded| {
                let mut history = recorded.to_vec();
                history.iter_mut().for_each(|dated| self.apply_to(&mut dated.fact));
                let is_own_parent = |it: &AssociationFact| {
                    it.user.is_none() && it.parent.as_ref() == Some(&it.account)
                };
                let rank = (
                    history.iter().any(|dated| is_own_parent(&dated.fact)),
                    key(&history[0].fact) != key(&recorded[0].fact),
                );
                (key(&history[0].fact), rank, history)
            });
        let best_first = histories.sorted_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        best_first.dedup_by(|a, b| a.0 == b.0).flat_map(|(.., history)| history).collect()
    }
}

impl Site {
    /// Call it once ids have been looked up, since the associations that it drops have ids too.
    pub(super) fn rename_facts(&mut self) {
        let renames = &self.renames;
        if *renames == Renames::default() {
            return;
        }
        self.associations = renames.merge(std::mem::take(&mut self.associations));
        let holders = self.reservations.iter_mut().flat_map(|it| &mut it.holders).flatten();
        holders.for_each(|holder| renames.apply_to(holder));
        for fact in &mut self.coordinators {
            fact.account = renames.accounts.of(&fact.account).into();
            fact.users.iter_mut().for_each(|user| *user = renames.users.of(user).into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_as(renames: &[(&str, &str)]) -> String {
        let mut map = NameMap::default();
        renames.iter().for_each(|(former, name)| map.add(former, name));
        ["a", "b", "c"].map(|name| map.of(name).to_owned()).concat()
    }

    #[test]
    fn each_rename_acts_on_the_result_of_those_before() {
        assert_eq!(read_as(&[("a", "b"), ("b", "c")]), "ccc");
        assert_eq!(read_as(&[("a", "b"), ("b", "a")]), "aac");
        assert_eq!(read_as(&[("b", "c"), ("a", "b")]), "bcc");
    }
}

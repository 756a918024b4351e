//! Walking a controller's tree of associations.

use itertools::Itertools;
use sledger_events::AssociationRef;

use super::Association;

/// A controller's associations, under the names by which the ledger knows them.
pub(super) struct Hierarchy<'a> {
    pub names: &'a [AssociationRef],
    pub parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
}

impl<'a> Hierarchy<'a> {
    pub fn new(associations: &[Association], names: &'a [AssociationRef]) -> Self {
        let parents =
            associations.iter().zip(0..).map(|(it, own)| it.parent.filter(|&parent| parent < own));
        let mut tree =
            Self { names, parents: parents.collect(), children: vec![Vec::new(); names.len()] };
        for (child, parent) in tree.parents.iter().enumerate() {
            parent.iter().for_each(|&parent| tree.children[parent].push(child));
        }
        tree
    }

    pub fn upwards(&self, from: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(from), |&at| self.parents[at])
    }

    pub fn downwards(&self, from: usize) -> Vec<usize> {
        let (mut all, mut next) = (vec![from], 0);
        while let Some(&at) = all.get(next) {
            all.extend(&self.children[at]);
            next += 1;
        }
        all
    }

    /// Of accounts, from the top down.
    pub fn path(&self, to: usize) -> Vec<&'a str> {
        let mut path =
            self.upwards(to).map(|at| self.names[at].account.as_str()).dedup().collect_vec();
        path.reverse();
        path
    }
}

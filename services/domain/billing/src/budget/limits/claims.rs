//! What a controller knows of, and the balances do not: its running jobs' holds, and the usage that
//! has yet to reach the ledger.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;

use super::hierarchy::Hierarchy;
use crate::budget::{Amount, Balance};

pub(super) struct Claims<'a> {
    balances: &'a [Balance],
    tree: &'a Hierarchy<'a>,
    /// Of each balance.
    free: Vec<Amount>,
    /// By association and balance: what the jobs below the one hold of the other.
    held_below: HashMap<(usize, usize), Amount>,
}

impl<'a> Claims<'a> {
    pub fn on(balances: &'a [Balance], tree: &'a Hierarchy<'a>) -> Self {
        let free = balances.iter().map(|it| it.remaining() - it.held).collect();
        Self { balances, tree, free, held_below: HashMap::default() }
    }

    /// Takes an association's amount from the balance that ends first, and then from the nearest.
    pub fn draw(&mut self, at: usize, usable: &BTreeSet<usize>, mut amount: Amount, is_hold: bool) {
        let path = self.tree.path(at);
        let place = |&&number: &&usize| {
            let Balance { period, account, .. } = &self.balances[number];
            (period.as_ref().map(|it| it.end), Reverse(path.iter().position(|it| it == account)))
        };
        for &number in usable.iter().sorted_by_key(place) {
            let taken = amount.min(self.free[number].max(Amount::ZERO));
            amount -= taken;
            self.free[number] -= taken;
            for above in self.tree.upwards(at).filter(|_| is_hold) {
                *self.held_below.entry((above, number)).or_default() += taken;
            }
        }
    }

    /// It includes what the association's own jobs hold, since the controller sets that aside itself.
    pub fn left_for(&self, at: usize, usable: &BTreeSet<usize>) -> Amount {
        let own = |number: usize| self.held_below.get(&(at, number)).copied().unwrap_or_default();
        usable
            .iter()
            .map(|&number| self.free[number] + own(number))
            .sum::<Amount>()
            .max(Amount::ZERO)
    }
}

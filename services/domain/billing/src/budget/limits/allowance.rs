//! How many minutes of each TRES the jobs below each association may still use.
//!
//! A job may draw on any grant that covers it, but must fit every limit above it. So an
//! association's allowance is the sum of all grants that some job below it could draw on.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use sledger_events::{AssociationRef, GrantTerms};
use sledger_slurm::tres;

use super::Association;
use crate::budget::tariff::only_billing_price;
use crate::budget::{Amount, Balance, Standing, Tariffs, Unit};
use crate::prices::Usage;

/// Why a grant is not enforced.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    #[error(
        "its cost is not one price times Slurm's billing. Price billing alone, and the same in every partition and QOS, or grant a TRES"
    )]
    CostNotMapped,
    #[error("the controller does not count that TRES. Add it to AccountingStorageTRES")]
    NotCounted,
    #[error("Slurm has no limit on energy")]
    Energy,
    #[error(
        "the controller has no association whose jobs it covers exactly. Slurm cannot limit an account's use of one QOS, nor of a partition in which its users have no associations of their own"
    )]
    NoAssociation,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unenforced {
    pub account: String,
    pub unit: String,
    pub obstacle: Obstacle,
}

#[derive(Debug, Default)]
pub struct Allowances {
    /// By the association's index and the TRES. `None` if it cannot be worked out.
    pub minutes: BTreeMap<(usize, String), Option<u64>>,
    pub unenforced: BTreeSet<Unenforced>,
}

/// A controller's associations, under the names by which the ledger knows them.
struct Hierarchy<'a> {
    names: &'a [AssociationRef],
    parents: Vec<Option<usize>>,
    children: Vec<Vec<usize>>,
}

impl<'a> Hierarchy<'a> {
    fn upwards(&self, from: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(from), |&at| self.parents[at])
    }

    fn downwards(&self, from: usize) -> Vec<usize> {
        let (mut all, mut next) = (vec![from], 0);
        while let Some(&at) = all.get(next) {
            all.extend(&self.children[at]);
            next += 1;
        }
        all
    }

    /// Of accounts, from the top down.
    fn path(&self, to: usize) -> Vec<&'a str> {
        let mut path =
            self.upwards(to).map(|at| self.names[at].account.as_str()).dedup().collect_vec();
        path.reverse();
        path
    }
}

/// The grants that bear on one association, in one unit.
#[derive(Default)]
struct Cover {
    /// The active ones that some job below it may draw on, as indexes into the balances.
    usable: BTreeSet<usize>,
    /// Whether a grant that has begun is for all its jobs. It stays so when the grant ends.
    is_budgeted: bool,
}

/// `balances` hold only what jobs on other clusters do, since the controller sets aside what its own
/// do. `names` has each association's name in the ledger, and `counted` the controller's TRES.
pub fn allowances(
    (cluster, today): (&str, Date),
    (associations, names, counted): (&[Association], &[AssociationRef], &[String]),
    balances: &[Balance],
    tariffs: &Tariffs<'_>,
) -> Allowances {
    let parents =
        associations.iter().enumerate().map(|(own, it)| it.parent.filter(|&parent| parent < own));
    let mut tree =
        Hierarchy { names, parents: parents.collect(), children: vec![Vec::new(); names.len()] };
    for (child, parent) in tree.parents.iter().enumerate() {
        parent.iter().for_each(|&parent| tree.children[parent].push(child));
    }
    let mut allowances = Allowances::default();
    let covers = covers(cluster, &tree, balances, &mut allowances.unenforced);
    let mut prices = HashMap::default();
    for (&(at, unit), cover) in covers.iter().filter(|(_, cover)| cover.is_budgeted) {
        let above = tree.parents[at].and_then(|parent| covers.get(&(parent, unit)));
        if above.is_some_and(|above| above.is_budgeted && above.usable == cover.usable) {
            continue;
        }
        let usable = cover.usable.iter().map(|&it| balances[it].remaining() - balances[it].held);
        let left = usable.sum::<Amount>().max(Amount::ZERO);
        let (name, minutes) = match unit {
            Unit::Tres(name) if name == tres::ENERGY => (name.as_str(), Err(Obstacle::Energy)),
            Unit::Tres(name) if !counted.contains(name) => {
                (name.as_str(), Err(Obstacle::NotCounted))
            }
            Unit::Tres(name) => (name.as_str(), Ok(unit.parts(left) / Unit::PARTS_PER_SECOND / 60)),
            Unit::Cost => {
                let below = tree.downwards(at).into_iter().unique_by(|&it| &names[it].account);
                let each = below.map(|it| {
                    let path = tree.path(it);
                    *prices
                        .entry(&names[it].account)
                        .or_insert_with(|| billing_price(cluster, &path, today, tariffs))
                });
                let price =
                    each.dedup().exactly_one().ok().flatten().ok_or(Obstacle::CostNotMapped);
                (tres::BILLING, price.map(|billionths| left.0 * 1000 * 60 / i128::from(billionths)))
            }
        };
        if let Err(obstacle) = minutes {
            let (account, unit) = (names[at].account.clone(), unit.to_string());
            allowances.unenforced.insert(Unenforced { account, unit, obstacle });
        }
        let minutes = minutes.ok().map(|it| u64::try_from(it).unwrap_or(u64::MAX));
        // An account may have grants of both cost and billing.
        let least = allowances.minutes.entry((at, name.into())).or_insert(minutes);
        *least = least.iter().copied().chain(minutes).min();
    }
    allowances
}

fn covers<'b>(
    cluster: &str,
    tree: &Hierarchy<'_>,
    balances: &'b [Balance],
    unenforced: &mut BTreeSet<Unenforced>,
) -> BTreeMap<(usize, &'b Unit), Cover> {
    let of_accounts = (0..tree.names.len()).filter(|&at| tree.names[at].user.is_none());
    let places = of_accounts.into_group_map_by(|&at| tree.names[at].account.as_str());
    let mut covers = BTreeMap::<_, Cover>::new();
    for (number, balance) in balances.iter().enumerate() {
        let has_begun =
            balance.is_latest && [Standing::Active, Standing::Ended].contains(&balance.standing);
        let Some(grant) = balance.grant.as_ref().filter(|it| has_begun && it.is_on(cluster)) else {
            continue;
        };
        let (is_active, mut is_exact) = (balance.standing == Standing::Active, false);
        let tops = places.get(balance.account.as_str()).map_or(&[][..], Vec::as_slice);
        for &top in tops {
            let above = tree.upwards(top).skip(1).map(|at| (at, false));
            let below = tree
                .downwards(top)
                .into_iter()
                .filter(|&at| may_cover(&grant.terms, &tree.names[at]));
            for (at, is_whole) in
                above.chain(below.map(|at| (at, covers_all(&grant.terms, &tree.names[at]))))
            {
                let cover = covers.entry((at, &balance.unit)).or_default();
                cover.usable.extend(is_active.then_some(number));
                cover.is_budgeted |= is_whole;
                is_exact |= is_whole;
            }
        }
        // A grant for all clusters may be for an account that this one lacks.
        if is_active && !is_exact && (!tops.is_empty() || grant.terms.cluster.is_some()) {
            let (account, unit) = (balance.account.clone(), balance.unit.to_string());
            unenforced.insert(Unenforced { account, unit, obstacle: Obstacle::NoAssociation });
        }
    }
    covers
}

/// Whether a grant covers some jobs of an association that lies within its account.
fn may_cover(terms: &GrantTerms, association: &AssociationRef) -> bool {
    [(&terms.user, &association.user), (&terms.partition, &association.partition)]
        .into_iter()
        .all(|(only, own)| only.is_none() || own.is_none() || only == own)
}

fn covers_all(terms: &GrantTerms, association: &AssociationRef) -> bool {
    [
        (&terms.user, &association.user),
        (&terms.partition, &association.partition),
        (&terms.qos, &None),
    ]
    .into_iter()
    .all(|(only, own)| only.is_none() || only == own)
}

fn billing_price(
    cluster: &str,
    accounts: &[&str],
    day: Date,
    tariffs: &Tariffs<'_>,
) -> Option<i64> {
    let (partition, qos, reservation) = Default::default();
    let usage = Usage { tres: tres::BILLING, cluster, partition, qos, accounts, reservation, day };
    only_billing_price(&tariffs.for_path(accounts), &usage)
}

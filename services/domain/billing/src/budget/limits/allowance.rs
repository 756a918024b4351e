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
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres;

use super::Association;
use super::claims::Claims;
use super::hierarchy::Hierarchy;
use crate::budget::tariff::only_billing_price;
use crate::budget::{Amount, Balance, Standing, Tariffs, Unit};
use crate::prices::Usage;

/// Why a grant is not enforced, or not on every job.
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
    #[error(
        "its grants are for only some of its jobs, and nothing limits the others. To stop those, also grant the account 0"
    )]
    OthersUnlimited,
    #[error(
        "Slurm checks what a job asks for, so one that does not name this type is not held back. Grant the GRES without a type too"
    )]
    TypeNotAskedFor,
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
    /// These have limits, which some jobs get past.
    pub loopholes: BTreeSet<Unenforced>,
}

/// The grants that bear on one association, in one unit.
#[derive(Default)]
struct Cover {
    /// The active ones that some job below it may draw on, as indexes into the balances.
    usable: BTreeSet<usize>,
    /// Whether a grant that has begun is for all its jobs. It stays so when the grant ends.
    is_budgeted: bool,
}

/// `balances` have the cluster's usage up to `known_to`, and hold only what jobs on other clusters do.
/// `names` has each association's name in the ledger, and `counted` the controller's TRES.
pub fn allowances(
    (cluster, today, known_to): (&str, Date, UnixSeconds),
    (associations, names, counted): (&[Association], &[AssociationRef], &[String]),
    balances: &[Balance],
    tariffs: &Tariffs<'_>,
) -> Allowances {
    let tree = Hierarchy::new(associations, names);
    let mut allowances = Allowances::default();
    let covers = covers(cluster, &tree, balances, &mut allowances);
    let mut prices = HashMap::default();
    let mut price_of = |at: usize| {
        let work_out = || billing_price(cluster, &tree.path(at), today, tariffs);
        *prices.entry(&names[at].account).or_insert_with(work_out)
    };

    let mut claims = Claims::on(balances, &tree);
    for is_hold in [false, true] {
        for (&(at, unit), cover) in &covers {
            let (own, name) =
                (&associations[at], if *unit == Unit::Cost { tres::BILLING } else { unit.name() });
            let seconds = if is_hold { own.held_s(name) } else { own.used_s_after(name, known_to) };
            let amount = match unit {
                _ if seconds == 0 => continue,
                Unit::Cost => Amount(seconds * i128::from(price_of(at).unwrap_or(0)) / 3_600_000),
                Unit::Tres(_) => unit.amount(seconds * Unit::PARTS_PER_SECOND),
            };
            claims.draw(at, &cover.usable, amount, is_hold);
        }
    }

    for (&(at, unit), cover) in covers.iter().filter(|(_, cover)| cover.is_budgeted) {
        let above = tree.parents[at].and_then(|parent| covers.get(&(parent, unit)));
        if above.is_some_and(|above| above.is_budgeted && above.usable == cover.usable) {
            continue;
        }
        let left = claims.left_for(at, &cover.usable);
        let (name, minutes) = match unit {
            Unit::Tres(name) if name == tres::ENERGY => (name.as_str(), Err(Obstacle::Energy)),
            Unit::Tres(name) if !counted.contains(name) => {
                (name.as_str(), Err(Obstacle::NotCounted))
            }
            Unit::Tres(name) => (name.as_str(), Ok(unit.parts(left) / Unit::PARTS_PER_SECOND / 60)),
            Unit::Cost => {
                let below = tree.downwards(at).into_iter().unique_by(|&it| &names[it].account);
                let price = below
                    .map(&mut price_of)
                    .dedup()
                    .exactly_one()
                    .ok()
                    .flatten()
                    .ok_or(Obstacle::CostNotMapped);
                (tres::BILLING, price.map(|billionths| left.0 * 1000 * 60 / i128::from(billionths)))
            }
        };
        let because = |obstacle| Unenforced {
            account: names[at].account.clone(),
            unit: unit.to_string(),
            obstacle,
        };
        let total = name.split_once(':').map(|(gres, _)| Unit::named(gres));
        match minutes {
            Err(obstacle) => allowances.unenforced.extend([because(obstacle)]),
            Ok(_)
                if total.is_some_and(|total| {
                    !covers.get(&(at, &total)).is_some_and(|it| it.is_budgeted)
                }) =>
            {
                allowances.loopholes.extend([because(Obstacle::TypeNotAskedFor)]);
            }
            Ok(_) => {}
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
    allowances: &mut Allowances,
) -> BTreeMap<(usize, &'b Unit), Cover> {
    let of_accounts = (0..tree.names.len()).filter(|&at| tree.names[at].user.is_none());
    let places = of_accounts.into_group_map_by(|&at| tree.names[at].account.as_str());
    let (mut covers, mut enforced) = (BTreeMap::<_, Cover>::new(), Vec::new());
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
            allowances.unenforced.insert(Unenforced {
                account,
                unit,
                obstacle: Obstacle::NoAssociation,
            });
        }
        enforced.extend(tops.iter().filter(|_| is_exact).map(|&top| (top, balance)));
    }
    for (top, Balance { account, unit, .. }) in enforced {
        let is_limited = |at| covers.get(&(at, unit)).is_some_and(|it| it.is_budgeted);
        let is_unlimited_user = |&at: &usize| tree.names[at].user.is_some() && !is_limited(at);
        if !is_limited(top) && tree.downwards(top).iter().any(is_unlimited_user) {
            let (account, unit) = (account.clone(), unit.to_string());
            allowances.loopholes.insert(Unenforced {
                account,
                unit,
                obstacle: Obstacle::OthersUnlimited,
            });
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

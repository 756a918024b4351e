//! Which limits to change, without touching any that someone else has set.

use std::collections::{BTreeMap, BTreeSet};

use sledger_events::{AssociationRef, LimitChange};

use super::{Allowances, Association};

/// Slurm multiplies a limit by 60, in 64 bits.
const MOST_MINUTES: u64 = 1 << 56;
/// A limit may stay too high by one part in this many of what is free to be used. Otherwise it would be
/// rewritten at every pass, since the counter moves all the time.
const TOLERANCE: u64 = 100;

#[derive(Debug, Default)]
pub struct Plan {
    pub changes: Vec<LimitChange>,
    pub already_right: u64,
    /// The limits that someone else has set, where a budget wants another.
    pub foreign: Vec<(AssociationRef, String)>,
}

/// The latest change of a limit that the ledger has recorded.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub change: LimitChange,
    /// A change is recorded before it is made. Until it is known to have been, the limit is ours at
    /// either of its values.
    pub is_complete: bool,
}

impl Recorded {
    fn is_in_effect(&self, present: Option<u64>) -> bool {
        match present == self.change.after_minutes {
            true => !self.change.is_release,
            false => !self.is_complete && present == self.change.before_minutes,
        }
    }
}

/// A limit of ours that has no allowance is put back
/// as it was, so with none at all this undoes everything.
pub fn plan(
    associations: &[Association],
    allowances: &Allowances,
    recorded: &[Recorded],
    may_overwrite: bool,
) -> Plan {
    let mut latest = BTreeMap::<&AssociationRef, BTreeMap<&str, &Recorded>>::new();
    for last in recorded {
        latest.entry(&last.change.association).or_default().insert(&last.change.tres, last);
    }
    let mut plan = Plan::default();
    for (at, association) in associations.iter().enumerate() {
        let own = latest.remove(&association.name).unwrap_or_default();
        let wanted = allowances.minutes.range((at, String::new())..(at + 1, String::new()));
        let wanted: BTreeMap<&str, Option<u64>> =
            wanted.map(|((_, tres), it)| (tres.as_str(), *it)).collect();
        for tres in wanted.keys().chain(own.keys()).copied().collect::<BTreeSet<_>>() {
            let present = association.limits.get(tres).copied();
            let ours = own.get(tres).filter(|last| last.is_in_effect(present));
            let original_minutes = ours.map_or(present, |last| last.change.original_minutes);
            let change = |after_minutes, is_release| LimitChange {
                association: association.name.clone(),
                tres: tres.into(),
                before_minutes: present,
                after_minutes,
                original_minutes,
                is_release,
            };
            match wanted.get(tres) {
                None => plan.changes.extend(
                    ours.filter(|_| present != original_minutes)
                        .map(|_| change(original_minutes, true)),
                ),
                Some(None) => {}
                Some(Some(_)) if present.is_some() && ours.is_none() && !may_overwrite => {
                    plan.foreign.push((association.name.clone(), tres.into()));
                }
                Some(&Some(allowance)) => match limit(association, tres, allowance) {
                    right if ours.is_some() && present.is_some_and(|it| right.contains(&it)) => {
                        plan.already_right += 1
                    }
                    right => plan.changes.push(change(Some(*right.start()), false)),
                },
            }
        }
    }
    plan
}

/// From the exact limit up to the highest that may stay. With nothing left it is 0, which holds
/// however the counter falls.
fn limit(association: &Association, tres: &str, allowance: u64) -> std::ops::RangeInclusive<u64> {
    let [counter, running] =
        [&association.counters, &association.running].map(|it| it.get(tres).copied().unwrap_or(0));
    let exact =
        if allowance == 0 { 0 } else { counter.saturating_add(allowance).min(MOST_MINUTES) };
    exact..=exact + allowance.saturating_sub(running) / TOLERANCE
}

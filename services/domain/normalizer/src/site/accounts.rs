//! Associations and QOS over time.
//!
//! Listings differ in their columns, so each field has its own history. As with every site fact, a
//! field's first value also applies to the time before it.

use std::collections::{BTreeMap, BTreeSet};

use sledger_events::{AssociationFact, CoordinatorsFact, QosFact, Subject};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::Timeline;

use super::Fact;

/// What was known of something from one moment until the next change.
#[derive(Clone, Debug, PartialEq)]
pub struct Dated<T> {
    pub valid_from: UnixSeconds,
    pub valid_until: Option<UnixSeconds>,
    pub fact: T,
}

type Statements<'a, T> = Vec<(UnixSeconds, &'a T)>;

/// The value of one field at any moment.
fn field<T, V: Clone + PartialEq>(
    statements: &Statements<'_, T>,
    get: fn(&T) -> &Option<V>,
) -> impl Fn(UnixSeconds) -> Option<V> {
    let stated = statements.iter().filter_map(|(from, fact)| Some((*from, get(fact).clone()?)));
    let timeline = Timeline::new(stated);
    move |at| timeline.at(Some(at)).map(|known| known.value.clone())
}

fn history<T: PartialEq>(
    statements: &Statements<'_, T>,
    at: impl Fn(UnixSeconds) -> T,
) -> Vec<Dated<T>> {
    let moments: BTreeSet<UnixSeconds> = statements.iter().map(|(from, _)| *from).collect();
    let mut periods: Vec<Dated<T>> = Vec::new();
    for valid_from in moments {
        let fact = at(valid_from);
        match periods.last_mut() {
            Some(last) if last.fact == fact => continue,
            Some(last) => last.valid_until = Some(valid_from),
            None => {}
        }
        periods.push(Dated { valid_from, valid_until: None, fact });
    }
    periods
}

/// `facts` are sorted so that, of two for the same time, the one that takes precedence comes first.
pub fn associations(facts: &[Fact<'_>]) -> Vec<Dated<AssociationFact>> {
    let mut by_key: BTreeMap<_, Statements<'_, AssociationFact>> = BTreeMap::new();
    for &(from, _, subject) in facts {
        if let Subject::Association(fact) = subject {
            by_key
                .entry((&fact.account, &fact.user, &fact.partition))
                .or_default()
                .push((from, fact));
        }
    }
    let histories = by_key.into_values().flat_map(|statements| {
        let id = field(&statements, |fact| &fact.id);
        let parent = field(&statements, |fact| &fact.parent);
        let shares = field(&statements, |fact| &fact.shares);
        let default_qos = field(&statements, |fact| &fact.default_qos);
        let grp_tres_mins = field(&statements, |fact| &fact.grp_tres_mins);
        let is_deleted =
            Timeline::new(statements.iter().map(|(from, fact)| (*from, fact.is_deleted)));
        history(&statements, |at| AssociationFact {
            is_deleted: is_deleted.at(Some(at)).is_some_and(|known| known.is_dated && *known.value),
            id: id(at),
            parent: parent(at),
            shares: shares(at),
            default_qos: default_qos(at),
            grp_tres_mins: grp_tres_mins(at),
            ..statements[0].1.clone()
        })
    });
    histories.collect()
}

pub fn qos(facts: &[Fact<'_>]) -> Vec<Dated<QosFact>> {
    let mut by_name: BTreeMap<_, Statements<'_, QosFact>> = BTreeMap::new();
    for &(from, _, subject) in facts {
        if let Subject::Qos(fact) = subject {
            by_name.entry(&fact.name).or_default().push((from, fact));
        }
    }
    let histories = by_name.into_iter().flat_map(|(name, statements)| {
        let id = field(&statements, |fact| &fact.id);
        let usage_factor = field(&statements, |fact| &fact.usage_factor);
        let flags = field(&statements, |fact| &fact.flags);
        history(&statements, |at| QosFact {
            name: name.clone(),
            id: id(at),
            usage_factor: usage_factor(at),
            flags: flags(at),
        })
    });
    histories.collect()
}

/// Each account's latest list of coordinators. If two lists have the same date, only the users in
/// both are kept.
pub fn coordinators(facts: &[Fact<'_>]) -> Vec<CoordinatorsFact> {
    let mut latest: BTreeMap<&str, (UnixSeconds, CoordinatorsFact)> = BTreeMap::new();
    for &(from, _, subject) in facts {
        let Subject::Coordinators(fact) = subject else { continue };
        match latest.get_mut(&*fact.account) {
            Some((at, known)) if *at == from => {
                known.users.retain(|user| fact.users.contains(user))
            }
            _ => _ = latest.insert(&fact.account, (from, fact.clone())),
        }
    }
    latest.into_values().map(|(_, fact)| fact).collect()
}

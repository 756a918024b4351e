//! Telling deleted associations from present ones.
//!
//! In Slurm 22.05 no column of `sacctmgr show assoc WithDeleted` marks a deleted association. It
//! shows only in its absence from a listing without that option.

use std::collections::HashSet;

use sledger_events::{AssociationFact, Body, Event, Subject};
use sledger_slurm::sacctmgr::ROOT;

/// Cluster, account, user and partition.
type Key<'a> = (&'a str, &'a str, Option<&'a str>, Option<&'a str>);

pub fn association_in(event: &Event) -> Option<&AssociationFact> {
    let Body::Fact(fact) = &event.body else { return None };
    let Subject::Association(fact) = &fact.subject else { return None };
    Some(fact)
}

fn key(event: &Event) -> Option<Key<'_>> {
    let fact = association_in(event)?;
    Some((&event.cluster, &fact.account, fact.user.as_deref(), fact.partition.as_deref()))
}

/// Marks the associations that `present` lacks.
pub fn mark(with_deleted: &mut [Event], present: &[Event]) {
    let present: HashSet<Key<'_>> = present.iter().filter_map(key).collect();
    for event in with_deleted {
        let is_absent = key(event).is_some_and(|key| !present.contains(&key));
        if let Body::Fact(fact) = &mut event.body
            && let Subject::Association(fact) = &mut fact.subject
        {
            fact.is_deleted |= is_absent;
        }
    }
}

/// Whether `second` is the same listing as `first` without `WithDeleted`, and not one of another
/// cluster or of some accounts: it adds nothing, and has the root of every present cluster's tree.
pub fn is_listed_again(first: &[Event], second: &[Event]) -> bool {
    let [first, second] =
        [first, second].map(|events| events.iter().filter_map(key).collect::<HashSet<_>>());
    !second.is_empty()
        && second.is_subset(&first)
        && second.iter().all(|&(cluster, ..)| second.contains(&(cluster, ROOT, None, None)))
}

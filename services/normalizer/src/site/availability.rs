//! Node events and reservations: one record of each, however often it was listed.

use std::cmp::Reverse;

use itertools::{Either, Itertools};
use sledger_events::{AssociationFact, NodeEventFact, ReservationFact, Source, Subject};
use sledger_slurm::digits;
use sledger_slurm::time::UnixSeconds;

use super::{Fact, Site, list};
use crate::Allocation;

#[derive(Debug, PartialEq)]
pub struct Reservation {
    pub fact: ReservationFact,
    /// The associations that share the cost of its idle time; `None` for each that is unknown.
    pub holders: Vec<Option<AssociationFact>>,
}

fn named_tres(list: &str, site: &Site, at: UnixSeconds) -> String {
    Allocation::from_tres(list, site, Some(at), &mut Vec::new()).to_text()
}

pub fn node_events(facts: &[Fact<'_>], site: &Site) -> Vec<NodeEventFact> {
    // The cluster's events overlap its controller's absences, which have a reason of their own.
    let series = |event: &NodeEventFact| {
        (event.node.clone(), event.reason.clone().filter(|_| event.node.is_none()))
    };
    let all = facts.iter().filter_map(|&(_, source, subject)| match subject {
        Subject::NodeEvent(event) => Some((event, source == Source::Controller)),
        _ => None,
    });
    let (live, listed): (Vec<_>, Vec<_>) =
        all.partition_map(
            |(event, is_live)| if is_live { Either::Left(event) } else { Either::Right(event) },
        );
    let (returns, live): (Vec<_>, Vec<_>) =
        live.into_iter().partition(|event| event.ended_at.is_some());
    let returns = returns.into_iter().map(|event| (&event.node, event.started_at)).into_group_map();
    // slurmdbd's own record is the better, since a tap may have missed the end.
    let by_series = listed.iter().into_group_map_by(|event| series(event));
    let is_unlisted = |event: &&NodeEventFact| {
        !by_series.get(&series(event)).into_iter().flatten().any(|other| {
            other.started_at == event.started_at
                || (other.started_at..other.ended_at.unwrap_or(other.started_at))
                    .contains(&event.started_at)
        })
    };
    let mut events = (listed.iter().copied().chain(live.into_iter().filter(is_unlisted)))
        .sorted_by_cached_key(|event| {
            (series(event), event.started_at, Reverse(event.ended_at), *event)
        })
        .dedup_by(|a, b| (series(a), a.started_at) == (series(b), b.started_at))
        .cloned()
        .collect_vec();
    for at in 0..events.len() {
        // An event that was listed while it lasted is over by the time the next begins.
        let next = events.get(at + 1).filter(|next| series(next) == series(&events[at]));
        let next_start = next.map(|next| next.started_at);
        let event = &mut events[at];
        let returns = returns.get(&event.node).into_iter().flatten().copied();
        let end = event.ended_at.or_else(|| returns.filter(|&at| at > event.started_at).min());
        event.ended_at = end.into_iter().chain(next_start).min();
        event.tres = named_tres(&event.tres, site, event.started_at);
    }
    events
}

pub fn reservations(facts: &[Fact<'_>], site: &Site) -> Vec<Reservation> {
    let listed = facts.iter().filter_map(|&(as_of, source, subject)| match subject {
        Subject::Reservation(fact) => Some((fact, as_of, source)),
        _ => None,
    });
    // An end is a plan until it comes, so the latest word on it counts.
    let sightings = listed
        .sorted_by_key(|&(fact, as_of, source)| {
            (&fact.name, fact.started_at, Reverse(as_of), source, fact)
        })
        .map(|(fact, ..)| fact)
        .collect_vec();
    let mut reservations = Vec::new();
    for of_name in sightings.chunk_by(|a, b| a.name == b.name) {
        let periods = of_name.chunk_by(|a, b| a.started_at == b.started_at).collect_vec();
        for (at, own) in periods.iter().enumerate() {
            let mut fact = own[0].clone();
            // slurmdbd begins a new record at each change, where scontrol keeps the first start.
            let earlier = of_name.iter().rev().filter(|other| {
                (other.started_at + 1..other.ended_at).contains(&own[0].started_at)
            });
            own.iter().chain(earlier).for_each(|other| fill(&mut fact, other));
            if let Some(next) = periods.get(at + 1) {
                fact.ended_at = fact.ended_at.min(next[0].started_at);
            }
            fact.tres = named_tres(&fact.tres, site, fact.started_at);
            reservations.push(Reservation { holders: holders(&fact, site), fact });
        }
    }
    reservations
}

fn fill(into: &mut ReservationFact, from: &ReservationFact) {
    into.id = into.id.or(from.id);
    for (own, other) in [
        (&mut into.nodes, &from.nodes),
        (&mut into.flags, &from.flags),
        (&mut into.association_ids, &from.association_ids),
        (&mut into.users, &from.users),
        (&mut into.accounts, &from.accounts),
    ] {
        *own = own.take().or_else(|| other.clone());
    }
}

/// Those in a list who may use a reservation. A minus marks those who may not.
fn admitted(names: &Option<String>) -> Vec<&str> {
    list(names.as_deref().unwrap_or_default()).filter(|name| !name.starts_with('-')).collect()
}

fn holders(reservation: &ReservationFact, site: &Site) -> Vec<Option<AssociationFact>> {
    let current = || {
        site.associations
            .iter()
            .filter(|dated| dated.valid_until.is_none())
            .map(|dated| &dated.fact)
    };
    if reservation.association_ids.is_some() {
        let with_id =
            |id| current().find(|fact| fact.id.is_some() && fact.id == digits(id)).cloned();
        return admitted(&reservation.association_ids).into_iter().map(with_id).collect();
    }
    let (users, accounts) = (admitted(&reservation.users), admitted(&reservation.accounts));
    let is_holder = |fact: &&AssociationFact| {
        let is_user = fact.user.as_deref().map_or(users.is_empty(), |user| users.contains(&user));
        is_user
            && (accounts.contains(&fact.account.as_str())
                || (accounts.is_empty() && !users.is_empty()))
    };
    let found = current().filter(is_holder).cloned().map(Some).collect_vec();
    if found.is_empty() { vec![None] } else { found }
}

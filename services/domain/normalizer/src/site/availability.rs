//! Node events: one record of each, however often it was listed.

use std::cmp::Reverse;

use itertools::{Either, Itertools};
use sledger_events::{NodeEventFact, Source, Subject};
use sledger_slurm::time::UnixSeconds;

use super::{Fact, Site};
use crate::Allocation;

pub fn named_tres(list: &str, site: &Site, at: UnixSeconds) -> String {
    Allocation::from_tres(list, site, Some(at), &mut Vec::new()).to_text()
}

pub fn node_events(facts: &[Fact<'_>], site: &Site) -> Vec<NodeEventFact> {
    // Events are grouped by node. Those of the whole cluster are also grouped by reason, since its
    // capacity and its controller's outages overlap in time.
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
        // An event that was still open when it was listed must have ended by the time the next one
        // begins.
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

//! Messages about nodes, capacity and reservations.

use sledger_events::{Body, Event, NodeEventFact, ReservationFact, SiteFact, Source, Subject};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::{codes, site};

use crate::job::tres_list;
use crate::layouts::Name::*;
use crate::wire::{Message, Result};

fn event(subject: Subject, as_of: UnixSeconds) -> Event {
    let body = Body::Fact(Box::new(SiteFact { subject }));
    Event { cluster: Default::default(), source: Source::Controller, as_of: Some(as_of), body }
}

fn node_event(message: &Message<'_>) -> Result<NodeEventFact> {
    Ok(NodeEventFact {
        node: None,
        started_at: message.time(At).ok_or("it has no time")?,
        ended_at: None,
        state: None,
        reason: None,
        tres: tres_list(message, AllocTres)?.unwrap_or_default().into(),
    })
}

pub fn node(message: &Message<'_>) -> Result<Vec<Event>> {
    const WENT_DOWN: u32 = 1;
    const CAME_BACK: u32 = 2;
    let Some(change @ (WENT_DOWN | CAME_BACK)) = message.u32_value(Change) else {
        return Ok(Vec::new());
    };
    let node = Some(message.text(Nodes).ok_or("it names no node")?.into());
    let mut fact = NodeEventFact { node, ..node_event(message)? };
    if change == WENT_DOWN && !fact.tres.is_empty() {
        fact.state = message.number(Status).map(codes::node_state);
        fact.reason = message.text(Reason).map(Into::into);
    } else {
        fact.ended_at = Some(fact.started_at);
    }
    let at = fact.started_at;
    Ok(vec![event(Subject::NodeEvent(fact), at)])
}

pub fn capacity(message: &Message<'_>) -> Result<Vec<Event>> {
    let fact =
        NodeEventFact { reason: Some("Cluster Registered TRES".into()), ..node_event(message)? };
    let (at, has_tres) = (fact.started_at, !fact.tres.is_empty());
    Ok(Vec::from_iter(has_tres.then(|| event(Subject::NodeEvent(fact), at))))
}

fn period(
    message: &Message<'_>,
    started_at: UnixSeconds,
    ended_at: UnixSeconds,
) -> Option<ReservationFact> {
    Some(ReservationFact {
        name: message.text(Title)?.into(),
        id: message.id(Id),
        started_at,
        ended_at: ended_at.max(started_at),
        tres: message.text(AllocTres)?.into(),
        nodes: message.text(Nodes).map(Into::into),
        association_ids: message.text(Associations).map(Into::into),
        ..ReservationFact::default()
    })
}

fn events(
    facts: impl IntoIterator<Item = ReservationFact>,
    now: UnixSeconds,
) -> Result<Vec<Event>> {
    facts.into_iter().map(|fact| Ok(event(site::reservation(fact)?, now))).collect()
}

/// A message that describes only part of a reservation is ignored. The collector's listings pick
/// that change up.
pub fn reservation(message: &Message<'_>, now: UnixSeconds) -> Result<Vec<Event>> {
    let (start, flags) = (message.time(Start), message.number(Flags).map(codes::reservation_flags));
    let current = start.zip(message.time(End)).and_then(|(start, end)| period(message, start, end));
    let moved_from =
        message.time(PreviousStart).filter(|&before| before > now && Some(before) != start);
    let given_up = moved_from.and_then(|before| period(message, before, before));
    events(current.map(|fact| ReservationFact { flags, ..fact }).into_iter().chain(given_up), now)
}

/// In this message, the field for the previous start holds the time of the removal.
pub fn removal(message: &Message<'_>, now: UnixSeconds) -> Result<Vec<Event>> {
    let times = message.time(Start).zip(message.time(PreviousStart));
    events(times.and_then(|(start, end)| period(message, start, end)), now)
}

//! What each reservation held at each time, however often and by whichever command it was listed.
//!
//! slurmdbd begins a new *record* whenever a reservation's size, nodes, flags or holders change, so
//! a record is true of its whole period. scontrol prints the first start beside the present values,
//! so such a *sighting* is true only of the moment at which it was made. Records therefore come
//! first, and a sighting counts only for the time of which they say nothing.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_events::{AssociationFact, ReservationFact, Source, Subject};
use sledger_slurm::hostlist;
use sledger_slurm::sacctmgr::RESERVATIONS;
use sledger_slurm::time::{UnixSeconds, format_utc};

use super::availability::named_tres;
use super::holders::Holders;
use super::{Fact, Site};
use crate::{CauseCode, Finding, Kind};

/// The flags that change how a reservation is accounted.
const ACCOUNTED_FLAGS: [&str; 2] = ["MAINT", "IGNORE_JOBS"];

/// One period in which a reservation did not change.
#[derive(Debug, PartialEq)]
pub struct Reservation {
    pub fact: ReservationFact,
    /// The associations that share the cost of its idle time; `None` for each that is unknown.
    pub holders: Vec<Option<AssociationFact>>,
}

/// A record, a sighting, or a period that is made of them.
#[derive(Clone)]
struct ListedPeriod {
    fact: ReservationFact,
    /// The latest moment at which it was so listed, or its end if that is earlier.
    known_at: UnixSeconds,
    source: Source,
}

impl ListedPeriod {
    fn is_record(&self) -> bool {
        self.source != Source::Scontrol
    }

    /// Whether slurmdbd listed it after it had ended. Until then, its end is only planned.
    fn is_closed_record(&self) -> bool {
        self.is_record() && self.known_at >= self.fact.ended_at
    }
}

pub fn read(facts: &[Fact<'_>], site: &Site) -> (Vec<Reservation>, Vec<Finding>) {
    let listed = facts.iter().filter_map(|&(known_at, source, subject)| match subject {
        Subject::Reservation(fact) if !fact.is_floating() => {
            let tres = named_tres(&fact.tres, site, fact.started_at);
            Some(ListedPeriod { fact: ReservationFact { tres, ..fact.clone() }, known_at, source })
        }
        _ => None,
    });
    let holders = Holders::among(&site.associations);
    let by_name = listed.into_group_map_by(|listed| listed.fact.name.clone());
    let (mut reservations, mut findings) = (Vec::new(), Vec::new());
    for (_, of_name) in by_name.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        for ListedPeriod { fact, known_at, .. } in periods(of_name, &holders, &mut findings) {
            reservations.push(Reservation { holders: holders.of(&fact, known_at), fact });
        }
    }
    (reservations, findings.into_iter().dedup().collect())
}

/// The periods of all the reservations that have had one name, in order of time.
fn periods(
    listed: Vec<ListedPeriod>,
    holders: &Holders<'_>,
    findings: &mut Vec<Finding>,
) -> Vec<ListedPeriod> {
    let (records, mut sightings): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(ListedPeriod::is_record);
    sightings.sort_by_cached_key(|it| (it.fact.started_at, it.known_at, it.fact.clone()));
    let mut periods = latest_of_each(records);
    for life in sightings.chunk_by(|a, b| a.fact.started_at == b.fact.started_at) {
        let mut previous = None;
        for sighting in life {
            findings.extend(apply_sighting(&mut periods, sighting, previous, holders));
            previous = Some(sighting);
        }
        let (start, end) = (life[0].fact.started_at, life[life.len() - 1].fact.ended_at);
        let own = periods.iter_mut().filter(|it| (start..end).contains(&it.fact.started_at));
        let mut own = own.peekable();
        let known_from = own.peek().map_or(start, |first| first.fact.started_at);
        findings.extend((known_from > start).then(|| unknown_beginning(&life[0], known_from)));
        own.for_each(|period| fill_from_nearest(period, life));
    }
    // A period that was still open when it was listed must have ended by the time the next one
    // begins.
    for next in 1..periods.len() {
        let next_start = periods[next].fact.started_at;
        let ended_at = &mut periods[next - 1].fact.ended_at;
        *ended_at = next_start.min(*ended_at);
    }
    periods
}

/// Keeps one record for each start time. The end can change until it is reached, so the latest
/// record wins.
fn latest_of_each(mut records: Vec<ListedPeriod>) -> Vec<ListedPeriod> {
    records.sort_by_cached_key(|it| {
        (it.fact.started_at, Reverse(it.known_at), it.source, it.fact.clone())
    });
    records.dedup_by(|older, latest| {
        let is_same = older.fact.started_at == latest.fact.started_at;
        if is_same {
            fill(&mut latest.fact, &older.fact);
        }
        is_same
    });
    records
}

/// Updates `periods` with whatever a sighting adds to them. `previous` is the sighting before it.
fn apply_sighting(
    periods: &mut Vec<ListedPeriod>,
    sighting: &ListedPeriod,
    previous: Option<&ListedPeriod>,
    holders: &Holders<'_>,
) -> Option<Finding> {
    let ReservationFact { started_at, ended_at, .. } = sighting.fact;
    // What begins just as this reservation ends is its next occurrence.
    let seen_at = sighting.known_at.min(ended_at - 1).max(started_at);
    let first = periods.partition_point(|it| it.fact.started_at < started_at);
    let next = periods.partition_point(|it| it.fact.started_at <= seen_at);
    let Some(current) = periods[first..next].last() else {
        periods.insert(next, sighting.clone());
        return None;
    };
    let is_unchanged = |period: &ListedPeriod| {
        // Names and ids can be compared only through the associations, which may have changed.
        let is_named_alike = |other: &ListedPeriod| {
            names(&other.fact) == names(&sighting.fact) && !other.is_record()
        };
        let has_same_holders = is_named_alike(period)
            || period.is_record()
                && (previous
                    .is_some_and(|it| is_named_alike(it) && it.known_at <= period.known_at)
                    || !holders_differ(period, sighting, holders));
        has_same_holders && holds_the_same(&period.fact, &sighting.fact)
    };
    if sighting.known_at <= current.known_at {
        let is_disputed = !current.is_record() && !is_unchanged(current);
        return is_disputed.then(|| dispute(current, sighting));
    }
    let changed_at = if current.is_closed_record() {
        // The reservation was deleted, and this sighting is an old listing that was imported with a
        // later date.
        if periods[first..next].iter().any(is_unchanged) {
            return None;
        }
        // Otherwise the record was closed by a change, and the next one was not listed.
        current.fact.ended_at
    } else if is_unchanged(current) {
        ended_at
    } else {
        sighting.known_at.min(ended_at)
    };
    let (id, current) = (current.fact.id, &mut periods[next - 1]);
    if changed_at == ended_at {
        current.fact.ended_at = ended_at;
        // A sighting must not make a record look closed.
        current.known_at = if current.is_record() { seen_at } else { sighting.known_at };
    } else if changed_at < ended_at {
        current.fact.ended_at = changed_at;
        let fact = ReservationFact { id, started_at: changed_at, ..sighting.fact.clone() };
        let is_empty = current.fact.started_at == changed_at;
        periods.splice(
            next - usize::from(is_empty)..next,
            [ListedPeriod { fact, ..sighting.clone() }],
        );
    }
    None
}

fn names(fact: &ReservationFact) -> [&Option<String>; 2] {
    [&fact.users, &fact.accounts]
}

/// Whether the holders of both are known, and differ.
fn holders_differ(a: &ListedPeriod, b: &ListedPeriod, holders: &Holders<'_>) -> bool {
    let payers = |listed: &ListedPeriod| -> Option<BTreeSet<_>> {
        let holders = holders.of(&listed.fact, listed.known_at).into_iter();
        holders.map(|holder| holder.map(|it| (it.account, it.user))).collect()
    };
    payers(a).zip(payers(b)).is_some_and(|(a, b)| a != b)
}

/// Whether both reserve the same TRES and nodes, with the same flags. A column that either lacks is
/// ignored.
fn holds_the_same(a: &ReservationFact, b: &ReservationFact) -> bool {
    let nodes = |fact: &ReservationFact| {
        Some(BTreeSet::from_iter(hostlist::expand(fact.nodes.as_deref()?).ok()?))
    };
    let flags = |fact: &ReservationFact| {
        fact.flags.as_ref().map(|_| ACCOUNTED_FLAGS.map(|flag| fact.has_flag(flag)))
    };
    a.tres == b.tres
        && (a.nodes == b.nodes || nodes(a).zip(nodes(b)).is_none_or(|(a, b)| a == b))
        && flags(a).zip(flags(b)).is_none_or(|(a, b)| a == b)
}

/// Takes the columns that a record was listed without from the last sighting within it, or else
/// from the nearest.
fn fill_from_nearest(period: &mut ListedPeriod, sightings: &[ListedPeriod]) {
    let before_end = sightings.partition_point(|it| it.known_at < period.fact.ended_at);
    let mut nearest = sightings[before_end.saturating_sub(1)].fact.clone();
    if nearest.tres != period.fact.tres {
        nearest.nodes = None;
    }
    fill(&mut period.fact, &nearest);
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

fn finding(fact: &ReservationFact, message: String, effect: &str) -> Finding {
    let cause = CauseCode::DisputedReservation.of(&[&fact.name]);
    let effect = format!("{effect} To settle it, import the output of: {RESERVATIONS}");
    let finding = Finding::new(Kind::SourcesDisagree, cause, message, effect);
    Finding { at: Some(fact.started_at), ..finding }
}

fn dispute(used: &ListedPeriod, other: &ListedPeriod) -> Finding {
    let message = format!(
        "Two scontrol listings that are both dated {} differ on what reservation {} held, or for whom.",
        format_utc(other.known_at),
        used.fact.name
    );
    finding(&used.fact, message, &format!("The listing with {} is used.", used.fact.tres))
}

fn unknown_beginning(sighting: &ListedPeriod, known_from: UnixSeconds) -> Finding {
    let message = format!(
        "scontrol shows that reservation {} began at {}, but no listing shows what it held before it changed at {}.",
        sighting.fact.name,
        format_utc(sighting.fact.started_at),
        format_utc(known_from)
    );
    finding(
        &sighting.fact,
        message,
        "The reservation is not counted for the time before that change.",
    )
}

#[cfg(test)]
mod tests;

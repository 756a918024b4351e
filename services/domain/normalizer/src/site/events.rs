//! The site facts and corrections that are worth keeping at hand.
//!
//! A site lists its associations every week, and nearly all of each listing restates the last.
//! Such facts are dropped, so that the cost of knowing a site does not grow with its age.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_events::{AssociationFact, Body, Event, Subject, Text};
use sledger_slurm::time::UnixSeconds;

use super::{Fact, accounts};

/// A fact about an association.
#[derive(Clone, Debug, PartialEq)]
pub struct Restated {
    pub event: Event,
    /// The time of the latest fact that was dropped after it, or else its own.
    pub restated_at: UnixSeconds,
}

/// Cluster, account, user and partition.
type AssociationKey = (Text, String, Option<String>, Option<String>);

/// They make the same `Sites` and `Corrections` as all the events that were added.
#[derive(Clone, Debug, Default)]
pub struct SiteEvents {
    /// Each association's facts are in order of time and precedence.
    associations: BTreeMap<AssociationKey, Vec<Restated>>,
    others: Vec<Event>,
}

/// A fact is dated among those that may have been dropped. They could now matter.
#[derive(Debug, PartialEq)]
pub struct Backdated;

fn association_in(event: &Event) -> Option<(Fact<'_>, &AssociationFact)> {
    let Body::Fact(fact) = &event.body else { return None };
    let Subject::Association(association) = &fact.subject else { return None };
    Some(((event.as_of.unwrap_or(0), event.source, &fact.subject), association))
}

fn key_of(event: &Event) -> Option<AssociationKey> {
    let (_, it) = association_in(event)?;
    Some((event.cluster.clone(), it.account.clone(), it.user.clone(), it.partition.clone()))
}

fn precedence(a: &Event, b: &Event) -> std::cmp::Ordering {
    association_in(a).cmp(&association_in(b))
}

/// Whether each field that `fact` states is as `known` has it.
fn restates(fact: &AssociationFact, known: &AssociationFact) -> bool {
    fn agrees<T: PartialEq>(stated: &Option<T>, known: &Option<T>) -> bool {
        stated.is_none() || stated == known
    }
    fact.is_deleted == known.is_deleted
        && agrees(&fact.id, &known.id)
        && agrees(&fact.parent, &known.parent)
        && agrees(&fact.shares, &known.shares)
        && agrees(&fact.default_qos, &known.default_qos)
        && agrees(&fact.grp_tres_mins, &known.grp_tres_mins)
}

impl SiteEvents {
    pub fn new(events: Vec<Event>) -> Self {
        let mut kept = Self::default();
        kept.add(events).expect("nothing has been dropped yet");
        kept
    }

    /// From what `associations` and `others` gave, in any order.
    pub fn from_parts(associations: Vec<Restated>, others: Vec<Event>) -> Self {
        let mut kept = Self { others, ..Self::default() };
        for fact in associations.into_iter().sorted_by(|a, b| precedence(&a.event, &b.event)) {
            if let Some(key) = key_of(&fact.event) {
                kept.associations.entry(key).or_default().push(fact);
            }
        }
        kept
    }

    pub fn associations(&self) -> impl Iterator<Item = &Restated> {
        self.associations.values().flatten()
    }

    /// In the order in which they were added.
    pub fn others(&self) -> &[Event] {
        &self.others
    }

    pub fn iter(&self) -> impl Iterator<Item = &Event> {
        self.associations().map(|fact| &fact.event).chain(&self.others)
    }

    /// After an error, start again with `new` and all the events.
    pub fn add(&mut self, events: Vec<Event>) -> Result<(), Backdated> {
        let mut by_key: BTreeMap<AssociationKey, Vec<Event>> = BTreeMap::new();
        for event in events {
            match key_of(&event) {
                Some(key) => by_key.entry(key).or_default().push(event),
                None => self.others.push(event),
            }
        }
        for (key, mut events) in by_key {
            events.sort_by(precedence);
            events.dedup();
            let kept = self.associations.entry(key).or_default();
            for (at, events) in &events.into_iter().chunk_by(|event| event.as_of.unwrap_or(0)) {
                add_moment(kept, at, events.collect())?;
            }
        }
        Ok(())
    }
}

/// Adds all that was said of one association for one time, unless it is known already.
fn add_moment(
    kept: &mut Vec<Restated>,
    at: UnixSeconds,
    events: Vec<Event>,
) -> Result<(), Backdated> {
    let facts = kept.iter().filter_map(|it| Some(association_in(&it.event)?.0)).collect_vec();
    let known = accounts::associations(&facts).pop().map(|dated| dated.fact);
    let mut stated = events.iter().filter_map(|event| Some(association_in(event)?.1));
    let is_known = known.is_some_and(|known| stated.all(|fact| restates(fact, &known)));
    match kept.last_mut() {
        Some(last) if at <= last.restated_at => return Err(Backdated),
        Some(last) if is_known => last.restated_at = at,
        _ => kept.extend(events.into_iter().map(|event| Restated { event, restated_at: at })),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sledger_events::{SiteFact, Source};

    use super::*;
    use crate::{Corrections, Sites};

    fn listing(week: i64, shares: Option<&str>, is_deleted: bool) -> Event {
        let (account, shares) = ("physics".into(), shares.map(Into::into));
        let subject = Subject::Association(AssociationFact {
            account,
            shares,
            is_deleted,
            ..Default::default()
        });
        let body = Body::Fact(Box::new(SiteFact { subject }));
        Event {
            cluster: "lab".into(),
            source: Source::Sacctmgr,
            as_of: Some(week * 7 * 86_400),
            body,
        }
    }

    #[test]
    fn a_year_of_listings_keeps_only_its_changes() {
        let mut kept = SiteEvents::default();
        for week in 1..=52 {
            kept.add(vec![listing(week, Some(if week < 30 { "1" } else { "2" }), false)])
                .expect("in order");
        }

        assert!(kept.iter().eq(&[listing(1, Some("1"), false), listing(30, Some("2"), false)]));
        assert_eq!(kept.add(vec![listing(40, Some("3"), false)]), Err(Backdated));
    }

    #[test]
    fn what_is_kept_makes_the_same_site() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut any = || {
                let shares = [None, Some("1"), Some("1"), Some("2")][random.usize(..4)];
                listing(random.i64(1..8), shares, random.u8(..6) == 0)
            };
            let all = (0..10).map(|_| any()).collect_vec();
            let kept = SiteEvents::new(all.clone());

            let none = Corrections::default();
            let (expected, found) = (Sites::new(&all, &none), Sites::new(kept.iter(), &none));
            assert_eq!(
                found.get("lab").associations,
                expected.get("lab").associations,
                "seed {seed}"
            );
            assert_eq!(found.get("lab").findings, expected.get("lab").findings, "seed {seed}");
        }
    }
}

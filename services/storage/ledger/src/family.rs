//! Families: a job id with its aliases, which are normalized together.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Event, JobKey};
use sledger_store::{Link, Span, Store};

use crate::Result;
use crate::knowledge::Knowledge;

/// The keys that belong to one job, and where their events are in the journal.
#[derive(Default)]
pub struct Family {
    /// In order; the first names the family.
    pub keys: Vec<JobKey>,
    pub spans: Vec<Span>,
    /// For each raw id, the latest heartbeats that list it, reduced to that one id.
    pub heartbeats: Vec<Event>,
    /// Pairs of keys that evidence shows to be one job, although no event has both.
    pub links: Vec<Link>,
}

/// The families that `keys` belong to, in order. A key with no event is a family of its own.
pub fn families(
    store: &Store,
    cluster: &str,
    keys: &[JobKey],
    knowledge: &Knowledge,
) -> Result<Vec<Family>> {
    let mut spans_of: HashMap<JobKey, Vec<Span>> =
        keys.iter().map(|&key| (key, Vec::new())).collect();
    let (has_links, mut link_of) = (store.has_links()?, HashMap::<JobKey, Link>::default());
    let mut wanted = keys.to_vec();
    while !wanted.is_empty() {
        let asked = std::mem::take(&mut wanted);
        let links = if has_links { store.links(cluster, &asked)? } else { Vec::new() };
        link_of.extend(links.iter().flat_map(|&link| [(link.0, link), (link.1, link)]));
        let spans = store.spans(cluster, &asked)?;
        let linked = links.iter().flat_map(|&(label, raw)| [label, raw]);
        for key in linked.chain(spans.iter().filter_map(|span| span.alias)) {
            spans_of.entry(key).or_insert_with(|| {
                wanted.push(key);
                Vec::new()
            });
        }
        spans.into_iter().for_each(|span| spans_of.entry(span.key).or_default().push(span));
    }
    let all_keys = spans_of.keys().copied().collect_vec();
    let mut heartbeats = store.heartbeats(cluster, &all_keys, &knowledge.retracted)?;
    let mut families = Vec::new();
    for &key in keys {
        let (mut family, mut open) = (Family::default(), vec![key]);
        while let Some(key) = open.pop() {
            let Some(spans) = spans_of.remove(&key) else { continue };
            open.extend(spans.iter().filter_map(|span| span.alias));
            if let Some(&(label, raw)) = link_of.get(&key) {
                open.extend([label, raw]);
                family.links.extend((key == label).then_some((label, raw)));
            }
            family.keys.push(key);
            family.heartbeats.extend(heartbeats.remove(&key).into_iter().flatten());
            // A span that has two keys is filed under both.
            family.spans.extend(
                spans.into_iter().filter(|span| span.alias.is_none_or(|alias| key < alias)),
            );
        }
        family.keys.sort_unstable();
        families.extend((!family.keys.is_empty()).then_some(family));
    }
    families.sort_unstable_by_key(|family| family.keys[0]);
    Ok(families)
}

/// Splits a family's events into groups that are connected by shared keys or by `links`, and
/// returns each group with its smallest key. This is needed because the index still has the keys of
/// retracted events, which must no longer connect anything.
pub fn regroup<'a>(
    events: impl Iterator<Item = &'a Event>,
    heartbeats: &'a [Event],
    links: &[Link],
) -> Vec<(JobKey, Vec<&'a Event>)> {
    let mut groups: Vec<(Vec<JobKey>, Vec<&Event>)> = Vec::new();
    for event in events {
        let own = || event.job().into_iter().flat_map(|job| job.keys());
        if let [(keys, events)] = &mut groups[..]
            && own().all(|key| keys.contains(&key))
        {
            events.push(event);
            continue;
        }
        let linked = groups.extract_if(.., |(keys, _)| own().any(|key| keys.contains(&key)));
        let (mut keys, mut events) = linked
            .reduce(|mut a, b| {
                a.0.extend(b.0);
                a.1.extend(b.1);
                a
            })
            .unwrap_or_default();
        for key in own() {
            keys.extend((!keys.contains(&key)).then_some(key));
        }
        events.push(event);
        groups.push((keys, events));
    }
    for link in links {
        let place = |key| groups.iter().position(|(keys, _)| keys.contains(&key));
        if let Some((label, raw)) = place(link.0).zip(place(link.1)).filter(|(a, b)| a != b) {
            let (keys, events) = std::mem::take(&mut groups[raw]);
            groups[label].0.extend(keys);
            groups[label].1.extend(events);
        }
    }
    groups.iter_mut().for_each(|(_, events)| events.extend(heartbeats));
    let named =
        groups.into_iter().filter_map(|(keys, events)| Some((keys.into_iter().min()?, events)));
    named.collect()
}

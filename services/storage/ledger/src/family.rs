//! Families: a job id with its aliases, which are normalized together.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_events::{Event, Extent, JobKey};
use sledger_journal::Position;
use sledger_normalizer::Seal;
use sledger_store::{LastListed, Link, Span, Store};

use crate::Result;
use crate::knowledge::Knowledge;

/// The keys that belong to one job, and where their events are in the journal.
#[derive(Default)]
pub struct Family {
    /// In order; the first names the family.
    pub keys: Vec<JobKey>,
    pub extents: Vec<Extent>,
    /// The latest heartbeats that list its raw ids.
    pub listings: Vec<LastListed>,
    /// Pairs of keys that evidence shows to be one job, although no event has both.
    pub links: Vec<Link>,
    /// Set if it was found among the open families. `extents` then leaves out what this covers.
    pub seal: Option<Seal>,
}

/// A span that has two keys is filed under both, and must be read once.
fn own_extents(spans: Vec<Span>) -> impl Iterator<Item = Extent> {
    let own = spans.into_iter().filter(|span| span.alias.is_none_or(|alias| span.key < alias));
    own.map(|span| span.extent)
}

/// The open families among `keys`, with what the journal has for them from the position `since` on.
/// This searches only the end of the index. A family is left out if it has gained an alias, or has
/// a key that is not `is_usable`.
pub fn open_families(
    store: &Store,
    cluster: &str,
    (keys, since): (&[JobKey], Position),
    is_usable: impl Fn(&JobKey) -> bool,
) -> Result<Vec<Family>> {
    let mut open = store.open_families(cluster, keys)?;
    open.retain(|family| family.keys.iter().all(&is_usable));
    let keys = open.iter().flat_map(|family| &family.keys).copied().collect_vec();
    let mut spans_of =
        store.spans(cluster, &keys, since)?.into_iter().into_group_map_by(|span| span.key);
    let families = open.into_iter().filter_map(|open| {
        let spans = open.keys.iter().filter_map(|key| spans_of.remove(key)).concat();
        let has_same_keys =
            spans.iter().filter_map(|span| span.alias).all(|it| open.keys.contains(&it));
        has_same_keys.then(|| Family {
            extents: open.extents.into_iter().chain(own_extents(spans)).collect(),
            keys: open.keys,
            listings: open.listings,
            links: Vec::new(),
            seal: Some(open.seal),
        })
    });
    Ok(families.collect())
}

/// Those of `keys` that none of `families` has.
pub fn keys_beside(families: &[Family], keys: &[JobKey]) -> Vec<JobKey> {
    let taken: HashSet<JobKey> = families.iter().flat_map(|family| &family.keys).copied().collect();
    keys.iter().copied().filter(|key| !taken.contains(key)).collect()
}

/// The families that `keys` belong to, whole and in order. A key with no event is a family of its
/// own.
pub fn whole_families(store: &Store, cluster: &str, keys: &[JobKey]) -> Result<Vec<Family>> {
    let mut spans_of: HashMap<JobKey, Vec<Span>> =
        keys.iter().map(|&key| (key, Vec::new())).collect();
    let has_links = !keys.is_empty() && store.has_links()?;
    let (mut wanted, mut link_of) = (keys.to_vec(), HashMap::<JobKey, Link>::default());
    while !wanted.is_empty() {
        let asked = std::mem::take(&mut wanted);
        let links = if has_links { store.links(cluster, &asked)? } else { Vec::new() };
        link_of.extend(links.iter().flat_map(|&link| [(link.0, link), (link.1, link)]));
        let spans = store.spans(cluster, &asked, 0)?;
        let linked = links.iter().flat_map(|&(label, raw)| [label, raw]);
        for key in linked.chain(spans.iter().filter_map(|span| span.alias)) {
            spans_of.entry(key).or_insert_with(|| {
                wanted.push(key);
                Vec::new()
            });
        }
        spans.into_iter().for_each(|span| spans_of.entry(span.key).or_default().push(span));
    }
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
            family.extents.extend(own_extents(spans));
        }
        family.keys.sort_unstable();
        families.extend((!family.keys.is_empty()).then_some(family));
    }
    families.sort_unstable_by_key(|family| family.keys[0]);
    Ok(families)
}

/// Gives each family the heartbeats that list it from the journal position `since` on.
pub fn add_listings(
    families: &mut [Family],
    store: &Store,
    (cluster, since): (&str, Position),
    knowledge: &Knowledge,
) -> Result<()> {
    let keys = families.iter().flat_map(|family| &family.keys).copied().collect_vec();
    let mut listings = store.listings(cluster, &keys, since, &knowledge.retracted)?;
    for family in families {
        family.listings.extend(family.keys.iter().filter_map(|key| listings.remove(key)).flatten());
        LastListed::keep_latest(&mut family.listings);
    }
    Ok(())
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

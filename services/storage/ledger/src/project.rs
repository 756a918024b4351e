//! Projecting the journal into the store. Imports, catching up, corrections and replays all use
//! this code.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use sledger_events::{Event, JobKey};
use sledger_journal::{Position, Reader};
use sledger_normalizer::NameMap;
use sledger_store::{Changes, IndexRows, Store};

use crate::batch::{Batch, Outcome};
use crate::family::{self, Family};
use crate::knowledge::Knowledge;
use crate::{Progress, Result, settle};

/// These two bound the memory of a batch, whatever the size of the journal.
const KEYS_AT_ONCE: usize = 1 << 15;
const EVENT_BYTES_AT_ONCE: u64 = 12 << 20;

/// Adds what the journal has from `from` on to the store's index.
pub fn index(
    store: &Store,
    journal: &Reader,
    mut from: Position,
    progress: &Progress,
) -> Result<()> {
    let (start, end) = (journal.bytes_before(from), journal.bytes_before(journal.end()));
    let renames = store.cluster_renames()?;
    while from < journal.end() {
        let blocks = journal.read_on(&mut from)?;
        store.add_to_index(&IndexRows::new(
            blocks.iter().flatten().map(|(extent, entry)| (*extent, entry)),
            &renames,
        ))?;
        blocks.into_par_iter().for_each(drop);
        progress.report("Reading the journal", journal.bytes_before(from) - start, end - start);
    }
    Ok(())
}

pub struct Projection<'a> {
    pub store: &'a Store,
    pub journal: &'a Reader,
    /// The journal position that the store's rows reflect. The store's index must already cover the
    /// whole journal.
    pub from: Position,
    /// The site facts and corrections as of that position.
    pub before: &'a Arc<Knowledge>,
    /// Whether to keep what changes in usage, for `Store::usage_changes`.
    pub note_usage: bool,
    pub progress: &'a Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// An open family is normalized from its open events, and any other from all of them.
    First,
    /// For the families whose seals have refused an event.
    Unsealed,
    /// When no event has both a job's label and its raw id, the two are first normalized
    /// separately. If comparing their runs shows that they are one job, they are normalized again
    /// together.
    Linked,
}

/// The jobs of one cluster that must be normalized again.
#[derive(Default)]
struct Touched {
    keys: Vec<JobKey>,
    /// Those that a site fact or a correction affects, even in their sealed part.
    reached: HashSet<JobKey>,
}

impl Touched {
    fn put_in_order(&mut self) {
        self.keys.par_sort_unstable();
        self.keys.dedup();
    }
}

#[derive(Default)]
struct TouchedClusters(BTreeMap<String, Touched>);

impl TouchedClusters {
    fn add(&mut self, cluster: &str, key: JobKey, is_reached: bool) {
        let touched = match self.0.get_mut(cluster) {
            Some(touched) => touched,
            None => self.0.entry(cluster.to_owned()).or_default(),
        };
        // A replay meets each job several times, and must not need room for all of those.
        if touched.keys.len() == touched.keys.capacity() {
            touched.put_in_order();
            touched.keys.reserve(touched.keys.len());
        }
        touched.keys.push(key);
        touched.reached.extend(is_reached.then_some(key));
    }
}

/// One cluster's part of a projection.
struct Work<'a> {
    cluster: &'a str,
    reached: &'a HashSet<JobKey>,
    knowledge: &'a Knowledge,
    changes: &'a mut Changes,
    /// Is told how many keys have been done.
    advance: &'a mut dyn FnMut(usize),
}

impl Projection<'_> {
    /// Normalizes again every job that the new entries or the `proposed` corrections affect.
    /// Returns the updated site facts and corrections, and what has changed.
    pub fn run(&self, proposed: &[Event]) -> Result<(Arc<Knowledge>, Changes)> {
        let Self { store, from, before, .. } = *self;
        let (mut touched, mut has_learned) = (TouchedClusters::default(), !proposed.is_empty());
        store.keys_since(from, |cluster, key| match key {
            JobKey::SITE => has_learned = true,
            _ => touched.add(cluster, key, false),
        })?;
        let mut changes = store.begin_changes(from, has_learned, self.note_usage)?;
        let knowledge = match has_learned {
            true => Arc::new(before.learn(store, self.journal, from, proposed)?),
            false => before.clone(),
        };
        if *knowledge.corrections.cluster_names() != *store.cluster_renames()? {
            return self.restart(proposed, knowledge.corrections.cluster_names());
        }
        if has_learned {
            self.apply(&knowledge, &mut touched, &mut changes)?;
        }
        touched.0.iter().for_each(|(cluster, touched)| changes.note_news(cluster, &touched.keys));
        store.listed_since(from, |cluster, key| touched.add(cluster, key, false))?;
        touched.0.values_mut().for_each(Touched::put_in_order);

        let (total, mut done) = (touched.0.values().map(|it| it.keys.len()).sum::<usize>(), 0);
        changes.expect(total);
        let mut advance = |keys: usize| {
            done += keys;
            self.progress.report("Normalizing", done.min(total) as u64, total as u64);
        };
        for (cluster, Touched { keys, reached }) in touched.0 {
            let (cluster, reached, changes) = (&*cluster, &reached, &mut changes);
            let mut work =
                Work { cluster, reached, knowledge: &knowledge, changes, advance: &mut advance };
            let first = self.project_cluster(&keys, Pass::First, &mut work)?;
            let refused = first.refused.into_iter().sorted().collect_vec();
            let unsealed = self.project_cluster(&refused, Pass::Unsealed, &mut work)?;
            if first.may_change_links || unsealed.may_change_links {
                let keys =
                    store.relink(cluster, work.changes)?.into_iter().sorted().dedup().collect_vec();
                work.changes.note_news(cluster, &keys);
                self.project_cluster(&keys, Pass::Linked, &mut work)?;
            }
        }
        store.run_second_stage(&mut changes)?;
        if changes.may_reorganise {
            store.set_organisation(&knowledge.corrections, &knowledge.sites)?;
        }
        settle::review_closed_months(store, &changes)?;
        Ok((knowledge, changes))
    }

    /// Projects the whole journal again, with the clusters under other names.
    fn restart(&self, proposed: &[Event], renames: &NameMap) -> Result<(Arc<Knowledge>, Changes)> {
        let project_all = || {
            self.store.restart_with(renames)?;
            index(self.store, self.journal, 0, self.progress)?;
            Projection { from: 0, before: &Arc::default(), note_usage: false, ..*self }
                .run(proposed)
        };
        if self.note_usage { self.store.noting_all_usage(project_all) } else { project_all() }
    }

    /// Stores the new site facts and corrections, and adds the jobs that they affect.
    fn apply(
        &self,
        now: &Knowledge,
        touched: &mut TouchedClusters,
        changes: &mut Changes,
    ) -> Result<()> {
        let Self { store, from, before, .. } = *self;
        let mut reach = |cluster: &str, key| touched.add(cluster, key, true);
        if from > 0 {
            for &number in before.retracted.symmetric_difference(&now.retracted) {
                store.keys_of_import(number, &mut reach)?;
            }
            let with_runs = store.cluster_names()?;
            let with_facts = before.sites.iter().chain(now.sites.iter()).map(|(name, _)| name);
            for cluster in with_facts.chain(with_runs.iter().map(|it| it.as_str())).unique() {
                for runs in now.sites.get(cluster).reach_since(before.sites.get(cluster)) {
                    store.reached(cluster, &runs)?.into_iter().for_each(|key| reach(cluster, key));
                }
            }
        }
        store.set_sites([&before.sites, &now.sites], &now.retracted, changes)?;
        Ok(store.set_corrections([&before.corrections, &now.corrections], &now.sites, changes)?)
    }

    /// While one batch is written to the store, the other cores normalize the next. `keys` are in
    /// order.
    fn project_cluster(&self, keys: &[JobKey], pass: Pass, work: &mut Work<'_>) -> Result<Outcome> {
        let (mut outcome, mut ready) = (Outcome::default(), None);
        let mut done_early: HashSet<JobKey> = HashSet::default();
        let (store, cluster) = (self.store, work.cluster);
        let written_before = if pass == Pass::Linked { Position::MAX } else { self.from };
        let batch =
            Batch { journal: self.journal, cluster, knowledge: work.knowledge, written_before };
        for chunk in keys.chunks(KEYS_AT_ONCE) {
            let wanted = chunk.iter().copied().filter(|key| !done_early.remove(key)).collect_vec();
            let families = self.families(&wanted, pass, work)?;
            let all_keys = families.iter().flat_map(|family| &family.keys);
            done_early.extend(all_keys.filter(|&key| Some(key) > chunk.last()));

            let mut rest = &families[..];
            while !rest.is_empty() {
                let (families, later) = rest.split_at(batch_length(rest));
                let mut next = None;
                rest = later;
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| next = Some(batch.normalize(families)));
                    ready.take().map_or(Ok(()), |new| store.replace(cluster, &new, work.changes))
                })?;
                if let Some((replacement, more)) = next.transpose()? {
                    outcome.absorb(more);
                    ready = Some(replacement);
                }
                (work.advance)(families.iter().map(|family| family.keys.len()).sum());
            }
        }
        ready.map_or(Ok(()), |new| store.replace(cluster, &new, work.changes))?;
        Ok(outcome)
    }

    fn families(&self, keys: &[JobKey], pass: Pass, work: &Work<'_>) -> Result<Vec<Family>> {
        let (Self { store, from, .. }, Work { cluster, reached, knowledge, .. }) = (self, work);
        let from = *from;
        let mut open = Vec::new();
        if pass == Pass::First && from > 0 {
            open =
                family::open_families(store, cluster, (keys, from), |key| !reached.contains(key))?;
            family::add_listings(&mut open, store, (cluster, from), knowledge)?;
        }
        let mut whole = family::whole_families(store, cluster, &family::keys_beside(&open, keys))?;
        family::add_listings(&mut whole, store, (cluster, 0), knowledge)?;
        if pass != Pass::Linked {
            let links = whole.iter_mut().flat_map(|family| family.links.drain(..)).collect_vec();
            if !links.is_empty() {
                store.forget_links(cluster, &links)?;
            }
        }
        Ok(whole.into_iter().chain(open).collect())
    }
}

/// How many families make a batch; at least one.
fn batch_length(families: &[Family]) -> usize {
    let mut bytes = 0;
    let is_full = |family: &Family| {
        bytes +=
            family.extents.iter().map(|extent| u64::from(extent.end - extent.start)).sum::<u64>();
        bytes >= EVENT_BYTES_AT_ONCE
    };
    families.iter().position(is_full).map_or(families.len(), |last| last + 1)
}

//! Projecting the journal into the store. Imports, catching up, corrections and replays all use
//! this code.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use sledger_events::{Body, Event, Extent, JobKey, JournalEntry};
use sledger_journal::{Block, Position, Reader};
use sledger_normalizer::normalize;
use sledger_slurm::field::Field;
use sledger_store::{FamilyRows, IndexRows, Span, Store};

use crate::family::{Family, families, regroup};
use crate::knowledge::{Knowledge, event_of};
use crate::{Progress, Result};

/// These two bound the memory of a batch, whatever the size of the journal.
const KEYS_AT_ONCE: usize = 1 << 15;
const EVENT_BYTES_AT_ONCE: u64 = 12 << 20;
/// Few enough that their events and results stay in the processor's cache.
const FAMILIES_PER_TASK: usize = 128;

/// Adds what the journal has from `from` on to the store's index.
pub fn index(
    store: &Store,
    journal: &Reader,
    mut from: Position,
    progress: &Progress,
) -> Result<()> {
    let (start, end) = (journal.bytes_before(from), journal.bytes_before(journal.end()));
    while from < journal.end() {
        let blocks = journal.read_on(&mut from)?;
        store.add_to_index(&IndexRows::new(
            blocks.iter().flatten().map(|(extent, entry)| (*extent, entry)),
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

/// When no event has both a job's label and its raw id, the two are first normalized separately. If
/// comparing their runs shows that they are one job, they are normalized again together.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Apart,
    Linked,
}

impl Projection<'_> {
    /// Normalizes again every job that the new entries or the `proposed` corrections affect.
    /// Returns the updated site facts and corrections.
    pub fn run(&self, proposed: &[Event]) -> Result<Arc<Knowledge>> {
        let Self { store, journal, from, before, .. } = *self;
        let mut touched: BTreeMap<String, Vec<JobKey>> = BTreeMap::new();
        let mut touch = |cluster: &str, key| match touched.get_mut(cluster) {
            Some(keys) => keys.push(key),
            None => drop(touched.insert(cluster.to_owned(), vec![key])),
        };
        let (mut knowledge, mut has_learned) = (before.clone(), !proposed.is_empty());
        store.keys_since(from, |cluster, key| match key {
            JobKey::SITE => has_learned = true,
            _ => touch(cluster, key),
        })?;
        if has_learned {
            knowledge = Arc::new(Knowledge::load(store, journal, journal.end(), proposed)?);
            if from > 0 {
                self.touch_what_changed(before, &knowledge, &mut touch)?;
            }
            store.set_sites(&knowledge.sites, &knowledge.retracted)?;
            store.set_rates(&knowledge.corrections)?;
        }

        let (total, mut done) = (touched.values().map(Vec::len).sum::<usize>() as u64, 0);
        let clusters = touched.keys().cloned().collect_vec();
        for (cluster, mut keys) in touched {
            keys.sort_unstable();
            keys.dedup();
            let mut advance = |keys: usize| {
                done += keys as u64;
                self.progress.report("Normalizing", done.min(total), total);
            };
            if self.project_cluster(&cluster, &keys, Pass::Apart, &knowledge, &mut advance)? {
                let keys = store.relink(&cluster)?.into_iter().sorted().dedup().collect_vec();
                self.project_cluster(&cluster, &keys, Pass::Linked, &knowledge, &mut advance)?;
            }
        }
        store.run_second_stage(from, &clusters, has_learned)?;
        Ok(knowledge)
    }

    fn touch_what_changed(
        &self,
        before: &Knowledge,
        now: &Knowledge,
        touch: &mut impl FnMut(&str, JobKey),
    ) -> Result<()> {
        for &number in before.retracted.symmetric_difference(&now.retracted) {
            self.store.keys_of_import(number, &mut *touch)?;
        }
        for cluster in
            before.sites.iter().chain(now.sites.iter()).map(|(cluster, _)| cluster).unique()
        {
            for reach in now.sites.get(cluster).reach_since(before.sites.get(cluster)) {
                self.store
                    .reached(cluster, &reach)?
                    .into_iter()
                    .for_each(|key| touch(cluster, key));
            }
        }
        Ok(())
    }

    /// While one batch is written to the store, the other cores normalize the next. Returns true if
    /// any link between a label and a raw id may have to change.
    fn project_cluster(
        &self,
        cluster: &str,
        keys: &[JobKey],
        pass: Pass,
        knowledge: &Knowledge,
        advance: &mut dyn FnMut(usize),
    ) -> Result<bool> {
        let (is_fresh, mut may_change_links) = (self.from == 0 && pass == Pass::Apart, false);
        let mut ready: Option<(Vec<JobKey>, FamilyRows)> = None;
        let mut store = |ready: Option<(Vec<JobKey>, FamilyRows)>| -> Result<()> {
            if let Some((keys, rows)) = ready {
                self.store.replace(cluster, &keys, &rows, is_fresh, self.note_usage)?;
                advance(keys.len());
            }
            Ok(())
        };
        let mut done_early: HashSet<JobKey> = HashSet::default();
        for chunk in keys.chunks(KEYS_AT_ONCE) {
            let wanted = chunk.iter().copied().filter(|key| !done_early.remove(key)).collect_vec();
            let mut families = families(self.store, cluster, &wanted, knowledge)?;
            if pass == Pass::Apart {
                let links = families.iter_mut().flat_map(|it| it.links.drain(..)).collect_vec();
                if !links.is_empty() {
                    self.store.forget_links(cluster, &links)?;
                }
            }
            let beyond = families
                .iter()
                .flat_map(|family| &family.keys)
                .filter(|&key| Some(key) > chunk.last());
            done_early.extend(beyond);

            let mut rest = &families[..];
            while !rest.is_empty() {
                let batch;
                (batch, rest) = rest.split_at(batch_length(rest));
                let (journal, mut rows) = (self.journal, None);
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| {
                        rows = Some(normalize_batch(journal, cluster, batch, knowledge))
                    });
                    store(ready.take())
                })?;
                let keys = batch.iter().flat_map(|family| &family.keys).copied().collect();
                if let Some((rows, may_be_half_named)) = rows.transpose()? {
                    may_change_links |= may_be_half_named;
                    ready = Some((keys, rows));
                }
            }
        }
        store(ready).map(|()| may_change_links)
    }
}

/// How many families make a batch; at least one.
fn batch_length(families: &[Family]) -> usize {
    let mut bytes = 0;
    let is_full = |family: &Family| {
        bytes += family
            .spans
            .iter()
            .map(|span| u64::from(span.extent.end - span.extent.start))
            .sum::<u64>();
        bytes >= EVENT_BYTES_AT_ONCE
    };
    families.iter().position(is_full).map_or(families.len(), |last| last + 1)
}

/// Whether an entry may name its job only by label, or only by raw id. A collector's records have
/// both.
fn may_be_half_named(entry: &JournalEntry) -> bool {
    let lacks_an_id = |event: &Event| match &event.body {
        Body::Job(job) => job.job.raw_id().is_none() || job.lacks(Field::JobId),
        _ => false,
    };
    entry.import_number.is_some() || event_of(entry).is_some_and(lacks_an_id)
}

/// Returns the families' rows, and whether `may_be_half_named` is true of any of their entries.
fn normalize_batch(
    journal: &Reader,
    cluster: &str,
    families: &[Family],
    knowledge: &Knowledge,
) -> Result<(FamilyRows, bool)> {
    let mut extents: Vec<Extent> =
        families.iter().flat_map(|family| &family.spans).map(|span| span.extent).collect();
    extents.sort_unstable();
    let excerpts = journal.read_extents(&extents)?;
    let excerpt_of =
        |span: &Span| &excerpts[extents.partition_point(|extent| *extent < span.extent)];
    let site = knowledge.sites.get(cluster);
    let rows = families.par_chunks(FAMILIES_PER_TASK).map(|families| {
        let decode = |family: &Family| {
            family.spans.iter().map(|span| excerpt_of(span).decode()).try_collect()
        };
        let mut entries: Vec<Vec<Block>> = families.iter().map(decode).try_collect()?;
        entries.iter_mut().for_each(|of_family| knowledge.reread(of_family));
        let groups = families.iter().zip(&entries).flat_map(|(family, of_family)| {
            let live = of_family
                .iter()
                .flatten()
                .filter(|(extent, entry)| knowledge.counts(*extent, entry));
            regroup(
                live.filter_map(|(_, entry)| event_of(entry)),
                &family.heartbeats,
                &family.links,
            )
        });
        let jobs = groups.map(|(key, events)| (key, normalize(events, site)));
        let has_half =
            entries.iter().flatten().flatten().any(|(_, entry)| may_be_half_named(entry));
        Ok((FamilyRows::new(cluster, &jobs.collect_vec()), has_half))
    });
    let (rows, has_half): (Vec<FamilyRows>, Vec<bool>) = rows.collect::<Result<_>>()?;
    Ok((FamilyRows::concat(&rows)?, has_half.contains(&true)))
}

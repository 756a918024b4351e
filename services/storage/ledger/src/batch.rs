//! Reading a batch of families from the journal, and normalizing them on all cores.

use itertools::Itertools;
use rayon::prelude::*;
use sledger_events::{Body, Event, Extent, JobKey, JournalEntry};
use sledger_journal::{Block, Position, Reader};
use sledger_normalizer::{Job, Site, normalize};
use sledger_slurm::field::Field;
use sledger_store::{FamilyRows, Normalized, OpenFamily, Replacement};

use crate::Result;
use crate::family::{Family, regroup};
use crate::knowledge::{Knowledge, event_of};

/// Few enough that their events and results stay in the processor's cache.
const FAMILIES_PER_TASK: usize = 128;

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub journal: &'a Reader,
    pub cluster: &'a str,
    pub knowledge: &'a Knowledge,
    /// The store's rows reflect the events before this position.
    pub written_before: Position,
}

/// What is left to do once a batch is stored.
#[derive(Default)]
pub struct Outcome {
    /// Whether any link between a label and a raw id may have to change.
    pub may_change_links: bool,
    /// The keys of the families that must be normalized from all their events after all.
    pub refused: Vec<JobKey>,
}

impl Outcome {
    pub fn absorb(&mut self, other: Self) {
        self.may_change_links |= other.may_change_links;
        self.refused.extend(other.refused);
    }
}

/// A family's events that still count.
struct Events<'a> {
    entries: Vec<(Extent, &'a Event)>,
    heartbeats: &'a [Event],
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

impl Batch<'_> {
    /// `families` is not empty.
    pub fn normalize(&self, families: &[Family]) -> Result<(Replacement, Outcome)> {
        let mut extents = families.iter().flat_map(|family| &family.extents).copied().collect_vec();
        extents.sort_unstable();
        let excerpts = self.journal.read_extents(&extents)?;
        let decode = |family: &Family| -> Result<Vec<Block>> {
            let excerpt_of = |own| &excerpts[extents.partition_point(|extent| extent < own)];
            let mut entries: Vec<Block> =
                family.extents.iter().map(|it| excerpt_of(it).decode()).try_collect()?;
            self.knowledge.reread(&mut entries);
            Ok(entries)
        };
        let parts = families.par_chunks(FAMILIES_PER_TASK).map(|families| {
            let entries: Vec<Vec<Block>> = families.iter().map(decode).try_collect()?;
            Ok(self.normalize_decoded(families, &entries))
        });
        let (parts, outcomes): (Vec<Replacement>, Vec<Outcome>) = parts.collect::<Result<_>>()?;
        let mut outcome = Outcome::default();
        outcomes.into_iter().for_each(|more| outcome.absorb(more));
        Ok((Replacement::concat(parts)?, outcome))
    }

    fn normalize_decoded(
        &self,
        families: &[Family],
        entries: &[Vec<Block>],
    ) -> (Replacement, Outcome) {
        let heartbeats_of =
            |family: &Family| family.listings.iter().map(|it| it.event(self.cluster)).collect_vec();
        let heartbeats = families.iter().map(heartbeats_of).collect_vec();
        let (mut new, mut outcome) = (Replacement::default(), Outcome::default());
        let (site, mut jobs) = (self.knowledge.sites.get(self.cluster), Vec::new());
        for ((family, entries), heartbeats) in families.iter().zip(entries).zip(&heartbeats) {
            let entries = entries.iter().flatten();
            outcome.may_change_links |= entries.clone().any(|(_, entry)| may_be_half_named(entry));
            let live = entries.filter(|(extent, entry)| self.knowledge.counts(*extent, entry));
            let entries =
                live.filter_map(|(extent, entry)| Some((*extent, event_of(entry)?))).collect();
            let Some(open) =
                self.normalize_family(family, &Events { entries, heartbeats }, site, &mut jobs)
            else {
                outcome.refused.extend(&family.keys);
                continue;
            };
            let has_rows = family.extents.iter().any(|extent| extent.block < self.written_before);
            let keys = match family.seal {
                None if has_rows => &mut new.whole_keys,
                _ => &mut new.open_keys,
            };
            keys.extend(&family.keys);
            new.open.extend(open);
        }
        let sealed = jobs.iter().filter(|it| it.job.sealed_runs > 0).filter_map(|it| {
            let submitted_at = it.job.runs.first()?.record.job.submitted_at?;
            Some((it.family, (u32::try_from(it.job.sealed_runs).ok()?, submitted_at)))
        });
        new.first_open_runs = sealed.collect();
        new.rows = FamilyRows::new(self.cluster, &jobs);
        (new, outcome)
    }

    /// Adds a family's jobs to `jobs`, and returns what to keep if it stays open. `None` if its
    /// seal does not hold.
    fn normalize_family<'a>(
        &self,
        family: &Family,
        events: &Events<'a>,
        site: &'a Site,
        jobs: &mut Vec<Normalized<'a>>,
    ) -> Option<Option<OpenFamily>> {
        let seal = family.seal.clone().unwrap_or_default();
        let mut news =
            events.entries.iter().filter(|(extent, _)| extent.block >= self.written_before);
        let groups = regroup(
            events.entries.iter().map(|(_, event)| *event),
            events.heartbeats,
            &family.links,
        );
        let keep = |extents, seal| OpenFamily {
            keys: family.keys.clone(),
            extents,
            listings: family.listings.clone(),
            seal,
        };
        let ([(key, group)], []) = (&groups[..], &family.links[..]) else {
            if !seal.is_empty() {
                return None;
            }
            // A job that is running, and of which nothing else is known, is listed again and again.
            let is_only_listed = groups.is_empty() && !family.listings.is_empty();
            jobs.extend(groups.into_iter().map(|(family, events)| {
                let job = normalize(events, site);
                Normalized { family, is_open: job.is_unfinished(), job, sealed: None }
            }));
            return Some(is_only_listed.then(|| keep(family.extents.clone(), seal)));
        };
        if !seal.is_empty()
            && (*key != family.keys[0] || !news.all(|(_, event)| seal.admits(event)))
        {
            return None;
        }
        let job: Job<'a> = seal.normalize(group, site)?;
        let sealing = seal.extend(&job, group, site).filter(|_| *key == family.keys[0]);
        let (seal, extents, sealed) = match sealing {
            None => (seal, family.extents.clone(), None),
            Some(sealing) => {
                (sealing.seal, events.extents_of(group, &sealing.is_open), Some(sealing.rows))
            }
        };
        let is_open = job.is_unfinished() || seal.has_runs();
        jobs.push(Normalized { family: *key, job, is_open, sealed });
        Some(is_open.then(|| keep(extents, seal)))
    }
}

impl Events<'_> {
    /// Where those of `events` lie that are wanted.
    fn extents_of(&self, events: &[&Event], is_wanted: &[bool]) -> Vec<Extent> {
        let wanted = events.iter().zip(is_wanted).filter(|(_, is_wanted)| **is_wanted);
        let wanted: foldhash::HashSet<*const Event> =
            wanted.map(|(event, _)| std::ptr::from_ref(*event)).collect();
        let entries =
            self.entries.iter().filter(|(_, event)| wanted.contains(&std::ptr::from_ref(*event)));
        let extents = entries.map(|(extent, _)| *extent).sorted_unstable();
        extents.coalesce(|mut a, b| if a.absorb(b) { Ok(a) } else { Err((a, b)) }).collect()
    }
}

//! What the normalizer is given beside a job's events, and which events still count.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Body, Content, Event, Extent, JobPhase, JournalEntry, Source, StepPhase};
use sledger_journal::{Excerpt, Position, Reader};
use sledger_normalizer::{Corrections, Sites};
use sledger_store::{Span, Store};

use crate::Result;

#[derive(Default)]
pub struct Knowledge {
    pub corrections: Corrections,
    pub sites: Sites,
    pub retracted: BTreeSet<u32>,
    /// By block: entries of retracted imports that another import vouches for.
    repeats: HashMap<Position, Vec<Extent>>,
}

impl Knowledge {
    /// As the journal had it before `before`, and as it would be with `proposed` corrections.
    pub fn load(
        store: &Store,
        journal: &Reader,
        before: Position,
        proposed: &[Event],
    ) -> Result<Self> {
        let mut spans = store.site_spans()?;
        spans.retain(|span| span.extent.block < before);
        let entries = read(journal, &spans)?;
        let events = entries.iter().filter_map(|(_, entry)| event_of(entry));
        let corrections = Corrections::new(events.chain(proposed));
        let mut knowledge =
            Self { retracted: corrections.retracted_imports(), corrections, ..Self::default() };
        if !knowledge.retracted.is_empty() {
            for extent in store.repeats(&knowledge.retracted, before)? {
                knowledge.repeats.entry(extent.block).or_default().push(extent);
            }
        }
        let live = entries.iter().filter(|(extent, entry)| knowledge.counts(*extent, entry));
        knowledge.sites =
            Sites::new(live.filter_map(|(_, entry)| event_of(entry)), &knowledge.corrections);
        Ok(knowledge)
    }

    /// Whether an entry stands: its import is not retracted, or another brought it too.
    pub fn counts(&self, extent: Extent, entry: &JournalEntry) -> bool {
        entry.import_number.is_none_or(|number| !self.retracted.contains(&number))
            || self
                .repeats
                .get(&extent.block)
                .is_some_and(|repeats| repeats.iter().any(|repeat| repeat.contains(extent)))
    }
}

pub fn event_of(entry: &JournalEntry) -> Option<&Event> {
    match &entry.content {
        Content::Event(event) => Some(event),
        _ => None,
    }
}

/// A record of what is still running speaks of the moment at which it was read. If that is after
/// its arrival, the sender's clock was ahead, and the run would be charged for the future. The times
/// that Slurm recorded, such as a start or a suspension, stay as they are.
pub fn limit_to_arrival(entry: &mut JournalEntry) {
    let Content::Event(event) = &mut entry.content else { return };
    let recorded_at = match &event.body {
        // A controller tells of each change as it happens, and counts no clock on.
        Body::Job(_) | Body::Step(_) if event.source == Source::Controller => return,
        Body::Job(job) if job.phase != JobPhase::Ended && !job.is_only_a_change() => {
            job.execution.started_at.max(job.job.submitted_at)
        }
        Body::Step(step) if step.phase != StepPhase::Ended => step.execution.started_at,
        Body::Job(_) | Body::Step(_) => return,
        _ => None,
    };
    event.as_of = event.as_of.min(Some(entry.received_at).max(recorded_at));
}

/// The entries in some spans, each once, in the journal's order.
pub fn read(journal: &Reader, spans: &[Span]) -> Result<Vec<(Extent, JournalEntry)>> {
    read_extents(journal, spans.iter().map(|span| span.extent))
}

pub fn read_extents(
    journal: &Reader,
    extents: impl Iterator<Item = Extent>,
) -> Result<Vec<(Extent, JournalEntry)>> {
    let extents = extents.sorted_unstable().dedup().collect_vec();
    let excerpts = journal.read_extents(&extents)?;
    Ok(excerpts.iter().map(Excerpt::decode).flatten_ok().try_collect()?)
}

//! The site facts and corrections that the normalizer needs, and which events still count after
//! retractions.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Body, Content, Event, Extent, JournalEntry};
use sledger_journal::{Block, Excerpt, Position, Reader};
use sledger_normalizer::{Corrections, Sites};
use sledger_store::{Span, Store};

use crate::Result;

#[derive(Default)]
pub struct Knowledge {
    pub corrections: Corrections,
    pub sites: Sites,
    pub retracted: BTreeSet<u32>,
    /// The entries of retracted imports that another import supplied too, by journal block.
    repeats: HashMap<Position, Vec<Extent>>,
}

impl Knowledge {
    /// Loads what the journal had before the position `before`, with the `proposed` corrections
    /// added.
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

    /// Whether an entry still counts: its import is not retracted, or another import supplied it
    /// too.
    pub fn counts(&self, extent: Extent, entry: &JournalEntry) -> bool {
        entry.import_number.is_none_or(|number| !self.retracted.contains(&number))
            || self
                .repeats
                .get(&extent.block)
                .is_some_and(|repeats| repeats.iter().any(|repeat| repeat.contains(extent)))
    }

    /// Prepares one family's events for the normalizer, by applying `sledger_normalizer::reread`.
    pub fn reread(&self, family: &mut [Block]) {
        let is_job = |event: &Event| matches!(event.body, Body::Job(_));
        let has_job = (family.iter().flatten()).any(|(extent, entry)| {
            event_of(entry).is_some_and(is_job) && self.counts(*extent, entry)
        });
        for (_, entry) in family.iter_mut().flatten() {
            if let Content::Event(event) = &mut entry.content {
                sledger_normalizer::reread(event, entry.received_at, has_job);
            }
        }
    }
}

pub fn event_of(entry: &JournalEntry) -> Option<&Event> {
    match &entry.content {
        Content::Event(event) => Some(event),
        _ => None,
    }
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

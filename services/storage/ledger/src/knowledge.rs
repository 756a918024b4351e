//! The site facts and corrections that the normalizer needs, and which events still count after
//! retractions.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Body, Content, Event, Extent, JournalEntry};
use sledger_journal::{Block, Excerpt, Position, Reader};
use sledger_normalizer::{Corrections, SiteEvents, Sites};
use sledger_store::Store;

use crate::Result;

#[derive(Default)]
pub struct Knowledge {
    events: SiteEvents,
    pub corrections: Corrections,
    pub sites: Sites,
    pub retracted: BTreeSet<u32>,
    /// The entries of retracted imports that another import supplied too, by journal block.
    repeats: HashMap<Position, Vec<Extent>>,
}

impl Knowledge {
    /// What the store's rows reflect, which is the journal before the position `before`.
    pub fn load(store: &Store, before: Position) -> Result<Self> {
        let events = store.site_events()?;
        let knowledge = Self::of_corrections(Corrections::new(events.others()), store, before)?;
        Ok(knowledge.with_facts(events))
    }

    /// This knowledge, with what the journal has from the position `from` on and with the
    /// `proposed` corrections. The store keeps its events.
    pub fn learn(
        &self,
        store: &Store,
        journal: &Reader,
        from: Position,
        proposed: &[Event],
    ) -> Result<Self> {
        let news = read(journal, store.site_spans(from)?)?;
        let new_events = news.iter().filter_map(|(_, entry)| event_of(entry));
        let corrections =
            Corrections::new(self.events.others().iter().chain(new_events).chain(proposed));
        let knowledge = Self::of_corrections(corrections, store, journal.end())?;

        let mut events = self.events.clone();
        let is_extended =
            knowledge.retracted == self.retracted && events.add(knowledge.standing(news)).is_ok();
        if !is_extended {
            events = SiteEvents::new(knowledge.standing(read(journal, store.site_spans(0)?)?));
        }
        store.set_site_events(is_extended.then_some(&self.events), &events)?;
        Ok(knowledge.with_facts(events))
    }

    fn of_corrections(corrections: Corrections, store: &Store, before: Position) -> Result<Self> {
        let mut knowledge =
            Self { retracted: corrections.retracted_imports(), corrections, ..Self::default() };
        if !knowledge.retracted.is_empty() {
            for extent in store.repeats(&knowledge.retracted, before)? {
                knowledge.repeats.entry(extent.block).or_default().push(extent);
            }
        }
        Ok(knowledge)
    }

    fn with_facts(self, events: SiteEvents) -> Self {
        Self { sites: Sites::new(events.iter(), &self.corrections), events, ..self }
    }

    /// The events that still count. A correction does even if its import is retracted.
    fn standing(&self, entries: Block) -> Vec<Event> {
        let events = entries.into_iter().filter_map(|(extent, entry)| {
            let counts = self.counts(extent, &entry);
            let Content::Event(event) = entry.content else { return None };
            (counts || event.is_decision()).then_some(event)
        });
        events.collect()
    }

    /// Whether an entry still counts: its import is not retracted, or another import supplied it
    /// too.
    pub fn counts(&self, extent: Extent, entry: &JournalEntry) -> bool {
        self.stands(entry.import_number) || self.is_repeated(extent)
    }

    pub fn stands(&self, import_number: Option<u32>) -> bool {
        import_number.is_none_or(|number| !self.retracted.contains(&number))
    }

    pub fn is_repeated(&self, extent: Extent) -> bool {
        let repeats = self.repeats.get(&extent.block);
        repeats.is_some_and(|repeats| repeats.iter().any(|repeat| repeat.contains(extent)))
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

/// The entries in some extents, in the journal's order.
pub fn read(journal: &Reader, mut extents: Vec<Extent>) -> Result<Block> {
    extents.sort_unstable();
    extents.dedup();
    let excerpts = journal.read_extents(&extents)?;
    Ok(excerpts.iter().map(Excerpt::decode).flatten_ok().try_collect()?)
}

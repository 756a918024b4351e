//! Importing one file: its events go into the journal, unless they are there already.

use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_events::{
    Body, Content, Event, Extent, ImportFinished, ImportStarted, JobKey, Progress, RejectedRow,
};

use crate::knowledge::{self, Knowledge, event_of};
use crate::{Result, Writer};

pub struct Import<'w, 'a> {
    writer: &'w mut Writer<'a>,
    knowledge: Knowledge,
    number: u32,
    counts: ImportFinished,
}

/// An event that is compared whole, and hashed by the little that nearly always tells it apart.
#[derive(PartialEq, Eq)]
struct ByContent<'a>(&'a Event);

impl Hash for ByContent<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (key_of(self.0), self.0.as_of).hash(state);
        match &self.0.body {
            Body::Job(_) => {}
            Body::Step(step) => step.step.hash(state),
            other => other.hash(state),
        }
    }
}

fn key_of(event: &Event) -> JobKey {
    event.job().and_then(|job| job.keys().next()).unwrap_or(JobKey::SITE)
}

impl<'a> Writer<'a> {
    pub fn import(&mut self, file: ImportStarted) -> Result<Import<'_, 'a>> {
        let number = self.store.last_import()? + 1;
        self.append(Some(number), [Content::ImportStarted(file)])?;
        Ok(Import {
            knowledge: self.knowledge()?,
            writer: self,
            number,
            counts: ImportFinished::default(),
        })
    }
}

impl Import<'_, '_> {
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Durable on return.
    pub fn add(
        &mut self,
        events: Vec<Event>,
        rejected: Vec<RejectedRow>,
        progress: Option<Progress>,
    ) -> Result<()> {
        let (is_new, repeats) = self.sift(&events)?;
        for (event, &is_new) in events.iter().zip(&is_new) {
            // A suspension's start or end is an event, and no record of a job.
            let mut changes = 0;
            *match &event.body {
                Body::Job(job) if job.is_only_a_change() => &mut changes,
                Body::Job(_) => &mut self.counts.jobs,
                Body::Step(_) => &mut self.counts.steps,
                Body::Fact(_) | Body::Correction(_) => &mut self.counts.facts,
            } += 1;
            *if is_new { &mut self.counts.new } else { &mut self.counts.already_known } += 1;
        }
        self.counts.rejected += rejected.len() as u64;
        let new = events
            .into_iter()
            .zip(is_new)
            .filter(|(_, is_new)| *is_new)
            .map(|(event, _)| Content::Event(event));
        let rest = rejected
            .into_iter()
            .map(Content::Rejected)
            .chain(repeats.into_iter().map(Content::Repeated))
            .chain(progress.map(Content::Progress));
        self.writer.append(Some(self.number), new.chain(rest))
    }

    /// Says which events are new, and where other imports have put the rest.
    fn sift(&self, events: &[Event]) -> Result<(Vec<bool>, Vec<Extent>)> {
        let keys = events
            .iter()
            .map(|event| (event.cluster.as_str(), key_of(event)))
            .dedup()
            .into_group_map();
        let mut spans = Vec::new();
        for (cluster, keys) in keys {
            spans.extend(self.writer.store.spans(cluster, &keys)?);
        }
        let entries = knowledge::read(self.writer.journal.reader(), &spans)?;
        let known: HashMap<ByContent<'_>, (Extent, Option<u32>)> = entries
            .iter()
            .filter(|(extent, entry)| self.knowledge.counts(*extent, entry))
            .filter_map(|(extent, entry)| {
                Some((ByContent(event_of(entry)?), (*extent, entry.import_number)))
            })
            .collect();

        let (mut seen, mut repeats) =
            (HashSet::with_capacity_and_hasher(events.len(), Default::default()), Vec::new());
        let is_new = events.iter().map(|event| match known.get(&ByContent(event)) {
            Some(&(extent, import_number)) => {
                repeats.extend((import_number != Some(self.number)).then_some(extent));
                false
            }
            None => seen.insert(ByContent(event)),
        });
        let is_new = is_new.collect();
        let joined = repeats
            .into_iter()
            .sorted_unstable()
            .dedup()
            .coalesce(|mut a, b| if a.absorb(b) { Ok(a) } else { Err((a, b)) });
        Ok((is_new, joined.collect()))
    }

    pub fn finish(self) -> Result<ImportFinished> {
        self.writer.append(Some(self.number), [Content::ImportFinished(self.counts)])?;
        Ok(self.counts)
    }
}

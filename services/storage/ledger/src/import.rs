//! Adding events to the journal, unless they are there already.

use std::hash::{Hash, Hasher};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_billing::{ClosingPart, Money};
use sledger_events::{
    Additions, Body, Content, Event, Extent, ImportFinished, ImportStarted, JobKey,
};
use sledger_slurm::time::format_utc;

use crate::knowledge::{self, event_of};
use crate::{LedgerError, Result, Writer, family};

/// An event that is compared by its whole content. Most events are steps, so for speed those are
/// hashed only by job, time and step id.
#[derive(PartialEq, Eq)]
struct ByContent<'a>(&'a Event);

impl Hash for ByContent<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (key_of(self.0), self.0.as_of).hash(state);
        match &self.0.body {
            Body::Step(step) if self.0.as_of.is_some() => step.step.hash(state),
            other => other.hash(state),
        }
    }
}

fn key_of(event: &Event) -> JobKey {
    event.job().and_then(|job| job.keys().next()).unwrap_or(JobKey::SITE)
}

impl Writer {
    /// Gives the import's number.
    pub fn start_import(&mut self, file: ImportStarted) -> Result<u32> {
        let number = self.store.last_import()? + 1;
        let notes = vec![Content::ImportStarted(file)];
        self.add(Some(number), Additions { events: Vec::new(), notes }).map(|_| number)
    }

    /// Appends the new events, which are durable on return. Returns the counts to add to the totals
    /// of their import, if they have one.
    pub fn add(&mut self, import: Option<u32>, mut additions: Additions) -> Result<ImportFinished> {
        self.erase_in(&mut additions)?;
        let Additions { events, notes } = additions;
        self.check_closings(&events)?;
        let (is_new, repeats) = self.find_new_events(import, &events)?;
        let mut counts = ImportFinished::default();
        for (event, &is_new) in events.iter().zip(&is_new) {
            match &event.body {
                // The start or end of a suspension is an event, but is not counted as a job record.
                Body::Job(job) if job.is_only_a_change() => continue,
                Body::Job(_) => counts.jobs += 1,
                Body::Step(_) => counts.steps += 1,
                Body::Fact(_) | Body::Correction(_) => counts.facts += 1,
                _ => continue,
            }
            *if is_new { &mut counts.new } else { &mut counts.already_known } += 1;
        }
        counts.rejected =
            notes.iter().filter(|note| matches!(note, Content::Rejected(_))).count() as u64;
        let new = events
            .into_iter()
            .zip(is_new)
            .filter(|(_, is_new)| *is_new)
            .map(|(event, _)| Content::Event(event));
        let repeats = repeats.into_iter().map(Content::Repeated);
        self.append(import, new.chain(repeats).chain(notes)).map(|()| counts)
    }

    /// Fails if an event closes a month that already has a different closing.
    pub fn check_closings(&self, events: &[Event]) -> Result<()> {
        for event in events {
            let Body::Closing(closing) = &event.body else { continue };
            let offered = ClosingPart::of(closing, event.as_of.unwrap_or(0));
            let standing = self.store.closing_parts(&event.cluster, closing)?;
            let mut rivals =
                standing.iter().filter(|part| part.conflicts_with(&offered)).peekable();
            if rivals.peek().is_some() {
                let describe = |part: &ClosingPart| {
                    let amount = Money::from_millionths(part.amount_millionths);
                    let extent = if standing.len() > 1 { " in its first lines" } else { "" };
                    format!(
                        "by {} on {}, for {amount}{extent}",
                        part.author,
                        format_utc(part.closed_at)
                    )
                };
                return Err(LedgerError::ClosedOtherwise {
                    month: format!("{} of {}", closing.month, event.cluster),
                    here: rivals.min_by_key(|part| part.part).map(describe).unwrap_or_default(),
                    there: describe(&offered),
                });
            }
        }
        Ok(())
    }

    /// Returns whether each event is new, and the journal entries of other imports that the rest
    /// repeat. Snapshots and notices (see `Event::is_passing`) are not looked up in the journal,
    /// since the store removes their duplicates itself.
    fn find_new_events(
        &self,
        import: Option<u32>,
        events: &[Event],
    ) -> Result<(Vec<bool>, Vec<Extent>)> {
        let lasting = events.iter().filter(|event| !event.is_passing());
        let (mut extents, renames) = (Vec::new(), self.store.cluster_renames()?);
        for (cluster, events) in lasting.into_group_map_by(|event| renames.of(&event.cluster)) {
            extents.extend(self.places_of_copies(cluster, &events)?);
        }
        let entries = knowledge::read(self.journal.reader(), extents)?;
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
                repeats
                    .extend((import_number.is_some() && import_number != import).then_some(extent));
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

    /// Where in the journal a copy of any of a cluster's `events` would be.
    fn places_of_copies(&self, cluster: &str, events: &[&Event]) -> Result<Vec<Extent>> {
        let (of_jobs, of_site): (Vec<&Event>, Vec<&Event>) =
            events.iter().partition(|it| key_of(it) != JobKey::SITE);
        let keys = of_jobs.iter().map(|event| key_of(event)).dedup().collect_vec();
        let mut open = Vec::new();
        if self.projected > 0 && !keys.is_empty() {
            open = family::open_families(&self.store, cluster, (&keys, self.projected), |_| true)?;
        }
        open.retain(|family| {
            let seal = family.seal.as_ref().filter(|seal| !seal.is_empty());
            let mut own = of_jobs.iter().filter(|event| family.keys.contains(&key_of(event)));
            seal.is_none_or(|seal| !own.any(|event| seal.may_cover(event)))
        });
        let spans = self.store.spans(cluster, &family::keys_beside(&open, &keys), 0)?;
        let mut extents = spans.into_iter().map(|span| span.extent).collect_vec();
        extents.extend(open.into_iter().flat_map(|family| family.extents));
        if !of_site.is_empty() {
            let times = of_site.iter().map(|event| event.as_of.unwrap_or(0)).unique().collect_vec();
            extents.extend(self.store.site_spans_at(cluster, &times)?);
        }
        Ok(extents)
    }
}

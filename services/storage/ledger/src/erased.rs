//! Keeping what was erased from coming back.

use foldhash::HashSet;
use itertools::Itertools;
use sledger_erasure::{Person, Rules};
use sledger_events::{Additions, Body, Content, Event};
use sledger_journal::Reader;
use sledger_normalizer::Corrections;
use sledger_query::Query;
use sledger_store::Store;

use crate::{Result, Writer, knowledge};

pub fn erasures_in(store: &Store, journal: &Reader) -> Result<Vec<Event>> {
    let entries = knowledge::read(journal, store.erasures()?)?;
    Ok(entries.iter().filter_map(|(_, entry)| knowledge::event_of(entry)).cloned().collect())
}

pub fn rules_of(events: &[Event], query: Query<'_>, corrections: &Corrections) -> Result<Rules> {
    let erasures = events.iter().filter_map(Event::erasure);
    let mut rules = Rules::of(erasures.clone());
    let named = erasures.filter(|it| it.text_before.is_none()).flat_map(|it| &it.people);
    let pseudonyms = named.map(|it| it.pseudonym.as_str()).collect_vec();
    if !pseudonyms.is_empty() {
        rules.jobs = query.jobs_of(&rules.people, &pseudonyms)?;
    }
    if !rules.people.is_empty() {
        rules.people.tell_apart_from(query.logins()?);
    }
    for issued in corrections.all() {
        rules.attributes.learn(
            &issued.correction.action,
            (&issued.cluster, Some(issued.issued_at)),
            &rules.people,
        );
    }
    rules.clusters = query.cluster_names()?.iter().map(ToString::to_string).collect();
    rules.cluster_names = corrections.cluster_names().clone();
    Ok(rules)
}

/// Adds the jobs that are in the journal, and not in the store.
pub fn learn_uncounted_jobs(rules: &mut Rules, query: Query<'_>, journal: &Reader) -> Result<()> {
    const EXTENTS_AT_ONCE: usize = 10_000;
    if rules.people.is_empty() {
        return Ok(());
    }
    for (cluster, text) in query.rejected_jobs()? {
        rules.learn_from_rejected(&cluster, &text);
    }
    for extents in query.retracted_jobs()?.chunks(EXTENTS_AT_ONCE) {
        let entries = knowledge::read(journal, extents.to_vec())?;
        let events = entries.iter().filter_map(|(_, entry)| knowledge::event_of(entry));
        rules.learn(&events.cloned().collect_vec());
    }
    Ok(())
}

impl Writer {
    pub fn erasures(&self) -> &[Event] {
        &self.erasures
    }

    /// Removes from `additions` all that the ledger's erasures would have. An erasure is itself
    /// never an addition, since it must not be on record before it has been made.
    pub fn erase_in(&mut self, Additions { events, notes }: &mut Additions) -> Result<()> {
        events.retain(|event| !matches!(event.body, Body::Erasure(_)));
        if self.erasures.is_empty() || events.is_empty() && !notes.iter().any(has_text) {
            return Ok(());
        }
        let names = self.corrections().cluster_names().clone();
        let mut rules = match self.erasure_rules.take().filter(|it| it.cluster_names == names) {
            Some(rules) => rules,
            None => rules_of(&self.erasures, self.query(), self.corrections())?,
        };
        rules.learn(events);
        let clusters = events.iter().map(|it| &it.cluster).unique().collect_vec();
        for note in &*notes {
            if let Content::Rejected(row) = note {
                clusters.iter().for_each(|cluster| rules.learn_from_rejected(cluster, &row.text));
            }
        }
        // An older copy of a correction has what the ledger may no longer know to be personal.
        let changed = self.corrections().all().iter().filter(|it| it.correction.kept_id.is_some());
        let changed: HashSet<&str> = changed.map(|it| it.id.as_str()).collect();
        events.retain(|it| {
            !matches!(it.body, Body::Correction(_)) || !changed.contains(&*it.short_id())
        });
        let mut outcome = Ok(());
        let mut tenure_of = |login: &str, person: &Person| {
            self.query()
                .tenure(login, person)
                .map_err(|error| outcome = Err(error))
                .unwrap_or_default()
        };
        let mut eraser = rules.eraser(&mut tenure_of);
        events.iter_mut().for_each(|event| eraser.erase_event(event));
        notes.iter_mut().for_each(|note| eraser.erase(note, self.now));
        events.append(&mut eraser.consequences);
        drop(eraser);
        self.erasure_rules = Some(rules);
        Ok(outcome?)
    }
}

fn has_text(note: &Content) -> bool {
    matches!(note, Content::Rejected(_) | Content::Quarantined(_) | Content::ImportStarted(_))
}

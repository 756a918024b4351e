//! Reading a ledger.

use std::collections::HashMap;
use std::path::Path;

use sledger_billing::ClosingPart;
use sledger_events::{Action, Body, Event, JobKey, Rosters};
use sledger_journal::{JournalError, Manifest, Position, Reader};
use sledger_normalizer::{Corrections, Job, normalize};
use sledger_query::{Query, Viewer};
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Access, Link, Store};

use crate::folder::{Folder, Lock, Mode};
use crate::knowledge::{self, Knowledge, event_of};
use crate::writer::must_exist;
use crate::{LedgerError, Progress, Result, Writer, family};

/// A ledger whose store is up to date, and stays so while this is held.
pub struct Ledger {
    store: Store,
    /// Set if the store shows only what one user may see.
    viewer: Option<Viewer>,
    folder: Folder,
    manifest: Manifest,
    /// `None` in a server, and for a snapshot.
    lock: Option<Lock>,
}

/// An event, and how it reached the ledger.
pub struct Sighting {
    pub event: Event,
    pub received_at: UnixSeconds,
    pub import_number: Option<u32>,
    pub is_retracted: bool,
}

/// All that the ledger holds about some jobs.
pub struct History {
    cluster: String,
    knowledge: Knowledge,
    heartbeats: Vec<Event>,
    links: Vec<Link>,
    pub families: Vec<Vec<Sighting>>,
}

impl Ledger {
    pub fn open(dir: &Path, progress: &Progress) -> Result<Self> {
        must_exist(dir)?;
        // Opening a ledger for writing repairs it. Nothing is appended, so the time can be 0.
        let mend = || Writer::open(dir, 0, progress)?.close();
        let mut has_caught_up = false;
        loop {
            match Self::open_if_current(dir) {
                Ok(Some(ledger)) if has_caught_up || !ledger.has_interrupted_write() => {
                    return Ok(ledger);
                }
                Ok(Some(ledger)) => {
                    drop(ledger);
                    mend().unwrap_or_else(|error| {
                        tracing::warn!(
                            "an interrupted write could not be recovered. This answer leaves it out, but it may take effect when the ledger is next written to: {error}"
                        )
                    });
                }
                Err(LedgerError::Store(_)) if !has_caught_up => mend()?,
                Ok(None) => mend()?,
                Err(error) => return Err(error),
            }
            has_caught_up = true;
        }
    }

    /// Whether a writer was killed after writing blocks that the manifest does not list yet. The
    /// next writer will keep the complete ones, so a reader must not answer without them.
    fn has_interrupted_write(&self) -> bool {
        self.manifest.is_behind(&self.folder.journal()) || self.folder.next_journal().exists()
    }

    fn open_if_current(dir: &Path) -> Result<Option<Self>> {
        let folder = Folder::new(dir);
        let lock = folder.lock_store(Mode::Shared)?;
        let Some(manifest) = Manifest::load(&folder.journal())? else { return Ok(None) };
        let store = Store::open(&folder.store(), Access::Read)?;
        let is_current = store.position_in(&manifest.id)? == Some(manifest.end());
        Ok(is_current.then(|| Self { store, viewer: None, folder, manifest, lock: Some(lock) }))
    }

    /// Reads a copy of the store that the ledger's server has made.
    pub fn open_snapshot(dir: &Path, name: &str) -> Result<Self> {
        Self::with_store(dir, Store::open(&Folder::new(dir).snapshots().join(name), Access::Read)?)
    }

    /// `store` must be frozen or read-only, so that the manifest is not behind it.
    pub(crate) fn with_store(dir: &Path, store: Store) -> Result<Self> {
        let folder = Folder::new(dir);
        let manifest = folder.manifest()?;
        Ok(Self { store, viewer: None, folder, manifest, lock: None })
    }

    pub(crate) fn seen_by(self, viewer: Viewer) -> Self {
        Self { viewer: Some(viewer), ..self }
    }

    pub fn query(&self) -> Query<'_> {
        Query::of(&self.store).seen_by(self.viewer.as_ref())
    }

    /// Skips closing the store, which takes a tenth of a short command's time. Call it only when
    /// the process is about to end.
    pub fn leave_open(self) {
        if self.lock.is_some() {
            std::mem::forget(self.store);
        }
    }

    /// No other ledger has it, and no erasure changes it.
    pub fn id(&self) -> &str {
        self.manifest.lineage()
    }

    pub fn journal_bytes(&self) -> u64 {
        self.manifest.total_bytes()
    }

    pub fn store_bytes(&self) -> u64 {
        self.folder.store().metadata().map_or(0, |file| file.len())
    }

    fn journal(&self) -> Result<Reader> {
        if self.store.state()?.journal_id != self.manifest.id {
            return Err(JournalError::Rewritten.into());
        }
        Ok(Reader::open(&self.folder.journal(), &self.manifest)?)
    }

    fn knowledge(&self) -> Result<(Reader, Knowledge)> {
        Ok((self.journal()?, Knowledge::load(&self.store, Position::MAX)?))
    }

    pub fn erasures(&self) -> Result<Vec<Event>> {
        crate::erased::erasures_in(&self.store, &self.journal()?)
    }

    pub fn corrections(&self) -> Result<Corrections> {
        Ok(self.knowledge()?.1.corrections)
    }

    /// Every event that still counts, a batch at a time, to be merged into another ledger.
    /// Retractions are left out: they have already been applied, and their import numbers would
    /// mean other imports there. Corrections and closings are kept even if their import was
    /// retracted.
    pub fn into_events(self) -> Result<impl FnMut() -> Result<Option<Vec<Event>>> + Send> {
        let ((journal, knowledge), mut position) = (self.knowledge()?, 0);
        let is_retraction = |event: &Event| matches!(&event.body, Body::Correction(correction) if matches!(correction.action, Action::Retract(_)));
        let (mut first_closings, mut rosters) = (HashMap::new(), Rosters::default());
        Ok(move || {
            if position >= journal.end() {
                let last = rosters.pop().map(|roster| {
                    knowledge.stands(roster.import_number).then(|| roster.into_event())
                });
                return Ok(last.map(Vec::from_iter));
            }
            let entries = journal.read_on(&mut position)?.into_iter().flatten();
            let standing = entries.filter_map(|(extent, entry)| {
                let (is_repeated, received_at) = (knowledge.is_repeated(extent), entry.received_at);
                let (mut event, import_number) = rosters.event_in(entry)?;
                // The other ledger will not know when it first arrived.
                if !matches!(event.body, Body::Heartbeat(_)) {
                    sledger_normalizer::limit_to_arrival(&mut event, received_at);
                }
                (knowledge.stands(import_number) || is_repeated || event.is_decision())
                    .then_some(event)
            });
            let mut is_outranked = |event: &Event| {
                let Body::Closing(closing) = &event.body else { return false };
                let part = ClosingPart::of(closing, event.as_of.unwrap_or(0));
                let first = first_closings.entry((
                    event.cluster.clone(),
                    closing.month.clone(),
                    closing.revision,
                ));
                first.or_insert_with(|| part.clone()).conflicts_with(&part)
            };
            Ok(Some(
                standing.filter(|event| !is_retraction(event) && !is_outranked(event)).collect(),
            ))
        })
    }

    /// The events of the jobs that have `keys`, including those of retracted imports.
    pub fn history(&self, cluster: &str, keys: &[JobKey]) -> Result<History> {
        let (journal, knowledge) = self.knowledge()?;
        let (mut families, mut heartbeats, mut links) = (Vec::new(), Vec::new(), Vec::new());
        let mut found = family::whole_families(&self.store, cluster, keys)?;
        family::add_listings(&mut found, &self.store, (cluster, 0), &knowledge)?;
        for family in found {
            let mut entries = knowledge::read(&journal, family.extents)?;
            knowledge.reread(std::slice::from_mut(&mut entries));
            let sightings = entries.iter().filter_map(|(extent, entry)| {
                Some(Sighting {
                    event: event_of(entry)?.clone(),
                    received_at: entry.received_at,
                    import_number: entry.import_number,
                    is_retracted: !knowledge.counts(*extent, entry),
                })
            });
            families
                .extend(Some(sightings.collect::<Vec<_>>()).filter(|family| !family.is_empty()));
            heartbeats.extend(family.listings.iter().map(|listed| listed.event(cluster)));
            links.extend(family.links);
        }
        Ok(History { cluster: cluster.to_owned(), knowledge, heartbeats, links, families })
    }
}

impl History {
    pub fn corrections(&self) -> &Corrections {
        &self.knowledge.corrections
    }

    pub fn cluster(&self) -> &str {
        &self.cluster
    }

    /// Normalizes one of `families`. The result is one job, unless a retraction has removed all its
    /// events or has cut the link between two ids.
    pub fn normalize<'a>(&'a self, sightings: &'a [Sighting]) -> Vec<Job<'a>> {
        let events = sightings.iter().filter(|seen| !seen.is_retracted).map(|seen| &seen.event);
        let site = self.knowledge.sites.get(&self.cluster);
        family::regroup(events, &self.heartbeats, &self.links)
            .into_iter()
            .map(|(_, events)| normalize(events, site))
            .collect()
    }
}

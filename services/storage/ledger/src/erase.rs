//! Rewriting a ledger without what some erasures remove.
//!
//! A second journal and its store are built beside the first. One exchange of the two journals' folders
//! then makes the erasure. Whoever next opens the ledger finishes what a kill has left, on either side of that.

use std::collections::BTreeSet;

use sledger_erasure::{Person, Rules, Tenure, raw};
use sledger_events::{Content, Event, Extent, JournalEntry};
use sledger_journal::{Block, Manifest, Reader, Rewrite};
use sledger_query::{Query, Totals};
use sledger_store::{Access, Store};

use crate::folder::{self, Folder, Mode};
use crate::{LedgerError, Progress, Result, Writer, erased, replay};

/// The second journal and store. Dropping it removes them.
pub(crate) struct Draft<'a> {
    erasures: Vec<Event>,
    rules: Rules,
    /// The messages that are still in quarantine, up to where the first journal then ended.
    held: (BTreeSet<Extent>, u64),
    rewrite: Rewrite,
    store: Store,
    progress: &'a Progress,
    leftovers: Leftovers<'a>,
}

struct Leftovers<'a>(&'a Folder);

impl Drop for Leftovers<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.discard_draft() {
            tracing::warn!(
                "what an erasure has left will be removed when the ledger is next opened: {error}"
            );
        }
    }
}

impl<'a> Draft<'a> {
    /// `None` if the ledger has all of `erasures` already.
    pub fn begin(
        writer: &mut Writer,
        mut erasures: Vec<Event>,
        folder: &'a Folder,
        progress: &'a Progress,
    ) -> Result<Option<Self>> {
        // A later erasure may have changed its author, its reason and its pseudonyms.
        let outline = |event: &Event| {
            let erasure = event.erasure()?;
            let digests: Vec<_> = erasure.people.iter().map(|it| it.digests.clone()).collect();
            Some((event.as_of, erasure.text_before, digests))
        };
        let is_same = |a: &Event, b: &Event| outline(a) == outline(b);
        erasures.retain(|new| {
            new.erasure().is_some() && !writer.erasures().iter().any(|old| is_same(old, new))
        });
        if erasures.is_empty() {
            return Ok(None);
        }
        writer.project()?;
        folder.discard_draft()?;
        let (leftovers, manifest) = (Leftovers(folder), writer.journal.manifest());
        let mut rewrite = Rewrite::begin(manifest, &folder.next_journal())?;
        let mut rules = erased::rules_of(&erasures, writer.query(), writer.corrections())?;
        erased::learn_uncounted_jobs(&mut rules, writer.query(), writer.journal.reader())?;
        let own: Vec<_> = writer.erasures().iter().filter_map(Event::erasure).collect();
        erasures
            .iter()
            .filter_map(Event::erasure)
            .for_each(|new| rules.people.take_over(&own, new));
        Ok(Some(Self {
            rules,
            held: (writer.store.quarantined(None)?.into_iter().collect(), manifest.end()),
            store: Store::create(&folder.next_store(), &rewrite.commit()?.id, Access::Write)?,
            erasures,
            rewrite,
            progress,
            leftovers,
        }))
    }

    /// Takes in the part of the first journal that `manifest` covers. That can go on growing.
    pub fn catch_up(&mut self, manifest: &Manifest) -> Result<()> {
        let (folder, rules, (held, held_before)) = (self.leftovers.0, &self.rules, &self.held);
        let source = Reader::open(&folder.journal(), manifest)?;
        let change = |block: &mut Block| {
            let mut tenure_of = |_: &str, _: &Person| Tenure::default();
            let mut eraser = rules.eraser(&mut tenure_of);
            for (extent, entry) in block {
                if let Content::Quarantined(message) = &mut entry.content
                    && extent.block < *held_before
                    && !held.contains(extent)
                {
                    raw::empty(message);
                }
                eraser.erase(&mut entry.content, entry.received_at);
            }
        };
        while let Some(done) = self.rewrite.advance(&source, change)? {
            self.progress.report("Rewriting the journal", done, manifest.total_bytes());
        }
        replay::catch_up(&self.store, &folder.next_journal(), self.rewrite.commit()?, self.progress)
    }

    /// `writer` has kept all others out since the last `catch_up`, and goes on with the new journal.
    pub fn commit(self, writer: &mut Writer) -> Result<()> {
        let Self { erasures, rules, rewrite, store, progress, leftovers, .. } = self;
        let (folder, mut tenure_of) = (leftovers.0, |_: &str, _: &Person| Tenure::default());
        let mut eraser = rules.eraser(&mut tenure_of);
        let entries = erasures.into_iter().map(|mut event| {
            eraser.erase_event(&mut event);
            JournalEntry {
                received_at: writer.now.max(event.as_of.unwrap_or(0)),
                import_number: None,
                content: Content::Event(event),
            }
        });
        let manifest = rewrite.finish(&entries.collect::<Vec<_>>())?;
        replay::catch_up(&store, &folder.next_journal(), &manifest, progress)?;
        store.close()?;
        // From here on, the folder that is left over shows that the erasure is not finished.
        std::mem::forget(leftovers);
        writer.adopt_next_journal()?;
        folder.discard_derived()?;
        folder.discard_draft()
    }

    /// Fails unless each account has the usage and the closed amounts that it had.
    pub fn check_against(&self, before: &Totals) -> Result<()> {
        let after = Query::of(&self.store).account_totals()?;
        let changed = before.symmetric_difference(&after).next();
        changed.map_or(Ok(()), |(what, _)| Err(LedgerError::ErasureChangesTotals(what.clone())))
    }
}

impl Writer {
    /// Makes those of `erasures` that the ledger lacks. It takes as long as a replay.
    pub fn erase(&mut self, erasures: Vec<Event>, progress: &Progress) -> Result<()> {
        let folder = self.folder.clone();
        let Some(mut draft) = Draft::begin(self, erasures, &folder, progress)? else {
            return Ok(());
        };
        draft.catch_up(self.journal.manifest())?;
        draft.check_against(&self.query().account_totals()?)?;
        draft.commit(self)
    }
}

/// For a caller that holds only `writer.lock`. It waits for readers only if there is something to finish.
pub(crate) fn lock_and_finish_interrupted(folder: &Folder) -> Result<()> {
    if !folder.next_journal().exists() {
        return Ok(());
    }
    let _lock = folder.lock_store(Mode::Exclusive)?;
    finish_interrupted(folder)
}

/// The caller holds both locks.
pub(crate) fn finish_interrupted(folder: &Folder) -> Result<()> {
    if !folder.next_journal().exists() {
        return Ok(());
    }
    let (manifest, store) = (folder.manifest()?, Store::open(&folder.store(), Access::Read));
    if !store.and_then(|it| it.state()).is_ok_and(|it| it.journal_id == manifest.id) {
        folder::remove_store(&folder.store())?;
    }
    folder.discard_derived()?;
    folder.discard_draft()
}

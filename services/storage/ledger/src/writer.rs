//! Writing to a ledger.

use std::path::Path;
use std::sync::Arc;

use sledger_erasure::Rules;
use sledger_events::{Content, Event, Extent, JournalEntry, Quarantined};
use sledger_journal::Position;
use sledger_normalizer::{Corrections, Sites};
use sledger_query::Query;
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Access, Changes, IndexRows, RecordBatch, SettledMonth, Store, StoreError};

use crate::folder::{self, Folder, Lock, Mode};
use crate::knowledge::{self, Knowledge};
use crate::project::{self, Projection};
use crate::{LedgerError, Progress, Result, erase, erased, heartbeats, supersede};

/// The one writer of a ledger. Readers in other processes wait until it is dropped.
///
/// What is appended is durable at once, and shows in the store after `project`. If `project` is
/// never called, the next command to open the ledger does it.
pub struct Writer {
    pub(crate) store: Store,
    pub(crate) journal: sledger_journal::Writer,
    /// The journal position that the store's rows reflect.
    pub(crate) projected: Position,
    /// The site facts and corrections as of that position.
    pub(crate) knowledge: Arc<Knowledge>,
    /// Those in the journal, and their rules once something has needed them.
    pub(crate) erasures: Vec<Event>,
    pub(crate) erasure_rules: Option<Rules>,
    pub(crate) folder: Folder,
    access: Access,
    in_transaction: bool,
    /// False once a change has failed, and the store's index may lack what the journal has.
    is_sound: bool,
    pub(crate) now: UnixSeconds,
    progress: Progress,
    _locks: [Lock; 2],
}

impl Writer {
    /// What is appended from here on is noted as received at `now`, if that is later.
    pub fn advance_clock(&mut self, now: UnixSeconds) {
        self.now = self.now.max(now);
    }

    /// Opens the ledger in `dir`, or starts one. What is appended is noted as received at `now`.
    pub fn create(dir: &Path, now: UnixSeconds, progress: &Progress) -> Result<Self> {
        Self::with_access(&Folder::new(dir), Access::Write, now, progress)
    }

    /// Opens a ledger that exists.
    pub fn open(dir: &Path, now: UnixSeconds, progress: &Progress) -> Result<Self> {
        must_exist(dir)?;
        Self::create(dir, now, progress)
    }

    pub(crate) fn with_access(
        folder: &Folder,
        access: Access,
        now: UnixSeconds,
        progress: &Progress,
    ) -> Result<Self> {
        let locks = [folder.lock_writer()?, folder.lock_store(Mode::Exclusive)?];
        let journal = sledger_journal::Writer::open(&folder.journal())?;
        erase::finish_interrupted(folder)?;
        let (store, projected) = open_store(folder, &journal, access, progress)?;
        let mut writer = Self {
            store,
            journal,
            projected,
            knowledge: Arc::default(),
            erasures: Vec::new(),
            erasure_rules: None,
            folder: folder.clone(),
            access,
            in_transaction: false,
            is_sound: true,
            now,
            progress: progress.clone(),
            _locks: locks,
        };
        writer.catch_up().map(|()| writer)
    }

    fn catch_up(&mut self) -> Result<()> {
        self.knowledge = Arc::new(Knowledge::load(&self.store, self.projected)?);
        if self.projected < self.journal.reader().end() {
            self.begin()?;
            project::index(&self.store, self.journal.reader(), self.projected, &self.progress)?;
        }
        self.erasures = erased::erasures_in(&self.store, self.journal.reader())?;
        self.erasure_rules = None;
        self.project()
    }

    /// Switches to the store that a replay built. Readers of the old one can finish.
    pub(crate) fn adopt_next_store(&mut self) -> Result<()> {
        self.adopt(|_| Ok(()))
    }

    /// Likewise, to the journal and the store that an erasure built.
    pub(crate) fn adopt_next_journal(&mut self) -> Result<()> {
        self.adopt(|writer| {
            writer.folder.exchange_journals()?;
            writer.journal = sledger_journal::Writer::open(&writer.folder.journal())?;
            Ok(())
        })
    }

    fn adopt(&mut self, switch_journals: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.project()?;
        self.change(|writer| {
            writer.store.retire()?;
            switch_journals(writer)?;
            writer.folder.swap_in_next_store()?;
            (writer.store, writer.projected) =
                open_store(&writer.folder, &writer.journal, writer.access, &writer.progress)?;
            Ok(())
        })?;
        self.catch_up().inspect_err(|_| self.is_sound = false)
    }

    pub fn query(&self) -> Query<'_> {
        Query::of(&self.store)
    }

    pub fn is_sound(&self) -> bool {
        self.is_sound
    }

    /// False after a failed change, and while an import has a transaction open between its turns.
    pub(crate) fn can_checkpoint(&self) -> bool {
        self.is_sound && !self.in_transaction
    }

    pub fn corrections(&self) -> &Corrections {
        &self.knowledge.corrections
    }

    pub fn sites(&self) -> &Sites {
        &self.knowledge.sites
    }

    /// The quarantined messages at the given places in the journal.
    pub fn quarantined(&self, places: &[Extent]) -> Result<Vec<(Extent, Quarantined)>> {
        let entries = knowledge::read(self.journal.reader(), places.to_vec())?;
        let messages = entries.into_iter().filter_map(|(place, entry)| match entry.content {
            Content::Quarantined(message) => Some((place, message)),
            _ => None,
        });
        Ok(messages.collect())
    }

    fn change<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !std::mem::replace(&mut self.is_sound, false) {
            return Err(LedgerError::Unsound);
        }
        change(self).inspect(|_| self.is_sound = true)
    }

    fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            self.store.begin()?;
        }
        Ok(())
    }

    pub(crate) fn append(
        &mut self,
        import_number: Option<u32>,
        contents: impl IntoIterator<Item = Content>,
    ) -> Result<()> {
        let entries = self.entries(import_number, contents);
        self.change(|writer| {
            writer.begin()?;
            writer.write(entries)?;
            Ok(writer.journal.commit()?)
        })
    }

    fn entries(
        &self,
        import_number: Option<u32>,
        contents: impl IntoIterator<Item = Content>,
    ) -> Vec<JournalEntry> {
        let entry = |content| JournalEntry { received_at: self.now, import_number, content };
        contents.into_iter().map(entry).collect()
    }

    /// Appends to the journal and to the index, and commits neither.
    fn write(&mut self, mut entries: Vec<JournalEntry>) -> Result<()> {
        heartbeats::shorten(&mut entries, &self.store, self.journal.start_of_current_file())?;
        let extents = self.journal.append(&entries)?;
        let renames = self.store.cluster_renames()?;
        Ok(self.store.add_to_index(&IndexRows::new(extents.into_iter().zip(&entries), &renames))?)
    }

    /// Appends batches of decisions, until `next` has no more. A kill leaves all of them or none.
    fn append_whole(
        &mut self,
        mut next: impl FnMut(Query<'_>) -> Result<Option<Vec<Event>>>,
    ) -> Result<()> {
        self.change(|writer| {
            writer.begin()?;
            writer.journal.begin_all_or_nothing()?;
            while let Some(events) = next(writer.query())? {
                writer.write(writer.entries(None, events.into_iter().map(Content::Event)))?;
            }
            Ok(writer.journal.commit()?)
        })
    }

    /// Records closings, whose parts `next` gives a few at a time. `settled` are the months that
    /// they leave with nothing to settle.
    pub fn add_closings(
        &mut self,
        next: impl FnMut(Query<'_>) -> Result<Option<Vec<Event>>>,
        settled: Vec<SettledMonth>,
    ) -> Result<()> {
        self.append_whole(next)?;
        self.change(|writer| {
            Ok(settled.into_iter().try_for_each(|it| writer.store.add_settled_month(it))?)
        })
    }

    fn projection(&self, note_usage: bool) -> Projection<'_> {
        Projection {
            store: &self.store,
            journal: self.journal.reader(),
            from: self.projected,
            before: &self.knowledge,
            note_usage,
            progress: &self.progress,
        }
    }

    fn commit(&mut self, knowledge: Arc<Knowledge>) -> Result<()> {
        (self.projected, self.in_transaction) = (self.journal.reader().end(), false);
        self.knowledge = knowledge;
        Ok(self.store.commit(self.projected)?)
    }

    /// Brings the store up to date with all that was appended.
    pub fn project(&mut self) -> Result<()> {
        self.change(|writer| match writer.in_transaction {
            true => writer.commit(writer.projection(false).run(&[])?.0),
            false => Ok(()),
        })
    }

    /// Records corrections, and gives their effect on each account's usage.
    pub fn correct(&mut self, corrections: Vec<Event>) -> Result<RecordBatch> {
        self.project()?;
        let mut corrections = Some(corrections);
        self.append_whole(|_| Ok(corrections.take()))?;
        self.change(|writer| {
            let (knowledge, _) = writer.projection(true).run(&[])?;
            let effect = writer.store.usage_changes()?;
            writer.commit(knowledge).map(|()| effect)
        })
    }

    /// Runs `inspect` on the store as it would be after `corrections`, and then rolls back.
    pub fn try_out<T>(
        &mut self,
        corrections: &[Event],
        inspect: impl FnOnce(Query<'_>, &Changes) -> T,
    ) -> Result<T> {
        self.project()?;
        self.change(|writer| {
            writer.begin()?;
            let (_, changes) = writer.projection(true).run(corrections)?;
            let seen = inspect(writer.query(), &changes);
            writer.in_transaction = false;
            writer.store.roll_back()?;
            Ok(seen)
        })
    }

    pub fn close(mut self) -> Result<()> {
        self.project()?;
        Ok(self.store.close()?)
    }
}

pub fn must_exist(dir: &Path) -> Result<()> {
    match Folder::new(dir).journal().try_exists() {
        Ok(true) => Ok(()),
        Ok(false) => Err(LedgerError::NotFound(dir.to_owned())),
        Err(error) => Err(crate::io_error(dir)(error)),
    }
}

/// Opens the store, and returns it with its journal position. A store that cannot be trusted is
/// rebuilt, or replaced by an empty one.
fn open_store(
    folder: &Folder,
    journal: &sledger_journal::Writer,
    access: Access,
    progress: &Progress,
) -> Result<(Store, Position)> {
    let (path, manifest) = (folder.store(), journal.manifest());
    if path.exists() {
        let opened = Store::open(&path, access).and_then(|store| Ok((store.state()?, store)));
        let reason = match opened {
            Ok((state, store)) if supersede::is_foreign(&state, manifest) => {
                drop(store);
                supersede::after_restore(folder, manifest, progress)?;
                return Ok((Store::open(&path, access)?, manifest.end()));
            }
            Ok((state, store)) if state.has_our_rules() => return Ok((store, state.position)),
            Ok((state, store)) if state.position > 0 => {
                drop(store);
                supersede::after_upgrade(folder, &manifest.cut_at(state.position), progress)?;
                return Ok((Store::open(&path, access)?, state.position));
            }
            Ok(_) => "another version of sledger created the store".to_owned(),
            Err(error @ StoreError::InUse(_)) => return Err(error.into()),
            Err(error) => error.to_string(),
        };
        tracing::warn!("rebuilding the store from the journal: {reason}");
    }
    folder::remove_store(&path)?;
    Ok((Store::create(&path, &manifest.id, access)?, 0))
}

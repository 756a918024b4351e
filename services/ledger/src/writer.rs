//! Writing to a ledger.

use std::path::Path;

use sledger_events::{Content, Event, JournalEntry};
use sledger_journal::Position;
use sledger_normalizer::Corrections;
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Access, IndexRows, RecordBatch, Store, StoreError};

use crate::folder::{self, Folder, Lock, Mode};
use crate::knowledge::Knowledge;
use crate::project::{self, Projection};
use crate::{LedgerError, Progress, Result};

/// The one writer of a ledger. Readers wait until it is dropped.
///
/// What is appended is durable at once, and shows in the store after `project`. If that never
/// comes, the next command to open the ledger does it.
pub struct Writer<'a> {
    pub(crate) store: Store,
    pub(crate) journal: sledger_journal::Writer,
    /// The journal position that the store's rows reflect.
    projected: Position,
    in_transaction: bool,
    pub(crate) now: UnixSeconds,
    progress: Progress<'a>,
    _locks: [Lock; 2],
}

impl<'a> Writer<'a> {
    /// Opens the ledger in `dir`, or starts one. What is appended is noted as received at `now`.
    pub fn create(dir: &Path, now: UnixSeconds, progress: Progress<'a>) -> Result<Self> {
        let folder = Folder::new(dir);
        let locks = [folder.lock_writer()?, folder.lock_store(Mode::Exclusive)?];
        let journal = sledger_journal::Writer::open(&folder.journal())?;
        let (store, projected) = open_store(&folder, &journal)?;
        let mut writer =
            Self { store, journal, projected, in_transaction: false, now, progress, _locks: locks };
        if projected < writer.journal.reader().end() {
            writer.begin()?;
            project::index(&writer.store, writer.journal.reader(), projected, progress)?;
            writer.project()?;
        }
        Ok(writer)
    }

    /// Opens a ledger that exists.
    pub fn open(dir: &Path, now: UnixSeconds, progress: Progress<'a>) -> Result<Self> {
        must_exist(dir)?;
        Self::create(dir, now, progress)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn corrections(&self) -> Result<Corrections> {
        Ok(self.knowledge()?.corrections)
    }

    pub(crate) fn knowledge(&self) -> Result<Knowledge> {
        Knowledge::load(&self.store, self.journal.reader(), Position::MAX, &[])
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
        self.begin()?;
        let entry = |content| JournalEntry { received_at: self.now, import_number, content };
        let entries: Vec<JournalEntry> = contents.into_iter().map(entry).collect();
        let extents = self.journal.append(&entries)?;
        self.journal.commit()?;
        Ok(self.store.add_to_index(&IndexRows::new(extents.into_iter().zip(&entries)))?)
    }

    fn projection(&self, note_usage: bool) -> Projection<'_> {
        let (store, journal) = (&self.store, self.journal.reader());
        Projection { store, journal, from: self.projected, note_usage, progress: self.progress }
    }

    fn commit(&mut self) -> Result<()> {
        (self.projected, self.in_transaction) = (self.journal.reader().end(), false);
        Ok(self.store.commit(self.projected)?)
    }

    /// Brings the store up to date with all that was appended.
    pub fn project(&mut self) -> Result<()> {
        self.begin()?;
        self.projection(false).run(&[])?;
        self.commit()
    }

    /// Records corrections, and gives their effect on each account's usage. With `dry_run`, it
    /// gives the effect and records nothing.
    pub fn correct(&mut self, corrections: Vec<Event>, dry_run: bool) -> Result<RecordBatch> {
        if self.in_transaction {
            self.project()?;
        }
        self.begin()?;
        if dry_run {
            self.projection(true).run(&corrections)?;
        } else {
            self.append(None, corrections.into_iter().map(Content::Event))?;
            self.projection(true).run(&[])?;
        }
        let effect = self.store.usage_changes()?;
        if dry_run {
            self.in_transaction = false;
            self.store.roll_back()?;
        } else {
            self.commit()?;
        }
        Ok(effect)
    }

    pub fn close(mut self) -> Result<()> {
        if self.in_transaction {
            self.project()?;
        }
        Ok(self.store.close()?)
    }
}

pub(crate) fn must_exist(dir: &Path) -> Result<()> {
    match Folder::new(dir).journal().try_exists() {
        Ok(true) => Ok(()),
        Ok(false) => Err(LedgerError::NotFound(dir.to_owned())),
        Err(error) => Err(crate::io_error(dir)(error)),
    }
}

/// The store and its position; an empty one if what was there cannot be trusted.
fn open_store(folder: &Folder, journal: &sledger_journal::Writer) -> Result<(Store, Position)> {
    let (path, manifest) = (folder.store(), journal.manifest());
    if path.exists() {
        let opened = Store::open(&path, Access::Write)
            .and_then(|store| Ok((store.position_in(&manifest.id)?, store)));
        let reason = match opened {
            Ok((Some(position), store)) if position <= manifest.end() => {
                return Ok((store, position));
            }
            Ok((Some(_), _)) => {
                "it holds more than the journal does, as after restoring an older journal"
                    .to_owned()
            }
            Ok((None, _)) => "it was built by another version, or from another journal".to_owned(),
            Err(error @ StoreError::InUse(_)) => return Err(error.into()),
            Err(error) => error.to_string(),
        };
        tracing::warn!("rebuilding the store from the journal: {reason}");
    }
    folder::remove_store(&path)?;
    Ok((Store::create(&path, &manifest.id)?, 0))
}

//! Rebuilding a store from nothing but the journal.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sledger_journal::{Manifest, Position, Reader};
use sledger_query::{Comparison, Query};
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Access, Store};

use crate::folder::{self, Folder, Mode};
use crate::knowledge::Knowledge;
use crate::project::{self, Projection};
use crate::writer::must_exist;
use crate::{LedgerError, Progress, Result, supersede};

#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// Use only what the ledger had received by then. Needs `into` or `dry_run`.
    pub until: Option<UnixSeconds>,
    /// Make a second ledger there, and leave this one alone.
    pub into: Option<PathBuf>,
    pub dry_run: bool,
    /// Compare everything that the stores hold, and not only jobs, findings and usage.
    pub audit: bool,
}

/// Builds a new store beside the old one, and swaps it in by one rename.
///
/// Gives what differs from the old store, unless there is none that can be read.
pub fn replay(dir: &Path, options: &Replay, progress: &Progress) -> Result<Option<Comparison>> {
    must_exist(dir)?;
    let source = Folder::new(dir);
    let _lock = source.lock_writer()?;
    let journal = sledger_journal::Writer::open(&source.journal())?;
    crate::erase::lock_and_finish_interrupted(&source)?;
    rebuild(&source, journal.manifest(), &source.store(), options, progress, || {
        let _lock = source.lock_store(Mode::Exclusive)?;
        let old = Store::open(&source.store(), Access::Read).and_then(|old| old.state());
        if old.is_ok_and(|old| supersede::is_foreign(&old, journal.manifest())) {
            supersede::keep_old_store(&source, &[])?;
        }
        source.swap_in_next_store()
    })
}

/// As `replay` with `into`, for a ledger that a server is running on. It replays up to the position
/// of the snapshot `name`.
pub fn replay_snapshot(
    dir: &Path,
    name: &str,
    options: &Replay,
    progress: &Progress,
) -> Result<Option<Comparison>> {
    assert!(options.into.is_some() && !options.dry_run, "only the server writes in its folder");
    let source = Folder::new(dir);
    let (manifest, old) = (source.manifest()?, source.snapshots().join(name));
    let position = Store::open(&old, Access::Read)?.position_in(&manifest.id)?;
    rebuild(
        &source,
        &manifest.cut_at(position.unwrap_or(manifest.end())),
        &old,
        options,
        progress,
        || Ok(()),
    )
}

/// Replays the part of a journal that `manifest` covers, and compares the result with the store
/// `old`. `swap` is called if the new store is to replace the ledger's own.
pub(crate) fn rebuild(
    source: &Folder,
    manifest: &Manifest,
    old: &Path,
    options: &Replay,
    progress: &Progress,
    swap: impl FnOnce() -> Result<()>,
) -> Result<Option<Comparison>> {
    let journal = Reader::open(&source.journal(), manifest)?;
    let end = options.until.map_or(Ok(journal.end()), |until| position_after(&journal, until))?;
    let manifest = manifest.cut_at(end);
    let compare = |new: &Store| {
        let compared = old.exists().then(|| Query::of(new).compare_with(old, options.audit));
        compared.transpose().unwrap_or_else(|error| {
            tracing::warn!("the old store cannot be compared with the new: {error}");
            None
        })
    };
    let Some(into) = options.into.as_deref().filter(|_| !options.dry_run) else {
        let built = build(source, &manifest, progress, compare);
        if built.is_ok() && !options.dry_run && options.until.is_none() {
            swap()?;
        }
        return folder::remove_store(&source.next_store()).and(built);
    };
    if fs::read_dir(into).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(LedgerError::NotEmpty(into.to_owned()));
    }
    let target = Folder::new(into);
    let _locks = (target.lock_writer()?, target.lock_store(Mode::Exclusive)?);
    let manifest = Reader::open(&source.journal(), &manifest)?.copy(&target.journal())?;
    let comparison = build(&target, &manifest, progress, compare)?;
    target.swap_in_next_store().map(|()| comparison)
}

/// Builds the folder's next store, and lets `inspect` see it.
pub(crate) fn build<T>(
    folder: &Folder,
    manifest: &Manifest,
    progress: &Progress,
    inspect: impl FnOnce(&Store) -> T,
) -> Result<T> {
    folder::remove_store(&folder.next_store())?;
    let store = Store::create(&folder.next_store(), &manifest.id, Access::Write)?;
    catch_up(&store, &folder.journal(), manifest, progress)?;
    let found = inspect(&store);
    store.close()?;
    Ok(found)
}

/// Brings a store that nobody else has open up to the end of `manifest`.
pub(crate) fn catch_up(
    store: &Store,
    journal: &Path,
    manifest: &Manifest,
    progress: &Progress,
) -> Result<()> {
    let (journal, from) = (Reader::open(journal, manifest)?, store.state()?.position);
    let before = &Arc::new(Knowledge::load(store, from)?);
    store.begin()?;
    project::index(store, &journal, from, progress)?;
    Projection { store, journal: &journal, from, before, note_usage: false, progress }.run(&[])?;
    Ok(store.commit(journal.end())?)
}

/// The position of the first block that was received after `until`.
fn position_after(journal: &Reader, until: UnixSeconds) -> Result<Position> {
    let mut position = 0;
    while position < journal.end() {
        let blocks = journal.read_on(&mut position)?;
        let mut firsts = blocks.iter().filter_map(|block| block.first());
        if let Some((extent, _)) = firsts.find(|(_, entry)| entry.received_at > until) {
            return Ok(extent.block);
        }
    }
    Ok(position)
}

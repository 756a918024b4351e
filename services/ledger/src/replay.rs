//! Rebuilding a store from nothing but the journal.

use std::fs;
use std::path::{Path, PathBuf};

use sledger_journal::{Manifest, Position, Reader};
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Comparison, Store};

use crate::folder::{self, Folder};
use crate::project::{self, Projection};
use crate::writer::must_exist;
use crate::{LedgerError, Progress, Result, io_error};

#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// Use only what the ledger had received by then. Needs `into` or `dry_run`.
    pub until: Option<UnixSeconds>,
    /// Make a second ledger there, and leave this one alone.
    pub into: Option<PathBuf>,
    pub dry_run: bool,
}

/// Builds a new store beside the old one, and swaps it in by one rename.
///
/// Gives what differs from the old store, unless there is none that can be read.
pub fn replay(dir: &Path, options: &Replay, progress: Progress<'_>) -> Result<Option<Comparison>> {
    must_exist(dir)?;
    let source = Folder::new(dir);
    let _lock = source.lock_writer()?;
    let journal = sledger_journal::Writer::open(&source.journal())?;
    let end = match options.until {
        Some(until) => position_after(journal.reader(), until)?,
        None => journal.reader().end(),
    };
    let into = options.into.as_deref().filter(|_| !options.dry_run);
    let target = Folder::new(into.unwrap_or(dir));
    let mut manifest = journal.manifest().cut_at(end);
    let mut _target_lock = None;
    if let Some(into) = into {
        if fs::read_dir(into).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(LedgerError::NotEmpty(into.to_owned()));
        }
        _target_lock = Some(target.lock_writer()?);
        // A copy that was cut short must not pass for a ledger.
        let draft = target.journal().with_extension("draft");
        manifest = journal.copy(&manifest, &draft)?;
        fs::rename(&draft, target.journal()).map_err(io_error(&draft))?;
    }

    let built = build(&target, &manifest, &source.store(), progress);
    if built.is_ok() && !options.dry_run && (into.is_some() || options.until.is_none()) {
        target.swap_in_next_store()?;
    }
    folder::remove_store(&target.next_store())?;
    built
}

fn build(
    folder: &Folder,
    manifest: &Manifest,
    old: &Path,
    progress: Progress<'_>,
) -> Result<Option<Comparison>> {
    let journal = Reader::open(&folder.journal(), manifest)?;
    folder::remove_store(&folder.next_store())?;
    let store = Store::create(&folder.next_store(), &manifest.id)?;
    store.begin()?;
    project::index(&store, &journal, 0, progress)?;
    Projection { store: &store, journal: &journal, from: 0, note_usage: false, progress }
        .run(&[])?;
    store.commit(journal.end())?;
    let comparison =
        old.exists().then(|| store.compare_with(old)).transpose().unwrap_or_else(|error| {
            tracing::warn!("the old store cannot be compared with the new: {error}");
            None
        });
    store.close()?;
    Ok(comparison)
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

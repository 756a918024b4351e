//! Backing up a ledger, which is copying its journal.

use std::fs;
use std::path::Path;

use sledger_journal::{Manifest, Reader};

use crate::folder::Folder;
use crate::writer::must_exist;
use crate::{LedgerError, Progress, Result};

/// The journal's size in a backup, before and after.
pub struct Backup {
    pub held_bytes: u64,
    pub holds_bytes: u64,
}

/// Makes `into` a ledger with all that `dir` has acknowledged, and no store. Whoever writes to
/// `dir` meanwhile does not wait.
pub fn back_up(dir: &Path, into: &Path, progress: Progress) -> Result<Backup> {
    must_exist(dir)?;
    let (source, target) = (Folder::new(dir).journal(), Folder::new(into));
    let manifest = Manifest::load(&source)?.ok_or_else(|| LedgerError::NotFound(dir.to_owned()))?;
    let is_foreign = fs::read_dir(into).is_ok_and(|mut entries| entries.next().is_some())
        && !target.journal().exists()
        && !into.join("locks").exists();
    if is_foreign || fs::canonicalize(into).ok() == fs::canonicalize(dir).ok() {
        return Err(LedgerError::NotEmpty(into.to_owned()));
    }
    let _lock = target.lock_writer()?;
    let (journal, held) = (Reader::open(&source, &manifest)?, Manifest::load(&target.journal())?);
    journal.ensure_begins_with(&target.journal())?;

    // Damage must show now, and not on the day that the backup is needed.
    let mut checked = held.as_ref().map_or(0, Manifest::end);
    while checked < journal.end() {
        journal.read_on(&mut checked)?;
        progress("Checking the journal", journal.bytes_before(checked), manifest.total_bytes());
    }
    let holds_bytes = journal.copy(&target.journal())?.total_bytes();
    Ok(Backup { held_bytes: held.map_or(0, |held| held.total_bytes()), holds_bytes })
}

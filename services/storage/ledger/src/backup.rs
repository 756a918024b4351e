//! Checking a ledger's journal, and backing it up.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sledger_journal::{JournalError, Manifest, Position, Reader};

use crate::folder::{Folder, Mode};
use crate::writer::must_exist;
use crate::{LedgerError, Progress, Result, erase};

/// The journal's size in a backup, before and after.
pub struct Backup {
    pub held_bytes: u64,
    pub holds_bytes: u64,
}

/// Copies all that is committed to the journal in `dir` into the ledger `into`, without a store. It
/// does not block writers to `dir`.
pub fn back_up(dir: &Path, into: &Path, progress: &Progress) -> Result<Backup> {
    must_exist(dir)?;
    let (source, target) = (Folder::new(dir), Folder::new(into));
    let manifest = source.manifest()?;
    let is_foreign = fs::read_dir(into).is_ok_and(|mut entries| entries.next().is_some())
        && !target.journal().exists()
        && !into.join("locks").exists();
    if is_foreign || fs::canonicalize(into).ok() == fs::canonicalize(dir).ok() {
        return Err(LedgerError::NotEmpty(into.to_owned()));
    }
    let _lock = target.lock_writer()?;
    let journal = Reader::open(&source.journal(), &manifest)?;
    let held = Manifest::load(&target.journal())?;
    let is_outdated =
        |held: &Manifest| journal.was_erased_since(&Reader::open(&target.journal(), held)?);
    match (journal.ensure_begins_with(&target.journal()), &held) {
        (Err(JournalError::NotACopy(_)), Some(held)) if is_outdated(held)? => {
            return replace(&journal, &target, progress);
        }
        (outcome, _) => outcome?,
    }
    erase::lock_and_finish_interrupted(&target)?;

    // Check the journal first, so that damage is found now and not when the backup is needed.
    check(&journal, held.as_ref().map_or(0, Manifest::end), progress)?;
    let holds_bytes = journal.copy(&target.journal())?.total_bytes();
    Ok(Backup { held_bytes: held.map_or(0, |held| held.total_bytes()), holds_bytes })
}

/// Puts a new copy in the place of one that has what was erased.
fn replace(journal: &Reader, target: &Folder, progress: &Progress) -> Result<Backup> {
    check(journal, 0, progress)?;
    let _lock = target.lock_store(Mode::Exclusive)?;
    target.discard_draft()?;
    let holds_bytes = journal.copy(&target.next_journal())?.total_bytes();
    target.exchange_journals()?;
    erase::finish_interrupted(target)?;
    Ok(Backup { held_bytes: 0, holds_bytes })
}

/// The part of the journal whose blocks were all found whole, and a checksum of its bytes.
#[derive(Default, Serialize, Deserialize)]
struct Checked {
    end: Position,
    checksum: u32,
}

/// Fails if any committed block is damaged. Those that an earlier check decoded are only compared
/// with its checksum. It takes no lock.
pub fn check_journal(dir: &Path, progress: &Progress) -> Result<()> {
    must_exist(dir)?;
    let folder = Folder::new(dir);
    let journal = Reader::open(&folder.journal(), &folder.manifest()?)?;
    let noted =
        fs::read(folder.last_check()).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let mut earlier: Checked = noted.unwrap_or_default();
    if earlier.end > journal.end() || journal.checksum(0, 0..earlier.end)? != earlier.checksum {
        earlier = Checked::default();
    }
    let (end, checksum) =
        (journal.end(), journal.checksum(earlier.checksum, earlier.end..journal.end())?);
    check(&journal, earlier.end, progress)?;
    // Without the note, the next check only takes longer.
    let _ = serde_json::to_vec(&Checked { end, checksum })
        .map(|json| fs::write(folder.last_check(), json));
    Ok(())
}

fn check(journal: &Reader, mut from: Position, progress: &Progress) -> Result<()> {
    while from < journal.end() {
        journal.read_on(&mut from)?;
        let [done, all] = [from, journal.end()].map(|at| journal.bytes_before(at));
        progress.report("Checking the journal", done, all);
    }
    Ok(())
}

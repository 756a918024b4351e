//! Copying a journal while it is being written, and bringing such a copy up to date.
//!
//! A committed file never changes, so this needs no lock. A copy is always a prefix of its
//! original, and only grows. After an erasure, it is replaced as a whole.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::writer::new_id;
use crate::{JournalError, Manifest, Reader, Result, file_path, io_error};

impl Reader {
    /// Makes the journal in `dir`, or a new one, hold all that this reads. The caller keeps other
    /// writers out of `dir`, and has checked it with `ensure_begins_with`.
    pub fn copy(&self, dir: &Path) -> Result<Manifest> {
        // The copy gets its own id. The two journals may diverge later, so neither may accept the
        // other's store.
        let id = Manifest::load(dir)?.map_or_else(new_id, |known| Ok(known.id))?;
        let manifest = Manifest::new(id, self.files.iter().map(|file| file.length).collect());
        // A first copy that was cut short must not pass for a journal.
        let draft = if dir.exists() { dir.to_owned() } else { dir.with_extension("draft") };
        if draft != dir {
            let _ = fs::remove_dir_all(&draft);
            fs::create_dir_all(&draft).map_err(io_error(&draft))?;
        }
        for (number, file) in (1..).zip(&self.files) {
            let path = file_path(&draft, number);
            extend(&path, &file.file, file.length).map_err(io_error(&path))?;
        }
        manifest.save(&draft)?;
        let publish =
            || fs::rename(&draft, dir).and_then(|()| File::open(dir.join(".."))?.sync_all());
        publish().map(|()| manifest).map_err(io_error(dir))
    }

    /// Checks that the journal in `dir`, if there is one, is a prefix of this one.
    pub fn ensure_begins_with(&self, dir: &Path) -> Result<()> {
        for number in (1..).take_while(|&number| file_path(dir, number).exists()) {
            let path = file_path(dir, number);
            let is_prefix = match self.files.get(number - 1) {
                Some(file) => {
                    is_prefix_of(&path, &file.file, file.length).map_err(io_error(&path))?
                }
                None => false,
            };
            if !is_prefix {
                return Err(JournalError::NotACopy(path));
            }
        }
        Ok(())
    }
}

/// Whether the file `copy` is a prefix of the first `length` bytes of `original`.
fn is_prefix_of(copy: &Path, original: &File, length: u64) -> io::Result<bool> {
    const STEP: u64 = 1 << 20;
    let copy = File::open(copy)?;
    let copied = copy.metadata()?.len();
    for start in (0..copied.min(length)).step_by(STEP as usize) {
        let read = |file: &File| {
            let mut bytes = vec![0; STEP.min(copied.min(length) - start) as usize];
            file.read_exact_at(&mut bytes, start).map(|()| bytes)
        };
        if read(&copy)? != read(original)? {
            return Ok(false);
        }
    }
    Ok(copied <= length)
}

/// A new file gets its name only once it is whole.
fn extend(copy: &Path, mut from: &File, length: u64) -> io::Result<()> {
    let draft = if copy.exists() { copy.to_owned() } else { copy.with_extension("draft") };
    let mut to = File::options().write(true).create(true).truncate(draft != copy).open(&draft)?;
    let copied = from.seek(SeekFrom::Start(to.seek(SeekFrom::End(0))?))?;
    io::copy(&mut from.take(length - copied), &mut to)?;
    to.sync_all()?;
    fs::rename(draft, copy)
}

//! Appending to the journal, and recovering it after a kill.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sledger_events::{Extent, JournalEntry};

use crate::block::PackedBlock;
use crate::reader::JournalFile;
use crate::{JournalError, Manifest, Position, Reader, Result};
use crate::{damaged, file_path, header, io_error, manifest, position};

/// Small enough that fetching one job's events is cheap, and large enough to compress well.
const ENTRIES_PER_BLOCK: usize = 1024;
/// A file that has grown past this is left as it is for good, which suits backups.
const FILE_BYTES: u64 = 1 << 30;

/// The one writer of a journal. The caller keeps other processes out.
pub struct Writer {
    dir: PathBuf,
    manifest: Manifest,
    reader: Reader,
    last_file: File,
    file_bytes: u64,
}

impl Writer {
    /// Opens the journal in `dir`, or starts one. A torn tail is cut off.
    pub fn open(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir).map_err(io_error(dir))?;
        let known = Manifest::load(dir)?;
        let committed = known.as_ref().map_or(&[][..], |manifest| &manifest.committed_bytes);
        if !file_path(dir, 1).exists() {
            start_file(dir, 1)?;
        }
        let mut files = Vec::new();
        for number in (1..).take_while(|&number| file_path(dir, number).exists()) {
            let committed = committed.get(number - 1).copied().unwrap_or(0);
            if known
                .as_ref()
                .is_some_and(|it| it.is_tail_void && it.committed_bytes.len() == number)
            {
                cut_void_tail(&file_path(dir, number), committed)?;
            }
            // Without a manifest, a torn tail cannot be told from damage to what was acknowledged.
            files.push(recover(file_path(dir, number), committed, known.is_some())?);
        }
        let id = new_id()?;
        let mut writer = Self {
            dir: dir.to_owned(),
            manifest: known.unwrap_or(Manifest::new(id, Vec::new())),
            last_file: open_to_write(&file_path(dir, files.len()))?,
            reader: Reader { files },
            file_bytes: FILE_BYTES,
        };
        writer.commit()?;
        Ok(writer)
    }

    /// Starts a journal in the new folder `dir`, which is to take the place of `earlier`.
    pub(crate) fn succeeding(earlier: &Manifest, dir: &Path) -> Result<Self> {
        let mut writer = Self::open(dir)?;
        writer.manifest.id = format!("{}.{:.8}", earlier.lineage(), writer.manifest.id);
        writer.manifest.save(dir).map(|()| writer)
    }

    /// Appends one block to the file with that number, and gives its position.
    pub(crate) fn append_block(&mut self, number: usize, block: &PackedBlock) -> Result<Position> {
        while self.reader.files.len() < number {
            self.start_next_file()?;
        }
        let (tail, mut bytes) = (self.tail(), Vec::new());
        block.write(&tail.marker, &mut bytes);
        self.last_file.write_all_at(&bytes, tail.length).map_err(io_error(&tail.path))?;
        let at = position(number, tail.length);
        self.reader.files[number - 1].length += bytes.len() as u64;
        Ok(at)
    }

    /// Reads all that has been appended, committed or not.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Appends entries, and gives the place of each. They are durable only after `commit`.
    pub fn append(&mut self, entries: &[JournalEntry]) -> Result<Vec<Extent>> {
        if self.needs_next_file() {
            self.start_next_file()?;
        }
        let number = self.reader.files.len();
        let tail = self.tail();
        let blocks: io::Result<Vec<_>> =
            entries.par_chunks(ENTRIES_PER_BLOCK).map(PackedBlock::pack).collect();
        let (mut bytes, mut extents) = (Vec::new(), Vec::with_capacity(entries.len()));
        for (packed, ends) in blocks.map_err(io_error(&tail.path))?.into_iter().flatten() {
            let block = position(number, tail.length + bytes.len() as u64);
            let starts = [0].into_iter().chain(ends.iter().copied());
            extents.extend(starts.zip(&ends).map(|(start, &end)| Extent { block, start, end }));
            packed.write(&tail.marker, &mut bytes);
        }
        self.last_file.write_all_at(&bytes, tail.length).map_err(io_error(&tail.path))?;
        self.reader.files[number - 1].length += bytes.len() as u64;
        Ok(extents)
    }

    /// The position at which the file begins that the next entries will go into.
    pub fn start_of_current_file(&self) -> Position {
        position(self.reader.files.len() + usize::from(self.needs_next_file()), 0)
    }

    /// A file keeps the schema of the release that began it.
    fn needs_next_file(&self) -> bool {
        let is_due = self.tail().length > self.file_bytes || !self.tail().decoder.is_current();
        is_due && !self.manifest.is_tail_void
    }

    /// What is appended from here to the next `commit` counts whole or not at all.
    pub fn begin_all_or_nothing(&mut self) -> Result<()> {
        if self.needs_next_file() {
            self.start_next_file()?;
        }
        self.commit()?;
        self.manifest.is_tail_void = true;
        self.manifest.save(&self.dir)
    }

    /// Makes all that was appended durable.
    pub fn commit(&mut self) -> Result<()> {
        let lengths: Vec<u64> = self.reader.files.iter().map(|file| file.length).collect();
        if lengths != self.manifest.committed_bytes || self.manifest.is_tail_void {
            self.last_file.sync_data().map_err(io_error(&self.tail().path))?;
            let manifest =
                Manifest { committed_bytes: lengths, is_tail_void: false, ..self.manifest.clone() };
            manifest.save(&self.dir)?;
            self.manifest = manifest;
        }
        Ok(())
    }

    fn tail(&self) -> &JournalFile {
        self.reader.files.last().expect("an open journal has a file")
    }

    fn start_next_file(&mut self) -> Result<()> {
        self.commit()?;
        let number = self.reader.files.len() + 1;
        let length = start_file(&self.dir, number)?;
        let path = file_path(&self.dir, number);
        self.last_file = open_to_write(&path)?;
        self.reader.files.push(JournalFile::open(path, length)?);
        Ok(())
    }
}

pub(crate) fn new_id() -> Result<String> {
    Ok(format!("{:032x}", u128::from_be_bytes(random_marker()?)))
}

fn random_marker() -> Result<header::SyncMarker> {
    let mut marker = header::SyncMarker::default();
    getrandom::fill(&mut marker).map_err(|error| io_error(Path::new("getrandom"))(error.into()))?;
    Ok(marker)
}

/// Gives the length of the new file.
fn start_file(dir: &Path, number: usize) -> Result<u64> {
    let header = header::encode(&random_marker()?);
    manifest::write_whole(&file_path(dir, number), &header)?;
    Ok(header.len() as u64)
}

fn open_to_write(path: &Path) -> Result<File> {
    OpenOptions::new().write(true).open(path).map_err(io_error(path))
}

fn cut_void_tail(path: &Path, committed: u64) -> Result<()> {
    let file = open_to_write(path)?;
    if file.metadata().map_err(io_error(path))?.len() > committed {
        tracing::warn!("a closing or a correction was interrupted, and is not recorded");
        file.set_len(committed).map_err(io_error(path))?;
    }
    Ok(())
}

/// Opens a file, keeping the whole blocks that lie past its committed length.
fn recover(path: PathBuf, committed: u64, may_cut: bool) -> Result<JournalFile> {
    let length = fs::metadata(&path).map_err(io_error(&path))?.len();
    let mut file = JournalFile::open(path, length)?;
    let mut offset = committed.max(file.first_block);
    // If the manifest pointed into the middle of a block, everything after that would be cut off as
    // an interrupted write.
    if !file.has_marker_before(offset)? {
        let reason =
            "no block ends where manifest.json says. If the manifest is what is wrong, remove it";
        return Err(damaged(&file.path, offset, reason));
    }
    while offset < length {
        let whole = file.read_block(offset).and_then(|(block, next)| {
            block.unpack(offset, &file.decoder).map(|_| next).map_err(file.fault_at(offset))
        });
        match whole {
            Ok(next) => offset = next,
            Err(JournalError::Damaged { .. }) if may_cut => {
                let (torn, path) = (length - offset, file.path.display());
                tracing::warn!("cut {torn} bytes of an interrupted write off the end of {path}");
                open_to_write(&file.path)?.set_len(offset).map_err(io_error(&file.path))?;
                break;
            }
            Err(error) => return Err(error),
        }
    }
    file.length = offset;
    Ok(file)
}

#[cfg(test)]
mod tests;

//! Reading the journal: in order, or the entries at known places.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sledger_events::avro::Decoder;
use sledger_events::{Extent, JournalEntry};

use crate::block::{self, Block, PackedBlock};
use crate::header::{self, SyncMarker};
use crate::{JournalError, Manifest, Position, Result};
use crate::{damaged, file_number_and_offset, file_path, io_error, position};

pub(crate) struct JournalFile {
    pub path: PathBuf,
    pub file: File,
    pub marker: SyncMarker,
    pub decoder: Decoder<JournalEntry>,
    pub first_block: u64,
    /// How much of the file holds whole blocks.
    pub length: u64,
}

/// Reads a file from an offset without moving its cursor, so that threads can share it.
struct Cursor<'a> {
    file: &'a JournalFile,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = buffer.len().min(self.file.length.saturating_sub(self.offset) as usize);
        let count = self.file.file.read_at(&mut buffer[..room], self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl JournalFile {
    pub fn open(path: PathBuf, length: u64) -> Result<Self> {
        let file = File::open(&path).map_err(io_error(&path))?;
        let (marker, decoder, first_block) = header::read(&file, &path)?;
        Ok(Self { path, file, marker, decoder, first_block, length })
    }

    /// The block at `offset`, and the offset of the next.
    pub fn read_block(&self, offset: u64) -> Result<(PackedBlock, u64)> {
        let mut cursor = Cursor { file: self, offset };
        let packed = PackedBlock::read(&mut cursor, &self.marker).map_err(self.fault_at(offset))?;
        Ok((packed, cursor.offset))
    }

    pub fn has_marker_before(&self, offset: u64) -> Result<bool> {
        let mut found = SyncMarker::default();
        let at = offset - found.len() as u64;
        self.file.read_exact_at(&mut found, at).map_err(self.fault_at(at))?;
        Ok(found == self.marker)
    }

    pub fn fault_at(&self, offset: u64) -> impl Fn(io::Error) -> JournalError {
        move |error| match error.raw_os_error() {
            Some(_) => io_error(&self.path)(error),
            None => damaged(&self.path, offset, error),
        }
    }
}

pub struct Reader {
    pub(crate) files: Vec<JournalFile>,
}

impl Reader {
    /// Opens what `manifest` says is committed.
    pub fn open(dir: &Path, manifest: &Manifest) -> Result<Self> {
        let lengths = (1..).zip(&manifest.committed_bytes);
        let files =
            lengths.map(|(number, &length)| JournalFile::open(file_path(dir, number), length));
        let files = files.collect::<Result<_>>();
        match Manifest::load(dir)? {
            Some(present) if present.id != manifest.id => Err(JournalError::Rewritten),
            _ => Ok(Self { files: files? }),
        }
    }

    /// The position after the last block.
    pub fn end(&self) -> Position {
        position(self.files.len(), self.files.last().map_or(0, |file| file.length))
    }

    /// How many bytes lie before `at`.
    pub fn bytes_before(&self, at: Position) -> u64 {
        let (number, offset) = file_number_and_offset(at);
        self.files.iter().take(number.saturating_sub(1)).map(|file| file.length).sum::<u64>()
            + offset
    }

    /// Extends `checksum`, the CRC-32 of all bytes before `range`, over that range. It is many times
    /// quicker than decoding them.
    pub fn checksum(&self, checksum: u32, range: Range<Position>) -> Result<u32> {
        let (mut hasher, mut buffer) =
            (crc32fast::Hasher::new_with_initial(checksum), vec![0; 1 << 20]);
        for (number, file) in (1..).zip(&self.files) {
            let (start, end) = (position(number, 0), position(number, file.length));
            let [from, to] = [range.start, range.end].map(|at| at.clamp(start, end) - start);
            let mut input = Cursor { file, offset: from }.take(to - from);
            while let count @ 1.. = input.read(&mut buffer).map_err(io_error(&file.path))? {
                hasher.update(&buffer[..count]);
            }
        }
        Ok(hasher.finalize())
    }

    /// Decodes the next few blocks from `from` on, on all cores, and moves `from` past them.
    /// Gives none at the end.
    pub fn read_on(&self, from: &mut Position) -> Result<Vec<Block>> {
        const ENTRIES_AT_ONCE: i64 = 1 << 15;
        // One part of a closing or of a proof has thousands of lines.
        const COMPRESSED_BYTES_AT_ONCE: usize = 2 << 20;
        let (mut packed, mut entries, mut bytes) = (Vec::new(), 0_i64, 0);
        while *from < self.end() && entries < ENTRIES_AT_ONCE && bytes < COMPRESSED_BYTES_AT_ONCE {
            let (number, offset) = file_number_and_offset((*from).max(position(1, 0)));
            let file = &self.files[number - 1];
            let offset = offset.max(file.first_block);
            if offset >= file.length {
                *from = position(number + 1, 0).min(self.end());
                continue;
            }
            let (block, next) = file.read_block(offset)?;
            entries = entries.saturating_add(block.count);
            bytes += block.compressed_bytes();
            packed.push((file, number, offset, block));
            *from = position(number, next);
        }
        let unpacked = packed.par_iter().map(|(file, number, offset, block)| {
            block.unpack(position(*number, *offset), &file.decoder).map_err(file.fault_at(*offset))
        });
        unpacked.collect()
    }

    /// The entries of a block that is known to be there.
    pub(crate) fn block_at(&self, at: Position) -> Result<Block> {
        let (number, offset) = file_number_and_offset(at);
        let file = &self.files[number - 1];
        file.read_block(offset)?.0.unpack(at, &file.decoder).map_err(file.fault_at(offset))
    }

    /// Fetches each of `extents`, which are in order. Each block is read once.
    pub fn read_extents(&self, extents: &[Extent]) -> Result<Vec<Excerpt<'_>>> {
        let per_block = extents.par_chunk_by(|a, b| a.block == b.block).map(|extents| {
            let (number, offset) = file_number_and_offset(extents[0].block);
            let file = self.files.get(number.wrapping_sub(1)).ok_or_else(|| {
                damaged(Path::new("the journal"), offset, format!("it has no file {number}"))
            })?;
            let data = file.read_block(offset)?.0.decompress().map_err(file.fault_at(offset))?;
            let excerpts = extents.iter().map(|&extent| {
                let bytes =
                    data.get(extent.start as usize..extent.end as usize).ok_or_else(|| {
                        damaged(
                            &file.path,
                            offset,
                            "a block is shorter than the store's index says",
                        )
                    })?;
                Ok(Excerpt { file, extent, bytes: bytes.to_vec() })
            });
            excerpts.collect::<Result<Vec<_>>>()
        });
        Ok(per_block.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// Entries that are still encoded, and so a fifth of the size. Decoding them just before use keeps
/// them in the processor's cache.
pub struct Excerpt<'a> {
    file: &'a JournalFile,
    extent: Extent,
    bytes: Vec<u8>,
}

impl Excerpt<'_> {
    pub fn decode(&self) -> Result<Block> {
        let (_, offset) = file_number_and_offset(self.extent.block);
        block::decode(&self.bytes, self.extent, &self.file.decoder)
            .map_err(self.file.fault_at(offset))
    }
}

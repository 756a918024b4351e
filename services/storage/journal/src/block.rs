//! One block of an Avro container file: entry count, size, compressed entries and sync marker.

use std::io::{self, Read};

use integer_encoding::{VarInt, VarIntReader};
use sledger_events::avro::{Avro, Decoder};
use sledger_events::{Extent, JournalEntry};

use crate::Position;
use crate::header::SyncMarker;

/// The most that a block may hold, compressed or not. It bounds what damage can make us allocate.
const MAX_BYTES: usize = 256 << 20;
const ZSTD_LEVEL: i32 = 3;

/// A block's entries, each with the place where it lies.
pub type Block = Vec<(Extent, JournalEntry)>;

/// A block as it is on disk, less its marker.
pub(crate) struct PackedBlock {
    pub count: i64,
    compressed: Vec<u8>,
}

impl PackedBlock {
    /// Makes one block of `entries`, or several if they are large. Each comes with the offsets at
    /// which its entries end.
    pub fn pack(entries: &[JournalEntry]) -> io::Result<Vec<(Self, Vec<u32>)>> {
        const FULL_BYTES: usize = 4 << 20;
        let (mut blocks, mut data, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, left) in entries.iter().zip((0..entries.len()).rev()) {
            entry.encode(&mut data);
            ends.push(data.len() as u32);
            if left == 0 || data.len() >= FULL_BYTES {
                let block = Self { count: ends.len() as i64, compressed: compress(&data)? };
                blocks.push((block, std::mem::take(&mut ends)));
                data.clear();
            }
        }
        Ok(blocks)
    }

    /// Makes one block of all `entries`.
    pub fn pack_as_one(entries: &[JournalEntry]) -> io::Result<Self> {
        let mut data = Vec::new();
        entries.iter().for_each(|entry| entry.encode(&mut data));
        Ok(Self { count: entries.len() as i64, compressed: compress(&data)? })
    }

    pub fn compressed_bytes(&self) -> usize {
        self.compressed.len()
    }

    pub fn write(&self, marker: &SyncMarker, out: &mut Vec<u8>) {
        out.extend(self.count.encode_var_vec());
        out.extend((self.compressed.len() as i64).encode_var_vec());
        out.extend(&self.compressed);
        out.extend(marker);
    }

    pub fn read(input: &mut impl Read, marker: &SyncMarker) -> io::Result<Self> {
        let (count, size): (i64, i64) = (input.read_varint()?, input.read_varint()?);
        if count < 1 || !(1..=MAX_BYTES as i64).contains(&size) {
            return Err(invalid("a block has an impossible size"));
        }
        let mut compressed = vec![0; size as usize + marker.len()];
        input.read_exact(&mut compressed)?;
        if compressed.split_off(size as usize) != marker {
            return Err(invalid("a block does not end with the file's sync marker"));
        }
        Ok(Self { count, compressed })
    }

    /// The entries' bytes, once they have passed the checksum.
    pub fn decompress(&self) -> io::Result<Vec<u8>> {
        match zstd::zstd_safe::get_frame_content_size(&self.compressed) {
            Ok(Some(size)) if size <= MAX_BYTES as u64 => {
                zstd::bulk::decompress(&self.compressed, size as usize)
            }
            _ => Err(invalid("a block's compression header is unreadable")),
        }
    }

    pub fn unpack(&self, block: Position, decoder: &Decoder<JournalEntry>) -> io::Result<Block> {
        let data = self.decompress()?;
        let entries = decode(&data, Extent { block, start: 0, end: data.len() as u32 }, decoder)?;
        if entries.len() as i64 != self.count {
            return Err(invalid("a block does not hold as many entries as it says"));
        }
        Ok(entries)
    }
}

fn compress(data: &[u8]) -> io::Result<Vec<u8>> {
    if data.len() > MAX_BYTES / 2 {
        return Err(io::Error::other("an entry is too large for the journal (128 MiB at most)"));
    }
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress(data)
}

/// Decodes the entries in `rest`, which holds the bytes of `extent`.
pub(crate) fn decode(
    mut rest: &[u8],
    extent: Extent,
    decoder: &Decoder<JournalEntry>,
) -> io::Result<Block> {
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let start = extent.end - rest.len() as u32;
        let entry = decoder.decode(&mut rest).map_err(invalid)?;
        entries.push((Extent { start, end: extent.end - rest.len() as u32, ..extent }, entry));
    }
    Ok(entries)
}

fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.to_string())
}

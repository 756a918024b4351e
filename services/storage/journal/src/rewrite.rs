//! Making a second journal that has each entry of the first, changed.
//!
//! Each file and block has its counterpart, with as many entries. So a file still begins with whole
//! heartbeats, and an entry that refers to others can be made to refer to the same ones.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sledger_events::{Content, Extent, JournalEntry};

use crate::block::PackedBlock;
use crate::{
    Block, Manifest, Position, Reader, Result, Writer, damaged, file_number_and_offset, io_error,
};

pub struct Rewrite {
    dir: PathBuf,
    writer: Writer,
    /// How far the first journal has been read.
    done: Position,
    /// The new position of each block.
    moves: HashMap<Position, Position>,
    /// Where the entries of the block that was last referred to lie, in the old journal and in the new.
    referred: Vec<(Extent, Extent)>,
}

fn referred_to(entry: &mut JournalEntry) -> Option<&mut Extent> {
    match &mut entry.content {
        Content::Repeated(extent) | Content::Released(extent) => Some(extent),
        _ => None,
    }
}

impl Rewrite {
    /// `dir` is a new folder.
    pub fn begin(of: &Manifest, dir: &Path) -> Result<Self> {
        let (moves, referred) = Default::default();
        Ok(Self { dir: dir.into(), writer: Writer::succeeding(of, dir)?, done: 0, moves, referred })
    }

    /// Takes the next few blocks of `source`, and gives how many of its bytes are done. `None` at its end.
    pub fn advance(
        &mut self,
        source: &Reader,
        change: impl Fn(&mut Block) + Sync,
    ) -> Result<Option<u64>> {
        if self.done >= source.end() {
            return Ok(None);
        }
        let changed = source.read_on(&mut self.done)?.into_par_iter().map(|mut block| {
            change(&mut block);
            let (at, mut entries) =
                (block[0].0.block, block.into_iter().map(|it| it.1).collect::<Vec<_>>());
            // One that refers to another must wait until that has its place.
            let is_ready = entries.iter_mut().all(|it| referred_to(it).is_none());
            (at, is_ready.then(|| PackedBlock::pack_as_one(&entries)).ok_or(entries))
        });
        for (at, packed) in changed.collect::<Vec<_>>() {
            let packed = packed.or_else(|mut entries| {
                entries
                    .iter_mut()
                    .filter_map(referred_to)
                    .try_for_each(|it| self.follow(source, it))?;
                Result::Ok(PackedBlock::pack_as_one(&entries))
            });
            let (packed, number) =
                (packed?.map_err(io_error(&self.dir))?, file_number_and_offset(at).0);
            self.moves.insert(at, self.writer.append_block(number, &packed)?);
        }
        Ok(Some(source.bytes_before(self.done)))
    }

    fn follow(&mut self, source: &Reader, extent: &mut Extent) -> Result<()> {
        let stray = || damaged(&self.dir, 0, "an entry refers to one that is not before it");
        if self.referred.first().is_none_or(|(old, _)| old.block != extent.block) {
            let new =
                self.writer.reader().block_at(*self.moves.get(&extent.block).ok_or_else(stray)?)?;
            self.referred = source
                .block_at(extent.block)?
                .into_iter()
                .zip(new)
                .map(|(old, new)| (old.0, new.0))
                .collect();
        }
        let mut within =
            self.referred.iter().filter(|(old, _)| extent.contains(*old)).map(|it| it.1);
        let first = within.next().ok_or_else(stray)?;
        *extent = Extent { end: within.next_back().unwrap_or(first).end, ..first };
        Ok(())
    }

    /// Makes all that it has durable.
    pub fn commit(&mut self) -> Result<&Manifest> {
        self.writer.commit().map(|()| self.writer.manifest())
    }

    /// Adds entries that the first journal does not have.
    pub fn finish(mut self, entries: &[JournalEntry]) -> Result<Manifest> {
        self.writer.append(entries)?;
        self.commit().cloned()
    }
}

impl Reader {
    /// Whether `copy` is of this journal as it was before an erasure.
    pub fn was_erased_since(&self, copy: &Self) -> Result<bool> {
        let outline = |entry: &JournalEntry| {
            let event = if let Content::Event(event) = &entry.content { Some(event) } else { None };
            let about =
                event.map(|it| (std::mem::discriminant(&it.body), it.as_of, it.job().cloned()));
            (entry.received_at, entry.import_number, std::mem::discriminant(&entry.content), about)
        };
        let mut ours = self.entries();
        for theirs in copy.entries() {
            if ours.next().transpose()?.as_ref().map(outline) != Some(outline(&theirs?)) {
                return Ok(false);
            }
        }
        for later in ours {
            if matches!(later?.content, Content::Event(event) if event.erasure().is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn entries(&self) -> impl Iterator<Item = Result<JournalEntry>> {
        let mut at = 0;
        let batches = std::iter::from_fn(move || (at < self.end()).then(|| self.read_on(&mut at)));
        batches.flat_map(|blocks| match blocks {
            Ok(blocks) => blocks.into_iter().flatten().map(|it| Ok(it.1)).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

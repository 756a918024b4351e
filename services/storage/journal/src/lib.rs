//! The journal: standard Avro container files that are appended to, or else replaced as a whole.
//!
//! - Blocks are built in memory, compressed with a checksum and written whole.
//! - A manifest records how many bytes of each file are committed. Avro alone cannot tell a file
//!   that was cut at the end of a block from a whole one.
//! - Past the committed length, whole blocks are kept and a torn one is cut off, unless they were
//!   to count all or none. Before it, any fault is damage: it is reported with file and offset, and
//!   never skipped.

mod block;
mod copy;
mod header;
mod manifest;
mod reader;
mod rewrite;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use block::Block;
pub use manifest::Manifest;
pub use reader::{Excerpt, Reader};
pub use rewrite::Rewrite;
pub use writer::Writer;

/// A place in the journal: the file's number in the high bits, and the offset in the low 40. Later
/// places are larger.
pub type Position = u64;

const OFFSET_BITS: u32 = 40;

fn position(file_number: usize, offset: u64) -> Position {
    (file_number as u64) << OFFSET_BITS | offset
}

fn file_number_and_offset(position: Position) -> (usize, u64) {
    ((position >> OFFSET_BITS) as usize, position & ((1 << OFFSET_BITS) - 1))
}

fn file_path(dir: &Path, number: usize) -> PathBuf {
    dir.join(format!("{number:06}.avro"))
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error(
        "the journal is damaged in {} at byte {offset}: {reason}. Nothing was skipped; restore the ledger from a backup, as docs/operating.md says",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u64, reason: String },
    #[error(
        "{} has journal format {found}, and this sledger reads format {}. Use a newer sledger",
        path.display(),
        manifest::FORMAT
    )]
    NewerFormat { path: PathBuf, found: u32 },
    #[error(
        "{} contains data that this ledger's journal does not, and is left as it is. That copy is newer, belongs to another ledger, or is damaged. Name a new folder",
        .0.display()
    )]
    NotACopy(PathBuf),
    #[error("an erasure has just rewritten the journal. Run the command again")]
    Rewritten,
}

pub type Result<T> = std::result::Result<T, JournalError>;

fn io_error(path: &Path) -> impl Fn(io::Error) -> JournalError {
    move |error| JournalError::Io { path: path.to_owned(), error }
}

fn damaged(path: &Path, offset: u64, reason: impl ToString) -> JournalError {
    JournalError::Damaged { path: path.to_owned(), offset, reason: reason.to_string() }
}

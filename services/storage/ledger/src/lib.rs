//! The pipeline: append to the journal, project into the store, replay, and query.
//!
//! The journal is the truth and the store a cache. The store catches up whenever it is behind, and
//! is built anew if it is missing, damaged or of another version. One process writes a ledger at a
//! time, and readers share it.

mod backup;
mod batch;
mod erase;
mod erased;
mod family;
mod folder;
mod heartbeats;
mod import;
mod knowledge;
mod live;
mod progress;
mod project;
mod reader;
mod replay;
mod settle;
mod supersede;
mod upgrade;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use backup::{Backup, back_up, check_journal};
pub use folder::{JOURNAL, Lock, claim_server, is_served, kept_stores};
pub use live::{Live, Snapshot, WriteAccess};
pub use progress::Progress;
pub use reader::{History, Ledger, Sighting};
pub use replay::{Replay, replay, replay_snapshot};
use sledger_journal::JournalError;
use sledger_store::StoreError;
pub use upgrade::{Upgrade, upgrade};
pub use writer::{Writer, must_exist};

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("there is no ledger in {}", .0.display())]
    NotFound(PathBuf),
    #[error("{} has lost its manifest. `sledger verify` re-creates it", .0.display())]
    NoManifest(PathBuf),
    #[error("{} is not empty. Name a new folder", .0.display())]
    NotEmpty(PathBuf),
    #[error(
        "{month} was closed in this ledger {here}, but in the imported ledger {there}. A closed month never changes. Import the original job files instead, or import a replay of the other ledger that stops before its closing"
    )]
    ClosedOtherwise { month: String, here: String, there: String },
    #[error(
        "nothing was erased, since that would have changed {0}. Two records of one job may name different users: find it with `sledger findings --kind sources-disagree`, and retract the import that is wrong"
    )]
    ErasureChangesTotals(String),
    #[error("a server has the ledger in {}", .0.display())]
    Served(PathBuf),
    #[error(
        "an earlier write to the ledger failed before it was complete. Run the command again, or restart the server, to recover"
    )]
    Unsound,
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub type Result<T> = std::result::Result<T, LedgerError>;

fn io_error(path: &Path) -> impl Fn(io::Error) -> LedgerError {
    move |error| LedgerError::Io { path: path.to_owned(), error }
}

/// Throws away a store that turned out to be damaged, so that the next command builds it anew.
pub fn discard_store(dir: &Path) -> Result<()> {
    let folder = folder::Folder::new(dir);
    let _locks = (folder.lock_writer()?, folder.lock_store(folder::Mode::Exclusive)?);
    folder::remove_store(&folder.store())
}

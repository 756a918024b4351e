//! A ledger that one process writes and reads at once, from many threads.
//!
//! Writers take turns, in order of asking. Readers wait for no one: each sees the store as it was
//! last committed when it began.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::{ArcMutexGuard, FairMutex, Mutex, RawFairMutex};
use sledger_journal::Manifest;
use sledger_query::{Comparison, Connections};
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::Access;

use crate::folder::{self, Folder};
use crate::{Ledger, Progress, Replay, Result, Writer, io_error, replay};

/// A snapshot that held up the stream for longer than this is used again, until it is too old.
const CHEAP_COPY: Duration = Duration::from_millis(100);
const LOG_BYTES: u64 = 5 << 20;
const OLDEST_SNAPSHOT: Duration = Duration::from_secs(60);

pub struct Live {
    dir: PathBuf,
    folder: Folder,
    writer: Arc<FairMutex<Writer>>,
    /// Where readers' connections come from.
    current: Mutex<Connections>,
    /// Kept open to copy from, since closing any handle would drop DuckDB's lock on the file.
    store_file: Mutex<File>,
    latest_snapshot: Mutex<Option<Arc<Snapshot>>>,
    snapshots_made: AtomicU64,
    /// Whether a command has changed the ledger since the latest snapshot.
    was_commanded: AtomicBool,
    replaying: Mutex<()>,
}

/// A copy of the store, which is removed when the last one to use it lets go.
pub struct Snapshot {
    pub path: PathBuf,
    manifest: Manifest,
    made_at: Instant,
    took: Duration,
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        let _ = folder::remove_store(&self.path);
    }
}

/// The right to write: a ledger opened for one command, or a turn at a server's.
pub enum WriteAccess {
    Own(Box<Writer>),
    Turn(ArcMutexGuard<RawFairMutex, Writer>),
}

impl Deref for WriteAccess {
    type Target = Writer;

    fn deref(&self) -> &Writer {
        match self {
            Self::Own(writer) => writer,
            Self::Turn(writer) => writer,
        }
    }
}

impl DerefMut for WriteAccess {
    fn deref_mut(&mut self) -> &mut Writer {
        match self {
            Self::Own(writer) => writer,
            Self::Turn(writer) => writer,
        }
    }
}

impl WriteAccess {
    /// Makes all that was appended visible, and gives up the right.
    pub fn close(self) -> Result<()> {
        match self {
            Self::Own(writer) => writer.close(),
            Self::Turn(mut writer) => writer.project(),
        }
    }
}

impl Live {
    /// Opens the ledger in `dir`, or starts one. The caller has claimed it with `claim_server`.
    pub fn open(dir: &Path) -> Result<Self> {
        let folder = Folder::of_server(dir);
        let writer = Writer::with_access(&folder, Access::Serve, 0, &Progress::default())?;
        let snapshots = folder.snapshots();
        let _ = fs::remove_dir_all(&snapshots);
        fs::create_dir(&snapshots).map_err(io_error(&snapshots))?;
        Ok(Self {
            dir: dir.to_owned(),
            current: Mutex::new(Connections::to(&writer.store)?),
            store_file: Mutex::new(open_store_file(&folder)?),
            folder,
            writer: Arc::new(FairMutex::new(writer)),
            latest_snapshot: Mutex::default(),
            snapshots_made: AtomicU64::default(),
            was_commanded: AtomicBool::default(),
            replaying: Mutex::default(),
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn journal_id(&self) -> String {
        self.writer.lock().journal.manifest().id.clone()
    }

    pub fn read(&self) -> Result<Ledger> {
        let store = self.current.lock().connect()?;
        Ledger::with_store(&self.dir, store.freeze()?)
    }

    /// As `read`, with only what `login` may see.
    pub fn read_as(&self, login: &UserName) -> Result<Ledger> {
        let (store, viewer) = self.current.lock().connect_as(login)?;
        Ok(Ledger::with_store(&self.dir, store.freeze()?)?.seen_by(viewer))
    }

    /// A turn for what streams in, which snapshots may take a while to show.
    pub fn stream(&self, now: UnixSeconds) -> WriteAccess {
        let mut writer = self.writer.lock_arc();
        writer.now = now;
        WriteAccess::Turn(writer)
    }

    /// A turn for a command, whose caller will expect the next query to show it.
    pub fn write(&self, now: UnixSeconds) -> WriteAccess {
        let turn = self.stream(now);
        self.was_commanded.store(true, Relaxed);
        turn
    }

    /// Moves the store's log into its file while that is quick, and at a moment when no one waits to
    /// hear of a commit. DuckDB would do it later, within one.
    pub fn checkpoint_if_due(&self) {
        let writer = self.writer.lock();
        let log = fs::metadata(folder::log_of(&self.folder.store()));
        if writer.is_at_rest() && log.is_ok_and(|log| log.len() > LOG_BYTES) {
            // A reader may stand in the way, and then the next one will do.
            let _ = writer.store.checkpoint();
        }
    }

    /// False once a change has failed, after which the ledger must be opened again.
    pub fn is_sound(&self) -> bool {
        self.writer.try_lock().is_none_or(|writer| writer.is_sound())
    }

    /// A copy of the store, for a query that must not run in this process.
    pub fn snapshot(&self, may_lag: bool) -> Result<Arc<Snapshot>> {
        let mut latest = self.latest_snapshot.lock();
        let end = Manifest::load(&self.folder.journal())?.map(|manifest| manifest.end());
        let will_do = |copy: &Arc<Snapshot>| {
            let is_recent =
                may_lag && copy.took > CHEAP_COPY && copy.made_at.elapsed() < OLDEST_SNAPSHOT;
            !self.was_commanded.load(Relaxed) && (is_recent || Some(copy.manifest.end()) == end)
        };
        if let Some(copy) = latest.take().filter(will_do) {
            return Ok(latest.insert(copy).clone());
        }
        let mut writer = self.writer.lock();
        self.was_commanded.store(false, Relaxed);
        Ok(latest.insert(Arc::new(self.copy_store(&mut writer)?)).clone())
    }

    /// The store's file and its log are a whole database whenever no commit is under way.
    fn copy_store(&self, writer: &mut Writer) -> Result<Snapshot> {
        writer.project()?;
        let number = self.snapshots_made.fetch_add(1, Relaxed);
        let mut snapshot = Snapshot {
            // DuckDB names a database by what comes before the first dot.
            path: self.folder.snapshots().join(format!("store.{number}.duckdb")),
            manifest: writer.journal.manifest().clone(),
            made_at: Instant::now(),
            took: Duration::ZERO,
        };
        let (mut file, log) = (self.store_file.lock(), folder::log_of(&self.folder.store()));
        let mut copy = || {
            file.rewind()?;
            io::copy(&mut *file, &mut File::create(&snapshot.path)?)?;
            if log.exists() {
                fs::copy(&log, folder::log_of(&snapshot.path))?;
            }
            Ok(())
        };
        copy().map_err(io_error(&snapshot.path))?;
        snapshot.took = snapshot.made_at.elapsed();
        Ok(snapshot)
    }

    /// As `replay`, while the ledger goes on being read and written.
    pub fn replay(&self, options: &Replay, progress: &Progress) -> Result<Option<Comparison>> {
        let _one_at_a_time = self.replaying.lock();
        let old = self.copy_store(&mut self.writer.lock())?;
        replay::rebuild(&self.folder, &old.manifest, &old.path, options, progress, || {
            let mut writer = self.writer.lock();
            self.was_commanded.store(true, Relaxed);
            writer.adopt_next_store(&self.folder)?;
            *self.store_file.lock() = open_store_file(&self.folder)?;
            *self.current.lock() = Connections::to(&writer.store)?;
            Ok(())
        })
    }

    /// For a store that is damaged, when the process is about to end.
    pub fn discard_store(&self) -> Result<()> {
        folder::remove_store(&self.folder.store())
    }

    /// Waits for the writer whose turn it is, and gives no further turn.
    pub fn close(&self) -> Result<()> {
        let mut writer = self.writer.lock_arc();
        writer.project()?;
        // A reader may stand in the way of this, and then the log has it all.
        let _ = writer.store.checkpoint();
        let _ = fs::remove_dir_all(self.folder.snapshots());
        std::mem::forget(writer);
        Ok(())
    }
}

fn open_store_file(folder: &Folder) -> Result<File> {
    File::open(folder.store()).map_err(io_error(&folder.store()))
}

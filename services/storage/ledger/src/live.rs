//! A ledger that one process writes and reads at once, from many threads.
//!
//! Writers take turns, first come, first served. Readers never wait: each sees the store as it was
//! last committed when the read began.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::{ArcMutexGuard, FairMutex, Mutex, RawFairMutex};
use sledger_events::Event;
use sledger_journal::Manifest;
use sledger_query::{Comparison, Connections};
use sledger_slurm::names::UserName;
use sledger_slurm::time::UnixSeconds;
use sledger_store::{Access, VERSION};

use crate::erase::Draft;
use crate::folder::{self, Folder};
use crate::{Ledger, Progress, Replay, Result, Writer, io_error, replay};

/// If making a snapshot blocked ingestion for longer than this, it is reused until it is too old.
const CHEAP_COPY: Duration = Duration::from_millis(100);
const LOG_BYTES: u64 = 5 << 20;
const OLDEST_SNAPSHOT: Duration = Duration::from_secs(60);

pub struct Live {
    dir: PathBuf,
    folder: Folder,
    writer: Arc<FairMutex<Writer>>,
    /// Makes the connections for readers.
    current: Mutex<Connections>,
    /// Kept open to copy from, since closing any handle would drop DuckDB's lock on the file.
    store_file: Mutex<File>,
    latest_snapshot: Mutex<Option<Arc<Snapshot>>>,
    snapshots_made: AtomicU64,
    /// Whether a command has changed the ledger since the latest snapshot.
    changed_by_command: AtomicBool,
    replaying: Mutex<()>,
}

/// A copy of the store. Its file is removed when this is dropped.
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

/// Write access: a ledger that one command has opened, or a turn at a server's shared writer.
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
    /// Makes all that was appended visible, and releases the write access.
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
        fs::write(folder.served_version(), VERSION).map_err(io_error(&folder.served_version()))?;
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
            changed_by_command: AtomicBool::default(),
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

    /// Waits for a turn to write streamed events. Snapshots may show those only after a delay.
    pub fn stream(&self, now: UnixSeconds) -> WriteAccess {
        let mut writer = self.writer.lock_arc();
        writer.now = now;
        WriteAccess::Turn(writer)
    }

    /// Waits for a turn to write for a command. The next snapshot is sure to show its changes.
    pub fn write(&self, now: UnixSeconds) -> WriteAccess {
        let turn = self.stream(now);
        self.changed_by_command.store(true, Relaxed);
        turn
    }

    /// Checkpoints the store while its log is still small, and between commits. DuckDB would
    /// otherwise do it later, in the middle of a commit that someone is waiting for.
    pub fn checkpoint_if_due(&self) {
        let writer = self.writer.lock();
        let log = fs::metadata(folder::log_of(&self.folder.store()));
        if writer.can_checkpoint() && log.is_ok_and(|log| log.len() > LOG_BYTES) {
            // An open reader can make this fail. A later call will try again.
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
            !self.changed_by_command.load(Relaxed)
                && (is_recent || Some(copy.manifest.end()) == end)
        };
        if let Some(copy) = latest.take().filter(will_do) {
            return Ok(latest.insert(copy).clone());
        }
        let mut writer = self.writer.lock();
        self.changed_by_command.store(false, Relaxed);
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
            writer.adopt_next_store()?;
            self.serve_from(&writer)
        })
    }

    fn serve_from(&self, writer: &Writer) -> Result<()> {
        self.changed_by_command.store(true, Relaxed);
        *self.store_file.lock() = open_store_file(&self.folder)?;
        *self.current.lock() = Connections::to(&writer.store)?;
        Ok(())
    }

    /// As `Writer::erase`. Other writers wait only while it takes in what they have added meanwhile.
    pub fn erase(&self, erasures: Vec<Event>, progress: &Progress) -> Result<()> {
        let _one_at_a_time = self.replaying.lock();
        let mut writer = self.writer.lock();
        let Some(mut draft) = Draft::begin(&mut writer, erasures, &self.folder, progress)? else {
            return Ok(());
        };
        let manifest = writer.journal.manifest().clone();
        let before = Ledger::with_store(&self.dir, self.current.lock().connect()?.freeze()?)?;
        drop(writer);
        let totals = before.query().account_totals()?;
        drop(before);
        draft.catch_up(&manifest)?;
        draft.check_against(&totals)?;
        draft.catch_up(&self.folder.manifest()?)?;

        let (mut latest_snapshot, mut writer) = (self.latest_snapshot.lock(), self.writer.lock());
        *latest_snapshot = None;
        writer.project()?;
        draft.catch_up(writer.journal.manifest())?;
        let outcome = draft.commit(&mut writer);
        outcome.and(self.serve_from(&writer))
    }

    /// Deletes a damaged store. Call it only when the process is about to end.
    pub fn discard_store(&self) -> Result<()> {
        folder::remove_store(&self.folder.store())
    }

    /// Waits for the current writer, commits, and blocks all later writers.
    pub fn close(&self) -> Result<()> {
        let mut writer = self.writer.lock_arc();
        writer.project()?;
        // An open reader can make this fail. Nothing is lost, since the write-ahead log has it all.
        let _ = writer.store.checkpoint();
        let _ = fs::remove_dir_all(self.folder.snapshots());
        let _ = fs::remove_file(self.folder.served_version());
        std::mem::forget(writer);
        Ok(())
    }
}

fn open_store_file(folder: &Folder) -> Result<File> {
    File::open(folder.store()).map_err(io_error(&folder.store()))
}

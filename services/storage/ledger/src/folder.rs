//! A ledger's folder, and the locks on it.
//!
//! `writer.lock` admits one writer. `store.lock` is shared by readers, and held exclusively only
//! while the store's file changes, so a replay keeps other writers out and lets readers in.
//! DuckDB's own lock is unsuitable: it fails instead of waiting, and closing any handle to the file
//! releases it.
//!
//! A server holds both for as long as it runs. It also holds `server.lock`, which tells other
//! processes not to wait for them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use sledger_journal::Manifest;

use crate::{LedgerError, Result, io_error};

/// The name of the journal's folder, which every ledger has.
pub const JOURNAL: &str = "journal";
const RETRY: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Folder {
    dir: PathBuf,
    /// Whether this process is the ledger's server.
    is_server: bool,
}

pub fn is_served(dir: &Path) -> bool {
    File::open(dir.join("locks/server.lock")).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// Makes this process the ledger's server. Fails if it already has one.
pub fn claim_server(dir: &Path) -> Result<Lock> {
    Folder::new(dir).lock("server", Mode::Exclusive)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Shared,
    Exclusive,
}

/// Released when dropped, or when the process dies.
pub struct Lock {
    _file: File,
    /// A file that describes the lock's holder. It is itself locked, to show that the holder is
    /// alive.
    holder_file: Option<(PathBuf, File)>,
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.holder_file {
            let _ = fs::remove_file(path);
        }
    }
}

impl Folder {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), is_server: false }
    }

    pub fn of_server(dir: &Path) -> Self {
        Self { is_server: true, ..Self::new(dir) }
    }

    pub fn snapshots(&self) -> PathBuf {
        self.dir.join("snapshots")
    }

    pub fn journal(&self) -> PathBuf {
        self.dir.join(JOURNAL)
    }

    /// The folder in which an erasure builds the new journal, and where the old one is until it is removed.
    pub fn next_journal(&self) -> PathBuf {
        self.dir.join("journal.next")
    }

    pub fn manifest(&self) -> Result<Manifest> {
        Manifest::load(&self.journal())?.ok_or_else(|| LedgerError::NoManifest(self.journal()))
    }

    pub fn store(&self) -> PathBuf {
        self.dir.join("store.duckdb")
    }

    pub fn upgrade_log(&self) -> PathBuf {
        self.dir.join("upgrades.log")
    }

    /// The file in which a replay builds the new store.
    pub fn next_store(&self) -> PathBuf {
        self.dir.join("next.duckdb")
    }

    /// The file in which a new version builds its store, while an older one serves the ledger.
    pub fn upgraded_store(&self) -> PathBuf {
        self.dir.join("upgraded.duckdb")
    }

    /// The file in which a server notes the version of its store, which nobody else can open.
    pub fn served_version(&self) -> PathBuf {
        self.dir.join("locks/server.version")
    }

    /// The file that notes how much of the journal has been read and found whole.
    pub fn last_check(&self) -> PathBuf {
        self.dir.join("checked.json")
    }

    /// Guards `upgraded_store`. It is waited for even if the ledger has a server.
    pub fn lock_upgrade(&self) -> Result<Lock> {
        Self::of_server(&self.dir).lock("upgrade", Mode::Exclusive)
    }

    pub fn lock_writer(&self) -> Result<Lock> {
        self.lock("writer", Mode::Exclusive)
    }

    pub fn lock_store(&self, mode: Mode) -> Result<Lock> {
        self.lock("store", mode)
    }

    fn lock(&self, name: &str, mode: Mode) -> Result<Lock> {
        let dir = self.dir.join("locks");
        let path = dir.join(format!("{name}.lock"));
        // Someone who may only read the folder can still share a lock that exists.
        let file = if mode == Mode::Shared && path.exists() {
            File::open(&path)
        } else {
            fs::create_dir_all(&dir)
                .and_then(|()| File::options().append(true).create(true).open(&path))
        };
        let (file, mut has_said) = (file.map_err(io_error(&path))?, false);
        loop {
            match if mode == Mode::Shared { file.try_lock_shared() } else { file.try_lock() } {
                Ok(()) => {
                    return Ok(Lock {
                        _file: file,
                        holder_file: write_holder_file(&dir, name).ok(),
                    });
                }
                Err(TryLockError::Error(error)) => return Err(io_error(&path)(error)),
                Err(TryLockError::WouldBlock) if !self.is_server && is_served(&self.dir) => {
                    return Err(LedgerError::Served(self.dir.clone()));
                }
                Err(TryLockError::WouldBlock) => {
                    if !std::mem::replace(&mut has_said, true) {
                        tracing::info!("waiting for {}", describe_holders(&dir, name));
                    }
                    thread::sleep(RETRY);
                }
            }
        }
    }

    /// Makes a hard link to the store, so that it survives the next swap.
    pub fn keep_store(&self) -> Result<PathBuf> {
        let mut names = (1..).map(|number| self.dir.join(format!("kept-{number}.duckdb")));
        let kept = names.find(|path| !path.exists()).unwrap_or_default();
        fs::hard_link(self.store(), &kept).map_err(io_error(&kept))?;
        Ok(kept)
    }

    /// Puts the store that a replay built in the old one's place. The caller holds `store.lock`.
    pub fn swap_in_next_store(&self) -> Result<()> {
        // The old write-ahead log must not be applied to the new file. If we crash after removing
        // it, the old store is only out of date.
        remove(&log_of(&self.store()))?;
        fs::rename(self.next_store(), self.store()).map_err(io_error(&self.store()))?;
        self.sync()
    }

    /// Makes the next journal the ledger's, in one step. The caller holds `writer.lock`.
    pub fn exchange_journals(&self) -> Result<()> {
        let exchanged =
            renameat_with(CWD, self.next_journal(), CWD, self.journal(), RenameFlags::EXCHANGE);
        exchanged.map_err(|error| io_error(&self.journal())(error.into()))?;
        self.sync()
    }

    fn sync(&self) -> Result<()> {
        File::open(&self.dir).and_then(|dir| dir.sync_all()).map_err(io_error(&self.dir))
    }

    pub fn discard_draft(&self) -> Result<()> {
        remove_store(&self.next_store())?;
        remove_folder(&self.next_journal())
    }

    /// Removes all that was made from an earlier journal, but for the store.
    pub fn discard_derived(&self) -> Result<()> {
        let is_a_collectors = |name: &str| name.starts_with("collect-") && name.ends_with(".json");
        let snapshots = self.snapshots();
        let files = files_in(&snapshots, |_| true).chain(files_in(&self.dir, is_a_collectors));
        for path in files.chain([self.last_check()]) {
            if path.is_dir() { remove_folder(&path) } else { remove(&path) }?;
        }
        remove_store(&self.upgraded_store())?;
        self.sync()
    }
}

fn files_in(dir: &Path, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(move |it| is_wanted(&it.file_name().to_string_lossy())).map(|it| it.path())
}

/// The old stores that `keep_store` has kept.
pub fn kept_stores(dir: &Path) -> Vec<PathBuf> {
    files_in(dir, |name| name.starts_with("kept-") && name.ends_with(".duckdb")).sorted().collect()
}

fn write_holder_file(dir: &Path, name: &str) -> io::Result<(PathBuf, File)> {
    let id = std::process::id();
    let path = dir.join(format!("{name}.{id}.holder"));
    let mut file = File::create(&path)?;
    file.try_lock()?;
    let mut words = std::env::args_os()
        .skip(1)
        .take(4)
        // A login follows it, and a kill would leave that here.
        .take_while_inclusive(|word| word != "forget")
        .map(|word| word.to_string_lossy().chars().take(40).collect::<String>());
    write!(file, "process {id} (sledger {})", words.join(" "))?;
    Ok((path, file))
}

fn describe_holders(dir: &Path, name: &str) -> String {
    let holder_files = fs::read_dir(dir).into_iter().flatten().flatten().filter(|entry| {
        entry
            .file_name()
            .to_str()
            .is_some_and(|file| file.starts_with(name) && file.ends_with(".holder"))
    });
    let is_alive =
        |path: &PathBuf| File::open(path).is_ok_and(|file| file.try_lock_shared().is_err());
    let alive = holder_files
        .map(|entry| entry.path())
        .filter(is_alive)
        .filter_map(|path| fs::read_to_string(path).ok());
    Some(alive.sorted().join(" and "))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| "another process".into())
}

/// DuckDB's write-ahead log.
pub fn log_of(store: &Path) -> PathBuf {
    store.with_added_extension("wal")
}

pub fn remove_store(store: &Path) -> Result<()> {
    remove(&log_of(store))?;
    // DuckDB spills there.
    remove_folder(&store.with_added_extension("tmp"))?;
    remove(store)
}

fn remove_folder(path: &Path) -> Result<()> {
    if path.exists() { fs::remove_dir_all(path).map_err(io_error(path)) } else { Ok(()) }
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(io_error(path)(error)),
        _ => Ok(()),
    }
}

//! A ledger's folder, and the locks on it.
//!
//! `writer.lock` admits one writer. `store.lock` is shared by readers, and held alone only while
//! the store's file changes, so a replay keeps other writers out and lets readers in. DuckDB's own
//! lock would not do: it fails where we want to wait, and closing any handle drops it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::{Result, io_error};

pub struct Folder(PathBuf);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Shared,
    Exclusive,
}

/// Released when dropped, or when the process dies.
pub struct Lock {
    _file: File,
    /// A file that says who holds the lock, itself locked to show that the holder is alive.
    sign: Option<(PathBuf, File)>,
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((path, _)) = &self.sign {
            let _ = fs::remove_file(path);
        }
    }
}

impl Folder {
    pub fn new(dir: &Path) -> Self {
        Self(dir.to_owned())
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store.duckdb")
    }

    /// Where a replay builds.
    pub fn next_store(&self) -> PathBuf {
        self.0.join("next.duckdb")
    }

    pub fn lock_writer(&self) -> Result<Lock> {
        self.lock("writer", Mode::Exclusive)
    }

    pub fn lock_store(&self, mode: Mode) -> Result<Lock> {
        self.lock("store", mode)
    }

    fn lock(&self, name: &str, mode: Mode) -> Result<Lock> {
        let dir = self.0.join("locks");
        let path = dir.join(format!("{name}.lock"));
        let take = || {
            // Someone who may only read the folder can still share a lock that exists.
            let file = if mode == Mode::Shared && path.exists() {
                File::open(&path)?
            } else {
                fs::create_dir_all(&dir)?;
                File::options().append(true).create(true).open(&path)?
            };
            match if mode == Mode::Shared { file.try_lock_shared() } else { file.try_lock() } {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {
                    tracing::info!("waiting for {}", holders(&dir, name));
                    if mode == Mode::Shared { file.lock_shared() } else { file.lock() }?;
                }
            }
            Ok(Lock { _file: file, sign: put_up_sign(&dir, name).ok() })
        };
        take().map_err(io_error(&path))
    }

    /// Puts the store that a replay built in the old one's place.
    pub fn swap_in_next_store(&self) -> Result<()> {
        let _lock = self.lock_store(Mode::Exclusive)?;
        // The old log must not be applied to the new file. Without it the old store is merely behind.
        remove(&log_of(&self.store()))?;
        fs::rename(self.next_store(), self.store()).map_err(io_error(&self.store()))?;
        File::open(&self.0).and_then(|dir| dir.sync_all()).map_err(io_error(&self.0))
    }
}

fn put_up_sign(dir: &Path, name: &str) -> io::Result<(PathBuf, File)> {
    let id = std::process::id();
    let path = dir.join(format!("{name}.{id}.holder"));
    let mut file = File::create(&path)?;
    file.try_lock()?;
    let mut words = std::env::args_os()
        .skip(1)
        .take(4)
        .map(|word| word.to_string_lossy().chars().take(40).collect::<String>());
    write!(file, "process {id} (sledger {})", words.join(" "))?;
    Ok((path, file))
}

fn holders(dir: &Path, name: &str) -> String {
    let signs = fs::read_dir(dir).into_iter().flatten().flatten().filter(|entry| {
        entry
            .file_name()
            .to_str()
            .is_some_and(|file| file.starts_with(name) && file.ends_with(".holder"))
    });
    let is_alive =
        |path: &PathBuf| File::open(path).is_ok_and(|file| file.try_lock_shared().is_err());
    let alive = signs
        .map(|entry| entry.path())
        .filter(is_alive)
        .filter_map(|path| fs::read_to_string(path).ok());
    Some(alive.sorted().join(" and "))
        .filter(|names| !names.is_empty())
        .unwrap_or_else(|| "another process".into())
}

/// DuckDB's write-ahead log.
fn log_of(store: &Path) -> PathBuf {
    store.with_added_extension("wal")
}

pub fn remove_store(store: &Path) -> Result<()> {
    remove(&log_of(store))?;
    remove(store)
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(io_error(path)(error)),
        _ => Ok(()),
    }
}

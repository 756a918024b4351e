//! What `import` can be given: a file, standard input, a database or another ledger.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result};
use sledger_backfill::{Backfill, BackfillError, Request};
use sledger_ledger::Ledger;
use sledger_sources::{Batch, Input, Options, SourceError};

use crate::context::usage;
use crate::terminal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source<'a> {
    Stdin,
    Database(&'a str),
    Ledger(&'a Path),
    File(&'a Path),
}

pub struct Opener<'a> {
    pub options: Options,
    pub cluster: Option<&'a str>,
    pub option_file: Option<&'a Path>,
    pub bytes_read: Arc<AtomicU64>,
}

/// Counts the bytes that are read, for the progress bar.
struct Counting<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

impl<'a> Source<'a> {
    pub fn of(path: &'a Path) -> Self {
        match path.to_str() {
            Some("-") => Self::Stdin,
            Some(url) if sledger_backfill::is_address(url) => Self::Database(url),
            _ if path.is_dir() => Self::Ledger(path),
            _ => Self::File(path),
        }
    }

    /// `None` unless it is a regular file.
    pub fn size(self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    pub fn can_be_opened_twice(self) -> bool {
        self.size().is_some() || matches!(self, Self::Database(_))
    }
}

fn other(error: impl std::error::Error + Send + Sync + 'static) -> SourceError {
    SourceError::Other(Box::new(error))
}

impl Opener<'_> {
    /// `resume` says how far an interrupted import of the same source came.
    pub fn open(&self, source: Source<'_>, resume: HashMap<String, i64>) -> Result<Input> {
        let counter = self.bytes_read.clone();
        match source {
            Source::Stdin => {
                Input::open(Counting(io::stdin(), counter), Path::new("-"), &self.options)
                    .context("-")
            }
            Source::File(path) => {
                let file = File::open(path).map_err(Into::into);
                let input =
                    file.and_then(|file| Input::open(Counting(file, counter), path, &self.options));
                input.with_context(|| path.display().to_string())
            }
            Source::Ledger(dir) => {
                let mut next = Ledger::open(dir, &terminal::show_progress)?.into_events()?;
                Ok(Input::stream("ledger", move || {
                    Ok(next().map_err(other)?.map(|events| Batch { events, ..Batch::default() }))
                })?)
            }
            Source::Database(url) => {
                if !resume.is_empty() {
                    tracing::info!(
                        "going on from where the last backfill of this database was interrupted"
                    );
                }
                let Self { cluster, option_file, .. } = *self;
                let request = Request { url, option_file, cluster, now: self.options.now, resume };
                // The address is left out of these, since a wrong one may hold a password.
                let mut backfill = Backfill::open(&request).map_err(|error| match error {
                    BackfillError::Address(message) => usage(message),
                    error => anyhow::Error::new(error).context("reading the database"),
                })?;
                Ok(Input::stream("database", move || backfill.next_batch().map_err(other))?)
            }
        }
    }
}

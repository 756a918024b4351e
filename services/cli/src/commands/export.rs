//! `sledger export`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use sledger_daemon::privacy;
use sledger_reports::counted;
use sledger_store::Export;

use crate::context::Context;

/// Marks a folder as an export, and is locked while that is written.
const LOCK: &str = ".sledger-export";
/// It is there whenever all files are of one state of the ledger, as Spark's is.
const WHOLE: &str = "_SUCCESS";

#[derive(clap::Args)]
pub struct Args {
    /// A new folder, or an earlier export to bring up to date
    dir: PathBuf,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let (dir, name) = (&std::path::absolute(&self.dir)?, self.dir.display());
        let is_empty = fs::read_dir(dir).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_empty || dir.join(LOCK).exists(),
            "{name} is not empty, and not an export. Name a new folder"
        );
        let ledger = context.read()?;
        privacy::keep_as_private_as(dir, LOCK);
        let lock = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK)));
        let lock = lock.with_context(|| name.to_string())?;
        lock.try_lock().ok().with_context(|| format!("another export to {name} is running"))?;

        let staging = dir.join(".staging");
        let _ = fs::remove_dir_all(&staging);
        fs::create_dir(&staging).with_context(|| name.to_string())?;
        let export = ledger.store().stage_export(dir, &staging)?;
        publish(&export, dir, &staging).with_context(|| name.to_string())?;
        let (written, rows) =
            (counted(export.written(), "partition"), counted(export.rows_written, "row"));
        Ok(writeln!(
            context.out,
            "Wrote {written} with {rows} to {name}; {} unchanged.",
            export.unchanged
        )?)
    }
}

fn publish(export: &Export, dir: &Path, staging: &Path) -> io::Result<()> {
    let _ = fs::remove_file(dir.join(WHOLE));
    export.put_in_place(staging)?;
    File::create(dir.join(WHOLE))?;
    fs::remove_dir_all(staging)
}

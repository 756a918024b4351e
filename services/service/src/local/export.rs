//! Writing the views as Parquet, by cluster and month.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context as _, ensure};
use sledger_api::{Result, Role};
use sledger_daemon::privacy;
pub use sledger_query::Export;

use crate::call::Call;

/// Marks a folder as an export, and is locked while that is written.
const LOCK: &str = ".sledger-export";
/// It is there whenever all files are of one state of the ledger, as Spark's is.
const WHOLE: &str = "_SUCCESS";

/// `into` is a new folder, or an earlier export to bring up to date.
pub fn export(into: &Path, call: &Call<'_>) -> Result<Export> {
    call.run_as(Role::Analyst, || {
        let (dir, name) = (&std::path::absolute(into)?, into.display());
        let is_empty = fs::read_dir(dir).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_empty || dir.join(LOCK).exists(),
            "{name} is not empty, and not an export. Name a new folder"
        );
        let ledger = call.read()?;
        privacy::keep_as_private_as(dir, LOCK);
        let lock = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK)));
        let lock = lock.with_context(|| name.to_string())?;
        lock.try_lock().ok().with_context(|| format!("another export to {name} is running"))?;

        let staging = dir.join(".staging");
        let _ = fs::remove_dir_all(&staging);
        fs::create_dir(&staging).with_context(|| name.to_string())?;
        let export = ledger.query().stage_export(dir, &staging)?;
        publish(&export, dir, &staging).with_context(|| name.to_string())?;
        Ok(export)
    })
}

fn publish(export: &Export, dir: &Path, staging: &Path) -> io::Result<()> {
    let _ = fs::remove_file(dir.join(WHOLE));
    export.put_in_place(staging)?;
    File::create(dir.join(WHOLE))?;
    fs::remove_dir_all(staging)
}

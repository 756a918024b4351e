//! Writing the views as tables that other programs read, by cluster and month.

mod delta;
mod files;
mod plain;

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context as _, ensure};
use files::files_in;
use sledger_api::{Result, Role};
use sledger_daemon::privacy;
use sledger_query::{Query, StagedTable, exported_views};

use crate::call::{Call, real_time_s};

/// Marks a folder as an export, and is locked while that is written.
const LOCK: &str = ".sledger-export";
/// It has the number of the ledger's erasures, as of the last whole export.
const ERASURES: &str = ".erasures";
/// It is there whenever all tables are of one state of the ledger, as Spark's is.
const WHOLE: &str = "_SUCCESS";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ExportFormat {
    Parquet,
    Delta,
}

/// Counts of parts, each of which has one view's rows of a cluster and a month.
#[derive(Debug, Default)]
pub struct Export {
    pub written: u64,
    pub unchanged: u64,
    pub rows_written: u64,
}

/// `into` is a new folder, or an earlier export to bring up to date. That keeps its format.
pub fn export(into: &Path, format: Option<ExportFormat>, call: &Call<'_>) -> Result<Export> {
    call.run_as(Role::Analyst, || {
        let (dir, name) = (&std::path::absolute(into)?, into.display());
        let is_empty = fs::read_dir(dir).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_empty || dir.join(LOCK).exists(),
            "{name} is not empty, and not an export. Name a new folder"
        );
        let earlier = exported_views().map(|view| dir.join(view)).find(|table| table.exists());
        let earlier = earlier.map(|it| {
            if delta::is_table(&it) { ExportFormat::Delta } else { ExportFormat::Parquet }
        });
        let format = format.or(earlier).unwrap_or(ExportFormat::Parquet);
        ensure!(
            earlier.is_none_or(|it| it == format),
            "{name} is an export in another format than {format}. Name a new folder"
        );

        let ledger = call.read()?;
        privacy::keep_as_private_as(dir, LOCK);
        let lock = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK)));
        let lock = lock.with_context(|| name.to_string())?;
        lock.try_lock().ok().with_context(|| format!("another export to {name} is running"))?;
        write(ledger.query(), dir, format).with_context(|| name.to_string())
    })
}

/// All that takes time is done before any table changes.
fn write(query: Query<'_>, dir: &Path, format: ExportFormat) -> anyhow::Result<Export> {
    let (staging, is_delta) = (dir.join(".staging"), format == ExportFormat::Delta);
    let _ = fs::remove_dir_all(&staging);
    fs::create_dir(&staging)?;
    query.begin_export()?;
    let (mut export, mut staged) = (Export::default(), Vec::new());
    for view in exported_views() {
        let (folder, next) = (dir.join(view), staging.join(format!("{view}.next")));
        let log = is_delta.then(|| delta::Log::read(&folder)).transpose()?;
        let mut present = files_in(&folder)?;
        present.retain(|path| log.as_ref().is_none_or(|log| log.has(path)));
        let table = query.stage_table(view, is_delta, &present, &staging.join(view))?;
        table.new.iter().try_for_each(|file| File::open(&file.staged_at)?.sync_all())?;
        export.count(&table);
        let is_empty = table.kept.is_empty() && table.new.is_empty();
        if !is_delta && is_empty {
            query.write_empty_table(view, &next)?;
        } else if !is_delta && (!table.new.is_empty() || table.kept.len() != present.len()) {
            plain::assemble(&table, &folder, &next)?;
        }
        staged.push((table, log, folder, next));
    }

    // Replaced files are kept for their readers, unless they may have what has been erased since.
    let erasures = query.erasures()?.len().to_string();
    let keeps_replaced = fs::read_to_string(dir.join(ERASURES)).is_ok_and(|it| it == erasures);
    let _ = fs::remove_file(dir.join(WHOLE));
    for (table, log, folder, next) in staged {
        match log {
            Some(log) => log.commit(&table, &folder, real_time_s() * 1000, keeps_replaced)?,
            None if next.exists() => plain::swap(&next, &folder)?,
            None => {}
        }
    }
    fs::remove_dir_all(staging)?;
    fs::write(dir.join(ERASURES), erasures)?;
    File::create(dir.join(WHOLE))?;
    Ok(export)
}

impl Export {
    fn count(&mut self, table: &StagedTable) {
        self.written += table.parts_written;
        self.unchanged += table.parts_kept;
        self.rows_written += table.rows_written;
    }
}

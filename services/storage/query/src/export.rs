//! Writing the views as Parquet, in folders by cluster and month.
//!
//! Each file is named after a digest of its folder's rows, so the names show which folders are out
//! of date.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sledger_rollup::Calendar;
use sledger_slurm::time::LATEST;

use crate::{Query, Result};
use sledger_store::Columns;
use sledger_store::sql::{literal, numbers, statement};

const SQL: &str = include_str!("../../../../queries/export.sql");
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The changes that bring an export up to date. The new files are already in the staging folder.
#[derive(Default)]
pub struct Export {
    /// Each new folder, and where it belongs.
    staged: Vec<(PathBuf, PathBuf)>,
    outdated: Vec<PathBuf>,
    pub unchanged: u64,
    pub rows_written: u64,
}

impl Export {
    pub fn written(&self) -> u64 {
        self.staged.len() as u64
    }

    /// Moves the staged folders into the export. It only renames, so it is nearly instant.
    pub fn put_in_place(&self, staging: &Path) -> io::Result<()> {
        for (number, folder) in self.outdated.iter().enumerate() {
            fs::rename(folder, staging.join(format!("outdated-{number}")))?;
        }
        self.staged.iter().try_for_each(|(from, to)| {
            to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(from, to))
        })
    }
}

/// The paths in a folder. Empty if there is no such folder.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match folder.is_dir() {
        true => fs::read_dir(folder)?.map_ok(|entry| entry.path()).collect(),
        false => Ok(Vec::new()),
    }
}

impl Query<'_> {
    /// `staging` is an empty folder on the file system of `dir`.
    pub fn stage_export(&self, dir: &Path, staging: &Path) -> Result<Export> {
        self.list_month_starts()?;
        let mut export = Export::default();
        for line in statement(SQL, "views")
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with("--"))
        {
            let (view, rows) = match line.split_once(' ') {
                Some((view, moment)) => {
                    let dated = statement(SQL, "dated")
                        .replace("{with_month}", statement(SQL, "with_month"));
                    (view, dated.replace("{view}", view).replace("{moment}", moment))
                }
                None => (line, format!("FROM {line}")),
            };
            self.stage_view(&rows, &dir.join(view), &staging.join(view), &mut export)?;
        }
        Ok(export)
    }

    fn list_month_starts(&self) -> Result<()> {
        self.run_script(statement(SQL, "begin"))?;
        let mut appender = self.connection().appender("month_starts")?;
        for cluster in self.clusters()? {
            let calendar = cluster.calendar();
            let months = calendar.cut(&(0..LATEST), Calendar::month).collect_vec();
            let months = Columns::of(&months)
                .constant("cluster", &cluster.name)
                .owned_text("month_name", |month| {
                    Some(calendar.date(month.start).strftime("%Y-%m").to_string())
                })
                .int("month_starts_at", |month| month.start);
            appender.append_record_batch(months.finish())?;
        }
        Ok(appender.flush()?)
    }

    fn stage_view(
        &self,
        rows: &str,
        dir: &Path,
        staging: &Path,
        export: &mut Export,
    ) -> Result<()> {
        self.run_script(&statement(SQL, "parts").replace("{rows}", rows))?;
        let clusters = entries(dir)?;
        let mut outdated: BTreeSet<PathBuf> =
            clusters.iter().map(|cluster| entries(cluster)).flatten_ok().try_collect()?;
        let mut wanted = Vec::new();
        for (part, cluster, month, digest, count) in
            self.rows::<(u64, String, String, String, u64)>(statement(SQL, "list_parts"), &[])?
        {
            let folder = dir
                .join(format!("cluster={}/month={month}", utf8_percent_encode(&cluster, ESCAPED)));
            let files = entries(&folder)?;
            if !files.is_empty()
                && (0..files.len())
                    .all(|at| files.contains(&folder.join(file_name(&digest, at, files.len()))))
            {
                outdated.remove(&folder);
                export.unchanged += 1;
            } else {
                export.rows_written += count;
                wanted.push((part, digest, folder));
            }
        }
        export.outdated.extend(outdated);
        if wanted.is_empty() {
            return Ok(());
        }
        let sql = statement(SQL, "write")
            .replace("{rows}", rows)
            .replace("{parts}", &numbers(wanted.iter().map(|it| it.0)));
        self.run_script(&sql.replace("{folder}", &literal(&staging.to_string_lossy())))?;
        for (part, digest, folder) in wanted {
            let staged = staging.join(format!("part={part}"));
            let files = entries(&staged)?;
            for (at, file) in files.iter().enumerate() {
                fs::File::open(file)?.sync_all()?;
                fs::rename(file, staged.join(file_name(&digest, at, files.len())))?;
            }
            export.staged.push((staged, folder));
        }
        Ok(())
    }
}

fn file_name(digest: &str, index: usize, count: usize) -> String {
    format!("{digest}-{}-of-{count}.parquet", index + 1)
}

//! Writing the views as Parquet, in parts by cluster and month.
//!
//! Each file is named after a digest of its part's rows, so the names show which parts are out of date.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sledger_rollup::Calendar;
use sledger_slurm::time::LATEST;
use sledger_store::Columns;
use sledger_store::sql::{literal, numbers, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/export.sql");
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Where a view with no rows has its one file, so that readers find its columns.
const EMPTY_FILE: &str = "cluster=none/month=unknown/empty.parquet";

/// One view, and what it takes to bring its table up to date. Paths are within the table.
#[derive(Default)]
pub struct StagedTable {
    /// Each with its type in DuckDB.
    pub columns: Vec<(String, String)>,
    /// The files that are still right.
    pub kept: Vec<String>,
    pub new: Vec<StagedFile>,
    pub parts_kept: u64,
    pub parts_written: u64,
    pub rows_written: u64,
}

pub struct StagedFile {
    pub staged_at: PathBuf,
    pub path: String,
    pub cluster: String,
    pub month: String,
}

/// Each with the time that decides its rows' months, unless it has a month of its own.
fn views() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let lines =
        statement(SQL, "views").lines().filter(|line| !line.is_empty() && !line.starts_with("--"));
    lines.map(|line| {
        line.split_once(' ').map_or((line, None), |(view, moment)| (view, Some(moment)))
    })
}

pub fn exported_views() -> impl Iterator<Item = &'static str> {
    views().map(|(view, _)| view)
}

impl Query<'_> {
    /// Must come before `stage_table`.
    pub fn begin_export(&self) -> Result<()> {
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

    /// A view's rows with their months, and with times that say that they are in UTC.
    fn rows_to_export(&self, view: &str, is_all_signed: bool) -> Result<String> {
        let rows = match views().find(|(name, _)| *name == view).and_then(|(_, moment)| moment) {
            Some(moment) => {
                let dated =
                    statement(SQL, "dated").replace("{with_month}", statement(SQL, "with_month"));
                dated.replace("{view}", view).replace("{moment}", moment)
            }
            None => format!("FROM {view}"),
        };
        let mut columns = self.describe(&rows)?.into_iter().map(|(name, of)| match of.as_str() {
            "TIMESTAMP" => statement(SQL, "instant").replace("{name}", &name),
            "UBIGINT" if is_all_signed => statement(SQL, "signed").replace("{name}", &name),
            _ => format!("\"{name}\""),
        });
        Ok(format!("SELECT {} FROM ({rows})", columns.join(", ")))
    }

    /// Writes into the new folder `staging` each part that is not among the `present` files.
    pub fn stage_table(
        &self,
        view: &str,
        is_all_signed: bool,
        present: &BTreeSet<String>,
        staging: &Path,
    ) -> Result<StagedTable> {
        let rows = self.rows_to_export(view, is_all_signed)?;
        let mut table = StagedTable { columns: self.describe(&rows)?, ..StagedTable::default() };
        let columns =
            literal(&table.columns.iter().map(|(name, of)| format!("{name} {of}")).join(","));
        self.run_script(
            &statement(SQL, "parts").replace("{columns}", &columns).replace("{rows}", &rows),
        )?;
        let mut wanted = Vec::new();
        for (part, cluster, month, digest, count) in
            self.rows::<(u64, String, String, String, u64)>(statement(SQL, "list_parts"), &[])?
        {
            let stem = format!(
                "cluster={}/month={month}/{digest}-",
                utf8_percent_encode(&cluster, ESCAPED)
            );
            let files =
                present.range(stem.clone()..).take_while(|it| it.starts_with(&stem)).collect_vec();
            if !files.is_empty()
                && files.iter().all(|it| it.contains(&format!("-of-{}.", files.len())))
            {
                table.kept.extend(files.into_iter().cloned());
                table.parts_kept += 1;
            } else {
                (table.parts_written, table.rows_written) =
                    (table.parts_written + 1, table.rows_written + count);
                wanted.push((part, stem, cluster, month));
            }
        }
        fs::create_dir(staging)?;
        if !wanted.is_empty() {
            let sql = statement(SQL, "write")
                .replace("{rows}", &rows)
                .replace("{parts}", &numbers(wanted.iter().map(|it| it.0)));
            self.run_script(&sql.replace("{folder}", &literal(&staging.to_string_lossy())))?;
        }
        for (part, stem, cluster, month) in wanted {
            let files: Vec<_> = fs::read_dir(staging.join(format!("part={part}")))?
                .map_ok(|it| it.path())
                .try_collect()?;
            table.new.extend(files.iter().zip(1..).map(|(file, number)| StagedFile {
                staged_at: file.clone(),
                path: format!("{stem}{number}-of-{}.parquet", files.len()),
                cluster: cluster.clone(),
                month: month.clone(),
            }));
        }
        Ok(table)
    }

    /// For a reader that learns a table's columns from its files.
    pub fn write_empty_table(&self, view: &str, folder: &Path) -> Result<()> {
        let file = folder.join(EMPTY_FILE);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let sql =
            statement(SQL, "write_empty").replace("{rows}", &self.rows_to_export(view, false)?);
        self.run_script(&sql.replace("{file}", &literal(&file.to_string_lossy())))
    }
}

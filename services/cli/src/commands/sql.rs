//! `sledger sql`.

use std::io::Write;
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context as _, Result};
use sledger_reports::table::Format;
use sledger_server::{Query, Shape};

use crate::context::{Context, usage};

#[derive(clap::Args)]
pub struct Args {
    /// DuckDB's SQL, on the views that `SHOW TABLES` lists
    #[arg(required_unless_present = "file", allow_hyphen_values = true)]
    query: Option<String>,

    /// Read the query from a file, or from standard input with -
    #[arg(long, conflicts_with = "query")]
    file: Option<PathBuf>,

    /// table, csv, json, parquet or arrow
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Args {
    /// The caller reads it, since a server must not open their files.
    pub fn read_file(&self) -> Result<Option<String>> {
        let read = |path: &PathBuf| match path.as_os_str() == "-" {
            true => Ok(io::read_to_string(io::stdin())?),
            false => fs::read_to_string(path).with_context(|| path.display().to_string()),
        };
        self.file.as_ref().map(read).transpose()
    }

    pub fn run(&self, context: &mut Context) -> Result<()> {
        let sql = self
            .query
            .as_ref()
            .or(context.caller.query.as_ref())
            .map(|sql| sql.trim_start_matches('\u{feff}'));
        let sql = sql
            .filter(|sql| !sql.trim().is_empty())
            .ok_or_else(|| usage("the query is empty"))?
            .to_owned();
        context.check(self.format)?;
        let Some((server, zone)) = context.server.as_ref().zip(context.sent_zone.clone()) else {
            let ledger = context.read()?;
            ledger.store().confine()?;
            return context
                .print_batches(self.format, |sink| Ok(ledger.store().query(&sql, &[], sink)?));
        };
        let shape = Shape::Table {
            format: self.format,
            zone,
            is_at_terminal: context.caller.is_at_terminal,
        };
        let query = Query { sql, parameters: Vec::new(), shape };
        server.query(query, |_, bytes| {
            context.out.write_all(bytes).and_then(|()| context.out.flush())
        })
    }
}

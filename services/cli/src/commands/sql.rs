//! `sledger sql`.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context as _, Result};
use sledger_reports::table::Format;

use crate::context::{Context, usage};

#[derive(clap::Args)]
pub struct Args {
    /// DuckDB's SQL, on the views jobs, steps, job_tres, step_tres, usage_hourly, findings, imports, rejected_rows and quarantine
    #[arg(required_unless_present = "file", allow_hyphen_values = true)]
    query: Option<String>,

    /// Read the query from a file, or from standard input with -
    #[arg(long, conflicts_with = "query")]
    file: Option<PathBuf>,

    /// table, csv, json or parquet
    #[arg(long, default_value = "table")]
    format: Format,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let query = match &self.file {
            Some(path) if path.as_os_str() == "-" => io::read_to_string(io::stdin())?,
            Some(path) => fs::read_to_string(path).with_context(|| path.display().to_string())?,
            None => self.query.clone().unwrap_or_default(),
        };
        if query.trim().is_empty() {
            return Err(usage("the query is empty"));
        }
        let ledger = context.read()?;
        context.print_batches(self.format, |sink| Ok(ledger.store().query(&query, sink)?))
    }
}

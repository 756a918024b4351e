//! `sledger sql`.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use sledger_api::requests::RunSql;
use sledger_api::{Error, Result};

use crate::options::Output;
use crate::shell::Shell;

#[derive(clap::Args)]
pub struct Args {
    /// DuckDB's SQL, on the views that `SHOW TABLES` lists
    #[arg(required_unless_present = "file", allow_hyphen_values = true)]
    query: Option<String>,

    /// Read the query from a file, or from standard input with -
    #[arg(long, conflicts_with = "query")]
    file: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        let sql = match &self.file {
            Some(path) if path.as_os_str() == "-" => io::read_to_string(io::stdin())?,
            Some(path) => fs::read_to_string(path)
                .map_err(|error| Error::failed(format!("{}: {error}", path.display())))?,
            None => self.query.clone().unwrap_or_default(),
        };
        let format = self.output.format;
        shell.list(&RunSql::formatted(&sql, format, io::stdout().is_terminal()), format)
    }
}

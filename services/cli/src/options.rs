//! The options that several commands have.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use sledger_api::requests::Signature;
use sledger_api::{Clock, Error, Result, TimeRange};
use sledger_daemon::{Config, ConfigFile};
use sledger_sources::Faults;
use sledger_tables::Format;

#[derive(clap::Args)]
pub struct Output {
    /// table, csv, json, parquet or arrow
    #[arg(long, default_value = "table")]
    pub format: Format,
}

#[derive(clap::Args)]
pub struct Period {
    /// From this time on
    #[arg(long, value_name = "TIME")]
    from: Option<String>,

    /// Up to this time, and not including it
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

impl Period {
    pub fn read(&self, clock: &Clock) -> Result<TimeRange> {
        Ok(TimeRange {
            from: clock.parse_optional("--from", self.from.as_deref())?,
            to: clock.parse_optional("--to", self.to.as_deref())?,
        })
    }
}

#[derive(clap::Args)]
pub struct SignatureArgs {
    /// Why it is made; this is kept with it
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// Who decided, if not the caller; both are kept
    #[arg(long, value_name = "NAME")]
    author: Option<String>,

    /// Show the effect on each account's usage and bill, and record nothing
    #[arg(long)]
    dry_run: bool,
}

impl SignatureArgs {
    pub fn read(&self) -> Signature {
        Signature {
            reason: self.reason.clone(),
            on_behalf_of: self.author.clone(),
            dry_run: self.dry_run,
        }
    }
}

#[derive(clap::Args)]
pub struct NewNames {
    /// Accept a name that the ledger has never seen
    #[arg(long)]
    pub new: bool,
}

pub fn load(file: &ConfigFile) -> Result<Config> {
    file.load().map_err(Error::wrong_usage)
}

/// Reads a small table, for which `-` is standard input.
pub fn read_sheet<T>(
    path: &Path,
    parse: impl FnOnce(Box<dyn Read>) -> std::result::Result<T, Faults>,
) -> Result<T> {
    let name = path.display().to_string();
    let bytes: Box<dyn Read> = match name.as_str() {
        "-" => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(|error| Error::failed(format!("{name}: {error}")))?),
    };
    parse(bytes).map_err(|faults| Error::bad_file(&name, faults))
}

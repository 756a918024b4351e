//! What every command is given: the ledger, the time, its caller, and somewhere to write.

use std::env;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use clap::Parser;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use sledger_collector::saved::local_zone;
pub use sledger_collector::saved::{UsageError, usage};
use sledger_daemon::Config;
use sledger_ledger::{Ledger, WriteAccess, Writer};
use sledger_reports::table::{Format, TableWriter};
use sledger_server::{Intake, Server};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_store::{RecordBatch, Sink, Store};

use crate::Cli;
use crate::caller::Caller;
use crate::terminal::{self, Output};

pub enum Outcome {
    Done,
    SomeRejected,
}

pub struct Context {
    /// As the caller named it.
    pub dir: PathBuf,
    pub now: ZonedDateTime,
    /// Whether `now` was given, and is not the clock's.
    pub is_now_fixed: bool,
    pub caller: Caller,
    pub out: Output,
    /// Set if the command is running in the ledger's server.
    pub server: Option<Arc<Server>>,
}

impl Context {
    pub fn new(dir: Option<PathBuf>, now: Option<&str>, caller: Caller) -> Result<Self> {
        let zone = local_zone()?;
        let data_home = env::var_os("XDG_DATA_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".local/share")));
        let dir = dir
            .or_else(|| Some(data_home?.join("sledger")))
            .ok_or_else(|| usage("name the ledger's folder with --data"))?;
        let mut context = Self {
            dir,
            now: Timestamp::now().to_zoned_datetime(zone.clone()),
            is_now_fixed: now.is_some(),
            caller,
            out: Output::new(std::io::stdout()),
            server: None,
        };
        if let Some(now) = now {
            context.now =
                Timestamp::from_second(context.time("--now", now)?)?.to_zoned_datetime(zone);
        }
        Ok(context)
    }

    pub fn zone(&self) -> &TimeZone {
        self.now.time_zone()
    }

    pub fn now_s(&self) -> UnixSeconds {
        self.now.timestamp().as_second()
    }

    pub fn time(&self, option: &str, text: &str) -> Result<UnixSeconds> {
        time::parse_argument(text, &self.now).map_err(|error| usage(format!("{option}: {error}")))
    }

    pub fn read(&self) -> Result<Ledger> {
        match &self.server {
            Some(server) => Ok(server.live.read()?),
            None => sledger_server::open_to_read(&self.dir, terminal::show_progress),
        }
    }

    pub fn write(&self) -> Result<WriteAccess> {
        if let Some(server) = &self.server {
            return Ok(server.live.write(self.now_s()));
        }
        let writer = Writer::open(&self.dir, self.now_s(), terminal::show_progress)?;
        Ok(WriteAccess::Own(Box::new(writer)))
    }

    /// Starts a ledger if there is none.
    pub fn intake(&self) -> Result<Intake> {
        Intake::open(&self.dir, self.now_s(), terminal::show_progress)
    }

    /// What another command prints in UTC, with or without a server.
    pub fn capture(&self, words: &[&str]) -> Result<Vec<u8>> {
        let arguments: Vec<_> = ["sledger"].iter().chain(words).map(Into::into).collect();
        let (command, mut file) = (Cli::try_parse_from(&arguments)?.command, tempfile::tempfile()?);
        let mut inner = Self {
            dir: self.dir.clone(),
            now: self.now.with_time_zone(TimeZone::UTC),
            is_now_fixed: self.is_now_fixed,
            caller: Caller { arguments, variables: Default::default(), ..self.caller.clone() },
            out: Output::new(file.try_clone()?),
            server: None,
        };
        anyhow::ensure!(crate::dispatch(&command, &mut inner)? == 0, "the ledger did not answer");
        let mut printed = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut printed))?;
        Ok(printed)
    }

    pub fn print_table(&mut self, batch: &RecordBatch, format: Format) -> Result<()> {
        self.print_batches(format, |sink| Ok(sink(batch.clone())?))
    }

    /// Prints as one table all that `produce` gives its sink.
    pub fn print_batches<T>(
        &mut self,
        format: Format,
        produce: impl FnOnce(Sink<'_>) -> Result<T>,
    ) -> Result<T> {
        if format == Format::Parquet && self.caller.is_at_terminal {
            return Err(usage("Parquet is not text: send it to a file with `> FILE`"));
        }
        let mut writer = TableWriter::new(format, self.now.time_zone(), &mut self.out);
        let result = produce(&mut |batch| writer.write(&batch))?;
        writer.finish().context("writing the answer")?;
        Ok(result)
    }
}

#[derive(clap::Args)]
pub struct ConfigFile {
    /// The configuration file
    #[arg(long, env = "SLEDGER_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config> {
        Config::load(self.config.as_deref()).map_err(usage)
    }
}

/// A period that includes its start and excludes its end.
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
    pub fn read(&self, context: &Context) -> Result<(Option<UnixSeconds>, Option<UnixSeconds>)> {
        let from = self.from.as_ref().map(|text| context.time("--from", text)).transpose()?;
        let to = self.to.as_ref().map(|text| context.time("--to", text)).transpose()?;
        match from.zip(to) {
            Some((from, to)) if from >= to => {
                Err(usage("--from must be before --to, which is not part of the period"))
            }
            _ => Ok((from, to)),
        }
    }
}

/// Checks a cluster's name against the ledger, so that a slip does not read as no usage.
pub fn known_cluster(store: &Store, name: Option<&str>) -> Result<Option<String>> {
    let Some(name) = name.map(str::to_lowercase) else { return Ok(None) };
    ensure_among(&store.cluster_names()?, &name)?;
    Ok(Some(name))
}

pub fn ensure_among(clusters: &[String], name: &String) -> Result<()> {
    anyhow::ensure!(
        clusters.contains(name),
        "the ledger has no cluster {name}. It has: {}",
        clusters.join(", ")
    );
    Ok(())
}

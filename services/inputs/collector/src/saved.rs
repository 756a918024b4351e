//! Opening saved history: a file, standard input or slurmdbd's database.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use sledger_backfill::{Backfill, BackfillError, Request};
use sledger_events::{Event, setting};
use sledger_slurm::release::Release;
use sledger_slurm::time;
use sledger_sources::{Batch, Input, Options, SourceError};

/// The command line is at fault, in a way that its parser could not see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

pub fn usage(message: impl ToString) -> anyhow::Error {
    UsageError(message.to_string()).into()
}

pub fn warn_if_cut_short(name: &str, batch: &Batch) {
    if batch.may_be_cut_short {
        tracing::warn!(
            "{name} ends in the middle of a line. If it was cut short, its last value may be too"
        );
    }
}

/// What saved history may not say about itself.
#[derive(Clone, Default, clap::Args)]
pub struct ReadOptions {
    /// The cluster of records that name none; of a database, the only one to read
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub cluster: Option<String>,

    /// The zone of the files' local times, and of --valid-from [default: TZ]
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| TimeZone::get(name))]
    pub timezone: Option<TimeZone>,

    /// The columns of a dump that has no header, as given to sacct -o
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub fields: Vec<String>,

    /// What separates a dump's columns, if the header does not show it; \t for a tab
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
    pub delimiter: Option<String>,

    /// How times are spelled, if not year first: a strftime format such as '%d.%m.%Y %H:%M:%S'
    #[arg(long, value_name = "FORMAT")]
    pub time_format: Option<String>,

    /// A MySQL option file whose [client] section has the password [default: ~/.my.cnf]
    #[arg(long, value_name = "FILE")]
    pub option_file: Option<PathBuf>,

    /// Since when the site facts in the files have held [default: now]
    #[arg(long, value_name = "TIME")]
    pub valid_from: Option<String>,

    /// The release that the cluster has run since --valid-from
    #[arg(long, value_name = "VERSION")]
    pub slurm_version: Option<Release>,

    /// The zone of the cluster's days and months [default: that of its collector, or of its first import]
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| TimeZone::get(name))]
    pub cluster_timezone: Option<TimeZone>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source<'a> {
    Stdin,
    Database(&'a str),
    Folder(&'a Path),
    File(&'a Path),
}

impl<'a> Source<'a> {
    pub fn each(paths: &'a [PathBuf]) -> Result<Vec<Self>> {
        let sources = paths.iter().map(|path| match path.to_str() {
            Some("-") => Self::Stdin,
            Some(url) if sledger_backfill::is_address(url) => Self::Database(url),
            _ if path.is_dir() => Self::Folder(path),
            _ => Self::File(path),
        });
        let sources = sources.collect_vec();
        match sources.iter().filter(|&&source| source == Self::Stdin).count() {
            0 | 1 => Ok(sources),
            _ => Err(usage("standard input can be read only once")),
        }
    }

    /// `None` unless it is a regular file.
    pub fn size(self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
    }

    fn can_be_opened_twice(self) -> bool {
        self.size().is_some() || matches!(self, Self::Database(_))
    }
}

/// Counts the bytes that are read, for the progress bar.
struct Counting<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

pub struct Opener<'a> {
    given: &'a ReadOptions,
    pub options: Options,
    pub bytes_read: Arc<AtomicU64>,
    open_folder: &'a dyn Fn(&Path) -> Result<Input>,
}

/// Sources that are all known to be readable.
pub struct Recognised {
    /// Those that cannot be opened again.
    pub inputs: Vec<Option<Input>>,
    /// The clusters that they name at their starts.
    named: BTreeSet<String>,
}

impl<'a> Opener<'a> {
    pub fn new(
        given: &'a ReadOptions,
        now: &ZonedDateTime,
        open_folder: &'a dyn Fn(&Path) -> Result<Input>,
    ) -> Result<Self> {
        let zone = given.timezone.clone().unwrap_or_else(|| now.time_zone().clone());
        let (now_s, now) = (now.timestamp().as_second(), now.with_time_zone(zone.clone()));
        let valid_from = given.valid_from.as_ref().map(|text| time::parse_argument(text, &now));
        let valid_from =
            valid_from.transpose().map_err(|error| usage(format!("--valid-from: {error}")))?;
        let options = Options {
            zone,
            fields: given.fields.clone(),
            delimiter: given.delimiter.as_ref().map(|delimiter| delimiter.replace("\\t", "\t")),
            now: now_s,
            time_format: given.time_format.clone(),
            valid_from: valid_from.unwrap_or(now_s),
        };
        Ok(Self { given, options, bytes_read: Arc::default(), open_folder })
    }

    /// Every source is recognised before any is taken in.
    pub fn recognise(&self, sources: &[Source<'_>]) -> Result<Recognised> {
        let (mut inputs, mut named) = (Vec::new(), BTreeSet::new());
        for &source in sources {
            let input = self.open(source, BTreeMap::new())?;
            named.extend(input.named_clusters());
            inputs.push((!source.can_be_opened_twice()).then_some(input));
        }
        self.bytes_read.store(0, Ordering::Relaxed);
        Ok(Recognised { inputs, named })
    }

    /// `resume` says how far an interrupted import of the same source came.
    pub fn open(&self, source: Source<'_>, resume: BTreeMap<String, i64>) -> Result<Input> {
        let counter = self.bytes_read.clone();
        match source {
            Source::Stdin => {
                Input::open(Counting(io::stdin(), counter), Path::new("-"), &self.options)
                    .context("-")
            }
            Source::File(path) => {
                let file = File::open(path).map_err(Into::into);
                let input =
                    file.and_then(|file| Input::open(Counting(file, counter), path, &self.options));
                input.with_context(|| path.display().to_string())
            }
            Source::Folder(dir) => (self.open_folder)(dir),
            Source::Database(url) => {
                if !resume.is_empty() {
                    tracing::info!(
                        "going on from where the last backfill of this database was interrupted"
                    );
                }
                let (cluster, option_file) =
                    (self.given.cluster.as_deref(), self.given.option_file.as_deref());
                let request = Request { url, option_file, cluster, now: self.options.now, resume };
                // The address is left out of these, since a wrong one may hold a password.
                let mut backfill = Backfill::open(&request).map_err(|error| match error {
                    BackfillError::Address(message) => usage(message),
                    error => anyhow::Error::new(error).context("reading the database"),
                })?;
                let now = self.options.now;
                let next = move || match backfill.next_batch() {
                    Ok(batch) => Ok(batch.map(|batch| batch.without_the_impossible(now))),
                    Err(error) => Err(SourceError::Other(error.into())),
                };
                Ok(Input::stream("database", next)?)
            }
        }
    }

    /// What the command line itself says of the cluster.
    pub fn stated_facts(&self) -> Vec<Event> {
        let zone = self.given.cluster_timezone.as_ref().and_then(TimeZone::iana_name);
        let settings = [
            (setting::SLURM_VERSION, self.given.slurm_version.map(|release| release.to_string())),
            (setting::TIME_ZONE, zone.map(str::to_owned)),
        ];
        let fact = |(key, value): (_, Option<_>)| {
            Some(sledger_sources::stated_setting(key, value?, self.options.valid_from))
        };
        settings.into_iter().filter_map(fact).collect()
    }

    /// The cluster of records that name none, or why there can be none. `otherwise` has the
    /// candidates if no source names one.
    pub fn default_cluster(
        &self,
        sources: &Recognised,
        otherwise: &[String],
    ) -> Result<String, String> {
        let candidates = match sources.named.is_empty() {
            true => otherwise.iter().collect_vec(),
            false => sources.named.iter().collect_vec(),
        };
        match (&self.given.cluster, &candidates[..]) {
            (Some(given), _) => Ok(given.to_lowercase()),
            (None, [only]) => Ok((*only).clone()),
            (None, []) => Err("it names no cluster. Give one with --cluster".into()),
            (None, several) => Err(format!(
                "it names no cluster. Choose one with --cluster: {}",
                several.iter().join(", ")
            )),
        }
    }
}

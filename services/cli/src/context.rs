//! What every command is given: the ledger, the time, its caller, and somewhere to write.

use std::env;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use sledger_collector::saved::local_zone;
pub use sledger_collector::saved::{UsageError, usage};
use sledger_daemon::Config;
use sledger_daemon::config::Role;
use sledger_ledger::{Ledger, WriteAccess, Writer};
use sledger_reports::table::{self, Format};
use sledger_server::{Intake, Remote, Server, Zone};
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
    pub dir: PathBuf,
    /// In a server, what the caller named the ledger: a URL, or a path from where they stand.
    pub named_as: Option<PathBuf>,
    /// Set if the ledger is a server's, wherever that is, and not the one in `dir`.
    pub remote: Option<Remote>,
    pub now: ZonedDateTime,
    /// Whether `now` was given, and is not the clock's.
    pub is_now_fixed: bool,
    pub caller: Caller,
    pub out: Output,
    /// Set if the command is running in the ledger's server.
    pub server: Option<Arc<Server>>,
    /// The zone of `now`, as it came to the server.
    pub sent_zone: Option<Zone>,
}

impl Context {
    pub fn new(
        dir: Option<PathBuf>,
        remote: Option<Remote>,
        now: Option<&str>,
        caller: Caller,
    ) -> Result<Self> {
        let zone = local_zone()?;
        let data_home = env::var_os("XDG_DATA_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".local/share")));
        let dir = dir
            .or_else(|| Some(data_home?.join("sledger")))
            .or_else(|| remote.as_ref().map(|_| PathBuf::new()))
            .ok_or_else(|| usage("name the ledger's folder with --data"))?;
        let mut context = Self {
            dir,
            named_as: None,
            remote,
            now: Timestamp::now().to_zoned_datetime(zone),
            is_now_fixed: false,
            caller,
            out: Output::new(std::io::stdout()),
            server: None,
            sent_zone: None,
        };
        now.map_or(Ok(()), |now| context.fix_now(now))?;
        Ok(context)
    }

    pub fn fix_now(&mut self, text: &str) -> Result<()> {
        self.now = Timestamp::from_second(self.time("--now", text)?)?
            .to_zoned_datetime(self.zone().clone());
        self.is_now_fixed = true;
        Ok(())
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

    pub fn slurm_time(&self, option: &str, text: &str) -> Result<UnixSeconds> {
        time::parse_as_slurm(text, &self.now).map_err(|error| usage(format!("{option}: {error}")))
    }

    /// The caller's login, if they may see only their own jobs and the accounts that they coordinate.
    pub fn scope(&self) -> Option<&str> {
        self.caller.identity.as_ref().filter(|it| it.role == Role::User).map(|it| it.login.as_str())
    }

    /// So that a part is not taken for the whole.
    pub fn warn_if_scoped(&self) {
        self.scope().inspect(|login| {
            tracing::info!(
                "this covers only the jobs of {login}, and the accounts that they coordinate"
            )
        });
    }

    /// As much of the ledger as the caller may see.
    pub fn read(&self) -> Result<Ledger> {
        match self.server.as_ref().zip(self.scope()) {
            Some((server, login)) => Ok(server.live.read_as(login)?),
            None => self.read_all(),
        }
    }

    /// For a command that sees to `scope` itself.
    pub fn read_all(&self) -> Result<Ledger> {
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
        match &self.remote {
            Some(remote) => Ok(Intake::Remote(remote.clone(), self.now_s())),
            None => Intake::open(&self.dir, self.now_s(), terminal::show_progress),
        }
    }

    /// What another command prints in UTC, with or without a server.
    pub fn capture(&self, words: &[&str]) -> Result<Vec<u8>> {
        let arguments: Vec<_> = ["sledger"].iter().chain(words).map(Into::into).collect();
        let (command, mut file) =
            (Cli::without_environment(&arguments)?.command, tempfile::tempfile()?);
        let mut inner = Self {
            dir: self.dir.clone(),
            named_as: None,
            remote: self.remote.clone(),
            now: self.now.with_time_zone(TimeZone::UTC),
            is_now_fixed: self.is_now_fixed,
            caller: Caller { arguments, variables: Default::default(), ..self.caller.clone() },
            out: Output::new(file.try_clone()?),
            server: None,
            sent_zone: None,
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
        self.check(format)?;
        table::write(
            format,
            self.now.time_zone(),
            self.caller.is_at_terminal,
            &mut self.out,
            produce,
        )
    }

    pub fn check(&self, format: Format) -> Result<()> {
        match self.caller.is_at_terminal && !format.is_text() {
            true => Err(usage(format!("{format:?} is not text: send it to a file with `> FILE`"))),
            false => Ok(()),
        }
    }
}

/// The real time, whatever `--now` says.
pub fn clock_s() -> UnixSeconds {
    Timestamp::now().as_second()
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

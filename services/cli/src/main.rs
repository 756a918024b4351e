//! The `sledger` command.

mod accounts;
mod caller;
mod commands;
mod context;
mod doubts;
mod relay;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use caller::Caller;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser};
use commands::Command;
use context::{Context, Outcome, UsageError, usage};
use sledger_daemon::config::Role;
use sledger_daemon::privacy;
use sledger_ledger::{JOURNAL, LedgerError};
use sledger_server::{FORBIDDEN, Forbidden, Remote, worker};
use sledger_store::StoreError;

/// Imports make and drop millions of small strings on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An event-sourced accounting ledger for Slurm clusters.
///
/// Times are read and shown in TZ. Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some
/// records were rejected, 4 not allowed by the server.
#[derive(Parser)]
#[command(name = "sledger", version, max_term_width = 100)]
struct Cli {
    /// The ledger's folder [default: ~/.local/share/sledger]
    #[arg(
        long,
        global = true,
        env = "SLEDGER_DATA",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    data: Option<PathBuf>,

    /// Ask this server, at a URL or a socket's path. It knows you by SLEDGER_TOKEN, MUNGE or the socket
    #[arg(
        long,
        global = true,
        env = "SLEDGER_SERVER",
        value_name = "URL",
        help_heading = "Global options"
    )]
    server: Option<String>,

    /// Act as if it were this time
    #[arg(
        long,
        global = true,
        env = "SLEDGER_NOW",
        value_name = "TIME",
        help_heading = "Global options"
    )]
    now: Option<String>,

    #[command(subcommand)]
    command: Command,
}

impl Cli {
    /// For a command line that is not this process's own.
    fn without_environment(arguments: &[OsString]) -> Result<Self, clap::Error> {
        Self::from_arg_matches(
            &Self::command().mut_args(|option| option.env(None)).try_get_matches_from(arguments)?,
        )
    }

    /// Of `--data` and `--server`, one that is typed overrules the other's variable.
    fn of_this_process(arguments: &[OsString]) -> Self {
        let matches = Self::command().get_matches_from(arguments);
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let is_typed = |option| matches.value_source(option) == Some(ValueSource::CommandLine);
        cli.server.take_if(|url| {
            url.is_empty()
                || !is_typed("server") && (is_typed("data") || cli.command.needs_folder())
        });
        cli
    }

    fn context(&self, caller: Caller) -> anyhow::Result<Context> {
        let remote: Option<Remote> = self
            .server
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|why| usage(format!("--server: {why}")))?;
        if remote.is_some() && self.command.needs_folder() {
            return Err(usage("this works on a ledger's folder, and cannot take --server"));
        }
        Context::new(self.data.clone(), remote, self.now.as_deref(), caller)
    }
}

/// Called through a link named after one of Slurm's commands, it is that command.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let name =
        arguments.first().and_then(|path| Path::new(path).file_name()).map(ToOwned::to_owned);
    if let Some(name) =
        name.filter(|name| commands::SLURM_COMMANDS.iter().any(|command| name == command))
    {
        arguments.splice(..1, ["sledger".into(), name]);
    }
    arguments
}

fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([worker::COMMAND]) {
        worker::work();
    }
    let caller = Caller::of_this_process(arguments());
    let cli = Cli::of_this_process(&caller.arguments);
    let context = cli.context(caller);
    // A server's configuration says how it logs.
    if !matches!(cli.command, Command::Serve(_)) {
        terminal::start_logging();
    }
    let status = context.and_then(|mut context| dispatch(&cli.command, &mut context));
    terminal::start_logging();
    ExitCode::from(status.unwrap_or_else(report))
}

/// Runs a command, here or in the ledger's server, and gives its exit status.
fn dispatch(command: &Command, context: &mut Context) -> anyhow::Result<u8> {
    if !matches!(command, Command::Generate(_)) {
        privacy::keep_as_private_as(&context.dir, JOURNAL);
    }
    command.prepare(context)?;
    if command.runs_with_caller() {
        return run(command, context);
    }
    loop {
        if let Some(status) = relay::to_server(command, context)? {
            return Ok(status);
        }
        match run(command, context) {
            // A server has started meanwhile.
            Err(error) if matches!(error.downcast_ref(), Some(LedgerError::Served(_))) => {}
            status => return status,
        }
    }
}

/// Says what went wrong, and gives the exit status.
fn report(error: anyhow::Error) -> u8 {
    if is_closed_pipe(&error) {
        return 0;
    }
    let message = format!("{error:#}");
    // DuckDB's errors come as text.
    if ["No space left on device", "Disk quota exceeded"].iter().any(|it| message.contains(it)) {
        tracing::error!(
            "{message}\nFree some space, and run it again. All that was acknowledged is safe"
        );
    } else {
        tracing::error!("{message}");
    }
    status_of(&error)
}

fn status_of(error: &anyhow::Error) -> u8 {
    match () {
        () if is_closed_pipe(error) => 0,
        () if error.is::<UsageError>() => 2,
        () if error.is::<Forbidden>() => FORBIDDEN,
        () => 1,
    }
}

fn run(command: &Command, context: &mut Context) -> anyhow::Result<u8> {
    let mut result = command.run(context);
    if let Err(error) = &result
        && let Some(damage @ StoreError::Damaged(_)) = store_error(error)
    {
        anyhow::ensure!(
            context.server.is_none() && !sledger_ledger::is_served(&context.dir),
            "{damage}. `sledger replay` builds it anew"
        );
        tracing::warn!("{damage}, so it will be rebuilt from the journal");
        sledger_ledger::discard_store(&context.dir)?;
        anyhow::ensure!(
            command.role() < Role::Operator && !context.out.was_written(),
            "the command did not finish; run it again"
        );
        result = command.run(context);
    }
    context.out.flush()?;
    result.map(|outcome| match outcome {
        Outcome::Done => 0,
        Outcome::SomeRejected => 3,
    })
}

fn store_error(error: &anyhow::Error) -> Option<&StoreError> {
    match error.downcast_ref() {
        Some(LedgerError::Store(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io_error = match store_error(error) {
        Some(StoreError::Output(error)) => Some(error),
        _ => error.downcast_ref::<io::Error>(),
    };
    io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

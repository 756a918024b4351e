//! The `sledger` command.

mod accounts;
mod caller;
mod commands;
mod context;
mod relay;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use caller::Caller;
use clap::Parser;
use commands::Command;
use context::{Context, Outcome, UsageError};
use sledger_ledger::LedgerError;
use sledger_store::StoreError;

/// Imports make and drop millions of small strings on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An event-sourced accounting ledger for Slurm clusters.
///
/// Times are read and shown in TZ. Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some
/// records were rejected.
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
    let caller = Caller::of_this_process(arguments());
    let cli = Cli::parse_from(&caller.arguments);
    let context = Context::new(cli.data, cli.now.as_deref(), caller);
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
    tracing::error!("{error:#}");
    if error.is::<UsageError>() { 2 } else { 1 }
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
            command.is_read_only() && !context.out.was_written(),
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

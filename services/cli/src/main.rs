//! The `sledger` command. It turns arguments into requests to `sledger_service`, and prints the answers.

mod commands;
mod demo;
mod follow;
mod options;
mod printer;
mod servers;
mod shell;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use commands::{Cli, Command};
use shell::{Outcome, Shell};
use sledger_api::{Error, Result};
use sledger_client::caller;
use sledger_daemon::privacy;
use sledger_ledger::JOURNAL;
use sledger_server::worker;

/// Imports make and drop millions of small strings on several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if std::env::args_os().skip(1).eq([worker::COMMAND]) {
        worker::work();
    }
    let arguments = caller::arguments("sledger");
    let cli = parse(&arguments);
    // A server's configuration says how it logs.
    if !matches!(cli.command, Command::Serve(_)) {
        terminal::start_logging();
    }
    let outcome = run(&cli, &arguments);
    terminal::start_logging();
    ExitCode::from(match outcome {
        Ok(Outcome::Done) | Err(Error::OutputClosed) => 0,
        Ok(Outcome::SomeRejected) => 3,
        Err(error) => {
            tracing::error!("{}", error.sentence());
            caller::exit_status(&error)
        }
    })
}

/// Of `--data` and `--server`, one that is typed overrules the other's variable.
fn parse(arguments: &[OsString]) -> Cli {
    let matches = Cli::command().get_matches_from(arguments);
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let is_typed = |option| matches.value_source(option) == Some(ValueSource::CommandLine);
    cli.server.take_if(|url| {
        url.is_empty() || !is_typed("server") && (is_typed("data") || cli.command.needs_folder())
    });
    cli
}

fn run(cli: &Cli, arguments: &[OsString]) -> Result<Outcome> {
    let remote = cli
        .server
        .as_deref()
        .map(str::parse)
        .transpose()
        .map_err(|why| Error::invalid("--server", why))?;
    if remote.is_some() && cli.command.needs_folder() {
        return Err(Error::wrong_usage(
            "this works on a ledger's folder, and cannot take --server",
        ));
    }
    let mut shell = Shell::new(cli.data.clone(), remote, cli.now.as_deref())?;
    shell.arguments =
        arguments.iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    match &cli.command {
        Command::Demo(args) => return demo::run(args, shell).map(|()| Outcome::Done),
        Command::Generate(_) => {}
        _ => privacy::keep_as_private_as(&shell.dir, JOURNAL),
    }
    cli.command.run(&shell)
}

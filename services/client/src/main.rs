//! `sledger-client`: sacct, sreport and sshare for login nodes. A server reads their options and
//! makes their output, so this program needs no DuckDB, and starts in a millisecond or two.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use sledger_api::requests::RunSlurmCommand;
use sledger_api::{Bytes, Error, Listener, Result, Severity, Warning};
use sledger_client::{Remote, caller, read_answer};
use sledger_slurm::release::Release;
use sledger_tables::RecordBatch;
use sledger_words::printable;

const NAME: &str = env!("CARGO_BIN_NAME");
const HELP: &str = "\
Runs sacct, sreport or sshare on a sledger server. A link with one of those names is that command.

Usage: sledger-client [--server URL] [--now TIME] sacct|sreport|sshare [OPTIONS]

  --server URL  The server's URL, or its socket's path [env: SLEDGER_SERVER]
  --now TIME    Act as if it were this time [env: SLEDGER_NOW]

The server knows you by SLEDGER_TOKEN, MUNGE or the socket. Each command has its own --help.";

fn main() -> ExitCode {
    let arguments = caller::arguments(NAME).into_iter().skip(1);
    match run(arguments.map(|word| word.to_string_lossy().into_owned()).collect()) {
        Ok(()) | Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Err(error) => {
            say("error: ", &error.sentence());
            caller::exit_status(&error).into()
        }
    }
}

fn run(arguments: Vec<String>) -> Result<()> {
    if !arguments.iter().any(|word| RunSlurmCommand::NAMES.contains(&word.as_str())) {
        return match arguments.last().map(String::as_str) {
            Some("-h" | "--help") => Ok(writeln!(io::stdout(), "{HELP}")?),
            Some("-V" | "--version") => {
                Ok(writeln!(io::stdout(), "{NAME} {}", env!("CARGO_PKG_VERSION"))?)
            }
            _ => Err(Error::wrong_usage(
                "name sacct, sreport or sshare. For anything else, use `sledger`",
            )),
        };
    }
    if let Some(version) = caller::own_version(&arguments) {
        return Ok(writeln!(io::stdout(), "{version}")?);
    }
    if value_of("--data", &arguments).is_some() {
        return Err(Error::wrong_usage("--data needs `sledger`. Name a server with --server"));
    }
    let setting =
        |option, variable| value_of(option, &arguments).or_else(|| env::var(variable).ok());
    let server = setting("--server", "SLEDGER_SERVER").filter(|server| !server.is_empty());
    if server.is_none() && caller::asked_for_version(&arguments).is_some() {
        say("warning: ", "no server is named, so this is the newest Slurm that sledger knows");
        return Ok(writeln!(io::stdout(), "slurm {}.0", Release::NEWEST)?);
    }
    let server = server
        .ok_or_else(|| Error::wrong_usage("name a server, with SLEDGER_SERVER or --server"))?;
    let server: Remote = server.parse().map_err(|why| Error::invalid("--server", why))?;
    let clock = caller::clock(setting("--now", "SLEDGER_NOW").as_deref())?;

    let answers = server.call(&caller::question(&caller::slurm_command(arguments), &clock)?)?;
    read_answer(answers, &Terminal).map(|Bytes| ())
}

/// The value of one of sledger's own options, which may stand anywhere among the command's.
fn value_of(option: &str, arguments: &[String]) -> Option<String> {
    let at = arguments.iter().rposition(|word| word.split('=').next() == Some(option))?;
    let attached = arguments[at].split_once('=').map(|(_, value)| value.to_owned());
    attached.or_else(|| arguments.get(at + 1).cloned())
}

fn say(label: &str, text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // A closed standard error is no reason to stop.
    let _ = writeln!(io::stderr(), "sledger: {label}{}", lines.join("\n"));
}

struct Terminal;

impl Listener for Terminal {
    fn warning(&self, warning: Warning) {
        say(
            if warning.severity() == Severity::Warning { "warning: " } else { "" },
            &warning.sentence(),
        );
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}

    fn rows(&self, _: RecordBatch) -> io::Result<()> {
        Err(io::Error::other("the server has sent a table, and not text"))
    }

    fn end_of_table(&self) -> io::Result<()> {
        Ok(())
    }

    fn bytes(&self, piece: &[u8]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(piece).and_then(|()| out.flush())
    }
}

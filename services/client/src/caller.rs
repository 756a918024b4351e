//! What a request takes from the process that makes it: its arguments, clock and environment.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::{env, fs};

use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;
use nix::unistd::Gid;
use sledger_api::requests::RunSlurmCommand;
use sledger_api::{Clock, Error, ErrorClass, Request, Result, Zone};
use sledger_slurm::names::ClusterName;

use crate::protocol::{Purpose, Question};

/// Called through a link named after one of Slurm's commands, `program` is that command.
pub fn arguments(program: &str) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = env::args_os().collect();
    let name =
        arguments.first().and_then(|path| Path::new(path).file_name()).map(ToOwned::to_owned);
    if let Some(name) =
        name.filter(|name| RunSlurmCommand::NAMES.iter().any(|command| name == command))
    {
        arguments.splice(..1, [program.into(), name]);
    }
    arguments
}

/// The command's name, if all that it is asked for is its version.
pub fn asked_for_version(arguments: &[String]) -> Option<&str> {
    match arguments {
        [name, option] if option == "-V" || option == "--version" => Some(name),
        _ => None,
    }
}

/// sledger's own version, in place of Slurm's, for a caller that sets SLEDGER_OWN_VERSION. That is
/// how a program tells a link to sledger from Slurm's command, without any ledger being opened.
pub fn own_version(arguments: &[String]) -> Option<String> {
    env::var_os("SLEDGER_OWN_VERSION").filter(|value| !value.is_empty())?;
    Some(format!("sledger-{} {}", asked_for_version(arguments)?, env!("CARGO_PKG_VERSION")))
}

/// In the zone of TZ or of this host. `now` is the value of `--now`.
pub fn clock(now: Option<&str>) -> Result<Clock> {
    let real = Clock::real(sledger_daemon::local_zone().map_err(Error::wrong_usage)?);
    real.parse_optional("--now", now)?.map_or(Ok(real.clone()), |now| real.fixed_at(now))
}

/// Who ran `sudo`, if anyone did.
pub fn acting_for() -> Option<String> {
    env::var("SUDO_USER").ok().filter(|login| !login.is_empty())
}

pub fn question(request: &impl Request, clock: &Clock) -> Result<Purpose> {
    let fixed_now = clock.is_fixed.then(|| clock.now_s());
    let question = Question::new(request, sendable(clock.zone())?)?;
    Ok(Purpose::Ask(Question { fixed_now, acting_for: acting_for(), ..question }))
}

/// `zone` is this process's.
fn sendable(zone: &TimeZone) -> Result<Zone> {
    if let Ok(name) = DateTimePrinter::new().time_zone_to_string(zone) {
        return Ok(Zone::Named(name));
    }
    let path = env::var("TZ").unwrap_or_else(|_| "/etc/localtime".into());
    Ok(Zone::File(fs::read(path.trim_start_matches(':'))?))
}

/// `arguments` are without the program's name.
pub fn slurm_command(arguments: Vec<String>) -> RunSlurmCommand {
    let variable = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
    RunSlurmCommand {
        arguments,
        variables: RunSlurmCommand::VARIABLES.into_iter().filter_map(variable).collect(),
        gid: Gid::current().into(),
        local_cluster: local_cluster(),
        is_at_terminal: io::stdout().is_terminal(),
        listing: None,
    }
}

fn local_cluster() -> Option<ClusterName> {
    let path = env::var_os("SLURM_CONF").unwrap_or_else(|| "/etc/slurm/slurm.conf".into());
    fs::read_to_string(path).ok()?.to_lowercase().lines().find_map(|line| {
        Some(ClusterName::new(line.trim().strip_prefix("clustername=")?.split([' ', '#']).next()?))
    })
}

pub fn exit_status(error: &Error) -> u8 {
    match error.class() {
        ErrorClass::WrongRequest => 2,
        ErrorClass::Forbidden => 4,
        _ => 1,
    }
}

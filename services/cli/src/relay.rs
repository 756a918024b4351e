//! Running a command in a server. The same code runs there, so it prints the same bytes.

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use clap::CommandFactory;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sledger_daemon::config::Role;
use sledger_server::{Call, Connection, Frame, Frames, Purpose, Request, Zone, log_failure};

use crate::caller::Caller;
use crate::commands::Command;
use crate::context::{Context, usage};
use crate::terminal::{self, Output};
use crate::{Cli, report, run, status_of};

/// A `Context`, as it is sent.
#[derive(Serialize, Deserialize)]
struct Invocation {
    caller: Caller,
    dir: OsString,
    /// Set if it was given, and is not the clock's.
    now_s: Option<i64>,
    zone: Zone,
}

/// The caller's side. Gives the exit status, or `None` if there is no server.
pub fn to_server(command: &Command, context: &mut Context) -> Result<Option<u8>> {
    if context.remote.is_none() && !sledger_ledger::is_served(&context.dir) {
        return Ok(None);
    }
    let purpose = Purpose::Command(serde_json::to_value(Invocation {
        caller: context.caller.clone(),
        dir: context
            .remote
            .as_ref()
            .map_or_else(|| context.dir.clone().into(), |remote| remote.to_string().into()),
        now_s: context.is_now_fixed.then(|| context.now_s()),
        zone: Zone::of(context.zone())?,
    })?);
    let answers = match &context.remote {
        Some(remote) => Some(remote.call(&purpose, &[])?),
        None => Connection::open(&context.dir, command.role() == Role::Operator, &purpose)?
            .map(|it| it.answers),
    };
    answers.map(|answers| print(answers, &mut context.out)).transpose()
}

fn print(mut answers: Frames, out: &mut Output) -> Result<u8> {
    loop {
        match answers.receive()? {
            (Frame::Stdout, bytes) => out.write_all(&bytes).and_then(|()| out.flush())?,
            (Frame::Stderr, bytes) => {
                terminal::clear_progress();
                let _ = io::stderr().write_all(&bytes);
            }
            (Frame::Progress, bytes) => {
                let (task, done, total): (String, _, _) = serde_json::from_slice(&bytes)?;
                terminal::show_progress(&task, done, total);
            }
            (_, status) => return Ok(serde_json::from_slice(&status)?),
        }
    }
}

/// The server's side.
pub fn answer(call: Call) -> u8 {
    let Call { server, identity, request, replies } = call;
    let (login, mut arguments) = (identity.login.clone(), Vec::new());
    let answer = || {
        let Invocation { caller, dir, now_s, zone } = match request {
            Request::Relayed(invocation) => serde_json::from_value(invocation)?,
            Request::Routed { words, zone, query } => {
                let arguments =
                    ["sledger".into()].into_iter().chain(words).map(OsString::from).collect();
                Invocation {
                    caller: Caller { arguments, query, ..Caller::default() },
                    dir: OsString::new(),
                    now_s: None,
                    zone,
                }
            }
        };
        let Cli { command, now, .. } =
            Cli::without_environment(&caller.arguments).map_err(|error| {
                usage(
                    error
                        .to_string()
                        .lines()
                        .next()
                        .unwrap_or_default()
                        .trim_start_matches("error: "),
                )
            })?;
        arguments.clone_from(&caller.arguments);
        ensure!(!command.runs_with_caller(), "a server does not run this command");
        identity.require(command.role())?;
        let mut context = Context {
            dir: server.live.dir().into(),
            named_as: Some(dir.into()),
            remote: None,
            now: Timestamp::from_second(now_s.unwrap_or_else(|| server.now()))?
                .to_zoned_datetime(zone.load()?),
            is_now_fixed: now_s.is_some(),
            caller: Caller { identity: Some(identity), ..caller },
            out: Output::new(replies.writer(Frame::Stdout)),
            server: Some(server),
            sent_zone: Some(zone),
        };
        if let Some(now) = now.filter(|_| now_s.is_none()) {
            context.fix_now(&now)?;
        }
        run(&command, &mut context)
    };
    let outcome = terminal::for_caller(&replies, answer);
    if let Some(error) = outcome.as_ref().err().filter(|error| status_of(error) == 1) {
        log_failure(&login, &format!("sledger {}", command_name(&arguments)), error);
    }
    terminal::for_caller(&replies, || outcome.unwrap_or_else(report))
}

/// Its other words may be private.
fn command_name(arguments: &[OsString]) -> String {
    let cli = Cli::command();
    let command = arguments.iter().find_map(|word| cli.find_subcommand(word));
    command.map_or("", clap::Command::get_name).to_owned()
}

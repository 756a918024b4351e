//! Running a command in the ledger's server. The same code runs there, so it prints the same bytes.

use std::ffi::OsString;
use std::io::{self, Write};
use std::{env, fs};

use anyhow::{Result, ensure};
use clap::Parser;
use jiff::Timestamp;
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sledger_server::{Call, Connection, Frame, Purpose};

use crate::caller::Caller;
use crate::commands::Command;
use crate::context::Context;
use crate::terminal::{self, Output};
use crate::{Cli, report, run};

/// A `Context`, as it is sent.
#[derive(Serialize, Deserialize)]
struct Invocation {
    caller: Caller,
    dir: OsString,
    now_s: i64,
    is_now_fixed: bool,
    zone: Zone,
}

#[derive(Serialize, Deserialize)]
enum Zone {
    Named(String),
    /// The content of a zone's file that has no name, as /etc/localtime may be.
    File(Vec<u8>),
}

impl Zone {
    fn of(zone: &TimeZone) -> Result<Self> {
        if let Ok(name) = DateTimePrinter::new().time_zone_to_string(zone) {
            return Ok(Self::Named(name));
        }
        let path = env::var("TZ").unwrap_or_else(|_| "/etc/localtime".into());
        Ok(Self::File(fs::read(path.trim_start_matches(':'))?))
    }

    fn load(&self) -> Result<TimeZone> {
        Ok(match self {
            Self::Named(name) => DateTimeParser::new().parse_time_zone(name)?,
            Self::File(bytes) => TimeZone::tzif("Local", bytes)?,
        })
    }
}

/// The caller's side. Gives the exit status, or `None` if the ledger has no server.
pub fn to_server(command: &Command, context: &mut Context) -> Result<Option<u8>> {
    if !sledger_ledger::is_served(&context.dir) {
        return Ok(None);
    }
    let purpose = Purpose::Command(serde_json::to_value(Invocation {
        caller: context.caller.clone(),
        dir: context.dir.clone().into(),
        now_s: context.now_s(),
        is_now_fixed: context.is_now_fixed,
        zone: Zone::of(context.zone())?,
    })?);
    let Some(mut connection) = Connection::open(&context.dir, !command.is_read_only(), &purpose)?
    else {
        return Ok(None);
    };
    loop {
        match connection.receive()? {
            (Frame::Stdout, bytes) => {
                context.out.write_all(&bytes).and_then(|()| context.out.flush())?
            }
            (Frame::Stderr, bytes) => {
                terminal::clear_progress();
                let _ = io::stderr().write_all(&bytes);
            }
            (Frame::Progress, bytes) => {
                let (task, done, total): (String, _, _) = serde_json::from_slice(&bytes)?;
                terminal::show_progress(&task, done, total);
            }
            (_, status) => return Ok(Some(serde_json::from_slice(&status)?)),
        }
    }
}

/// The server's side.
pub fn answer(call: Call) -> u8 {
    let Call { server, invocation, uid, gid, may_write, replies } = call;
    let answer = || {
        let Invocation { caller, dir, now_s, is_now_fixed, zone } =
            serde_json::from_value(invocation)?;
        let Cli { command, .. } = Cli::try_parse_from(&caller.arguments)?;
        ensure!(!command.runs_with_caller(), "a server does not run this command");
        ensure!(may_write || command.is_read_only(), "this socket is only for reading");
        let mut context = Context {
            dir: dir.into(),
            now: Timestamp::from_second(now_s)?.to_zoned_datetime(zone.load()?),
            is_now_fixed,
            caller: Caller { uid, gid, ..caller },
            out: Output::new(replies.writer(Frame::Stdout)),
            server: Some(server),
        };
        run(&command, &mut context)
    };
    terminal::for_caller(&replies, || answer().unwrap_or_else(report))
}

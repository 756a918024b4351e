//! What every command is given: a way to ask the ledger, with or without a server.

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use nix::unistd::Uid;
use sledger_api::{Clock, Error, Identity, Listener, Result, Role};
use sledger_client::{Remote, caller, read_answer};
use sledger_service::host::Host;
use sledger_service::{Call, Caller, UseCase, logins};
use sledger_tables::{Format, RecordBatch};

use crate::printer::Printer;
use crate::servers::Servers;

pub enum Outcome {
    Done,
    SomeRejected,
}

#[derive(Clone)]
pub struct Shell {
    pub dir: PathBuf,
    pub servers: Servers,
    pub clock: Clock,
    /// The command line, without the program's name.
    pub arguments: Vec<String>,
    /// Whether the process ends after one command.
    pub has_one_command: bool,
}

impl Shell {
    pub fn new(dir: Option<PathBuf>, remote: Option<Remote>, now: Option<&str>) -> Result<Self> {
        let data_home = env::var_os("XDG_DATA_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".local/share")));
        let dir = dir
            .or_else(|| Some(data_home?.join("sledger")))
            .or_else(|| remote.as_ref().map(|_| PathBuf::new()))
            .ok_or_else(|| Error::wrong_usage("name the ledger's folder with --data"))?;
        Ok(Self {
            dir,
            servers: Servers { remote },
            clock: caller::clock(now)?,
            arguments: Vec::new(),
            has_one_command: true,
        })
    }

    /// Any rows are printed as a table for people.
    pub fn ask<R: UseCase>(&self, request: &R) -> Result<R::Answer> {
        self.ask_in(Format::Table, request)
    }

    /// Prints the rows that answer a request.
    pub fn list<R: UseCase>(&self, request: &R, format: Format) -> Result<()> {
        format.check_printable(io::stdout().is_terminal()).map_err(Error::wrong_usage)?;
        self.ask_in(format, request).map(drop)
    }

    fn ask_in<R: UseCase>(&self, format: Format, request: &R) -> Result<R::Answer> {
        let question = || caller::question(request, &self.clock);
        loop {
            if let Some(answers) =
                self.servers.call(&self.dir, request.role() == Role::Operator, question)?
            {
                return read_answer(answers, &self.printer(format));
            }
            match sledger_service::ask(request, &self.call_in(format)) {
                // A server has started meanwhile.
                Err(Error::LedgerIsServed { .. }) => {}
                answer => return answer,
            }
        }
    }

    /// For a use case that runs in this process, even if the ledger has a server.
    pub fn call(&self) -> Call<'_> {
        self.call_in(Format::Table)
    }

    fn call_in(&self, format: Format) -> Call<'_> {
        let identity = Identity::without_server(logins::login(Uid::current().into()));
        let caller =
            Caller { identity, acting_for: caller::acting_for(), clock: self.clock.clone() };
        let host = Host::Folder {
            dir: &self.dir,
            servers: &self.servers,
            is_last_call: self.has_one_command,
        };
        Call::new(host, caller, Arc::new(self.printer(format)))
    }

    pub fn printer(&self, format: Format) -> Printer {
        Printer::new(format, self.clock.zone())
    }

    pub fn print_table(&self, table: &RecordBatch) -> Result<()> {
        let printer = self.printer(Format::Table);
        Ok(printer.rows(table.clone()).and_then(|()| printer.end_of_table())?)
    }
}

//! What one of Slurm's commands has in place of a process: its caller, and its two outputs.

use std::io::BufWriter;

use anyhow::Result;
use jiff::ZonedDateTime;
use jiff::tz::TimeZone;
use sledger_api::requests::RunSlurmCommand;
use sledger_api::{Error, Severity, Warning};
use sledger_slurm::time::{self, UnixSeconds};

use crate::call::{Call, Output};

pub struct Context<'a> {
    pub call: &'a Call<'a>,
    pub caller: &'a RunSlurmCommand,
    pub now: &'a ZonedDateTime,
    pub out: BufWriter<Output<'a>>,
}

/// The command line is at fault, in a way that its parser could not see.
pub fn usage(message: impl std::fmt::Display) -> anyhow::Error {
    Error::wrong_usage(message).into()
}

impl<'a> Context<'a> {
    pub fn new(caller: &'a RunSlurmCommand, call: &'a Call<'a>) -> Self {
        Self { call, caller, now: &call.clock.now, out: call.output() }
    }

    pub fn zone(&self) -> &'a TimeZone {
        self.now.time_zone()
    }

    pub fn now_s(&self) -> UnixSeconds {
        self.call.now_s()
    }

    pub fn login(&self) -> String {
        self.call.identity.login.to_string()
    }

    /// Reads a time exactly as Slurm would.
    pub fn slurm_time(&self, option: &str, text: &str) -> Result<UnixSeconds> {
        Ok(time::parse_as_slurm(text, self.now).map_err(|error| Error::invalid(option, error))?)
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.call.warn(Warning::SlurmCommand { severity: Severity::Warning, text: text.into() });
    }

    pub fn note(&self, text: impl Into<String>) {
        self.call.warn(Warning::SlurmCommand { severity: Severity::Note, text: text.into() });
    }
}

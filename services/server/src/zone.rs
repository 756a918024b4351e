//! A caller's time zone, as it is sent.

use std::{env, fs};

use anyhow::Result;
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub enum Zone {
    Named(String),
    /// The content of a zone's file that has no name, as /etc/localtime may be.
    File(Vec<u8>),
}

impl Zone {
    /// `zone` is this process's.
    pub fn of(zone: &TimeZone) -> Result<Self> {
        if let Ok(name) = DateTimePrinter::new().time_zone_to_string(zone) {
            return Ok(Self::Named(name));
        }
        let path = env::var("TZ").unwrap_or_else(|_| "/etc/localtime".into());
        Ok(Self::File(fs::read(path.trim_start_matches(':'))?))
    }

    pub fn load(&self) -> Result<TimeZone> {
        Ok(match self {
            Self::Named(name) => DateTimeParser::new().parse_time_zone(name)?,
            Self::File(bytes) => TimeZone::tzif("Local", bytes)?,
        })
    }
}

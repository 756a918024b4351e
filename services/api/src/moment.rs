//! Times and time zones, as they are sent.

use std::fmt;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sledger_slurm::time::{self, UnixSeconds};

/// A time zone, as it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Zone {
    /// Such as Europe/Berlin, or a POSIX rule.
    Named(String),
    /// The content of a zone's file that has no name, as /etc/localtime may be.
    File(Vec<u8>),
}

impl Zone {
    pub fn load(&self) -> Result<TimeZone, jiff::Error> {
        match self {
            Self::Named(name) => DateTimeParser::new().parse_time_zone(name),
            Self::File(bytes) => TimeZone::tzif("Local", bytes),
        }
    }
}

/// A time, with the offset from UTC at which it is to be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub unix_s: UnixSeconds,
    pub offset_s: i32,
}

impl Moment {
    pub fn new(unix_s: UnixSeconds, zone: &TimeZone) -> Self {
        let offset_s = Timestamp::from_second(unix_s).map_or(0, |at| zone.to_offset(at).seconds());
        Self { unix_s, offset_s }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        time::format(self.unix_s.saturating_add(self.offset_s.into()), &TimeZone::UTC).fmt(f)
    }
}

//! Slurm's release series.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::time::UnixSeconds;
use crate::{NotationError, digits};

/// A series such as 22.05, whatever its patch level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u8, pub u8);

impl Release {
    /// The latest that this version knows.
    pub const NEWEST: Self = Self(26, 5);

    /// Whether the series, which is named after its year and month, was out by `at`.
    pub fn existed_at(self, at: UnixSeconds) -> bool {
        Timestamp::from_second(at).is_ok_and(|at| {
            let date = TimeZone::UTC.to_datetime(at);
            (date.year(), date.month()) >= (2000 + i16::from(self.0), self.1.cast_signed())
        })
    }
}

impl FromStr for Release {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut numbers = text.rsplit(' ').next().unwrap_or(text).split('.').map(digits);
        match (numbers.next(), numbers.next()) {
            (Some(Some(year)), Some(Some(month))) => Ok(Self(year, month)),
            _ => Err(NotationError::new(text, "a Slurm version such as 22.05.8")),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

//! A caller's clock, and the periods that are read by it.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use sledger_rollup::Earlier;
use sledger_slurm::time::{self, UnixSeconds};

use crate::error::{Error, Result};
use crate::moment::Moment;

/// The time at which a request is made, on its caller's clocks.
#[derive(Clone, Debug)]
pub struct Clock {
    pub now: ZonedDateTime,
    /// Whether the caller has given `now`, so that it is not the real time.
    pub is_fixed: bool,
}

impl Clock {
    /// `previous`, `year`, or the time at which the earlier period begins.
    pub fn parse_earlier(&self, argument: &str, text: &str) -> Result<Earlier> {
        match text.trim().to_lowercase().as_str() {
            "previous" => Ok(Earlier::Previous),
            "year" => Ok(Earlier::LastYear),
            _ => self.parse(argument, text).map(Earlier::From).map_err(|_| {
                Error::invalid(
                    argument,
                    "expected previous, year, or the time at which the earlier period begins",
                )
            }),
        }
    }

    pub fn real(zone: TimeZone) -> Self {
        Self { now: Timestamp::now().to_zoned_datetime(zone), is_fixed: false }
    }

    pub fn fixed_at(&self, at: UnixSeconds) -> Result<Self> {
        let now = Timestamp::from_second(at).map_err(|error| Error::invalid("now", error))?;
        Ok(Self { now: now.to_zoned_datetime(self.zone().clone()), is_fixed: true })
    }

    pub fn zone(&self) -> &TimeZone {
        self.now.time_zone()
    }

    pub fn now_s(&self) -> UnixSeconds {
        self.now.timestamp().as_second()
    }

    /// Reads a time such as `2025-03-01T12:00` or `now-7days`, which was given for `argument`.
    pub fn parse(&self, argument: &str, text: &str) -> Result<UnixSeconds> {
        time::parse_argument(text, &self.now).map_err(|error| Error::invalid(argument, error))
    }

    pub fn parse_optional(
        &self,
        argument: &str,
        text: Option<&str>,
    ) -> Result<Option<UnixSeconds>> {
        text.map(|text| self.parse(argument, text)).transpose()
    }

    pub fn moment(&self, at: UnixSeconds) -> Moment {
        Moment::new(at, self.zone())
    }
}

/// Includes its start and excludes its end. Either may be open.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TimeRange {
    pub from: Option<UnixSeconds>,
    pub to: Option<UnixSeconds>,
}

impl TimeRange {
    /// Refuses one that holds no time.
    pub fn checked(self) -> Result<Self> {
        match self.from.zip(self.to) {
            Some((from, to)) if from >= to => Err(Error::EmptyPeriod),
            _ => Ok(self),
        }
    }
}

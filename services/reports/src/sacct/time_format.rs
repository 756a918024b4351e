//! `SLURM_TIME_FORMAT`.

use std::fmt::Write;

use jiff::{Timestamp, ZonedDateTime};
use sledger_slurm::time::UnixSeconds;

#[derive(Clone, Debug, Default)]
pub enum TimeFormat {
    #[default]
    Standard,
    /// Slurm's relative format, which is shorter for days closer to today.
    Relative,
    Strftime(String),
}

impl TimeFormat {
    /// `None` for a value that Slurm would not take.
    pub fn parse(text: &str) -> Option<Self> {
        const LONGEST: usize = 31;
        match text {
            "" | "standard" => Some(Self::Standard),
            "relative" => Some(Self::Relative),
            _ => (text.contains('%') && text.len() <= LONGEST)
                .then(|| Self::Strftime(text.to_owned())),
        }
    }

    pub fn write(&self, out: &mut String, at: UnixSeconds, now: &ZonedDateTime) {
        let Ok(at) = Timestamp::from_second(at) else { return };
        let format = match self {
            Self::Standard => {
                let _ = write!(out, "{}", now.time_zone().to_datetime(at));
                return;
            }
            Self::Strftime(format) => format,
            Self::Relative => {
                let day = |date: jiff::civil::Date| {
                    i32::from(date.year()) * 1000 + i32::from(date.day_of_year())
                };
                // Slurm counts a thousand days to the year here, so all of last year is far away.
                match day(now.time_zone().to_datetime(at).date()) - day(now.date()) {
                    -1 => "Ystday %H:%M",
                    0 => "%H:%M:%S",
                    1 => "Tomorr %H:%M",
                    2..=6 => "%a %H:%M",
                    -365..=365 => "%-d %b %H:%M",
                    _ => "%-d %b %Y",
                }
            }
        };
        let _ = write!(out, "{}", at.to_zoned_datetime(now.time_zone().clone()).strftime(format));
    }
}

//! The moment from which an attribute holds, or at which a grant begins or ends.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sledger_rollup::{Calendar, Month};
use sledger_slurm::NotationError;
use sledger_slurm::time::{LATEST, UnixSeconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Since {
    /// From each cluster's own midnight, as a price is. A change on the first of a month then
    /// leaves the whole of the month before alone, wherever it was typed.
    Day(Date),
    Instant(Timestamp),
}

const DAY_SPELLINGS: [&str; 8] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%B %d, %Y",
];

impl Since {
    /// Whether the text is a date, even one that has two readings.
    pub fn is_meant_by(text: &str, zone: &TimeZone) -> bool {
        Self::typed(text, zone).is_ok() || Date::strptime("%d/%m/%Y", text.trim()).is_ok()
    }

    /// As people and spreadsheets write it. A time of day without an offset is in `zone`.
    pub fn typed(text: &str, zone: &TimeZone) -> Result<Self, NotationError> {
        let text = text.trim();
        let day_by =
            |format: &str| Date::strptime(format, text).ok().filter(|it| it.year() >= 1970);
        if let Some((day_first, month_first)) = day_by("%d/%m/%Y").zip(day_by("%m/%d/%Y"))
            && day_first != month_first
        {
            let expected =
                "a date that can be read in only one way. Write the year first, as in 2025-03-15";
            return Err(NotationError::new(text, expected));
        }
        let day = DAY_SPELLINGS.into_iter().chain(["%d/%m/%Y", "%m/%d/%Y"]).find_map(day_by);
        let day = day.or_else(|| Some(text.parse::<Month>().ok()?.first_day()));
        let with_time = || match text.parse::<DateTime>().ok()? {
            // Spreadsheets add this to a date.
            local if local.time() == Time::midnight() => Some(Self::Day(local.date())),
            local => zone.to_timestamp(local).ok().map(Self::Instant),
        };
        let since =
            day.map(Self::Day).or_else(|| text.parse().ok().map(Self::Instant)).or_else(with_time);
        since.filter(|it| it.is_in_range()).ok_or_else(|| {
            NotationError::new(
                text,
                "a date such as 2025-03-15, or a time such as 2025-03-15T12:00",
            )
        })
    }

    fn is_in_range(self) -> bool {
        match self {
            Self::Day(day) => (1970..2106).contains(&day.year()),
            Self::Instant(at) => (0..=LATEST).contains(&at.as_second()),
        }
    }

    pub fn on(self, calendar: &Calendar) -> UnixSeconds {
        match self {
            Self::Day(day) => calendar.day_of(day).start,
            Self::Instant(at) => at.as_second(),
        }
    }
}

/// As the journal has it.
impl FromStr for Since {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, NotationError> {
        let day = || Date::strptime("%Y-%m-%d", text).ok().map(Self::Day);
        let since = text.parse().ok().map(Self::Instant).or_else(day).filter(|it| it.is_in_range());
        since.ok_or_else(|| NotationError::new(text, "2025-03-15 or 2025-03-15T12:00:00Z"))
    }
}

impl TryFrom<String> for Since {
    type Error = NotationError;

    fn try_from(text: String) -> Result<Self, NotationError> {
        text.parse()
    }
}

impl From<Since> for String {
    fn from(since: Since) -> Self {
        since.to_string()
    }
}

impl fmt::Display for Since {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Day(day) => day.fmt(f),
            Self::Instant(at) => at.strftime("%FT%TZ").fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(text: &str) -> Result<String, String> {
        let since = Since::typed(text, &TimeZone::get("Europe/Berlin").unwrap());
        let kept = since.map_err(|error| error.to_string())?.to_string();
        assert_eq!(kept.parse::<Since>().unwrap().to_string(), kept);
        Ok(kept)
    }

    #[test]
    fn a_date_may_be_spelt_in_any_way_that_has_one_reading() {
        for text in [
            "2025-3-15",
            "2025/03/15",
            "15.03.2025",
            "15 March 2025",
            "3/15/2025",
            "15/3/2025",
            "2025-03-15 00:00:00",
        ] {
            assert_eq!(typed(text).unwrap(), "2025-03-15", "{text}");
        }
        assert_eq!(typed("2025-03").unwrap(), "2025-03-01");
        assert_eq!(typed("2025-03-15 12:00").unwrap(), "2025-03-15T11:00:00Z");
        assert!(typed("3/4/2025").unwrap_err().contains("only one way"));
        assert!(typed("15.03.25").is_err() && typed("9999-01-01").is_err());
    }
}

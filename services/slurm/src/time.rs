//! Moments: as Slurm prints them, and as its commands accept them.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::{NO_VAL, NotationError, digits};

/// Seconds since 1970-01-01T00:00:00Z.
pub type UnixSeconds = i64;

/// Slurm keeps times in 32 bits, so none is later than this, early in 2106.
pub const LATEST: UnixSeconds = NO_VAL as i64 - 1;

/// A time column's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// `Unknown`, `None`, or an empty cell.
    Unset,
    /// Epoch seconds, or a time with an offset.
    Exact(UnixSeconds),
    /// A wall-clock time, which means nothing without its zone.
    Local(DateTime),
}

impl Stamp {
    pub fn parse(text: &str) -> Result<Self, NotationError> {
        Self::parse_as(text, None)
    }

    /// Also takes a time in a strftime format, which comes first.
    pub fn parse_as(text: &str, format: Option<&str>) -> Result<Self, NotationError> {
        let formatted = format.and_then(|format| match Timestamp::strptime(format, text) {
            Ok(at) => Self::read(&at.to_string()),
            Err(_) => Self::read(&DateTime::strptime(format, text).ok()?.to_string()),
        });
        formatted.or_else(|| Self::read(text)).ok_or_else(|| {
            NotationError::new(
                text,
                "a time with the year first and with seconds, such as 2025-03-01T14:30:00. --time-format takes any other spelling",
            )
        })
    }

    fn read(text: &str) -> Option<Self> {
        const DATE_AND_TIME: usize = "2025-03-01T14:30:00".len();
        let exact = |at| (1..=LATEST).contains(&at).then_some(Self::Exact(at));
        let local = |at: DateTime| match (at.year(), at.day_of_year()) {
            // Slurm's zero, printed as a time in some zone.
            (1969, 365) | (1970, 1) => Some(Self::Unset),
            (1970..2106, _) => Some(Self::Local(at)),
            _ => None,
        };
        match text.len() {
            DATE_AND_TIME => {
                text.parse().or_else(|_| text.replace('/', "-").parse()).ok().and_then(local)
            }
            // Fewer digits are more likely a spreadsheet's day number than a time in 1970.
            9 | 10 => exact(digits(text)?),
            0..DATE_AND_TIME => ["", "0", "Unknown", "None", "N/A"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text))
                .then_some(Self::Unset),
            _ => match text.parse::<Timestamp>() {
                Ok(at) => exact(at.as_second()),
                Err(_) => local(text.parse().ok()?),
            },
        }
    }
}

/// The moment `at` on the clocks of `zone`, as Slurm prints it.
pub fn format(at: UnixSeconds, zone: &TimeZone) -> String {
    match Timestamp::from_second(at) {
        Ok(at) => zone.to_datetime(at).to_string(),
        Err(_) => at.to_string(),
    }
}

/// For messages that are stored, and so cannot depend on the reader's zone.
pub fn format_utc(at: UnixSeconds) -> String {
    format(at, &TimeZone::UTC) + "Z"
}

/// Reads a time from the command line: any of Slurm's spellings, or RFC 3339.
pub fn parse_argument(text: &str, now: &ZonedDateTime) -> Result<UnixSeconds, NotationError> {
    read_argument(&text.trim().to_ascii_lowercase(), now).ok_or_else(|| {
        NotationError::new(text, "a time such as 2025-03-01, 2025-03-01T14:30:00 or now-7days")
    })
}

fn read_argument(text: &str, now: &ZonedDateTime) -> Option<UnixSeconds> {
    if let Ok(at) = text.parse::<Timestamp>() {
        return Some(at.as_second());
    }
    if let Some(epoch) = text.strip_prefix("uts").or(text.strip_prefix('@')) {
        return digits(epoch).filter(|&at| at <= LATEST);
    }
    if let Some(offset) = text.strip_prefix("now") {
        let at = now.timestamp().as_second().checked_add(read_offset_s(offset)?)?;
        return (0..=LATEST).contains(&at).then_some(at);
    }
    let (date, time) = match text.split_once(['-', 't', ' ']) {
        _ if read_date(text, now).is_some() => (text, None),
        _ if read_time(text).is_some() => ("today", Some(text)),
        // The year-first form has dashes of its own, so only T or a space can end it.
        Some((year, _)) if year.len() == 4 && digits::<u16>(year).is_some() => {
            text.split_once(['t', ' ']).map(|(date, time)| (date, Some(time)))?
        }
        _ => text.split_once(['-', ' ']).map(|(date, time)| (date, Some(time)))?,
    };
    let time = time.map_or(Some(Time::midnight()), read_time)?;
    let at = read_date(date, now)?.to_datetime(time);
    Some(now.time_zone().to_timestamp(at).ok()?.as_second())
}

fn read_offset_s(text: &str) -> Option<i64> {
    const UNITS: [(&str, i64); 5] =
        [("seconds", 1), ("minutes", 60), ("hours", 3600), ("days", 86_400), ("weeks", 604_800)];
    if text.is_empty() {
        return Some(0);
    }
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let (_, unit_s) = UNITS.iter().find(|(name, _)| name.starts_with(&text[number.len()..]))?;
    number.starts_with(['+', '-']).then(|| number.parse::<i64>().ok()?.checked_mul(*unit_s))?
}

/// `YYYY-MM-DD`, `MM/DD[/YY]`, `MM.DD[.YY]`, `MMDD[YY]`, `today` or `tomorrow`.
fn read_date(text: &str, now: &ZonedDateTime) -> Option<Date> {
    let parts: Vec<&str> = match text {
        "today" => return Some(now.date()),
        "tomorrow" => return now.date().checked_add(Span::new().days(1)).ok(),
        _ if text.contains('-') => {
            return Date::strptime("%Y-%m-%d", text).ok().filter(|date| date.year() >= 1970);
        }
        _ if text.contains(['/', '.']) => text.split(['/', '.']).collect(),
        _ => (0..text.len()).step_by(2).map(|at| text.get(at..at + 2)).collect::<Option<_>>()?,
    };
    let (month, day, year) = match parts[..] {
        [month, day] => (month, day, now.year()),
        [month, day, year] if year.len() == 2 => (month, day, 2000 + digits::<i16>(year)?),
        _ => return None,
    };
    Date::new(year, digits(month)?, digits(day)?).ok()
}

/// `HH:MM[:SS] [AM|PM]`, or one of the times of day that Slurm knows by name.
fn read_time(text: &str) -> Option<Time> {
    const NAMED: [(&str, i8); 5] =
        [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
    if let Some((_, hour)) = NAMED.iter().find(|(name, _)| *name == text) {
        return Time::new(*hour, 0, 0, 0).ok();
    }
    let text = text.replace(' ', "");
    ["%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]
        .iter()
        .find_map(|format| Time::strptime(format, &text).ok())
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn columns_hold_local_exact_or_no_times() {
        let local = Stamp::Local(date(2025, 3, 1).at(14, 30, 0, 0));
        for text in ["2025-03-01T14:30:00", "2025-03-01 14:30:00", "2025/03/01 14:30:00"] {
            assert_eq!(Stamp::parse(text), Ok(local));
        }
        for text in ["1740839400", "2025-03-01T14:30:00Z", "2025-03-01T15:30:00+0100"] {
            assert_eq!(Stamp::parse(text), Ok(Stamp::Exact(1_740_839_400)));
        }
        assert_eq!(Stamp::parse("Unknown"), Ok(Stamp::Unset));
        for bad in ["01/03/2025 14:30:00", "2025-03-01 14:30", "2025-03-01", "45717"] {
            assert!(Stamp::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn arguments_take_slurms_spellings() {
        let now = date(2025, 3, 10).at(9, 0, 0, 0).to_zoned_datetime(TimeZone::UTC).unwrap();
        for (text, expected) in [
            ("2025-03-01", "2025-03-01T00:00:00"),
            ("2025-03-01T14:30", "2025-03-01T14:30:00"),
            ("2025-03-01 14:30:05", "2025-03-01T14:30:05"),
            ("2025-03-01T14:30:00+02:00", "2025-03-01T12:30:00"),
            ("0301", "2025-03-01T00:00:00"),
            ("030124", "2024-03-01T00:00:00"),
            ("03/01/24-14:30", "2024-03-01T14:30:00"),
            ("03.01", "2025-03-01T00:00:00"),
            ("2:30PM", "2025-03-10T14:30:00"),
            ("noon", "2025-03-10T12:00:00"),
            ("today", "2025-03-10T00:00:00"),
            ("now-2days", "2025-03-08T09:00:00"),
            ("now+90", "2025-03-10T09:01:30"),
        ] {
            let at = parse_argument(text, &now).unwrap();
            assert_eq!(format(at, &TimeZone::UTC), expected, "{text}");
        }
        for bad in ["", "2025-13-01", "now-", "now-1fortnight", "01/02/2024"] {
            assert!(parse_argument(bad, &now).is_err(), "{bad}");
        }
    }
}

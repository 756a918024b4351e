//! Times as they are typed on a command line.

use jiff::civil::{Date, Time};
use jiff::{Span, Timestamp, ZonedDateTime};

use super::{LATEST, UnixSeconds};
use crate::{NotationError, digits};

/// What to do with a date that may be a mistake, such as April 31.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OddDates {
    Refuse,
    Guess,
}

/// Reads any of Slurm's spellings, or RFC 3339.
pub fn parse_argument(text: &str, now: &ZonedDateTime) -> Result<UnixSeconds, NotationError> {
    parse(text, now, OddDates::Refuse)
}

/// Also guesses as sacct does: April 31 is May 1, and a month that is still to come is last year's.
pub fn parse_as_slurm(text: &str, now: &ZonedDateTime) -> Result<UnixSeconds, NotationError> {
    parse(text, now, OddDates::Guess)
}

fn parse(
    text: &str,
    now: &ZonedDateTime,
    odd_dates: OddDates,
) -> Result<UnixSeconds, NotationError> {
    const LONGEST: usize = 80;
    let spelling = Some(text.trim().to_ascii_lowercase()).filter(|text| text.len() <= LONGEST);
    spelling.and_then(|text| read(&text, now, odd_dates)).ok_or_else(|| {
        NotationError::new(text, "a time such as 2025-03-01, 2025-03-01T14:30:00 or now-7days")
    })
}

fn read(text: &str, now: &ZonedDateTime, odd_dates: OddDates) -> Option<UnixSeconds> {
    if let Ok(at) = text.parse::<Timestamp>() {
        return Some(at.as_second());
    }
    if let Some(epoch) = text.strip_prefix("uts").or(text.strip_prefix('@')) {
        return digits(epoch).filter(|&at| at <= LATEST);
    }
    if let Some(offset) = text.strip_prefix("now") {
        let at =
            now.timestamp().as_second().checked_add(read_offset_s(&offset.replace(' ', ""))?)?;
        return (0..=LATEST).contains(&at).then_some(at);
    }
    // Any of these characters may separate the date from the time, but they also occur inside dates
    // and words. Try a split at each.
    let halves = text.match_indices(['-', 't', ' ']).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let mut readings = [(text.trim_end_matches(['-', 't']), "midnight"), ("today", text)]
        .into_iter()
        .chain(halves.flat_map(|(first, second)| [(first, second), (second, first)]));
    let at = readings.find_map(|(date, time)| {
        Some(read_date(date.trim(), now, odd_dates)?.to_datetime(read_time(time.trim())?))
    })?;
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
fn read_date(text: &str, now: &ZonedDateTime, odd_dates: OddDates) -> Option<Date> {
    let parts: Vec<&str> = match text {
        "today" => return Some(now.date()),
        "tomorrow" => return now.date().checked_add(Span::new().days(1)).ok(),
        _ if text.contains('-') => text.split('-').collect(),
        _ if text.contains(['/', '.']) => text.split(['/', '.']).collect(),
        _ => (0..text.len()).step_by(2).map(|at| text.get(at..at + 2)).collect::<Option<_>>()?,
    };
    let (year, month, day) = match (&parts[..], text.contains('-')) {
        (&[year, month, day], true) if year.len() == 4 => (Some(digits(year)?), month, day),
        (&[month, day, year], false) if year.len() == 2 => {
            (Some(2000 + digits::<i16>(year)?), month, day)
        }
        (&[month, day], false) => (None, month, day),
        _ => return None,
    };
    let (month, day) =
        (digits::<i8>(month)?, digits::<i8>(day).filter(|day| (1..=31).contains(day))?);
    let is_last_years = year.is_none() && month > now.month();
    let year = year.unwrap_or(now.year() - i16::from(is_last_years));
    let date = Date::new(year, month, 1).ok()?.checked_add(Span::new().days(day - 1)).ok()?;
    let is_plain = !is_last_years && date.month() == month && year >= 1970;
    (year >= 1900 && (is_plain || odd_dates == OddDates::Guess)).then_some(date)
}

/// `HH:MM[:SS] [AM|PM]`, or one of the times of day that Slurm knows by name.
fn read_time(text: &str) -> Option<Time> {
    const NAMED: [(&str, i8); 5] =
        [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
    if let Some((_, hour)) = NAMED.iter().find(|(name, _)| *name == text) {
        return Time::new(*hour, 0, 0, 0).ok();
    }
    let mut text = text.replace(' ', "");
    // Slurm's twelve-hour clock also has a 0.
    if let Some((hour, rest)) = text.split_once(':').filter(|_| text.ends_with('m'))
        && digits::<u8>(hour) == Some(0)
    {
        text = format!("12:{rest}");
    }
    ["%H:%M:%S", "%H:%M", "%I:%M:%S%p", "%I:%M%p"]
        .iter()
        .find_map(|format| Time::strptime(format, &text).ok())
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use jiff::tz::TimeZone;

    use super::*;
    use crate::time::format;

    fn now() -> ZonedDateTime {
        date(2025, 3, 10).at(9, 0, 0, 0).to_zoned_datetime(TimeZone::UTC).unwrap()
    }

    #[test]
    fn arguments_take_slurms_spellings() {
        for (text, expected) in [
            ("2025-03-01", "2025-03-01T00:00:00"),
            ("2025-03-01T14:30", "2025-03-01T14:30:00"),
            ("2025-03-01 14:30:05", "2025-03-01T14:30:05"),
            ("2025-03-01T14:30:00+02:00", "2025-03-01T12:30:00"),
            ("0301", "2025-03-01T00:00:00"),
            ("030124", "2024-03-01T00:00:00"),
            ("03/01/24-14:30", "2024-03-01T14:30:00"),
            ("03/01/24T14:30", "2024-03-01T14:30:00"),
            ("2025-03-01-14:30", "2025-03-01T14:30:00"),
            ("14:30 2025-03-01", "2025-03-01T14:30:00"),
            ("tomorrow teatime", "2025-03-11T16:00:00"),
            ("now - 2 days", "2025-03-08T09:00:00"),
            ("03.01", "2025-03-01T00:00:00"),
            ("2:30PM", "2025-03-10T14:30:00"),
            ("0:00AM", "2025-03-10T00:00:00"),
            ("0:30PM", "2025-03-10T12:30:00"),
            ("2025-01-03T", "2025-01-03T00:00:00"),
            ("01/03-", "2025-01-03T00:00:00"),
            ("midnight", "2025-03-10T00:00:00"),
            ("noon", "2025-03-10T12:00:00"),
            ("today", "2025-03-10T00:00:00"),
            ("now-2days", "2025-03-08T09:00:00"),
            ("now+90", "2025-03-10T09:01:30"),
        ] {
            let at = parse_argument(text, &now()).unwrap();
            assert_eq!(format(at, &TimeZone::UTC), expected, "{text}");
        }
        for bad in ["", "2025-13-01", "now-", "now-1fortnight", "13:00PM", "01/02/2024"] {
            assert!(parse_argument(bad, &now()).is_err(), "{bad}");
        }
    }

    #[test]
    fn only_slurms_commands_guess() {
        for (text, expected) in [
            ("2025-04-31", "2025-05-01T00:00:00"),
            ("2025-02-31T23:59", "2025-03-03T23:59:00"),
            ("12/01", "2024-12-01T00:00:00"),
            ("1969-12-31", "1969-12-31T00:00:00"),
        ] {
            let at = parse_as_slurm(text, &now()).unwrap();
            assert_eq!(format(at, &TimeZone::UTC), expected, "{text}");
            assert!(parse_argument(text, &now()).is_err(), "{text}");
        }
    }
}

//! Moments: as Slurm prints them, and as its commands accept them.

mod argument;

pub use argument::{parse_argument, parse_as_slurm};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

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

    /// As `parse`, but tries the strftime `format` first.
    pub fn parse_as(text: &str, format: Option<&str>) -> Result<Self, NotationError> {
        let formatted = format.and_then(|format| match Timestamp::strptime(format, text) {
            Ok(at) => Self::read(&at.to_string()),
            Err(_) => Self::read(&DateTime::strptime(format, text).ok()?.to_string()),
        });
        formatted.or_else(|| Self::read(text)).ok_or_else(|| {
            NotationError::new(
                text,
                "a time with the year first and with seconds, such as 2025-03-01T14:30:00. For any other format, use --time-format",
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

/// Such as `03/04/2025`, `3.4.2025` or `2025-03-`.
pub fn is_like_a_date(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.matches(['-', '/', '.']).count() >= 2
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
}

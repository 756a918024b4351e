//! Hours, days and months on the clocks of one place.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use sledger_slurm::NotationError;
use sledger_slurm::time::{LATEST, UnixSeconds};

use crate::{Period, intersection};

const HOUR_S: i64 = 3600;

/// A calendar month, without a time zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Month(Date);

impl Month {
    pub fn first_day(self) -> Date {
        self.0
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(Span::new().months(1)))
    }
}

impl FromStr for Month {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let first = Date::strptime("%Y-%m-%d", format!("{}-01", text.trim().replace('/', "-")));
        let first = first.ok().filter(|date| (1970..2106).contains(&date.year()));
        first.map(Self).ok_or_else(|| NotationError::new(text, "a month such as 2025-03"))
    }
}

impl TryFrom<String> for Month {
    type Error = NotationError;

    fn try_from(text: String) -> Result<Self, NotationError> {
        text.parse()
    }
}

impl From<Month> for String {
    fn from(month: Month) -> Self {
        month.to_string()
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.strftime("%Y-%m").fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct Calendar(pub TimeZone);

impl Calendar {
    /// Of a zone that the ledger has stored. That came from TZ, which may also be a POSIX rule.
    pub fn named(timezone: &str) -> Self {
        let zone = TimeZone::get(timezone).or_else(|_| TimeZone::posix(timezone));
        Self(zone.unwrap_or(TimeZone::UTC))
    }

    pub fn date(&self, at: UnixSeconds) -> Date {
        // Room for a month at either end of the times that Slurm can hold.
        let at = Timestamp::from_second(at.clamp(-LATEST, 2 * LATEST));
        self.0.to_datetime(at.expect("it is within a few centuries")).date()
    }

    fn period(&self, first: Date, length: Span) -> Period {
        let start = |date: Date| Some(self.0.to_timestamp(date.into()).ok()?.as_second());
        let period = || Some(start(first)?..start(first.checked_add(length).ok()?)?);
        period().expect("it is within a few centuries")
    }

    /// The day that `at` is in. It has 23 or 25 hours when the clocks change.
    pub fn day(&self, at: UnixSeconds) -> Period {
        self.day_of(self.date(at))
    }

    /// `date` is within Slurm's times.
    pub fn day_of(&self, date: Date) -> Period {
        self.period(date, Span::new().days(1))
    }

    pub fn period_of(&self, month: Month) -> Period {
        self.period(month.0, Span::new().months(1))
    }

    pub fn month_of(&self, at: UnixSeconds) -> Month {
        Month(self.date(at).first_of_month())
    }

    pub fn month(&self, at: UnixSeconds) -> Period {
        self.period_of(self.month_of(at))
    }

    pub fn quarter(&self, at: UnixSeconds) -> Period {
        let date = self.date(at);
        let first = jiff::civil::date(date.year(), date.month() - (date.month() - 1) % 3, 1);
        self.period(first, Span::new().months(3))
    }

    pub fn year(&self, at: UnixSeconds) -> Period {
        self.period(self.date(at).first_of_year(), Span::new().years(1))
    }

    /// Hours are counted from local midnight. Where clocks change by half an hour, the day's last
    /// hour is only half an hour long.
    pub fn hour(&self, at: UnixSeconds) -> Period {
        let day = self.day(at);
        let start = at - (at - day.start).rem_euclid(HOUR_S);
        start..day.end.min(start + HOUR_S)
    }

    /// `period` cut at each end of a `unit`: `Self::hour`, `Self::day` or `Self::month`.
    pub fn cut<'a>(
        &'a self,
        period: &Period,
        unit: fn(&Self, UnixSeconds) -> Period,
    ) -> impl Iterator<Item = Period> + use<'a> {
        let mut rest = period.clone();
        std::iter::from_fn(move || {
            let part = (!rest.is_empty()).then(|| intersection(&unit(self, rest.start), &rest))?;
            // A clock that goes back across midnight shows one date twice.
            rest.start = if part.is_empty() { rest.end.min(rest.start + HOUR_S) } else { part.end };
            Some(part.start..rest.start)
        })
    }

    pub fn hours<'a>(&'a self, period: &Period) -> impl Iterator<Item = Period> + use<'a> {
        self.cut(period, Self::hour)
    }

    /// The whole units within `period`, as one period, which is empty if there is none.
    pub fn whole(&self, period: &Period, unit: fn(&Self, UnixSeconds) -> Period) -> Period {
        let start = unit(self, period.start - 1).end.min(period.end);
        start..unit(self, period.end).start.max(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> UnixSeconds {
        text.parse::<Timestamp>().unwrap().as_second()
    }

    fn calendar(zone: &str) -> Calendar {
        Calendar(TimeZone::get(zone).unwrap())
    }

    #[test]
    fn a_day_on_which_the_clocks_change_has_23_or_25_hours() {
        let berlin = calendar("Europe/Berlin");
        let hours = |noon| berlin.hours(&berlin.day(at(noon))).count();

        assert_eq!(
            ["2025-03-30T12:00Z", "2025-03-31T12:00Z", "2025-10-26T12:00Z"].map(hours),
            [23, 24, 25]
        );
        assert_eq!(
            berlin.month(at("2025-03-31T21:59Z")),
            at("2025-02-28T23:00Z")..at("2025-03-31T22:00Z")
        );
    }

    #[test]
    fn hours_begin_on_the_local_hour() {
        let hour = calendar("Asia/Kolkata").hour(at("2025-03-01T12:00Z"));
        assert_eq!(hour, at("2025-03-01T11:30Z")..at("2025-03-01T12:30Z"));
    }

    #[test]
    fn the_pieces_of_a_year_meet_in_zones_with_odd_changes() {
        for (zone, year) in
            [("Australia/Lord_Howe", 2025), ("America/Sao_Paulo", 2018), ("Pacific/Apia", 2011)]
        {
            let year =
                at(&format!("{year}-01-01T00:00Z"))..at(&format!("{}-01-02T00:00Z", year + 1));
            let hours: Vec<Period> = calendar(zone).hours(&year).collect();

            assert!(hours.windows(2).all(|pair| pair[0].end == pair[1].start), "{zone}");
            assert!(
                hours.iter().all(|hour| (1..=3600).contains(&(hour.end - hour.start))),
                "{zone}"
            );
            assert_eq!(hours[0].start..hours[hours.len() - 1].end, year);
        }
    }
}

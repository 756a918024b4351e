//! The earlier period that a report is compared with.

use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};
use sledger_slurm::time::UnixSeconds;

use crate::{Calendar, Period};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Earlier {
    /// The one that ends as the report's period begins.
    Previous,
    /// The same dates, a year before.
    LastYear,
    From(UnixSeconds),
}

impl Earlier {
    /// It has as many months as `period` if that is made of whole months. Otherwise it has as many
    /// days, or failing that as many seconds.
    pub fn than(self, period: &Period, calendar: &Calendar) -> Option<Period> {
        let shift = |at: UnixSeconds, by: Span| {
            let zoned = Timestamp::from_second(at).ok()?.to_zoned_datetime(calendar.0.clone());
            Some(zoned.checked_add(by).ok()?.timestamp().as_second())
        };
        let count = |unit| i64::try_from(calendar.cut(period, unit).count()).ok();
        let length = if calendar.whole(period, Calendar::month) == *period {
            Span::new().try_months(count(Calendar::month)?)
        } else if calendar.whole(period, Calendar::day) == *period {
            Span::new().try_days(count(Calendar::day)?)
        } else {
            Span::new().try_seconds(period.end - period.start)
        };
        let (length, year_back) = (length.ok()?, Span::new().years(-1));
        Some(match self {
            Self::Previous => shift(period.start, -length)?..period.start,
            Self::LastYear => shift(period.start, year_back)?..shift(period.end, year_back)?,
            Self::From(start) => start..shift(start, length)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;
    use sledger_slurm::time;

    use super::*;

    #[test]
    fn an_earlier_period_has_as_many_months_or_days() {
        let zone = TimeZone::get("Europe/Berlin").unwrap();
        let at = |day: &str| zone.to_timestamp(day.parse().unwrap()).unwrap().as_second();
        let earlier = |earlier: Earlier, from, to| {
            let period = earlier.than(&(at(from)..at(to)), &Calendar(zone.clone())).unwrap();
            [period.start, period.end].map(|at| time::format(at, &zone).replace("T00:00:00", ""))
        };

        assert_eq!(
            earlier(Earlier::Previous, "2025-04-01", "2025-07-01"),
            ["2025-01-01", "2025-04-01"]
        );
        assert_eq!(
            earlier(Earlier::Previous, "2025-03-31", "2025-04-07"),
            ["2025-03-24", "2025-03-31"]
        );
        assert_eq!(
            earlier(Earlier::LastYear, "2025-02-01", "2025-03-01"),
            ["2024-02-01", "2024-03-01"]
        );
        assert_eq!(
            earlier(Earlier::From(at("2025-02-01")), "2025-05-01", "2025-06-01"),
            ["2025-02-01", "2025-03-01"]
        );
    }
}

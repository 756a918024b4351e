//! When proofs are due: for each day after it ends, and again for each month after it ends.

use serde::{Deserialize, Serialize};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::UnixSeconds;

use super::Carryover;

/// How long after midnight a day is proved. By then slurmdbd has rolled up its last hour.
const DELAY_S: i64 = 2 * 3600;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// Where the next proof begins. `None` before the first.
    next: Option<UnixSeconds>,
    /// Where the first proof began.
    began_at: UnixSeconds,
    /// The end of the latest month that has been, or is being, proved as a whole.
    whole_months_to: UnixSeconds,
    /// What the last proof left for the one that follows it.
    pub trail: Carryover,
}

impl Schedule {
    /// Unless it has begun already, begins with last month, but not before `earliest`.
    pub fn begin(&mut self, earliest: Option<UnixSeconds>, calendar: &Calendar, now: UnixSeconds) {
        if self.next.is_none() {
            let this_month = calendar.month(now - DELAY_S).start;
            self.began_at = calendar.month(this_month - 1).start.max(earliest.unwrap_or(0));
            (self.next, self.whole_months_to) = (Some(self.began_at), this_month);
        }
    }

    pub fn due(&mut self, calendar: &Calendar, now: UnixSeconds) -> Option<Period> {
        let over_to = calendar.day(now - DELAY_S).start;
        let finished_to = calendar.month(over_to).start;
        if finished_to > self.whole_months_to {
            // A record may have reached slurmdbd after the proof of its day.
            let again_from = self.whole_months_to.max(self.began_at);
            (self.next, self.trail) = (self.next.min(Some(again_from)), Carryover::default());
            self.whole_months_to = finished_to;
        }
        Some(self.next?..over_to).filter(|period| !period.is_empty())
    }

    pub fn note_proved_to(&mut self, end: UnixSeconds, trail: Carryover) {
        (self.next, self.trail) = (Some(end), trail);
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn at(time: &str) -> UnixSeconds {
        format!("2025-{time}:00Z").parse::<jiff::Timestamp>().unwrap().as_second()
    }

    #[test]
    fn each_day_is_proved_the_next_night_and_each_month_again_when_it_is_over() {
        let (calendar, mut schedule) = (Calendar(TimeZone::UTC), Schedule::default());
        schedule.begin(None, &calendar, at("03-30T12:00"));
        let mut prove = |now| {
            let due = schedule.due(&calendar, at(now));
            due.inspect(|due| schedule.note_proved_to(due.end, Carryover::default()))
        };

        assert_eq!(prove("03-30T12:00"), Some(at("02-01T00:00")..at("03-30T00:00")));
        assert_eq!(prove("03-31T01:59"), None);
        assert_eq!(prove("03-31T02:00"), Some(at("03-30T00:00")..at("03-31T00:00")));
        assert_eq!(prove("04-01T02:00"), Some(at("03-01T00:00")..at("04-01T00:00")));
        assert_eq!(prove("04-01T02:01"), None);
        assert_eq!(prove("04-02T02:00"), Some(at("04-01T00:00")..at("04-02T00:00")));
        // After a long time without a collector.
        assert_eq!(prove("07-04T09:00"), Some(at("04-01T00:00")..at("07-04T00:00")));
    }

    #[test]
    fn nothing_is_proved_from_before_the_collection_began() {
        let (calendar, mut schedule) = (Calendar(TimeZone::UTC), Schedule::default());
        schedule.begin(Some(at("03-30T12:00")), &calendar, at("03-30T12:00"));

        assert_eq!(schedule.due(&calendar, at("03-30T12:00")), None);
        assert_eq!(
            schedule.due(&calendar, at("04-01T03:00")),
            Some(at("03-30T12:00")..at("04-01T00:00"))
        );
    }
}

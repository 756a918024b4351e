//! Limits on times and counts that no real Slurm record exceeds. They apply to every source.
//!
//! A record with an impossible time is set aside, since usage would be summed out to that time. An
//! impossible count is only treated as unknown, and the rest of its record is used.

use sledger_slurm::time::{UnixSeconds, format_utc};
use sledger_slurm::tres::{BILLING, CPU, GPU, MEM, NODE};

use crate::{Body, Event, Execution, Subject};

/// September 2001.
pub const BEFORE_SLURM: UnixSeconds = 1_000_000_000;
/// More than any clock or time zone is wrong by.
const FURTHEST_AHEAD_S: i64 = 2 * 86_400;

/// Below this, a count times an hour fits 64 bits.
pub const LARGEST_COUNT: u64 = 1 << 50;

/// The count from which a TRES is impossible for one job. Each limit is far above the size of the
/// largest machine.
pub fn impossible_count(tres: &str) -> u64 {
    match tres.split(':').next().unwrap_or(tres) {
        CPU => 1 << 28,
        NODE | GPU => 1 << 24,
        // 64 PiB, in MiB.
        MEM => 1 << 36,
        BILLING => 1 << 40,
        // A GRES may be counted in bytes.
        _ => LARGEST_COUNT,
    }
}

/// Refuses an event whose times cannot be true at `now`. Only a time of eligibility, and the end of
/// a reservation, may lie ahead.
pub fn check_times(event: &Event, now: UnixSeconds) -> Result<(), String> {
    let of_record = |submitted_at: Option<UnixSeconds>, execution: &Execution| {
        let Execution { started_at, ended_at, elapsed_s, suspended_s, .. } = *execution;
        let span_s = elapsed_s.map(|s| s.saturating_add(suspended_s.unwrap_or(0)));
        let derived = match (started_at, ended_at, span_s) {
            (Some(start), None, Some(span_s)) => Some(start.saturating_add(span_s)),
            (None, Some(end), Some(span_s)) => Some(end.saturating_sub(span_s)),
            _ => None,
        };
        // Slurm's zero stands for no time.
        let [submitted_at, ended_at] = [submitted_at, ended_at].map(|at| at.filter(|&at| at != 0));
        [submitted_at, started_at, ended_at, derived]
    };
    let times = match &event.body {
        Body::Job(job) => of_record(job.job.submitted_at, &job.execution),
        Body::Step(step) => of_record(step.job.submitted_at, &step.execution),
        Body::Fact(fact) => match &fact.subject {
            Subject::NodeEvent(event) => [Some(event.started_at), None, None, None],
            Subject::Reservation(held) => [Some(held.started_at.min(now)), None, None, None],
            _ => [None; 4],
        },
        _ => [None; 4],
    };
    for at in times.into_iter().flatten() {
        if at < BEFORE_SLURM {
            return Err(format!(
                "it speaks of {}, before Slurm existed. Leave out a time that is not known",
                format_utc(at)
            ));
        }
        check_not_ahead(at, now)?;
    }
    Ok(())
}

pub fn check_not_ahead(at: UnixSeconds, now: UnixSeconds) -> Result<(), String> {
    if at > now.saturating_add(FURTHEST_AHEAD_S) {
        return Err(format!(
            "it speaks of the future, {}. Check the clocks, and that times are in seconds",
            format_utc(at)
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{JobEvent, Source};

    const NOW: UnixSeconds = 1_740_787_200;

    fn check(started_at: Option<i64>, ended_at: Option<i64>, elapsed_s: i64) -> Result<(), String> {
        let elapsed_s = Some(elapsed_s);
        let execution = Execution { started_at, ended_at, elapsed_s, ..Execution::default() };
        let body = Body::Job(Box::new(JobEvent { execution, ..JobEvent::default() }));
        check_times(&Event { cluster: "c".into(), source: Source::Sacct, as_of: None, body }, NOW)
    }

    #[test]
    fn a_time_that_follows_from_others_is_held_to_the_same_limits() {
        const CENTURY_S: i64 = 100 * 365 * 86_400;

        assert_eq!(check(Some(NOW - 60), Some(NOW + 86_400), 60), Ok(()));
        assert!(check(Some(NOW), None, CENTURY_S).unwrap_err().contains("the future"));
        assert!(check(None, Some(NOW), CENTURY_S).unwrap_err().contains("before Slurm"));
    }
}

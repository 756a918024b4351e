//! What slurmdbd's own rollup has for a period, and what it counts beside jobs.

use anyhow::{Context as _, Result};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::tres::{self, CPU};

use crate::Slurm;
use crate::sacct::stamp;

/// The CPU-seconds that were allocated. `None` unless the period is whole hours, as sreport needs.
pub fn allocated_cpu_seconds(
    slurm: &Slurm,
    cluster: &str,
    calendar: &Calendar,
    period: &Period,
) -> Result<Option<i64>> {
    let is_on_the_hour = |at| calendar.hour(at).start == at;
    let Some(zone) = calendar
        .0
        .iana_name()
        .filter(|_| [period.start, period.end].into_iter().all(is_on_the_hour))
    else {
        return Ok(None);
    };
    // sreport rounds to the hours of its own zone.
    let local = |at| time::format(at, &calendar.0);
    let (start, end) =
        (format!("start={}", local(period.start)), format!("end={}", local(period.end)));
    let options = ["-n", "-P", "-t", "seconds", "-T", CPU, "-M", cluster];
    let report = ["cluster", "utilization", &start, &end, "format=Allocated"];
    let printed = slurm.text_in_zone(zone, "sreport", &[&options[..], &report].concat())?;
    match printed.trim() {
        "" => Ok(Some(0)),
        seconds => seconds.parse().map(Some).context("reading what sreport printed"),
    }
}

/// The period and the CPU count of each reservation, other than those for maintenance.
pub struct Reserved(Vec<(Period, u64)>);

impl Reserved {
    pub fn list(slurm: &Slurm, cluster: &str, period: &Period) -> Result<Self> {
        let clusters = format!("Clusters={cluster}");
        let (start, end) =
            (format!("Start={}", stamp(period.start)), format!("End={}", stamp(period.end)));
        let format = "format=TimeStart,TimeEnd,Flags,TRES";
        let listing = slurm.text(
            "sacctmgr",
            &["-n", "-P", "show", "reservation", &clusters, &start, &end, format],
        )?;
        let moment = |text: &str| Some(format!("{text}Z").parse::<Timestamp>().ok()?.as_second());
        let reservation = |line: &str| {
            let [start, end, flags, list] = line.split('|').collect::<Vec<_>>()[..] else {
                return None;
            };
            let is_maintenance = flags.split(',').any(|flag| flag == "MAINT");
            let cpus = tres::count(list, CPU).filter(|_| !is_maintenance)?;
            Some((moment(start)?..moment(end).unwrap_or(period.end), cpus))
        };
        Ok(Self(listing.lines().filter_map(reservation).collect()))
    }

    pub fn cpu_seconds(&self, period: &Period) -> i64 {
        self.0
            .iter()
            .map(|(held, cpus)| cpu_seconds(*cpus, held, period))
            .fold(0, i64::saturating_add)
    }
}

/// What `cpus` that were `held` for some time add to a period.
pub fn cpu_seconds(cpus: u64, held: &Period, period: &Period) -> i64 {
    let shared_s = held.end.min(period.end) - held.start.max(period.start);
    i64::try_from(cpus).unwrap_or(i64::MAX).saturating_mul(shared_s.max(0))
}

/// The moment before which slurmdbd may have purged its jobs, from a setting such as `12 months`.
pub fn purged_before(purge_job_after: &str, now: UnixSeconds) -> Option<UnixSeconds> {
    // A star says that they are archived first.
    let span: Span = purge_job_after.trim_end_matches('*').parse().ok()?;
    let now = Timestamp::from_second(now).ok()?.to_zoned_datetime(TimeZone::UTC);
    Some(now.checked_sub(span).ok()?.timestamp().as_second())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_purge_job_after_is_read() {
        const MARCH_FIRST: UnixSeconds = 1_740_787_200;
        let days_back =
            |setting| purged_before(setting, MARCH_FIRST).map(|at| (MARCH_FIRST - at) / 86_400);

        assert_eq!(days_back("1 months"), Some(28));
        assert_eq!(days_back("30 days*"), Some(30));
        assert_eq!(days_back("48 hours"), Some(2));
        assert_eq!(days_back("NONE"), None);
    }
}

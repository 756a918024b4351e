//! Doubts, in words. Nothing is keyed on these sentences, so they can be improved at any time.

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_slurm::time;
use sledger_words::{counted, with_hint};

use crate::{Doubt, Quantity};

impl Doubt {
    /// What is wrong on `cluster`, and what to do about it. `zone` is the cluster's.
    pub fn sentence(&self, cluster: &str, zone: &TimeZone) -> String {
        with_hint(format!("{cluster}: {}", self.message(zone)), self.hint())
    }

    pub fn message(&self, zone: &TimeZone) -> String {
        match self {
            Self::Stale { known_to: None } => "no records have arrived from this cluster".into(),
            Self::Stale { known_to: Some(at) } => {
                format!("no records have arrived for the time after {}", time::format(*at, zone))
            }
            Self::UnreadMessages { count } => {
                format!("the server is behind Kafka, and has {count} messages left to read")
            }
            Self::Quarantine { count } => {
                format!(
                    "quarantine holds {} from Kafka that could not be read",
                    counted(*count, "message")
                )
            }
            Self::Findings { code, count, jobs } => {
                let names_every_finding = jobs.len() as u64 == *count;
                let jobs: Vec<&str> = jobs.iter().map(String::as_str).unique().collect();
                let about = match (&jobs[..], names_every_finding) {
                    ([], _) => String::new(),
                    ([job], true) => format!(", about job {job}"),
                    ([job], false) => format!(", some of them about job {job}"),
                    (_, true) => format!(", about jobs {}", jobs.join(" ")),
                    (_, false) => format!(", some of them about jobs {}", jobs.join(" ")),
                };
                format!("{} of {code}{about}", counted(*count, "finding"))
            }
            Self::Unproved { month, from } => {
                format!("{month} is not proved complete from {} on", time::format(*from, zone))
            }
            Self::LastSeenRunning { runs: 1, job } => {
                format!("job {job} was last seen running before the month ended")
            }
            Self::LastSeenRunning { runs, job } => {
                format!(
                    "{runs} runs, such as job {job}, were last seen running before the month ended"
                )
            }
            Self::ChargedTwice { runs } => {
                format!("time is charged twice for {}", counted(*runs, "run"))
            }
            Self::MonthSkipped { month } => format!("the earlier month {month} is still open"),
            Self::NoHolder { month, reservation } => format!(
                "in {month}, the idle time of the reservation {reservation} has a price, but no known account holds that reservation"
            ),
            Self::NoPrices { month } => format!("no price applies to jobs in {month}"),
            Self::Unpriced { month, tres, runs, job } => {
                format!(
                    "in {month}, no price of {tres} applies to {}, such as {job}",
                    counted(*runs, "run")
                )
            }
            Self::UnknownUsage { month, quantity, runs } => {
                format!("in {month}, {}", quantity.left_out(*runs))
            }
        }
    }

    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Stale { .. } => "Import or collect the cluster's later records".into(),
            Self::UnreadMessages { .. } => "Wait until `sledger status --lag` shows that it has caught up".into(),
            Self::Quarantine { .. } => "See `sledger quarantine list`".into(),
            Self::Findings { code, .. } => format!("See `sledger findings --kind {code}`"),
            Self::Unproved { month, .. } => format!(
                "Run `sledger verify --against-slurm {month}`, or `sledger-agent prove {month}` on its controller"
            ),
            Self::LastSeenRunning { .. } => "Import or collect later records, which show how long it ran".into(),
            Self::ChargedTwice { .. } => "See `sledger findings --kind sources-disagree`".into(),
            Self::MonthSkipped { month } => format!("Close {month} first"),
            Self::NoHolder { .. } => {
                "Import sacctmgr's reservations with the column Assocs, and its associations with the column ID".into()
            }
            Self::NoPrices { .. } => "Set prices with `sledger rate set`".into(),
            Self::Unpriced { tres, .. } => format!("Set one with `sledger rate set {tres}=PRICE`. The price may be 0"),
            Self::UnknownUsage { quantity, .. } => quantity.remedy(),
        })
    }
}

impl Quantity {
    pub fn left_out(self, runs: u64) -> String {
        format!(
            "no record has the {self} of {}, so the hours that need them are left out",
            counted(runs, "run")
        )
    }

    pub fn remedy(self) -> String {
        let columns = match self {
            Self::Times => "Start and End",
            Self::Energy => "ConsumedEnergyRaw",
            Self::Gpus | Self::Cpus | Self::Nodes | Self::Billing | Self::Memory => "AllocTRES",
        };
        format!("If Slurm recorded these values, import a dump with {columns}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_with_several_findings_is_named_once() {
        let message = |count, jobs: &[&str]| {
            let code = "step-exceeds-job".parse().unwrap();
            let jobs = jobs.iter().copied().map(String::from).collect();
            Doubt::Findings { code, count, jobs }.message(&TimeZone::UTC)
        };

        assert_eq!(message(2, &["40", "40"]), "2 findings of step-exceeds-job, about job 40");
        assert_eq!(
            message(3, &["40", "41", "40"]),
            "3 findings of step-exceeds-job, about jobs 40 41"
        );
        assert_eq!(
            message(9, &["40", "40"]),
            "9 findings of step-exceeds-job, some of them about job 40"
        );
    }
}

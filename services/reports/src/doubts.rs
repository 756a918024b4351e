//! What a statement rests on, and the doubts about it, in words.

use sledger_billing::Doubt;
use sledger_events::{Evidence, EvidenceKind};
use sledger_slurm::time;
use sledger_store::Cluster;

use crate::{charged_twice, counted, hours_left_out};

/// It names the cluster, and what to do.
pub fn sentence(doubt: &Doubt, cluster: &Cluster) -> String {
    let (name, zone) = (&cluster.name, cluster.calendar().0);
    let words = match doubt {
        Doubt::Stale { known_to: None } => "it is stale: no records of it have arrived".into(),
        Doubt::Stale { known_to: Some(at) } => {
            format!("it is stale: the ledger knows of nothing after {}", time::format(*at, &zone))
        }
        Doubt::UnreadMessages { count } => {
            format!("it is stale: the server has {count} messages left to read")
        }
        Doubt::Quarantine { count } => {
            format!(
                "quarantine holds {}: see `sledger quarantine list`",
                counted(*count, "message")
            )
        }
        Doubt::Findings { code, count, jobs } => {
            let about = match (&jobs[..], jobs.len() as u64 == *count) {
                ([], _) => String::new(),
                ([job], true) => format!(", about job {job}"),
                (_, true) => format!(", about jobs {}", jobs.join(" ")),
                (_, false) => format!(", such as about {}", jobs.join(" ")),
            };
            format!(
                "{} of {code}{about}: see `sledger findings --kind {code}`",
                counted(*count, "finding")
            )
        }
        Doubt::Unproved { month, from } => format!(
            "{month} is not proved complete from {} on: run `sledger verify --against-slurm {month}`, or `sledger-agent prove {month}` on its controller",
            time::format(*from, &zone)
        ),
        Doubt::LastSeenRunning { runs: 1, job } => {
            format!("job {job} was last seen running before the month ended")
        }
        Doubt::LastSeenRunning { runs, job } => {
            format!("{runs} runs, such as job {job}, were last seen running before the month ended")
        }
        Doubt::ChargedTwice { runs } => return charged_twice(name, *runs).unwrap_or_default(),
        Doubt::MonthSkipped { month } => format!("{month} comes first, and is still open"),
        Doubt::NoHolder { month, reservation } => format!(
            "in {month}, no known account holds the reservation {reservation}, whose idle time has a price. \
             Import the reservations with Assocs, and the associations with ID"
        ),
        Doubt::NoPrices { month } => {
            format!("nothing has a price in {month}: see `sledger rate set`")
        }
        Doubt::Unpriced { month, tres, runs, job } => {
            format!(
                "in {month}, no price of {tres} holds for {}, such as {job}",
                counted(*runs, "run")
            )
        }
        Doubt::UnknownUsage { month, quantity, runs } => {
            format!("in {month}, {}", hours_left_out(quantity, *runs))
        }
    };
    format!("{name}: {words}")
}

pub fn rests_on(evidence: &Evidence, cluster: &Cluster) -> String {
    let gathered = evidence.proved_at.map(|at| time::format(at, &cluster.calendar().0));
    let basis = match (evidence.kind, gathered) {
        (EvidenceKind::Files, _) => {
            "imported files alone, which have not been proved complete".into()
        }
        (EvidenceKind::Unproved, None) => {
            "collected records, which have not been proved complete".into()
        }
        (EvidenceKind::Unproved, Some(_)) => {
            "collected records, of which only some days have been proved complete".into()
        }
        (EvidenceKind::Proved, gathered) => format!(
            "a proof against slurmdbd, gathered from {} on, of every day and of the {} that started",
            gathered.unwrap_or_default(),
            counted(evidence.runs, "run")
        ),
    };
    format!("It rests on {basis}.")
}

//! Checks the ledger's runs against those that a proof lists.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::ProvedRun;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::tres;

use crate::{CauseCode, Finding, Kind};

/// One of the ledger's runs, with its values as Slurm recorded them.
#[derive(Debug, Default)]
pub struct OwnRun {
    pub recorded: ProvedRun,
    pub step_ends: Vec<UnixSeconds>,
}

/// Returns a finding if the ledger lacks a run that a proof of `period` lists, or has other values
/// for it. `own` are the ledger's runs of that raw id, in order of submission.
pub fn check(
    listed: &ProvedRun,
    period: &std::ops::Range<UnixSeconds>,
    own: &[OwnRun],
) -> Option<Finding> {
    let submitted_at = listed.job.submitted_at;
    let by_submission =
        own.binary_search_by_key(&submitted_at, |run| run.recorded.job.submitted_at);
    // A dump may have no Submit, and sources differ on that of a resized run.
    let by_start = || {
        own.iter()
            .find(|run| listed.started_at.is_some() && run.recorded.started_at == listed.started_at)
    };
    let Some(run) = by_submission.ok().map(|at| &own[at]).or_else(by_start) else {
        let message = format!("slurmdbd has {}, but the ledger does not.", describe(listed));
        return Some(Finding::new(
            Kind::JobMissing,
            CauseCode::OnlyInSlurmdbd,
            message,
            "It is not charged.",
        ));
    };
    let mut differences = differences(listed, &run.recorded);
    let ended_steps = run.step_ends.iter().filter(|at| period.contains(at)).count();
    if ended_steps < listed.ended_steps as usize {
        differences.push(format!(
            "{} of its steps ended that day, and the ledger has {ended_steps}",
            listed.ended_steps
        ));
    }
    (!differences.is_empty()).then(|| {
        let message = format!("In slurmdbd, {}.", differences.join("; "));
        Finding::new(
            Kind::JobDiffers,
            CauseCode::DiffersFromSlurmdbd,
            message,
            "The job is charged by the ledger's values.",
        )
    })
}

fn moment(at: UnixSeconds) -> String {
    format!("{}Z", time::format(at, &TimeZone::UTC))
}

fn describe(run: &ProvedRun) -> String {
    let id = run.job.job_id.unwrap_or_default();
    let account = run.account.as_deref().unwrap_or("no account");
    let Some(started_at) = run.started_at else { return format!("job id {id} of {account}") };
    let end = run.ended_at.map_or("onwards".into(), |at| format!("to {}", moment(at)));
    let held = run.alloc_tres.as_deref().unwrap_or_default();
    format!("a run of job id {id} for {account}, with {held} from {} {end}", moment(started_at))
}

fn differences(listed: &ProvedRun, own: &ProvedRun) -> Vec<String> {
    // Anything about a run may still change until it ends.
    if listed.ended_at.is_none() {
        let is_waiting = own.started_at.is_none() && own.ended_at.is_none();
        return is_waiting
            .then(|| "the job has started, but the ledger still shows it as pending".into())
            .into_iter()
            .collect();
    }
    let text = |value: &Option<sledger_events::Text>| value.as_ref().map(ToString::to_string);
    let values = |run: &ProvedRun| {
        let span_s =
            run.ended_at.zip(run.started_at).map_or(0, |(end, start)| (end - start).max(0));
        let suspended = run.suspended_s.map(|seconds| format!("{} s", seconds.clamp(0, span_s)));
        [
            ("End", run.ended_at.map(moment)),
            ("Start", run.started_at.map(moment)),
            ("Suspended", suspended),
            ("State", text(&run.state)),
            ("User", text(&run.user_name)),
            ("Account", text(&run.account)),
            ("Partition", text(&run.partition)),
            ("QOS", text(&run.qos)),
            ("AllocTRES", run.alloc_tres.as_deref().map(in_base_units)),
        ]
    };
    // A run that never started has no charge, so only its end is compared.
    let compared =
        if listed.started_at.is_some() && own.ended_at.is_some() { usize::MAX } else { 1 };
    let pairs = values(listed).into_iter().zip(values(own)).take(compared);
    let unlike = pairs.filter_map(|((name, theirs), (_, ours))| {
        let (theirs, ours) = (theirs?, ours.unwrap_or_else(|| "none".into()));
        (!theirs.eq_ignore_ascii_case(&ours))
            .then(|| format!("its {name} is {theirs}, and the ledger has {ours}"))
    });
    unlike.collect()
}

/// Sources spell a list in different units and orders, and some leave out what is 0.
fn in_base_units(list: &str) -> String {
    let counts: BTreeMap<&str, u64> =
        tres::parse(list).flatten().filter(|&(_, count)| count > 0).collect();
    counts.into_iter().map(|(name, count)| format!("{name}={count}")).join(",")
}

#[cfg(test)]
mod tests {
    use sledger_events::JobRef;

    use super::*;

    fn run() -> ProvedRun {
        ProvedRun {
            job: JobRef { job_id: Some(7), submitted_at: Some(10), ..JobRef::default() },
            started_at: Some(20),
            ended_at: Some(80),
            suspended_s: Some(0),
            account: Some("physics".into()),
            alloc_tres: Some("cpu=4,mem=4096M".into()),
            ended_steps: 1,
            ..ProvedRun::default()
        }
    }

    fn against(listed: &ProvedRun, change: impl Fn(&mut OwnRun)) -> Option<(Kind, String)> {
        let mut own = OwnRun { recorded: run(), step_ends: vec![80] };
        change(&mut own);
        check(listed, &(0..100), &[own]).map(|finding| (finding.kind, finding.message))
    }

    #[test]
    fn another_spelling_is_no_difference() {
        assert_eq!(
            against(&run(), |own| own.recorded.alloc_tres = Some("mem=4G,energy=0,cpu=4".into())),
            None
        );
        assert_eq!(against(&run(), |own| own.recorded.job.submitted_at = None), None);
        assert_eq!(against(&run(), |own| own.recorded.qos = Some("normal".into())), None);
    }

    #[test]
    fn each_thing_that_a_charge_is_made_from_is_held_to_slurmdbds() {
        type Change = fn(&mut OwnRun);
        let changes: [(Change, &str); 6] = [
            (
                |own| own.recorded.ended_at = None,
                "End is 1970-01-01T00:01:20Z, and the ledger has none.",
            ),
            (|own| own.recorded.started_at = Some(21), "Start"),
            (|own| own.recorded.suspended_s = Some(5), "Suspended is 0 s, and the ledger has 5 s"),
            (|own| own.recorded.account = None, "Account is physics"),
            (
                |own| own.recorded.alloc_tres = Some("cpu=4".into()),
                "cpu=4,mem=4096, and the ledger has cpu=4.",
            ),
            (
                |own| own.step_ends = vec![100],
                "1 of its steps ended that day, and the ledger has 0",
            ),
        ];
        for (change, words) in changes {
            let (kind, message) = against(&run(), change).unwrap();
            assert!(kind == Kind::JobDiffers && message.contains(words), "{message}");
        }
    }

    #[test]
    fn another_run_of_the_id_does_not_stand_in_for_a_missing_one() {
        let requeued = |own: &mut OwnRun| {
            (own.recorded.job.submitted_at, own.recorded.started_at) = (Some(80), Some(90))
        };
        assert_eq!(against(&run(), requeued).unwrap().0, Kind::JobMissing);
    }

    #[test]
    fn a_run_that_had_not_ended_needs_only_to_have_started() {
        let running = ProvedRun { ended_at: None, alloc_tres: Some("cpu=8".into()), ..run() };

        assert_eq!(against(&running, |_| {}), None);
        assert!(
            against(&running, |own| (own.recorded.started_at, own.recorded.ended_at) =
                (None, None))
            .is_some()
        );
    }
}

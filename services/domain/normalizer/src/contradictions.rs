//! Values in one record that are impossible, or that contradict each other.

use sledger_slurm::duration::format_seconds;
use sledger_slurm::hostlist;
use sledger_slurm::state::{COMPLETED, REQUEUED};
use sledger_slurm::tres::{self, CPU};

use crate::merge::{JobObservation, Progress, Record};
use crate::{Cause, CauseCode, Finding, Kind, Run, quantities};

pub fn of(run: &Run<'_>, observations: &[JobObservation<'_>]) -> Vec<Finding> {
    // If the records disagree on the CPUs in AllocTRES, NCPUS and CPUTime may be right for the
    // record that they came from, so they are not checked.
    let listed = observations.iter().filter(|seen| seen.record.progress() == Progress::Ended);
    let mut listed =
        listed.filter_map(|seen| tres::count(seen.record.execution.alloc_tres.as_deref()?, CPU));
    let all_agree = listed.all(|cpus| Some(cpus) == listed_cpus(run));
    let [cpus, cpu_time] =
        [cpus_differ(run), cpu_time_differs(run)].map(|it| it.filter(|_| all_agree));
    let found = [
        no_cpus(run),
        uncountable_nodes(run),
        cpus,
        cpu_time,
        waiting_yet_ended(run),
        start_lost(run),
    ];
    found.into_iter().flatten().collect()
}

fn finding(cause: impl Into<Cause>, message: String, effect: &str) -> Finding {
    Finding::new(Kind::ImpossibleValue, cause, message, effect)
}

fn listed_cpus(run: &Run<'_>) -> Option<u64> {
    tres::count(run.record.execution.alloc_tres.as_deref()?, CPU)
}

/// sacct prints 1030 as `1.01K`.
fn are_far_apart(a: u64, b: u64) -> bool {
    a.abs_diff(b) > a.max(b) / 32
}

fn no_cpus(run: &Run<'_>) -> Option<Finding> {
    let is_unknown = run.timing.elapsed_s > Some(0) && run.allocation.get(CPU).is_none();
    (is_unknown && listed_cpus(run).or(run.record.execution.cpus.map(u64::from)) == Some(0)).then(
        || {
            finding(
                CauseCode::NoCpus,
                "The job ran, but is recorded with 0 CPUs.".into(),
                "Its number of CPUs is treated as unknown.",
            )
        },
    )
}

fn uncountable_nodes(run: &Run<'_>) -> Option<Finding> {
    let list = run.record.execution.node_list.as_deref();
    let error =
        hostlist::count(list.filter(|list| run.timing.has_run && list.contains('['))?).err()?;
    Some(finding(
        CauseCode::Unreadable.of(&[&"NodeList"]),
        format!("NodeList: {error}."),
        "The names of its nodes are treated as unknown.",
    ))
}

fn cpus_differ(run: &Run<'_>) -> Option<Finding> {
    let stated = run.record.execution.cpus.map(u64::from).filter(|&cpus| cpus > 0)?;
    let used = run.allocation.get(CPU).filter(|&used| are_far_apart(used, stated))?;
    (listed_cpus(run) == Some(used) && run.timing.has_ended).then(|| {
        let message = format!("NCPUS is {stated}, but AllocTRES has {used} CPUs.");
        finding(CauseCode::CpusMismatch, message, "AllocTRES is used.").casting_doubt(true)
    })
}

fn cpu_time_differs(run: &Run<'_>) -> Option<Finding> {
    let execution = &run.record.execution;
    let stated_s = quantities::cpu_seconds(execution)
        .filter(|_| run.timing.has_ended && !run.is_corrected())?;
    let (cpus, elapsed_s) = (run.allocation.get(CPU)?, execution.elapsed_s.filter(|&s| s > 0)?);
    are_far_apart(cpus.saturating_mul(elapsed_s.cast_unsigned()), stated_s.cast_unsigned()).then(
        || {
            let message = format!(
                "CPUTime is {}, but the job had {cpus} CPUs for {}.",
                format_seconds(stated_s),
                format_seconds(elapsed_s)
            );
            finding(CauseCode::CpuTimeMismatch, message, "CPUTime is not used.").casting_doubt(true)
        },
    )
}

fn waiting_yet_ended(run: &Run<'_>) -> Option<Finding> {
    let execution = &run.record.execution;
    let has_lasted = execution.started_at.is_some() && execution.started_at < execution.ended_at;
    (!run.timing.has_run
        && run.record.progress() == Progress::Waiting
        && has_lasted
        && listed_cpus(run).is_some())
    .then(|| {
        let message = "The job is recorded as pending, but has a start, an end and an allocation.";
        finding(CauseCode::PendingButRan, message.into(), "It is not charged.").casting_doubt(true)
    })
}

/// A run with an allocation but no start. It has no steps either, or the first would have supplied
/// the start.
fn start_lost(run: &Run<'_>) -> Option<Finding> {
    let execution = &run.record.execution;
    let is_past_waiting = matches!(execution.state.as_deref(), Some(REQUEUED | COMPLETED));
    (!run.timing.has_run
        && is_past_waiting
        && execution.started_at.is_none()
        && listed_cpus(run).is_some())
    .then(|| {
        let message = "The job had an allocation, but Slurm recorded no start time.";
        finding(
            CauseCode::AllocationWithoutStart,
            message.into(),
            "It is not charged, as in Slurm.",
        )
    })
}

//! Faults that are reported and not repaired.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_events::Execution;
use sledger_slurm::NO_VAL;
use sledger_slurm::duration::format_seconds;
use sledger_slurm::state::{RESIZING, Stage, State};
use sledger_slurm::time::format_utc;
use sledger_slurm::tres::{self, BILLING, CPU, ENERGY, GPU, MEM, NODE};

use crate::merge::{JobObservation, Progress, Record, is_login};
use crate::runs::{Draft, NEARBY_RUNS, WIDEST_ZONE_GAP_S, differ, names_differ};
use crate::site::Site;
use crate::{
    Allocation, Cause, CauseCode, Finding, Kind, Origin, Run, Step, Timing, finding, pieces,
    placeholder, quantities,
};

/// The CPU time used, unless the allocation cannot have supplied it.
pub fn cpu_time(
    total_us: Option<i64>,
    execution: &Execution,
    timing: &Timing,
    allocation: &Allocation,
    findings: &mut Vec<Finding>,
) -> Option<i64> {
    // Room for hardware threads that Slurm does not count, and for work after the recorded end.
    const FACTOR: i128 = 8;
    const GRACE_S: i64 = 600;
    let used_us = total_us.max(execution.usage.user_cpu_us).max(execution.usage.system_cpu_us)?;
    let (Some(cpus @ 1..), Some(elapsed_s)) = (allocation.get(CPU), timing.elapsed_s) else {
        return total_us;
    };
    if i128::from(used_us)
        <= FACTOR * i128::from(cpus) * i128::from(elapsed_s + GRACE_S) * 1_000_000
    {
        return total_us;
    }
    let (used, elapsed) = (format_seconds(used_us / 1_000_000), format_seconds(elapsed_s));
    let message = format!(
        "The record shows {used} of CPU time on {cpus} CPUs in {elapsed}. Either the counter is wrong, or processes ran outside the allocation."
    );
    let effect =
        "Its CPU time is treated as unknown, and left out of averages. The charge is unchanged.";
    findings.push(Finding::new(
        Kind::ImpossibleValue,
        CauseCode::ImpossibleCpuTime,
        message,
        effect,
    ));
    None
}

/// `steps` are those that belong to no run. Steps are never charged, so their job's usage is
/// missing.
pub fn steps_without_job(steps: &[Step<'_>], has_no_run: bool) -> Option<Finding> {
    let mut own = steps.iter().filter(|step| has_no_run || step.timing.started_at.is_some());
    let (until, first) = (own.clone().filter_map(|step| step.timing.held_until).max(), own.next()?);
    let message = format!(
        "Step {} is in the ledger, but the job's own record for that run is missing.",
        first.record.step
    );
    let finding = Finding::new(
        Kind::StepWithoutJob,
        CauseCode::OnlySteps,
        message,
        "Nothing is charged until the job's record arrives.",
    );
    let mut finding = [Finding { until, ..finding.casting_doubt(true) }];
    finding::attribute(&mut finding, &first.record.job, None, first.timing.started_at);
    finding.into_iter().next()
}

pub fn runaway(
    run: &Run<'_>,
    is_unknown_to_controller: bool,
    site: &Site,
    findings: &mut Vec<Finding>,
) -> bool {
    // A partition may have an OverTimeLimit of its own, and a job can be slow to die.
    const GRACE_S: i64 = 86_400;
    let check = || {
        let limit_minutes = match run.record.time_limit_minutes {
            None | Some(NO_VAL) => {
                site.max_time_minutes(run.record.partition.as_deref()?, run.at())
            }
            own => own,
        };
        let limit_s = i64::from(limit_minutes.filter(|limit| (1..NO_VAL).contains(limit))?) * 60;
        let elapsed_s = run.timing.elapsed_s?;
        (elapsed_s > limit_s + site.over_time_limit_s(run.at())? + GRACE_S).then(|| {
            let (elapsed, limit) = (format_seconds(elapsed_s), format_seconds(limit_s));
            let message =
                format!("The job has been running for {elapsed}, but its time limit is {limit}.");
            let effect = format!(
                "It is charged for {} beyond its limit.",
                format_seconds(elapsed_s - limit_s)
            );
            Finding::new(Kind::RunawayJob, CauseCode::PastTimeLimit, message, effect)
        })
    };
    let unknown_to_controller = || {
        let message = "slurmdbd lists the job as running, but the controller is not running it: the job's end was lost.";
        let effect = format!(
            "It is charged for {}, up to the last time that the controller showed it running.",
            format_seconds(run.timing.held_s())
        );
        Finding::new(Kind::RunawayJob, CauseCode::UnknownToController, message.into(), effect)
    };
    let finding = match (run.timing.has_ended, is_unknown_to_controller) {
        (true, _) => None,
        (false, true) => Some(unknown_to_controller()),
        (false, false) => check(),
    };
    finding.map(|finding| findings.push(finding.casting_doubt(true))).is_some()
}

/// Raises a finding for each doubt about a row. Times in the hour that repeats when clocks go back
/// cannot move a charge to another day, so they put the charge in doubt only if the run's length is
/// not stated.
pub fn doubts(execution: &Execution, is_charged: bool, findings: &mut Vec<Finding>) {
    for doubt in &execution.doubts {
        let cause = Cause::named(doubt.split(',').next().unwrap_or_default());
        let effect = "Each uncertain value is read in the likeliest way, or left unknown.";
        findings.push(
            Finding::new(
                Kind::RowAmbiguous,
                cause,
                format!("The row is ambiguous: {doubt}."),
                effect,
            )
            .casting_doubt(
                is_charged
                    && (!doubt.contains("clocks repeated")
                        || quantities::elapsed_s(execution).is_none()),
            ),
        );
    }
}

/// Checks that a run's events belong together, and agree on what is charged.
pub fn draft(draft: &Draft<'_>, run: &Run<'_>, site: &Site, findings: &mut Vec<Finding>) {
    doubts(&run.record.execution, run.timing.has_run, findings);
    if draft.ambiguous {
        let message =
            "The job has several runs, and one record lacks the times that would show which run it belongs to.".into();
        findings.push(
            Finding::new(
                Kind::RunAmbiguous,
                CauseCode::FitsSeveralRuns,
                message,
                "That record is listed, but not charged.",
            )
            .casting_doubt(true),
        );
    }
    let Some((best, others)) = draft.observations.split_first() else { return };
    // A run with no start message holds an undated copy of the previous run's. That copy is not
    // compared.
    let mut others =
        others.iter().filter(|seen| !draft.lacks_start_message || seen.as_of.is_some());
    if let Some((other, (what, chosen, rejected))) =
        others.find_map(|other| Some((other, disagreement(best, other, run, site)?)))
    {
        let trust = |seen: &JobObservation<'_>| {
            (seen.source, seen.record.progress(), seen.record.modified_at_us)
        };
        let is_undecided = trust(best) == trust(other);
        let (best, other) = (best.source.name(), other.source.name());
        let message = format!(
            "One record ({best}) has {what} {chosen}, and another ({other}) has {rejected}."
        );
        findings.push(
            Finding::new(
                Kind::SourcesDisagree,
                Cause::named(what),
                message,
                format!("{chosen} is used."),
            )
            .casting_doubt(is_undecided),
        );
    }
}

/// The first charged value on which two events differ, with what each says.
fn disagreement(
    best: &JobObservation<'_>,
    other: &JobObservation<'_>,
    run: &Run<'_>,
    site: &Site,
) -> Option<(String, String, String)> {
    let (ours, theirs) = (&run.record.execution, &other.record.execution);
    let both_ended = other.record.progress() == Progress::Ended;
    if run.timing.has_run
        && (both_ended || theirs.state.is_none())
        && let Some(lengths) = undated_lengths_that_differ(run, theirs)
    {
        return Some(lengths);
    }
    if both_ended && !run.timing.has_run || other.record.progress() == Progress::Waiting {
        return None;
    }
    if both_ended {
        let (merged, rival) = (&*run.record, other.record);
        let account = ours.account.as_ref().filter(|account| run.account() == Some(account));
        for (what, a, b) in [
            ("account", account, &theirs.account),
            (
                "user",
                merged
                    .user_name
                    .as_ref()
                    .filter(|_| rival.user_name.as_deref().is_some_and(is_login)),
                &rival.user_name,
            ),
            ("partition", merged.partition.as_ref(), &rival.partition),
            (
                "QOS",
                merged.qos.as_ref().filter(|_| !placeholder::is_placeholder(rival)),
                &rival.qos,
            ),
        ] {
            if let Some((a, b)) = a.zip(b.as_ref()).filter(|(a, b)| a != b) {
                return Some((what.into(), a.to_string(), b.to_string()));
            }
        }
        // Sources differ on whether a resize moves the start; all agree that it is not earlier.
        let start = |execution: &Execution| {
            Some(execution.started_at?.max(best.record.job.submitted_at.unwrap_or(0)))
        };
        let was_read_early = |a: i64, b: i64| !theirs.doubts.is_empty() && a == b + 3600;
        let is_piece = pieces::is_piece_of(other, merged);
        for (what, a, b) in
            [("start", start(ours), start(theirs)), ("end", ours.ended_at, theirs.ended_at)]
        {
            if let Some((a, b)) = a.zip(b).filter(|&(a, b)| {
                a != b && !is_piece && !was_read_early(a, b) && run.timing == run.recorded_timing
            }) {
                return Some((what.into(), format_utc(a), format_utc(b)));
            }
        }
    }
    let has_same_times = (ours.started_at, ours.ended_at) == (theirs.started_at, theirs.ended_at);
    if let Some((a, b)) = ours.elapsed_s.zip(theirs.elapsed_s).filter(|(a, b)| a.abs_diff(*b) > 1)
        && both_ended
        && has_same_times
        && best.source == other.source
        && run.timing == run.recorded_timing
    {
        return Some(("elapsed time".into(), format_seconds(a), format_seconds(b)));
    }
    let read =
        |execution: &Execution| Allocation::read(execution, true, site, run.at(), &mut Vec::new());
    let (ours, theirs) = (read(ours), read(theirs));
    theirs.entries().iter().find_map(|entry| {
        let name = entry.name.as_str();
        // A record that lists its TRES, and lacks a GRES, says that there was none.
        let is_listed = run.record.execution.alloc_tres.is_some()
            && name.starts_with("gres/")
            && !name.contains(':');
        let count = ours.get(name).or(is_listed.then_some(0))?;
        let may_change = name == ENERGY || (name == BILLING && !both_ended);
        let is_settled =
            run.allocation.entry(name).is_some_and(|entry| entry.origin == Origin::Corrected);
        (!may_change && !is_settled && !is_within_rounding(name, count, entry.count))
            .then(|| (name.to_owned(), count.to_string(), entry.count.to_string()))
    })
}

/// Compares lengths with a record that has no times. It may have been truncated by `sacct -T`, so a
/// shorter length is a disagreement only if the run has no dates either.
fn undated_lengths_that_differ(
    run: &Run<'_>,
    theirs: &Execution,
) -> Option<(String, String, String)> {
    let is_placed = quantities::start(theirs).and(quantities::end(theirs)).is_some();
    let is_placed =
        is_placed || (run.record.progress() == Progress::Running && theirs.started_at.is_some());
    if is_placed || run.timing != run.recorded_timing {
        return None;
    }
    let elapsed_s = run.timing.elapsed_s.filter(|_| !run.timing.lacks_length);
    let cpu_s = || elapsed_s?.checked_mul(run.allocation.get(CPU)?.try_into().ok()?);
    let lengths = [
        ("elapsed time", elapsed_s, quantities::elapsed_s(theirs)),
        ("CPU time", run.undated_cpu_seconds().or_else(cpu_s), quantities::cpu_seconds(theirs)),
    ];
    lengths.into_iter().find_map(|(what, own_s, their_s)| {
        let (own_s, their_s) = own_s.zip(their_s)?;
        let differs = their_s > own_s || (their_s < own_s && run.timing.is_undated());
        differs.then(|| (what.into(), format_seconds(own_s), format_seconds(their_s)))
    })
}

/// sacct may have rounded memory to two decimals of a larger unit.
fn is_within_rounding(name: &str, a: u64, b: u64) -> bool {
    a.abs_diff(b) <= if name == MEM { (a / 100).max(6) } else { 0 }
}

pub fn step_within_run(step: &Step<'_>, run: &Run<'_>) -> Option<Finding> {
    let is_corrected = |name: &str| {
        run.allocation.entry(name).is_some_and(|entry| entry.origin == Origin::Corrected)
    };
    let (entry, limit) = step.allocation.entries().iter().find_map(|entry| {
        let name = entry.name.as_str();
        let limit = match tres::gpu_model(name) {
            Some(_) => run
                .gpus
                .and(Some(run.allocation.get(name).unwrap_or(0) + run.allocation.untyped_gpus())),
            None if name == GPU => run.gpus,
            None if [CPU, MEM, NODE].contains(&name) || name.starts_with("gres/") => {
                run.allocation.get(name).filter(|&count| count > 0)
            }
            None => None,
        }?;
        let total = name.split(':').next().unwrap_or(name);
        (entry.count > limit
            && !is_within_rounding(name, limit, entry.count)
            && !is_corrected(total))
        .then_some((entry, limit))
    })?;
    let mut message =
        format!("The step had {} of {}, and its job only {limit}.", entry.count, entry.name);
    let mut cause = Cause::named(entry.name.as_str());
    let was_resized = run.record.execution.state.as_deref() == Some(RESIZING);
    if was_resized {
        message.push_str(
            " The job was resized, and Slurm 26.05 stores the new size on the old record.",
        );
        cause = CauseCode::ResizedRecord.into();
    }
    let effect = "The job is charged as recorded, which may be too little.";
    run.timing.has_run.then(|| {
        Finding::new(Kind::StepExceedsJob, cause, message, effect).casting_doubt(was_resized)
    })
}

/// `matched_earlier` are the ids of the corrections that name a run before `runs`.
pub fn across_runs(
    runs: &[Run<'_>],
    matched_earlier: &BTreeSet<String>,
    site: &Site,
    findings: &mut Vec<Finding>,
) {
    let mut raise = |run: &Run<'_>, mut finding: Finding| {
        finding::attribute(std::slice::from_mut(&mut finding), &run.record.job, None, run.at());
        findings.push(finding);
    };
    let lasting = runs.iter().enumerate();
    let lasting = lasting.filter(|(_, run)| run.is_charged() && run.timing.held_s() > 0);
    for ((first_at, first), (second_at, second)) in lasting.tuple_windows() {
        let are_near = second_at - first_at <= NEARBY_RUNS;
        if let Some(shift_s) = zone_shift_s(first, second).filter(|_| are_near) {
            let message = format!(
                "The job is recorded twice, and the two records differ only by a shift of {}. One import was probably read in the wrong time zone.",
                format_seconds(shift_s)
            );
            raise(
                second,
                Finding::new(
                    Kind::SourcesDisagree,
                    CauseCode::TimeZone,
                    message,
                    "It is charged twice.",
                ),
            );
        } else if let Some(overlap_s) = overlap_s(first, second) {
            let message = format!(
                "Two runs of the job overlap for {}, which is impossible. An import may have been read in the wrong time zone.",
                format_seconds(overlap_s)
            );
            raise(
                second,
                Finding::new(
                    Kind::SourcesDisagree,
                    CauseCode::OverlappingRuns,
                    message,
                    "That time is charged twice.",
                ),
            );
        }
    }
    if let Some(run) = possible_repeat(runs) {
        let message = "The job has several records that differ, and they have no times to show whether they describe the same run.";
        let finding = Finding::new(
            Kind::RunAmbiguous,
            CauseCode::SeveralUndated,
            message.into(),
            "Each record is counted as a separate run.",
        );
        raise(run, finding.casting_doubt(true));
    }
    let Some(last) = runs.last() else { return };
    let named = runs
        .iter()
        .flat_map(|run| site.rules.corrections_of_id(&run.record.job))
        .unique_by(|issued| &issued.id)
        .filter(|issued| !matched_earlier.contains(&issued.id));
    for issued in named.filter(|issued| !runs.iter().any(|run| run.corrections.contains(issued))) {
        let message = format!(
            "Correction {} names a run of this job that the ledger no longer has.",
            issued.id
        );
        raise(
            last,
            Finding::new(
                Kind::CorrectionUnmatched,
                Cause::named(&issued.id),
                message,
                "The correction has no effect on this job.",
            ),
        );
    }
}

/// An undated run that may be a duplicate, or a piece, of another of the job's runs. A job finishes
/// only once, so one interrupted run and one finished run are certainly distinct.
fn possible_repeat<'r, 'a>(runs: &'r [Run<'a>]) -> Option<&'r Run<'a>> {
    let counted = || runs.iter().filter(|run| run.is_charged() && run.timing.has_run);
    let undated = counted().find(|run| run.timing.is_undated())?;
    let is_interrupted = |run: &Run<'_>| {
        run.state().and_then(State::find).is_some_and(|state| state.stage == Stage::Interrupted)
    };
    let are_certainly_apart =
        counted().all(|run| run.state().is_some()) && counted().map(is_interrupted).all_unique();
    let submissions = || counted().map(|run| run.record.job.submitted_at);
    let have_own_submits = submissions().all(|at| at.is_some()) && submissions().all_unique();
    (counted().count() > 1 && !are_certainly_apart && !have_own_submits).then_some(undated)
}

fn overlap_s(first: &Run<'_>, second: &Run<'_>) -> Option<i64> {
    let (a, b) = (&first.record.job, &second.record.job);
    let until = first.timing.held_until?.min(second.timing.held_until?);
    let overlap_s = until - first.timing.started_at?.max(second.timing.started_at?);
    (overlap_s > 0 && !names_differ(a, b) && a.array_tasks == b.array_tasks).then_some(overlap_s)
}

/// How far apart two runs are, if one looks like the other read in another time zone.
fn zone_shift_s(first: &Run<'_>, second: &Run<'_>) -> Option<i64> {
    let shift_s = second.timing.started_at? - first.timing.started_at?;
    let submits = first.record.job.submitted_at.zip(second.record.job.submitted_at);
    // A recurring job is regular too, but it is submitted again as its last run ends, and waits.
    let recurs = submits.is_some_and(|(_, again)| {
        first.timing.ended_at.is_some_and(|end| (again - end).abs() <= 2)
            && second.timing.started_at > Some(again)
    });
    let state = first.record.execution.state.as_deref().and_then(State::find);
    let is_alike = state.is_none_or(|state| state.stage == Stage::Finished)
        && first.timing.elapsed_s == second.timing.elapsed_s
        && first.record.execution.state == second.record.execution.state
        && first.record.execution.node_list == second.record.execution.node_list
        && !differ(&first.allocation.get(CPU), &second.allocation.get(CPU))
        && !differ(&first.record.execution.account, &second.record.execution.account)
        && submits.is_none_or(|(a, b)| b - a == shift_s);
    (is_alike && !recurs && shift_s % 900 == 0 && (1..=WIDEST_ZONE_GAP_S).contains(&shift_s))
        .then_some(shift_s)
}

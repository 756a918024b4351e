//! A day's proof, from the rows that slurmdbd gave by id.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use sledger_events::{Body, ControlTotals, JobEvent, JobPhase, ProvedRun};
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU};
use sledger_sources::Batch;

use super::rollup::cpu_seconds;
use crate::sacct::RunId;

/// A row of slurmdbd's that has started or ended.
pub struct ListedRun {
    run: ProvedRun,
    is_eligible: bool,
    step_ends: Vec<UnixSeconds>,
}

/// sacct prints each job's row, and then those of its steps.
pub fn listed(rows: Batch) -> Vec<ListedRun> {
    let (mut runs, mut current): (HashMap<RunId, ListedRun>, Option<RunId>) = Default::default();
    for event in rows.events {
        match event.body {
            Body::Job(job) => {
                let listed = crate::sacct::run_of(&job).zip(ListedRun::of(*job));
                current = listed.as_ref().map(|(run, _)| *run);
                // A job that ran in several reservations comes once for each.
                runs.extend(listed);
            }
            Body::Step(step) => {
                let of_this_job = current.filter(|&(id, _)| step.job.raw_id() == Some(id));
                if let Some(listed) = of_this_job.and_then(|run| runs.get_mut(&run)) {
                    listed.step_ends.extend(step.execution.ended_at);
                }
            }
            _ => {}
        }
    }
    runs.into_iter().sorted_by_key(|(run, _)| *run).map(|(_, listed)| listed).collect()
}

impl ListedRun {
    fn of(job: JobEvent) -> Option<Self> {
        let execution = job.execution;
        // A job that was cancelled while it waited, or that ran elsewhere in a federation, may
        // have a start all the same.
        let has_run = job.phase != JobPhase::Submitted
            && execution.alloc_tres.as_ref().is_some_and(|list| !list.is_empty())
            && execution.state.as_deref() != Some("REVOKED")
            && (execution.started_at != execution.ended_at
                || execution.node_list.as_deref() != Some("None assigned"));
        let run = ProvedRun {
            job: job.job,
            started_at: execution.started_at.filter(|_| has_run),
            ended_at: execution.ended_at.filter(|_| job.phase == JobPhase::Ended),
            suspended_s: execution.suspended_s,
            state: execution.state,
            user_name: job.user_name,
            account: execution.account,
            partition: job.partition,
            // sacct prints `Unknown` as the QOS of a placeholder row that slurmdbd made up.
            qos: job.qos.filter(|name| name != "Unknown"),
            alloc_tres: execution.alloc_tres,
            ended_steps: 0,
        };
        let is_eligible = job.eligible_at != Some(0);
        run.started_at.or(run.ended_at).map(|_| Self { run, is_eligible, step_ends: Vec::new() })
    }

    fn is_in(&self, day: &Period) -> bool {
        let ProvedRun { started_at, ended_at, .. } = self.run;
        let first = started_at.into_iter().chain(ended_at).min();
        first < Some(day.end) && ended_at.is_none_or(|at| at >= day.start)
    }
}

/// The runs of a day, and their control totals. `rolled_up` is the day's CPU-seconds in slurmdbd's
/// rollup.
pub fn runs_of(
    day: &Period,
    all: &[ListedRun],
    rolled_up: Option<i64>,
) -> (Vec<ProvedRun>, ControlTotals) {
    let mut totals = ControlTotals { rolled_up_cpu_seconds: rolled_up, ..ControlTotals::default() };
    let (mut runs, mut ineligible) = (Vec::new(), Vec::new());
    for ListedRun { run, is_eligible, step_ends } in all.iter().filter(|listed| listed.is_in(day)) {
        let cpus = run.alloc_tres.as_ref().and_then(|list| tres::count(list, CPU)).unwrap_or(0);
        let held = run.started_at.unwrap_or(day.end)..run.ended_at.unwrap_or(day.end);
        let seconds = cpu_seconds(cpus, &held, day);
        let add = |total: &mut i64, seconds| *total = total.saturating_add(seconds);
        add(&mut totals.cpu_seconds, seconds);
        if *is_eligible {
            let suspended = 0..run.suspended_s.unwrap_or(0);
            add(
                &mut totals.suspended_cpu_seconds,
                cpu_seconds(cpus, &suspended, &suspended).min(seconds),
            );
        } else {
            add(&mut totals.ineligible_cpu_seconds, seconds);
            ineligible.push((cpus, held.start..run.ended_at.unwrap_or(UnixSeconds::MAX)));
        }
        let ended_steps = step_ends.iter().filter(|at| day.contains(at)).count() as u32;
        runs.push(ProvedRun { ended_steps, ..run.clone() });
    }
    totals.runs = runs.len() as u64;
    let least_rolled_up =
        totals.cpu_seconds - totals.ineligible_cpu_seconds - totals.suspended_cpu_seconds;
    let surplus = rolled_up.map_or(0, |total| total.saturating_sub(least_rolled_up));
    totals.ineligible_cpu_seconds -= rolled_up_before_holds(&ineligible, day, surplus);
    (runs, totals)
}

/// How much of the rollup's `surplus` is explained by runs that were held later. The rollup
/// includes the hours of such a run that ended before the hold, but the time of the hold is
/// unknown. Only an exact sum of such hours is accepted; otherwise a user could hide a missing job
/// by holding one of their own.
fn rolled_up_before_holds(runs: &[(u64, Period)], day: &Period, surplus: i64) -> i64 {
    const MAX_SUMS: usize = 10_000;
    let (mut sums, mut all) = (BTreeSet::from([0]), 0_i64);
    for (cpus, held) in runs {
        let hour_ends =
            (day.start..=day.end).step_by(3600).filter(|at| held.start < *at && *at < held.end);
        let parts = hour_ends.map(|at| cpu_seconds(*cpus, &(held.start..at), day)).collect_vec();
        all = all.saturating_add(parts.last().copied().unwrap_or(0));
        if sums.len() <= MAX_SUMS {
            let more =
                sums.iter().cartesian_product(&parts).map(|(sum, part)| part.saturating_add(*sum));
            sums.extend(more.filter(|&sum| sum <= surplus).collect_vec());
        }
    }
    match sums.len() {
        // With this many possible sums, nearly every amount is one of them.
        count if count > MAX_SUMS => all.min(surplus),
        _ => sums.last().copied().unwrap_or(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_run_explains_only_its_hours_up_to_some_rollup() {
        let explained =
            |held: Period, surplus| rolled_up_before_holds(&[(2, held)], &(0..86_400), surplus);

        assert_eq!(explained(100..3000, 1160), 0);
        // It had 600 s of the first hour, and then all of the second.
        assert_eq!(
            [1160, 1200, 5000, 8400, 9000].map(|surplus| explained(3000..7300, surplus)),
            [0, 1200, 1200, 8400, 8400]
        );
    }
}

//! Following jobs and steps, in windows of time that overlap.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event, Execution, JobEvent, JobPhase, Source, StepPhase};
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;
use sledger_sources::Batch;

use crate::controller::{self, Queue};
use crate::cursor::{Position, Window, Windows};
use crate::job_ids::IdSpace;
use crate::sacct::{self, QueryFailed, RunId, Sacct, id_of, job_of, jobs_in, run_of};
use crate::{Slurm, fingerprint, node_gres, now, set_aside};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    #[serde(flatten)]
    pub position: Position,
    /// When the first job that slurmdbd has was submitted, if the collection began there.
    pub first_job_at: Option<UnixSeconds>,
    polled_at: UnixSeconds,
    /// The fingerprints of the last poll's rows.
    seen: BTreeSet<u64>,
    unended: BTreeSet<RunId>,
    /// The runs that have already been reported as runaways.
    runaways: BTreeSet<RunId>,
}

impl State {
    pub fn from_cursor(cursor: UnixSeconds) -> Self {
        Self { position: Position::at(cursor), ..Self::default() }
    }
}

/// Adds to `news` what has changed in the next window, and says whether that reached the present.
pub fn poll(
    sacct: &Sacct<'_>,
    windows: &mut Windows,
    state: &mut State,
    news: &mut Batch,
) -> Result<bool> {
    let polled_at = now();
    state.position.note_controller(controller::is_settled(sacct.slurm), polled_at);
    loop {
        let window = windows.next(&state.position, polled_at);
        match read_window(sacct, &window, windows, state, news) {
            Ok(Reached::Present) => return Ok(true),
            Ok(Reached::EndOfWindow) => return Ok(false),
            Ok(Reached::NoJob) => {}
            Err(error) if sacct::is_too_wide(&error) && windows.narrow(&window) => {}
            Err(error) => {
                windows.note_failure();
                return Err(error);
            }
        }
    }
}

enum Reached {
    Present,
    EndOfWindow,
    /// The window gave nothing to deliver, so the next one is read at once.
    NoJob,
}

fn read_window(
    sacct: &Sacct<'_>,
    window: &Window,
    windows: &mut Windows,
    state: &mut State,
    news: &mut Batch,
) -> Result<Reached> {
    let (slurm, period) = (sacct.slurm, &window.period);
    let queue = window.is_current.then(|| list_queue(slurm)).flatten();
    let allocations = Sacct::allocations(slurm).ran_or_ended_in(period)?;
    if windows.is_searching(&state.position) && !allocations.is_empty() {
        let first = jobs_in(&allocations).filter_map(|job| job.job.submitted_at).min();
        let first = first.unwrap_or(period.start);
        windows.note_first_job(first);
        state.first_job_at = Some(first);
        return Ok(Reached::NoJob);
    }
    if allocations.is_empty() && !window.is_current {
        windows.note_empty(&mut state.position, window);
        return Ok(Reached::NoJob);
    }
    let rows = all_rows(sacct, period, &allocations, &state.unended, queue.as_ref())?;
    if allocations.is_empty() {
        ensure_nothing_ran(slurm, period, &rows)?;
    }

    let count = rows.events.len();
    let mut unended: BTreeSet<RunId> =
        jobs_in(&rows).filter(|job| job.phase != JobPhase::Ended).filter_map(run_of).collect();
    if allocations.is_empty() {
        // An empty answer may be a failed query, so runs that were not listed stay on the list of
        // unended runs.
        let listed = jobs_in(&rows).filter_map(run_of).collect();
        unended.extend(&state.unended - &listed);
    }
    let runaways = queue.iter().flat_map(|queue| {
        let found = queue.runaways(jobs_in(&rows)).into_iter();
        found.filter_map(|job| Some((run_of(job)?, queue.runaway_event(job))))
    });
    let runaways = runaways.collect_vec();
    let (mut changed, seen) = changes(rows, &state.seen);
    refetch_jobs_started_earlier(&mut changed.events, sacct, period.start)?;
    node_gres::add(&mut changed.events, slurm);
    // Of two sightings of a record, the later must count even within one second.
    let modified_at = now().max(state.polled_at + 1);
    changed
        .events
        .iter_mut()
        .for_each(|event| stamp_read_time(event, window.is_current, modified_at));
    set_aside::report_rejected(&mut changed, Some(period));

    news.absorb(changed);
    news.events.extend(queue.iter().flat_map(Queue::heartbeats));
    state.runaways.retain(|run| unended.contains(run));
    for (run, event) in runaways {
        news.events.extend(state.runaways.insert(run).then_some(event));
    }
    (state.seen, state.unended) = (seen, unended);
    match allocations.is_empty() {
        true => windows.note_empty(&mut state.position, window),
        false => windows.note_rows(&mut state.position, window, count),
    }
    if !window.is_current {
        return Ok(Reached::EndOfWindow);
    }
    state.polled_at = modified_at;
    Ok(Reached::Present)
}

/// slurmdbd is still worth reading while the controller is down.
fn list_queue(slurm: &Slurm) -> Option<Queue> {
    let warn = |error: &anyhow::Error| {
        tracing::warn!(
            "the controller did not list its jobs, so the usage of running jobs is not extended until it does: {error:#}"
        )
    };
    Queue::list(slurm).inspect_err(warn).ok()
}

/// The whole rows of a period. What a period's query leaves out is asked for by id.
fn all_rows(
    sacct: &Sacct<'_>,
    period: &Period,
    allocations: &Batch,
    unended: &BTreeSet<RunId>,
    queue: Option<&Queue>,
) -> Result<Batch> {
    let witness = sacct::witness(jobs_in(allocations));
    let mut rows = sacct.eligible_in(period)?;
    let listed: BTreeSet<RunId> = jobs_in(&rows).filter_map(run_of).collect();
    // An end may reach slurmdbd long after the window in which it fell.
    let wanted = jobs_in(allocations).filter_map(run_of).chain(unended.iter().copied()).collect();
    rows.absorb(sacct.runs(&(&wanted - &listed), witness)?);

    // Only the controller knows of a job that is held or deferred.
    let mut queued = queue.map(|queue| queue.ids.clone()).unwrap_or_default();
    for job in jobs_in(&rows).filter(|job| job.phase != JobPhase::Ended) {
        job.job.raw_id().inspect(|id| _ = queued.remove(id));
    }
    rows.absorb(sacct.by_id(&queued, &sacct::since(period.start), None)?);
    rows.rejected.extend(allocations.rejected.iter().cloned());

    // Of a row that was read twice, the later reading counts.
    let name = |event: &Event| match &event.body {
        Body::Step(step) => {
            (step.job.clone(), Some((step.step.clone(), step.execution.started_at)))
        }
        _ => (event.job().cloned().unwrap_or_default(), None),
    };
    let mut named = HashSet::new();
    rows.events.reverse();
    rows.events.retain(|event| named.insert(name(event)));
    rows.events.reverse();
    Ok(rows)
}

/// Fails if an empty answer for `period` is contradicted by the rows in `found`, or by the
/// controller's latest job ids.
fn ensure_nothing_ran(slurm: &Slurm, period: &Period, found: &Batch) -> Result<()> {
    const LATEST_IDS: usize = 64;
    let sacct = Sacct::allocations(slurm);
    let latest = IdSpace::of(slurm).map(|ids| ids.latest().take(LATEST_IDS).collect());
    let latest = sacct.by_id(&latest.unwrap_or_default(), period, None)?;
    let has_run = |job: &JobEvent| {
        let Execution { started_at, ended_at, .. } = job.execution;
        started_at.is_some_and(|at| at < period.end)
            && (job.phase == JobPhase::Started || ended_at > Some(period.start))
    };
    if jobs_in(found).chain(jobs_in(&latest)).any(has_run) {
        // It may have reached slurmdbd since the first look.
        ensure!(!sacct.ran_or_ended_in(period)?.is_empty(), QueryFailed);
    }
    Ok(())
}

/// A row's fingerprint, less what changes merely with the clock or the window.
fn fingerprint_of(event: &Event) -> u64 {
    let mut body = event.body.clone();
    let timeless = |execution: &mut Execution| {
        execution.elapsed_s = execution.elapsed_s.filter(|_| execution.ended_at.is_some());
    };
    match &mut body {
        Body::Job(job) => {
            timeless(&mut job.execution);
            job.execution.usage = Default::default();
        }
        Body::Step(step) => timeless(&mut step.execution),
        _ => {}
    }
    fingerprint(body)
}

/// The rows that are new, and the fingerprints of all. A job's row sums its steps, so it is new
/// whenever one of them is.
fn changes(mut rows: Batch, before: &BTreeSet<u64>) -> (Batch, BTreeSet<u64>) {
    let prints = rows.events.iter().map(fingerprint_of).collect_vec();
    let is_new = |print: &u64| !before.contains(print);
    let new_rows = rows.events.iter().zip(&prints).filter(|(_, print)| is_new(print));
    let ids: HashSet<_> = new_rows.map(|(event, _)| id_of(event)).collect();
    let mut each = prints.iter();
    rows.events.retain(|event| {
        each.next().is_some_and(is_new) || (job_of(event).is_some() && ids.contains(&id_of(event)))
    });
    let mut seen = BTreeSet::from_iter(prints);
    rows.rejected
        .retain(|row| seen.insert(fingerprint(&row.text)) && is_new(&fingerprint(&row.text)));
    (rows, seen)
}

/// sacct sums only the steps in the window, so a job that began before it is asked for again.
fn refetch_jobs_started_earlier(
    events: &mut [Event],
    sacct: &Sacct<'_>,
    from: UnixSeconds,
) -> Result<()> {
    let is_cut = |job: &&JobEvent| job.execution.started_at.is_some_and(|at| at <= from);
    let cut: BTreeSet<RunId> =
        events.iter().filter_map(job_of).filter(is_cut).filter_map(run_of).collect();
    let whole = sacct.runs(&cut, cut.first().copied())?.events.into_iter();
    let mut whole: HashMap<RunId, Event> =
        whole.filter_map(|event| Some((run_of(job_of(&event)?)?, event))).collect();
    for event in events {
        if let Some(row) = job_of(event).and_then(run_of).and_then(|run| whole.remove(&run)) {
            *event = row;
        }
    }
    Ok(())
}

/// Stamps a row with the time at which it was read. Ended rows from past windows get no stamp, so
/// that reading them again gives identical events.
pub fn stamp_read_time(event: &mut Event, is_current: bool, at: UnixSeconds) {
    let at_us = Some(at * 1_000_000);
    match &mut event.body {
        _ if event.source != Source::Sacct => {}
        Body::Job(job) if is_current || job.phase != JobPhase::Ended => job.modified_at_us = at_us,
        Body::Step(step) if is_current || step.phase != StepPhase::Ended => {
            step.modified_at_us = at_us
        }
        _ => {}
    }
}

//! Following jobs and steps, in windows of time that overlap.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event, Execution, Heartbeat, JobEvent, JobPhase, Source, StepPhase};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::Batch;

use crate::sacct::{self, RunId, Sacct, id_of, job_of, run_of};
use crate::{Slurm, fingerprint, node_gres, now};

const DAY_S: i64 = 86_400;
/// 2008, when slurmdbd was first released.
const EARLIEST_RECORD: UnixSeconds = 1_199_145_600;
/// A window of history is sized to hold about this many, which bounds slurmdbd's memory and ours.
const ROWS_PER_WINDOW: usize = 30_000;
const IDS_PER_HEARTBEAT: usize = 50_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Up to when the jobs are complete: the controller had passed on all that it knew by then.
    pub cursor: Option<UnixSeconds>,
    polled_at: UnixSeconds,
    /// The fingerprints of the last poll's rows.
    seen: BTreeSet<u64>,
    unended: BTreeSet<RunId>,
}

impl State {
    pub fn from_cursor(cursor: UnixSeconds) -> Self {
        Self { cursor: Some(cursor), ..Self::default() }
    }
}

pub struct Windows {
    since: Option<UnixSeconds>,
    overlap_s: i64,
    /// How much history the next window takes in.
    span_s: i64,
}

impl Windows {
    pub fn new(since: Option<UnixSeconds>, overlap_s: i64) -> Self {
        Self { since, overlap_s, span_s: DAY_S }
    }

    /// Adds to `news` what has changed in the next window, and says whether that reached the present.
    pub fn poll(&mut self, sacct: &Sacct<'_>, state: &mut State, news: &mut Batch) -> Result<bool> {
        let (polled_at, is_settled) = (now(), sacct.slurm.is_settled());
        let (cursor, from) = match state.cursor {
            Some(cursor) => (cursor.min(polled_at), cursor.min(polled_at) - self.overlap_s),
            None => self
                .since
                .map_or_else(|| first_record(sacct), Ok)
                .map(|at| (at.min(polled_at), at.min(polled_at)))?,
        };
        // The cursor waits for a controller that is behind, and a window must not stop short there.
        let end = cursor.max(state.polled_at) + self.span_s;
        let (is_current, to) = (end > polled_at, end.min(polled_at + 1));
        let rows = window(sacct, state, from.max(1), to, is_current);
        let count = rows.as_ref().map_or(usize::MAX, |rows| rows.events.len());
        match count {
            _ if count > ROWS_PER_WINDOW => self.span_s = (self.span_s / 2).max(3600),
            _ if count < ROWS_PER_WINDOW / 3 => self.span_s = (self.span_s * 2).min(32 * DAY_S),
            _ => {}
        }
        let rows = rows?;

        let jobs = || rows.events.iter().filter_map(job_of);
        let running = jobs().filter(|job| job.phase == JobPhase::Started);
        let running = running.filter_map(|job| job.job.raw_id()).sorted().dedup().collect_vec();
        let unended =
            jobs().filter(|job| job.phase != JobPhase::Ended).filter_map(run_of).collect();
        let (mut changed, seen) = changes(rows, &state.seen);
        make_whole(&mut changed.events, sacct, from)?;
        node_gres::add(&mut changed.events, sacct.slurm);
        // Of two sightings of a record, the later must count even within one second.
        let modified_at = polled_at.max(state.polled_at + 1);
        changed.events.iter_mut().for_each(|event| date(event, is_current, modified_at));
        news.absorb(changed);

        (state.seen, state.unended) = (seen, unended);
        if is_current {
            news.events.extend(heartbeats(&running, polled_at));
            state.polled_at = modified_at;
        }
        state.cursor = Some(match (is_current, is_settled) {
            (false, _) => to,
            (true, true) => polled_at,
            (true, false) => cursor.max(polled_at - DAY_S),
        });
        Ok(is_current)
    }
}

/// The start of the first quarter in which slurmdbd has a job.
fn first_record(sacct: &Sacct<'_>) -> Result<UnixSeconds> {
    const QUARTER_S: i64 = 92 * DAY_S;
    let (probe, latest) = (Sacct::with_fields(sacct.slurm, "JobIDRaw"), now() - QUARTER_S);
    for from in (EARLIEST_RECORD..latest).step_by(QUARTER_S as usize) {
        let [start, end] = [from, from + QUARTER_S].map(sacct::stamp);
        if !probe.ask(&["-X", "-S", &start, "-E", &end])?.events.is_empty() {
            return Ok(from);
        }
    }
    Ok(latest)
}

fn window(
    sacct: &Sacct<'_>,
    state: &State,
    from: UnixSeconds,
    to: UnixSeconds,
    is_current: bool,
) -> Result<Batch> {
    let mut rows = sacct::period(&mut |selection| sacct.ask(selection), from, to)?;
    if is_current {
        sacct.add_ineligible(&mut rows, from)?;
    }
    // An end may reach slurmdbd long after the window in which it fell.
    let listed = rows.events.iter().filter_map(job_of).filter_map(run_of).collect();
    rows.absorb(sacct.runs(&(&state.unended - &listed))?);
    Ok(rows)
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
fn make_whole(events: &mut Vec<Event>, sacct: &Sacct<'_>, from: UnixSeconds) -> Result<()> {
    let is_cut = |job: &JobEvent| job.execution.started_at.is_some_and(|at| at <= from);
    let cut = events.extract_if(.., |event| job_of(event).is_some_and(is_cut));
    let cut = cut.filter_map(|event| run_of(job_of(&event)?)).collect();
    events.extend(sacct.runs(&cut)?.events.into_iter().filter(|event| job_of(event).is_some()));
    Ok(())
}

/// History that has ended is left undated, so that reading it again adds nothing.
pub fn date(event: &mut Event, is_current: bool, at: UnixSeconds) {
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

/// Asks the controller, where slurmdbd is not asked for jobs.
pub fn list_running(slurm: &Slurm, news: &mut Batch) -> Result<()> {
    let at = now();
    let listing = slurm.text("squeue", &["--all", "-h", "-t", "R,S", "-o", "%A"])?;
    let ids = listing.split_whitespace().filter_map(|id| id.parse().ok()).sorted().collect_vec();
    news.events.extend(heartbeats(&ids, at));
    Ok(())
}

/// At least one, to say that the cluster was heard from.
fn heartbeats(running: &[u32], at: UnixSeconds) -> impl Iterator<Item = Event> {
    running.chunks(IDS_PER_HEARTBEAT).pad_using(1, |_| &[]).map(move |ids| Event {
        cluster: Default::default(),
        source: Source::Sacct,
        as_of: Some(at),
        body: Body::Heartbeat(Heartbeat { job_ids: ids.to_vec() }),
    })
}

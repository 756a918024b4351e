//! Gathering the evidence that a ledger has every job of a period.
//!
//! A collector finds jobs by asking about periods. A proof takes that only as a hint of where to
//! look: it asks about every job id from around that time, and for slurmdbd's own daily totals.

mod day;
mod gaps;
mod rollup;
mod schedule;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use gaps::Row;
use itertools::Itertools;
use jiff::{Timestamp, ZonedDateTime};
pub(crate) use schedule::Schedule;
use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event, JobEvent, JobPhase, Proof, RejectedRow, Source};
use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::{self, UnixSeconds};
use sledger_sources::Batch;

use crate::job_ids::IdSpace;
use crate::sacct::{self, IDS_PER_QUERY, IDS_PER_QUERY_WITHOUT_TEXT, Sacct, jobs_in};
use crate::saved::usage;
use crate::{Slurm, controller, now, set_aside};

/// Days are taken together until they have about this many runs. Each query of a period costs
/// slurmdbd much the same, however short the period.
const RUNS_AT_ONCE: usize = 25_000;
const MAX_DAYS_AT_ONCE: usize = 32;
/// A part then fits into a Kafka message.
const RUNS_PER_PART: usize = 2000;

/// The state that is carried from the proof of one period to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Carryover {
    /// The last id that had been given out.
    last_id: Option<u32>,
    /// The jobs that were still waiting or running.
    open_ids: BTreeSet<u32>,
    /// How many days to take next; 0 before the first.
    days_at_once: usize,
}

/// The proofs of some consecutive days.
pub struct Stretch {
    pub period: Period,
    /// One for each day, not yet cut into parts.
    pub proofs: Vec<Proof>,
    /// Rows that could not be read, and the notices of them.
    pub set_aside: Batch,
}

/// The job ids that may have a row in some period.
struct Candidates {
    ids: BTreeSet<u32>,
    /// An id that is known to have a row in the period.
    witness: Option<u32>,
    gaps: gaps::Found,
    rejected: Vec<RejectedRow>,
}

/// Goes through a period, a stretch at a time.
pub struct Prover<'a> {
    slurm: &'a Slurm,
    cluster: &'a str,
    calendar: &'a Calendar,
    rest: Period,
    pub(crate) trail: Carryover,
    ids: IdSpace,
    purged_before: Option<UnixSeconds>,
    /// An id that slurmdbd has been seen to have a row for.
    witness: Option<u32>,
    /// False once sreport has failed.
    has_sreport: bool,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the controller may still have records to send to slurmdbd, so the period cannot be proved complete yet. Try again when sdiag shows a DBD Agent queue size of 0"
)]
pub struct ControllerBacklog;

impl<'a> Prover<'a> {
    /// `period` must be in the past. Waits up to `timeout` for the controller to empty its queue
    /// for slurmdbd.
    pub(crate) fn new(
        slurm: &'a Slurm,
        cluster: &'a str,
        calendar: &'a Calendar,
        period: Period,
        timeout: Duration,
    ) -> Result<Self> {
        ensure!(slurm.wait_until(timeout, || controller::is_settled(slurm)), ControllerBacklog);
        let purge_job_after = slurm.slurmdbd_setting("PurgeJobAfter")?;
        Ok(Self {
            slurm,
            cluster,
            calendar,
            rest: period,
            trail: Carryover::default(),
            ids: IdSpace::of(slurm)?,
            purged_before: rollup::purged_before(&purge_job_after, now()),
            witness: None,
            has_sreport: true,
        })
    }

    /// `None` when the whole period has been proved.
    pub fn next_stretch(&mut self) -> Result<Option<Stretch>> {
        let days_at_once = self.trail.days_at_once.max(1);
        let days = self.calendar.cut(&self.rest, Calendar::day).take(days_at_once).collect_vec();
        let Some(period) = days.last().map(|last| self.rest.start..last.end) else {
            return Ok(None);
        };
        let gathered_at_us = Timestamp::now().as_microsecond();

        let Candidates { ids: wanted, witness, gaps: found, rejected } = self.find_ids(&period)?;
        let mut unreadable = Batch { rejected, ..Batch::default() };
        let (mut listed, mut open_ids) = (Vec::new(), BTreeSet::new());
        for ids in &wanted.iter().copied().chunks(IDS_PER_QUERY_WITHOUT_TEXT) {
            let mut rows =
                Sacct::without_text(self.slurm).by_id(&ids.collect(), &period, witness)?;
            let is_open = |row: &Row| row.ended_at.is_none_or(|at| at >= period.end);
            open_ids.extend(jobs_in(&rows).filter_map(row_of).filter(is_open).map(|row| row.id));
            unreadable.rejected.append(&mut rows.rejected);
            listed.extend(day::listed(rows));
        }
        unreadable.rejected = unreadable.rejected.into_iter().unique().collect();
        set_aside::report_rejected(&mut unreadable, Some(&period));

        let mut proofs = Vec::new();
        for (day, (rolled_up, reserved)) in days.iter().zip(self.rolled_up(&period, &days)) {
            let (runs, mut totals) = day::runs_of(day, &listed, rolled_up);
            totals.reserved_cpu_seconds = reserved;
            totals.may_be_purged = self.purged_before > Some(day.start);
            if proofs.is_empty() {
                let gaps_with_runs = found.rows.iter().map(|row| row.id).unique().count();
                totals.ids_asked = found.ids_asked + (wanted.len() - gaps_with_runs) as u64;
                totals.ids_without_row = found.ids_without_row;
            }
            let (period_start, period_end) = (day.start, day.end);
            proofs.push(Proof { period_start, period_end, gathered_at_us, totals, part: 0, runs });
        }
        // A few quiet days do not predict the next ones, so the number of days at once grows
        // gradually.
        let fitting_days = RUNS_AT_ONCE * days.len() / listed.len().max(1);
        let days_at_once = fitting_days.clamp(1, (days_at_once * 4).min(MAX_DAYS_AT_ONCE));
        self.trail = Carryover { last_id: found.last_id, open_ids, days_at_once };
        self.rest.start = period.end;
        Ok(Some(Stretch { period, proofs, set_aside: unreadable }))
    }

    fn find_ids(&mut self, period: &Period) -> Result<Candidates> {
        let sacct = Sacct::allocations(self.slurm);
        let allocations = list_allocations(&sacct, period)?;
        let known = jobs_in(&allocations).filter_map(row_of).collect_vec();
        let witness = sacct::witness(jobs_in(&allocations)).map(|(id, _)| id);
        self.witness = witness.or(self.witness);
        if self.witness.is_none() {
            self.witness = self.latest_job(&sacct)?;
        }
        let mut ask = |ids: &BTreeSet<u32>| {
            let rows = sacct.by_id(ids, &sacct::since(1), self.witness)?;
            Ok(jobs_in(&rows).filter_map(row_of).collect())
        };
        let found = gaps::search(self.ids, period, &known, self.trail.last_id, &mut ask)?;
        let ids = known.iter().chain(&found.rows).map(|row| row.id);
        Ok(Candidates {
            ids: ids.chain(self.trail.open_ids.iter().copied()).collect(),
            witness: witness.or(found.rows.first().map(|row| row.id)),
            gaps: found,
            rejected: allocations.rejected,
        })
    }

    /// An id that has a row. Without one, a period with no jobs looks like a database that fails.
    fn latest_job(&self, sacct: &Sacct<'_>) -> Result<Option<u32>> {
        let latest = self.ids.latest().take(IDS_PER_QUERY).collect();
        let found = sacct::witness(jobs_in(&sacct.by_id(&latest, &sacct::since(1), None)?));
        if found.is_none() && !self.ids.is_unused() {
            bail!(
                "sacct lists none of the controller's latest jobs, so a period without jobs cannot be told from a query that failed. See slurmdbd's log"
            );
        }
        Ok(found.map(|(id, _)| id))
    }

    /// For each day, the CPU-seconds in slurmdbd's rollup, and those that reservations held.
    fn rolled_up(&mut self, period: &Period, days: &[Period]) -> Vec<(Option<i64>, i64)> {
        let allocated =
            |of| rollup::allocated_cpu_seconds(self.slurm, self.cluster, self.calendar, of);
        let ask = || -> Result<_> {
            if days.len() > 1 && allocated(period)? == Some(0) {
                return Ok(vec![(Some(0), 0); days.len()]);
            }
            let reserved = rollup::Reserved::list(self.slurm, self.cluster, period)?;
            days.iter().map(|day| Ok((allocated(day)?, reserved.cpu_seconds(day)))).collect()
        };
        match self.has_sreport.then(ask) {
            Some(Ok(totals)) => return totals,
            Some(Err(error)) => {
                tracing::warn!(
                    "slurmdbd's daily totals could not be read, so this proof checks only the list of jobs: {error:#}"
                );
                self.has_sreport = false;
            }
            None => {}
        }
        vec![(None, 0); days.len()]
    }
}

/// The runs that a query of the period returns, in as many pieces as MaxQueryTimeRange needs.
fn list_allocations(sacct: &Sacct<'_>, period: &Period) -> Result<Batch> {
    match sacct.ran_or_ended_in(period) {
        Err(error) if sacct::is_too_wide(&error) && period.end - period.start > 60 => {
            let middle = period.start.midpoint(period.end);
            let mut allocations = list_allocations(sacct, &(period.start..middle))?;
            allocations.absorb(list_allocations(sacct, &(middle..period.end))?);
            Ok(allocations)
        }
        answer => answer,
    }
}

fn row_of(job: &JobEvent) -> Option<Row> {
    let (id, submitted_at) = sacct::run_of(job)?;
    let ended_at = job.execution.ended_at.filter(|_| job.phase == JobPhase::Ended);
    Some(Row { id, submitted_at, ended_at, is_array_task: job.job.array_task_id.is_some() })
}

/// A proof as the events that carry it.
pub fn events(cluster: &str, mut proof: Proof) -> Vec<Event> {
    let runs = std::mem::take(&mut proof.runs);
    let parts = runs.chunks(RUNS_PER_PART).pad_using(1, |_| &[]).zip(0..);
    let part = |(runs, part): (&[_], u32)| Proof { part, runs: runs.to_vec(), ..proof.clone() };
    parts.map(|it| event(cluster, part(it))).collect()
}

pub fn event(cluster: &str, proof: Proof) -> Event {
    let as_of = Some((proof.gathered_at_us / 1_000_000).max(proof.period_end));
    Event {
        cluster: cluster.into(),
        source: Source::Sacct,
        as_of,
        body: Body::Proof(Box::new(proof)),
    }
}

/// Parses a period such as 2026, 2026-03, 2026-03-14 or FROM..TO in the time zone of `now`, and
/// cuts it off at the present.
pub fn parse_period(text: &str, now: &ZonedDateTime) -> Result<Period> {
    let (text, calendar) = (text.trim(), Calendar(now.time_zone().clone()));
    let time = |text: &str| {
        time::parse_argument(text, now)
            .map_err(|error| usage(format!("the period to prove: {error}")))
    };
    let period = match (text.split_once(".."), text.len()) {
        (Some((from, to)), _) => time(from)?..time(to)?,
        (None, 4) => {
            time(&format!("{text}-01-01"))?..calendar.month(time(&format!("{text}-12-01"))?).end
        }
        (None, 7) if text.contains('-') => calendar.month(time(&format!("{text}-01"))?),
        _ => calendar.day(time(text)?),
    };
    let passed = period.start.max(1)..period.end.min(now.timestamp().as_second()).min(crate::now());
    Some(passed).filter(|period| !period.is_empty()).ok_or_else(|| {
        usage(format!("no part of {text} has passed, and only past time can be proved"))
    })
}

//! Proving a period complete against the caller's slurmdbd, and fetching what is missing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use sledger_api::{Error, ProofFault, Role};
use sledger_billing::{ProofComparison, UnmatchedRun, Verdict};
use sledger_collector::proof::{Stretch, parse_period};
use sledger_collector::{Collector, RunId};
use sledger_daemon::{Stop, config};
use sledger_reports::proofs::DayTotals;
use sledger_rollup::Calendar;

use super::collect::ToLedger;
use crate::call::Call;
use crate::host::Host;
use crate::intake;

const RUNS_NAMED: usize = 20;

pub struct Prove<'a> {
    /// Such as 2026, 2026-03, 2026-03-14 or FROM..TO, on the cluster's clocks.
    pub period: &'a str,
    /// Fetch and record nothing.
    pub dry_run: bool,
    pub settings: &'a config::Collect,
}

/// What the proof has shown, before anything was fetched. Jobs are named as sacct prints them.
pub struct Proved {
    pub jobs_in_both: u64,
    pub only_in_ledger: Vec<String>,
    pub missing: Vec<String>,
    pub different: Vec<String>,
    pub days: Vec<DayTotals>,
    pub has_ended: bool,
    /// The period is complete only if there are none.
    pub faults: Vec<ProofFault>,
}

#[derive(Default)]
struct Tally {
    listed_ids: BTreeSet<u32>,
    only_in_ledger: Vec<String>,
    /// Before anything was fetched.
    unmatched: BTreeMap<RunId, UnmatchedRun>,
    still_unmatched: BTreeMap<RunId, UnmatchedRun>,
    unreadable_rows: u64,
    days: Vec<DayTotals>,
}

pub fn prove(request: &Prove<'_>, call: &Call<'_>) -> Result<Proved, Error> {
    call.run_as(Role::Operator, || {
        // A slip in the period is refused before Slurm is asked.
        parse_period(request.period, &call.clock.now)?;
        let collector = Collector::connect(request.settings, &Stop::default())?;
        let calendar = calendar_of(collector.cluster(), call)?;
        let period =
            parse_period(request.period, &call.clock.now.with_time_zone(calendar.0.clone()))?;
        let (mut prover, mut tally) =
            (collector.prover(period.clone(), &calendar)?, Tally::default());
        while let Some(stretch) = prover.next_stretch()? {
            let done_s = stretch.period.end - period.start;
            tally.compare(stretch, &collector, &calendar, request.dry_run, call)?;
            call.progress().report("Proving", done_s as u64, (period.end - period.start) as u64);
        }
        let unmatched_ids = tally.unmatched.keys().map(|&(id, _)| id).dedup().count();
        let labels = |is_missing: bool| {
            let runs = tally.unmatched.values().filter(move |run| run.is_missing == is_missing);
            runs.map(|run| run.job.clone()).unique().collect()
        };
        Ok(Proved {
            jobs_in_both: (tally.listed_ids.len() - unmatched_ids) as u64,
            only_in_ledger: tally.only_in_ledger.iter().unique().cloned().collect(),
            missing: labels(true),
            different: labels(false),
            has_ended: period.end <= call.now_s(),
            faults: tally.faults(request.dry_run),
            days: tally.days,
        })
    })
}

impl Tally {
    /// The ledger is locked only for this, and not while slurmdbd is searched.
    fn compare(
        &mut self,
        stretch: Stretch,
        collector: &Collector,
        calendar: &Calendar,
        dry_run: bool,
        call: &Call<'_>,
    ) -> Result<()> {
        let (cluster, mut ledger) =
            (collector.cluster(), ToLedger::new(call.dir(), intake::open(call)?));
        let mut compared = ledger.compare(cluster, &stretch.proofs)?;
        let mut unmatched = take_unmatched(&mut compared);
        if !dry_run && !unmatched.is_empty() {
            collector.fetch(&unmatched.keys().copied().collect(), &mut ledger)?;
            compared = ledger.compare(cluster, &stretch.proofs)?;
            self.still_unmatched.append(&mut take_unmatched(&mut compared));
        }
        self.unmatched.append(&mut unmatched);
        self.unreadable_rows += stretch.set_aside.rejected.len() as u64;
        for (proof, comparison) in stretch.proofs.iter().zip(compared) {
            self.listed_ids.extend(proof.runs.iter().filter_map(|run| run.job.job_id));
            self.only_in_ledger.extend(comparison.only_in_ledger);
            self.days.push(DayTotals {
                day: calendar.date(proof.period_start).to_string(),
                totals: proof.totals,
                ledger_cpu_seconds: comparison.ledger_cpu_seconds,
            });
        }
        if !dry_run {
            collector.hand_on_proofs(stretch, None, &mut ledger)?;
            ledger.intake.conclude()?;
        }
        Ok(ledger.intake.close()?)
    }

    fn faults(&self, dry_run: bool) -> Vec<ProofFault> {
        let mut faults = Vec::new();
        if dry_run && !self.unmatched.is_empty() {
            faults.push(ProofFault::NotFetched { runs: self.unmatched.len() as u64 });
        }
        let mut charged = self.still_unmatched.values().filter(|run| run.has_run);
        let named = charged.by_ref().take(RUNS_NAMED);
        faults.extend(named.map(|run| ProofFault::StillDiffers {
            job: run.job.clone(),
            difference: run.message.clone(),
        }));
        if let runs @ 1.. = charged.count() as u64 {
            faults.push(ProofFault::MoreDiffer { runs });
        }
        if let rows @ 1.. = self.unreadable_rows {
            faults.push(ProofFault::UnreadableRows { rows });
        }
        let days_with = |is_so: fn(&DayTotals) -> bool| {
            let days =
                self.days.iter().filter(|day| is_so(day)).map(|it| it.day.clone()).collect_vec();
            Some(days).filter(|days| !days.is_empty())
        };
        let unexplained =
            days_with(|day| day.reconciliation().is_some_and(|it| it.unexplained > 0));
        faults.extend(unexplained.map(|days| ProofFault::UnexplainedUsage { days }));
        let purged =
            days_with(|day| Verdict::of(&day.totals, day.totals.runs, false) == Verdict::Purged);
        faults.extend(purged.map(|days| ProofFault::Purged { days }));
        faults
    }
}

/// A month that is proved must be the month that is billed, whatever TZ is.
fn calendar_of(cluster: &str, call: &Call<'_>) -> Result<Calendar> {
    let lacking =
        || format!("the ledger has nothing of the cluster {cluster}. `sledger collect` begins it");
    // Opening an intake would start a ledger, in what may be a misspelt folder.
    if let Host::Folder { dir, servers, .. } = call.host
        && servers.intake(dir, call.now_s())?.is_none()
    {
        sledger_ledger::must_exist(dir).with_context(lacking)?;
    }
    let mut intake = intake::open(call)?;
    let zone = intake.clusters()?.remove(cluster);
    intake.close()?;
    Ok(Calendar::named(&zone.with_context(lacking)?))
}

fn take_unmatched(compared: &mut [ProofComparison]) -> BTreeMap<RunId, UnmatchedRun> {
    let runs = compared.iter_mut().flat_map(|it| std::mem::take(&mut it.unmatched));
    runs.map(|run| ((run.job_id, run.submitted_at), run)).collect()
}

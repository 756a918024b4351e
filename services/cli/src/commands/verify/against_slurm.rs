//! `sledger verify --against-slurm`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use sledger_billing::Verdict;
use sledger_collector::proof::{Stretch, parse_period};
use sledger_collector::{Collector, RunId};
use sledger_daemon::Stop;
use sledger_reports::proofs::DayTotals;
use sledger_reports::table::Format;
use sledger_reports::{counted, printable};
use sledger_rollup::Calendar;
use sledger_server::ToLedger;
use sledger_store::{Cluster, ProofComparison, UnmatchedRun};

use crate::context::{ConfigFile, Context};
use crate::terminal;

pub struct Check<'a> {
    pub period: &'a str,
    pub dry_run: bool,
    pub config: &'a ConfigFile,
}

/// What the proof of a period has shown.
#[derive(Default)]
struct Tally {
    listed_ids: BTreeSet<u32>,
    only_in_ledger: Vec<String>,
    /// Before anything was fetched.
    unmatched: BTreeMap<RunId, UnmatchedRun>,
    still_unmatched: BTreeMap<RunId, UnmatchedRun>,
    unreadable_rows: usize,
    days: Vec<DayTotals>,
}

impl Check<'_> {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        parse_period(self.period, &context.now)?;
        let collector = Collector::connect(&self.config.load()?.collect, &Stop::default())?;
        let calendar = calendar_of(collector.cluster(), context)?;
        let period = parse_period(self.period, &context.now.with_time_zone(calendar.0.clone()))?;
        let (mut prover, mut tally) =
            (collector.prover(period.clone(), &calendar)?, Tally::default());
        while let Some(stretch) = prover.next_stretch()? {
            let done_s = stretch.period.end - period.start;
            self.hold_ledger_to(stretch, &collector, &calendar, &mut tally, context)?;
            terminal::show_progress("Proving", done_s as u64, (period.end - period.start) as u64);
        }
        terminal::clear_progress();
        tally.write(context)?;
        let faults = self.faults(&tally);
        if !faults.is_empty() {
            bail!(
                "{} is not proved complete:\n  {}",
                self.period,
                faults.iter().map(|it| printable(it)).join("\n  ")
            );
        }
        if !tally.unmatched.is_empty() && !self.dry_run {
            writeln!(context.out, "Fetched them from slurmdbd.")?;
        }
        let so_far = if period.end > context.now_s() { " so far" } else { "" };
        Ok(writeln!(
            context.out,
            "The ledger has all that slurmdbd has of {}{so_far}.",
            self.period
        )?)
    }

    /// The ledger is locked only for this, and not while slurmdbd is searched.
    fn hold_ledger_to(
        &self,
        stretch: Stretch,
        collector: &Collector,
        calendar: &Calendar,
        tally: &mut Tally,
        context: &Context,
    ) -> Result<()> {
        let (cluster, mut ledger) =
            (collector.cluster(), ToLedger::new(&context.dir, context.intake()?));
        let mut compared = ledger.intake.compare(cluster, &stretch.proofs)?;
        let mut unmatched = take_unmatched(&mut compared);
        if !self.dry_run && !unmatched.is_empty() {
            collector.fetch(&unmatched.keys().copied().collect(), &mut ledger)?;
            compared = ledger.intake.compare(cluster, &stretch.proofs)?;
            tally.still_unmatched.append(&mut take_unmatched(&mut compared));
        }
        tally.unmatched.append(&mut unmatched);
        tally.unreadable_rows += stretch.set_aside.rejected.len();
        for (proof, comparison) in stretch.proofs.iter().zip(compared) {
            tally.listed_ids.extend(proof.runs.iter().filter_map(|run| run.job.job_id));
            tally.only_in_ledger.extend(comparison.only_in_ledger);
            tally.days.push(DayTotals {
                day: calendar.date(proof.period_start).to_string(),
                totals: proof.totals,
                ledger_cpu_seconds: comparison.ledger_cpu_seconds,
            });
        }
        if !self.dry_run {
            collector.hand_on_proofs(stretch, None, &mut ledger)?;
            ledger.intake.conclude()?;
        }
        ledger.intake.close()
    }

    fn faults(&self, tally: &Tally) -> Vec<String> {
        const NAMED_RUNS: usize = 20;
        let mut faults = Vec::new();
        if self.dry_run && !tally.unmatched.is_empty() {
            let runs = counted(tally.unmatched.len() as u64, "run");
            faults.push(format!("without --dry-run, this fetches {runs}"));
        }
        let charged = tally.still_unmatched.values().filter(|run| run.has_run);
        let named = charged.clone().take(NAMED_RUNS);
        faults.extend(
            named.map(|run| format!("job {}, even after fetching: {}", run.job, run.message)),
        );
        if charged.count() > NAMED_RUNS {
            faults.push("`sledger findings` lists the other jobs".into());
        }
        if tally.unreadable_rows > 0 {
            faults.push(format!(
                "{} of sacct could not be read",
                counted(tally.unreadable_rows as u64, "row")
            ));
        }
        let days_with = |is_so: &dyn Fn(&DayTotals) -> bool| {
            let days = tally.days.iter().filter(|day| is_so(day)).map(|it| &it.day).collect_vec();
            match days[..] {
                [] => None,
                [first, .., last] if days.len() > 5 => {
                    Some(format!("{} days from {first} to {last}", days.len()))
                }
                _ => Some(days.iter().join(", ")),
            }
        };
        let unexplained =
            days_with(&|day| day.reconciliation().is_some_and(|it| it.unexplained > 0));
        faults.extend(
            unexplained.map(|days| format!("sreport has usage that no run explains, on {days}")),
        );
        let purged =
            days_with(&|day| Verdict::of(&day.totals, day.totals.runs, false) == Verdict::Purged);
        faults.extend(purged.map(|days| {
            format!("slurmdbd may have purged its jobs, and has no total, for {days}")
        }));
        faults
    }
}

/// A month that is proved must be the month that is billed, whatever TZ is.
fn calendar_of(cluster: &str, context: &Context) -> Result<Calendar> {
    let lacking =
        || format!("the ledger has nothing of the cluster {cluster}. `sledger collect` begins it");
    if context.remote.is_none() {
        sledger_ledger::must_exist(&context.dir).with_context(lacking)?;
    }
    let mut intake = context.intake()?;
    let zone = intake.zone_of(cluster)?;
    intake.close()?;
    Ok(Cluster::calendar_of(&zone.with_context(lacking)?))
}

fn take_unmatched(compared: &mut [ProofComparison]) -> BTreeMap<RunId, UnmatchedRun> {
    let runs = compared.iter_mut().flat_map(|it| std::mem::take(&mut it.unmatched));
    runs.map(|run| ((run.job_id, run.submitted_at), run)).collect()
}

impl Tally {
    fn write(&self, context: &mut Context) -> Result<()> {
        let unmatched_ids: BTreeSet<u32> = self.unmatched.keys().map(|&(id, _)| id).collect();
        let same = self.listed_ids.len() - unmatched_ids.len();
        writeln!(context.out, "The same in both: {}", counted(same as u64, "job"))?;
        let labels = |is_missing: bool| {
            let runs = self.unmatched.values().filter(move |run| run.is_missing == is_missing);
            runs.map(|run| &run.job).unique().join(" ")
        };
        for (title, jobs) in [
            ("Only in the ledger, as after a purge", self.only_in_ledger.iter().unique().join(" ")),
            ("Missing from the ledger", labels(true)),
            ("Different in the ledger", labels(false)),
        ] {
            if !jobs.is_empty() {
                writeln!(context.out, "{title}: {}", printable(&jobs))?;
            }
        }
        let asked: u64 = self.days.iter().map(|day| day.totals.ids_asked).sum();
        let unused: u64 = self.days.iter().map(|day| day.totals.ids_without_row).sum();
        writeln!(
            context.out,
            "Lookups by job id: {asked}, of which {unused} found an unused id, which is no fault"
        )?;
        let table = sledger_reports::proofs::table(&self.days);
        if table.num_rows() > 0 {
            writeln!(context.out)?;
            context.print_table(&table, Format::Table)?;
            writeln!(context.out)?;
        }
        Ok(())
    }
}

//! `sledger verify --against-slurm`.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use sledger_collector::Collector;
use sledger_collector::verify::{Checked, Verdict};
use sledger_daemon::Stop;
use sledger_reports::counted;
use sledger_rollup::{Calendar, Period};

use crate::context::{ConfigFile, Context, usage};
use crate::terminal;

pub struct Check<'a> {
    pub period: &'a str,
    pub dry_run: bool,
    pub config: &'a ConfigFile,
}

fn needs_fetching(job: &&Checked) -> bool {
    matches!(job.verdict, Verdict::Missing | Verdict::Differs)
}

impl Check<'_> {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        let period = self.period(context)?;
        let collector = Collector::connect(&self.config.load()?.collect, &Stop::default())?;
        let (mut verdicts, mut unmended) = (BTreeMap::new(), BTreeMap::new());
        // A day at a time bounds slurmdbd's memory, and ours.
        for start in period.clone().step_by(86_400) {
            let day = start..period.end.min(start + 86_400);
            let compare = || {
                collector.compare(&day, &mut |words| own_sacct(collector.cluster(), words, context))
            };
            let mut jobs = compare()?;
            for (&id, job) in &jobs {
                let noted = verdicts.entry(id).or_insert((job.verdict, job.label.clone()));
                noted.0 = noted.0.max(job.verdict);
            }
            if !self.dry_run && jobs.values().any(|job| needs_fetching(&job)) {
                let batch = collector.fetch(jobs.values().filter(needs_fetching))?;
                let mut intake = context.intake()?;
                intake.add(None, batch)?;
                intake.conclude()?;
                intake.close()?;
                // Only these count now: others may have changed since the first look.
                let again = compare()?;
                jobs.retain(|id, job| {
                    needs_fetching(&&*job) && again.get(id).filter(needs_fetching).is_some()
                });
            }
            unmended.extend(
                jobs.iter()
                    .filter(|(_, job)| needs_fetching(job))
                    .map(|(&id, job)| (id, job.label.clone())),
            );
            terminal::show_progress(
                "Verifying",
                (day.end - period.start) as u64,
                (period.end - period.start) as u64,
            );
        }
        write_verdicts(&verdicts, context)?;
        let count = counted(unmended.len() as u64, "job");
        ensure!(
            unmended.is_empty() || !self.dry_run,
            "the period is not complete. Without --dry-run, this fetches {count}"
        );
        ensure!(
            unmended.is_empty(),
            "after fetching, the ledger still differs for {count}: {}. `sledger explain JOB` shows its sources",
            unmended.values().join(", ")
        );
        if verdicts.values().any(|(verdict, _)| *verdict > Verdict::OnlyInLedger) {
            writeln!(context.out, "Fetched them from slurmdbd.")?;
        }
        Ok(writeln!(context.out, "The ledger has all that slurmdbd has of {}.", self.period)?)
    }

    /// As far as it has passed.
    fn period(&self, context: &Context) -> Result<Period> {
        let (text, calendar) = (self.period.trim(), Calendar(context.zone().clone()));
        let time = |text: &str| context.time("--against-slurm", text);
        let period = match (text.split_once(".."), text.len()) {
            (Some((from, to)), _) => time(from)?..time(to)?,
            (None, 4) => {
                time(&format!("{text}-01-01"))?..calendar.month(time(&format!("{text}-12-01"))?).end
            }
            (None, 7) if text.contains('-') => calendar.month(time(&format!("{text}-01"))?),
            _ => calendar.day(time(text)?),
        };
        Some(period.start.max(1)..period.end.min(context.now_s()))
            .filter(|period| !period.is_empty())
            .ok_or_else(|| usage(format!("no part of {text} has passed")))
    }
}

fn write_verdicts(
    verdicts: &BTreeMap<u32, (Verdict, String)>,
    context: &mut Context,
) -> Result<()> {
    let with = |wanted| {
        verdicts.values().filter(move |(verdict, _)| *verdict == wanted).map(|(_, label)| label)
    };
    writeln!(
        context.out,
        "The same in both: {}",
        counted(with(Verdict::Same).count() as u64, "job")
    )?;
    for (verdict, title) in [
        (Verdict::OnlyInLedger, "Only in the ledger, as after a purge"),
        (Verdict::Missing, "Missing from the ledger"),
        (Verdict::Differs, "Different in the ledger"),
    ] {
        if with(verdict).next().is_some() {
            writeln!(context.out, "{title}: {}", with(verdict).join(" "))?;
        }
    }
    Ok(())
}

fn own_sacct(cluster: &str, words: &[&str], context: &Context) -> Result<Vec<u8>> {
    context
        .capture(&[&["sacct", "--as-recorded", "-M", cluster], words].concat())
        .context("reading the ledger, which `sledger collect` begins")
}

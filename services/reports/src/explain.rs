//! One job's story, in words that an administrator can forward.

use std::cmp::Reverse;
use std::io::{self, Write};

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Action, Body, Execution, JobPhase, StepPhase};
use sledger_ledger::{History, Sighting};
use sledger_normalizer::{Allocation, Charging, Job, Origin, Run, Step, Timing, quantities};
use sledger_slurm::duration::format_seconds;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::tres::{CPU, ENERGY, GPU, MEM};
use sledger_words::{counted, printable};

use crate::corrections;

/// Writes a line, with any control characters in users' text made printable.
macro_rules! say {
    ($page:expr, $($text:tt)*) => { writeln!($page.out, "{}", printable(&format!($($text)*))) };
}

struct Page<'a> {
    out: &'a mut dyn Write,
    zone: &'a TimeZone,
}

pub fn write(history: &History, zone: &TimeZone, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page { out, zone };
    for (index, family) in history.families.iter().enumerate() {
        let jobs = history.normalize(family);
        let mut labels = jobs
            .iter()
            .flat_map(|job| &job.runs)
            .map(|run| run.record.job.label())
            .unique()
            .collect_vec();
        if labels.is_empty() {
            labels.extend(family.iter().find_map(|seen| Some(seen.event.job()?.label())));
        }
        write!(page.out, "{}", if index == 0 { "" } else { "\n" })?;
        say!(page, "Job {} on cluster {}", labels.join(" and "), history.cluster())?;
        page.events(family)?;
        jobs.iter().try_for_each(|job| page.job(job))?;
    }
    Ok(())
}

type StepSpan<'a> = (&'a Step<'a>, UnixSeconds, UnixSeconds);

/// The largest total that some steps held at once, when that was first reached, and the steps that
/// were then running.
///
/// Times are whole seconds, so a step of zero length may have run before or after any step that
/// starts or ends in the same second. It counts as overlapping only the steps that span that
/// second.
fn peak<'a>(
    spans: &[StepSpan<'a>],
    count: impl Fn(&Step<'_>) -> i128,
) -> Option<(i128, UnixSeconds, Vec<&'a Step<'a>>)> {
    // Within a second, the order is: ends, each step of no length, starts.
    let places = |index: usize| match spans[index] {
        (_, from, until) if from == until => (from, 1, 2 * index)..(from, 1, 2 * index + 1),
        (_, from, until) => (from, 2, 0)..(until, 0, 0),
    };
    let changes = (0..spans.len()).flat_map(|index| {
        let (places, count) = (places(index), count(spans[index].0));
        [(places.start, count), (places.end, -count)]
    });
    let totals = changes.sorted().scan(0, |held, (place, change)| {
        *held += change;
        Some((*held, Reverse(place)))
    });
    let (most, Reverse(place)) = totals.max()?;
    let active = (0..spans.len()).filter(|&index| places(index).contains(&place));
    Some((
        most,
        place.0,
        active.map(|index| spans[index].0).filter(|step| count(step) > 0).collect(),
    ))
}

impl Page<'_> {
    fn job(&mut self, job: &Job<'_>) -> io::Result<()> {
        let steps = job.steps.iter().into_group_map_by(|step| step.run);
        let of_run = |run| steps.get(&run).map_or(&[][..], Vec::as_slice);
        for (index, run) in job.runs.iter().enumerate() {
            self.run(run, of_run(Some(index)), index + 1, job.runs.len())?;
        }
        if !of_run(None).is_empty() {
            self.heading("Steps whose run is not in the ledger")?;
        }
        of_run(None).iter().try_for_each(|step| self.step(step))?;
        self.findings(job)
    }

    fn heading(&mut self, title: &str) -> io::Result<()> {
        writeln!(self.out)?;
        say!(self, "{title}")
    }

    fn time(&self, at: Option<UnixSeconds>) -> String {
        at.map_or_else(|| "an unknown time".into(), |at| time::format(at, self.zone))
    }

    fn events(&mut self, family: &[Sighting]) -> io::Result<()> {
        self.heading("Events")?;
        for Sighting { event, received_at, import_number, is_retracted } in
            family.iter().sorted_by_key(|seen| seen.event.as_of)
        {
            let what = match &event.body {
                Body::Job(job) => match job.phase {
                    JobPhase::Submitted => "job pending".to_owned(),
                    JobPhase::Started => "job running".to_owned(),
                    JobPhase::Suspended => "job suspended".to_owned(),
                    JobPhase::Resumed => "job resumed".to_owned(),
                    JobPhase::Ended => {
                        format!("job ended {}", job.execution.state.as_deref().unwrap_or_default())
                    }
                },
                Body::Step(step) => format!(
                    "step {} {}",
                    step.step,
                    if step.phase == StepPhase::Ended { "ended" } else { "running" }
                ),
                _ => continue,
            };
            let import =
                import_number.map(|number| format!(", import {number}")).unwrap_or_default();
            let (at, received) = (self.time(event.as_of), self.time(Some(*received_at)));
            let retracted = if *is_retracted { " (retracted)" } else { "" };
            say!(
                self,
                "  {at:19}  {what:22}  from {}{import}, received {received}{retracted}",
                event.source.name()
            )?;
        }
        Ok(())
    }

    fn period(&self, timing: &Timing, execution: &Execution) -> String {
        let nodes =
            execution.node_list.as_ref().map(|nodes| format!(" on {nodes}")).unwrap_or_default();
        let (start, until) = (self.time(timing.started_at), self.time(timing.held_until));
        match (timing.has_run, timing.has_ended) {
            (false, false) => "waiting".into(),
            (false, true) => "never started".into(),
            _ if timing.started_at.is_none() => format!("ran{nodes} at an unknown time"),
            _ if timing.lacks_length => format!("ran{nodes} from {start}, for an unknown time"),
            (true, true) => {
                format!("ran{nodes} from {start} to {until} ({})", format_seconds(timing.held_s()))
            }
            (true, false) => format!("running{nodes} since {start}, last seen {until}"),
        }
    }

    fn run(
        &mut self,
        run: &Run<'_>,
        steps: &[&Step<'_>],
        number: usize,
        runs: usize,
    ) -> io::Result<()> {
        let record = &*run.record;
        let state = run.state().map(|state| format!("{state}, ")).unwrap_or_default();
        self.heading(&format!(
            "Run {number} of {runs}: {state}{}",
            self.period(&run.timing, &record.execution)
        ))?;
        let about = [
            ("name", record.execution.name.as_deref()),
            ("user", run.user_name()),
            ("account", run.account()),
            ("partition", record.partition.as_deref()),
            ("QOS", record.qos.as_deref()),
        ];
        let about = about
            .into_iter()
            .filter_map(|(what, value)| Some(format!("{what} {}", value?)))
            .join(", ");
        if !about.is_empty() {
            say!(self, "  It has {about}.")?;
        }
        for note in &run.notes {
            say!(self, "  {note}")?;
        }
        for issued in &run.corrections {
            let (correction, at) = (&issued.correction, self.time(Some(issued.issued_at)));
            let what = match &correction.action {
                // Do not list the refund's other runs, which may belong to other users.
                Action::Refund(_) => "refund this run".into(),
                Action::Move(moved) => format!("move this run to {}", moved.account),
                action => corrections::describe(action, self.zone),
            };
            say!(
                self,
                "  Correction {} by {} at {at}: {what}. Reason: {}",
                issued.id,
                correction.author,
                correction.reason
            )?;
        }
        if run.account() != record.execution.account.as_deref() {
            say!(
                self,
                "  Slurm recorded the account as {}.",
                record.execution.account.as_deref().unwrap_or("unknown")
            )?;
        }
        if let Some(recorded) =
            record.user_name.as_deref().filter(|&it| Some(it) != run.user_name())
        {
            say!(self, "  Slurm recorded the user as {recorded}.")?;
        }
        let measured = [
            ("CPUs", run.measured.cpu),
            ("memory", run.measured.memory),
            ("GPUs", run.measured.gpu),
        ];
        let mut shares = measured
            .into_iter()
            .filter_map(|(of, share)| Some(format!("{:.0}% of its {of}", share? * 100.0)))
            .peekable();
        if shares.peek().is_some() {
            say!(self, "  jobstats measured that it used {}.", shares.join(", "))?;
        }
        if run.timing.has_run {
            self.allocation("  ", "The job", &run.allocation, run.gpus, &record.execution)?;
            self.sources(run)?;
            steps.iter().try_for_each(|step| self.step(step))?;
            self.overlap(steps)?;
        }
        self.charge(run, !steps.is_empty())
    }

    fn sources(&mut self, run: &Run<'_>) -> io::Result<()> {
        self.heading("  Where its values come from")?;
        quantities::sources(run).into_iter().try_for_each(|(quantity, from)| {
            say!(self, "    {quantity:13}  {}", from.unwrap_or("unknown: no record shows it"))
        })
    }

    fn allocation(
        &mut self,
        indent: &str,
        who: &str,
        allocation: &Allocation,
        gpus: Option<u64>,
        recorded: &Execution,
    ) -> io::Result<()> {
        for (field, text) in
            [("AllocTRES", &recorded.alloc_tres), ("AllocGRES", &recorded.alloc_gres)]
        {
            if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) {
                say!(self, "{indent}Recorded {field}: {text}")?;
            }
        }
        if allocation.is_repaired
            || (recorded.alloc_tres.is_none() && !allocation.entries().is_empty())
        {
            say!(self, "{indent}Resolved: {}", allocation.to_text())?;
        }
        for tres in allocation.entries().iter().filter(|tres| tres.origin != Origin::Recorded) {
            say!(
                self,
                "{indent}  {}={} is {}: {}.",
                tres.name,
                tres.count,
                tres.origin.name(),
                tres.reason
            )?;
        }
        match gpus {
            None => say!(
                self,
                "{indent}{who}'s GPUs were not recorded: their number is unknown, not zero."
            ),
            Some(0) => Ok(()),
            Some(count) => say!(
                self,
                "{indent}{who} had {}: {}.",
                counted(count, "GPU"),
                allocation.describe_gpus()
            ),
        }
    }

    fn step(&mut self, step: &Step<'_>) -> io::Result<()> {
        let (id, execution) = (&step.record.step, &step.record.execution);
        self.heading(&format!("  Step {id}: {}", self.period(&step.timing, execution)))?;
        self.allocation("    ", &format!("Step {id}"), &step.allocation, step.gpus, execution)?;
        if execution.alloc_gres.as_ref().is_some_and(|gres| !gres.is_empty()) {
            say!(
                self,
                "    A step's AllocGRES only repeats its job's, and is not the step's own count."
            )?;
        }
        match step.memory_efficiency() {
            Some(share) => {
                say!(self, "    At its peak it used about {:.0}% of its memory.", share * 100.0)
            }
            None => Ok(()),
        }
    }

    /// Writes the most CPUs and GPUs that the numbered steps held at once. Steps such as batch and
    /// extern are left out, since they enclose the numbered ones.
    fn overlap(&mut self, steps: &[&Step<'_>]) -> io::Result<()> {
        let numbered =
            steps.iter().filter(|step| step.record.step.starts_with(|c: char| c.is_ascii_digit()));
        let spans = numbered
            .filter_map(|step| Some((*step, step.timing.started_at?, step.timing.held_until?)))
            .collect_vec();
        if spans.is_empty() {
            return Ok(());
        }
        self.heading("  Held at the same time")?;
        for (name, noun) in [(CPU, "CPU"), (GPU, "GPU")] {
            let count = |step: &Step<'_>| i128::from(step.allocation.get(name).unwrap_or(0));
            let Some((peak @ 1.., at, active)) = peak(&spans, count) else { continue };
            let ids = active.iter().map(|step| &step.record.step).join(", ");
            let held = counted(u64::try_from(peak).unwrap_or(u64::MAX), noun);
            say!(
                self,
                "    Its numbered steps held at most {held} at once, from {} (steps: {ids}).",
                self.time(Some(at))
            )?;
        }
        Ok(())
    }

    fn charge(&mut self, run: &Run<'_>, has_steps: bool) -> io::Result<()> {
        self.heading("  Charged")?;
        if !run.is_charged() || run.timing.held_s() == 0 {
            let why = match run.charging {
                Charging::Ambiguous => "this record could belong to any of several runs of the job",
                Charging::Refunded => "it was refunded",
                _ if !run.phase().has_run() => "it has not run",
                _ if run.timing.is_undated() => "its times are unknown, so it is in no month",
                _ => "it took no time",
            };
            return say!(self, "    Nothing: {why}.");
        }
        let charged = run
            .allocation
            .entries()
            .iter()
            .filter(|tres| tres.count > 0 && tres.name != ENERGY)
            .collect_vec();
        let width = charged.iter().map(|tres| tres.name.len()).max().unwrap_or(0);
        for tres in charged {
            let seconds = if tres.name == CPU {
                run.timing.elapsed_s.unwrap_or(0)
            } else {
                run.timing.held_s()
            };
            let total = i128::from(tres.count) * i128::from(seconds);
            let unit = match tres.name.as_str() {
                CPU => "CPU",
                GPU => "GPU",
                MEM => "MiB",
                other => other.rsplit([':', '/']).next().unwrap_or(other),
            };
            say!(
                self,
                "    {:width$}  {} × {seconds} s = {total} {unit}-seconds ({:.4} {unit}-hours)",
                tres.name,
                tres.count,
                total as f64 / 3600.0
            )?;
        }
        if run.timing.suspended_s > 0 {
            say!(
                self,
                "    It was suspended for {}, which releases only the CPUs.",
                format_seconds(run.timing.suspended_s)
            )?;
        }
        if run.allocation.gpu_models().next().is_some() {
            say!(self, "    Each GPU model is a part of gres/gpu, and is not added to it.")?;
        }
        if has_steps {
            say!(
                self,
                "    Steps run inside the job's allocation, and are never added to its charge."
            )?;
        }
        Ok(())
    }

    fn findings(&mut self, job: &Job<'_>) -> io::Result<()> {
        if !job.findings.is_empty() {
            self.heading("Findings")?;
        }
        job.findings.iter().try_for_each(|finding| {
            let step =
                finding.step.as_ref().map(|step| format!(" in step {step}")).unwrap_or_default();
            say!(self, "  {}{step}: {} {}", finding.kind.name(), finding.message, finding.effect)
        })
    }
}

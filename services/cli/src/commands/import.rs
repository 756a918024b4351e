//! `sledger import`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Body, ImportFinished, ImportStarted};
use sledger_ledger::Writer;
use sledger_reports::{counted, printable};
use sledger_slurm::release::Release;
use sledger_slurm::time;
use sledger_sources::{Batch, Input, Options};

use crate::context::{Context, Outcome, usage};
use crate::terminal;

/// The cluster of records that name none, in a ledger that has none.
const UNNAMED_CLUSTER: &str = "default";

#[derive(clap::Args)]
pub struct Args {
    /// Files of any supported kind, in any order; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The cluster of records that name none
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster: Option<String>,

    /// The zone of the files' local times, and of --valid-from [default: TZ]
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| TimeZone::get(name))]
    timezone: Option<TimeZone>,

    /// The columns of a dump that has no header, as given to sacct -o
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    fields: Vec<String>,

    /// What separates a dump's columns, if the header does not show it; \t for a tab
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
    delimiter: Option<String>,

    /// Since when the site facts in the files have held [default: now]
    #[arg(long, value_name = "TIME")]
    valid_from: Option<String>,

    /// The release that the cluster has run since --valid-from
    #[arg(long, value_name = "VERSION")]
    slurm_version: Option<Release>,
}

/// Counts the bytes that are read, for the progress bar.
struct Counting<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

struct Run {
    options: Options,
    /// The cluster of records that name none, or why there can be none.
    cluster: Result<String, String>,
    bytes_read: Arc<AtomicU64>,
    /// 0 if unknown.
    total_bytes: u64,
    clusters_seen: BTreeSet<String>,
    runs_without_times: u64,
    records_in_doubt: u64,
    facts: u64,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<Outcome> {
        if self.files.iter().filter(|path| is_stdin(path)).count() > 1 {
            return Err(usage("standard input can be read only once"));
        }
        let mut run = Run {
            options: self.options(context)?,
            cluster: Err(String::new()),
            bytes_read: Arc::default(),
            total_bytes: 0,
            clusters_seen: BTreeSet::new(),
            runs_without_times: 0,
            records_in_doubt: 0,
            facts: 0,
        };
        // Every file is recognised before any is imported. Only a pipe must stay open meanwhile.
        let (mut inputs, mut named, mut sizes) = (Vec::new(), BTreeSet::new(), Vec::new());
        for path in &self.files {
            let input = run.open(path)?;
            named.extend(input.named_clusters());
            let size = path
                .metadata()
                .ok()
                .filter(|file| file.is_file() && !is_stdin(path))
                .map(|file| file.len());
            sizes.push(size);
            inputs.push(size.is_none().then_some(input));
        }
        run.total_bytes = sizes.into_iter().sum::<Option<u64>>().unwrap_or(0);
        run.bytes_read.store(0, Ordering::Relaxed);

        let mut writer = Writer::create(&context.dir, context.now_s(), &terminal::show_progress)?;
        let in_ledger = writer.store().clusters()?;
        run.cluster = self.default_cluster(&named, &in_ledger);
        let mut summaries = Vec::new();
        for (path, input) in self.files.iter().zip(inputs) {
            let input = input.map_or_else(|| run.open(path), Ok)?;
            let release = self.slurm_version.filter(|_| summaries.is_empty());
            let (number, counts) = run
                .import(path, input, release, &mut writer)
                .with_context(|| path.display().to_string())?;
            summaries.push((format!("Import {number}, {}", path.display()), counts));
        }
        writer.project()?;
        let repairable =
            if run.facts > 0 { writer.store().awaiting_dated_inventory()? } else { 0 };
        writer.close()?;
        terminal::clear_progress();

        let rejected = write_summaries(&summaries, context)?;
        self.warn(&run, &in_ledger, repairable);
        Ok(if rejected == 0 { Outcome::Done } else { Outcome::SomeRejected })
    }

    fn options(&self, context: &Context) -> Result<Options> {
        let zone = self.timezone.clone().unwrap_or_else(|| context.zone().clone());
        let now = context.now.with_time_zone(zone.clone());
        let valid_from =
            self.valid_from.as_ref().map(|text| time::parse_argument(text, &now)).transpose();
        Ok(Options {
            zone,
            fields: self.fields.clone(),
            delimiter: self.delimiter.as_ref().map(|delimiter| delimiter.replace("\\t", "\t")),
            valid_from: valid_from
                .map_err(|error| usage(format!("--valid-from: {error}")))?
                .unwrap_or(context.now_s()),
        })
    }

    fn default_cluster(
        &self,
        named: &BTreeSet<String>,
        in_ledger: &[String],
    ) -> Result<String, String> {
        let candidates = if named.is_empty() {
            in_ledger.iter().collect_vec()
        } else {
            named.iter().collect_vec()
        };
        match (&self.cluster, &candidates[..]) {
            (Some(given), _) => Ok(given.to_lowercase()),
            (None, []) => Ok(UNNAMED_CLUSTER.to_owned()),
            (None, [only]) => Ok((*only).clone()),
            (None, several) => Err(format!(
                "it names no cluster. Choose one with --cluster: {}",
                several.iter().join(", ")
            )),
        }
    }

    fn warn(&self, run: &Run, in_ledger: &[String], repairable: u64) {
        let given = self.cluster.as_ref().map(|given| given.to_lowercase());
        let others = run
            .clusters_seen
            .iter()
            .filter(|seen| given.as_ref().is_some_and(|given| given != *seen))
            .join(", ");
        if !others.is_empty() {
            tracing::warn!(
                "records that name their own cluster ({others}) went there, and not to --cluster"
            );
        }
        let is_unnamed = |name: &String| name == UNNAMED_CLUSTER;
        if given.is_none() && in_ledger.is_empty() && run.clusters_seen.iter().any(is_unnamed) {
            tracing::info!(
                "the records name no cluster, so theirs is called \"{UNNAMED_CLUSTER}\"; --cluster gives a name"
            );
        } else if in_ledger.iter().any(is_unnamed)
            && run.clusters_seen.iter().any(|seen| !in_ledger.contains(seen))
        {
            tracing::warn!(
                "the ledger also has a cluster \"{UNNAMED_CLUSTER}\". If that is the same one, retract its imports, or its jobs may count twice"
            );
        }
        if run.runs_without_times > 0 {
            tracing::warn!(
                "{} had no times: they can be listed, and carry no usage",
                counted(run.runs_without_times, "job row")
            );
        }
        if run.records_in_doubt > 0 {
            tracing::warn!(
                "{} could be read in more than one way: see `sledger findings --kind row-ambiguous`",
                counted(run.records_in_doubt, "row")
            );
        }
        if repairable > 0 {
            tracing::info!(
                "the inventory contradicts the GPU model of {}, but only holds from a later time. If the nodes had these GPUs then, import it again with an earlier --valid-from to allow {}",
                counted(repairable, "earlier record"),
                counted(repairable, "repair"),
            );
        }
    }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Gives the number of rejected rows.
fn write_summaries(summaries: &[(String, ImportFinished)], context: &mut Context) -> Result<u64> {
    let sum =
        |get: fn(&ImportFinished) -> u64| summaries.iter().map(|(_, counts)| get(counts)).sum();
    let total = ImportFinished {
        jobs: sum(|counts| counts.jobs),
        steps: sum(|counts| counts.steps),
        facts: sum(|counts| counts.facts),
        new: sum(|counts| counts.new),
        already_known: sum(|counts| counts.already_known),
        rejected: sum(|counts| counts.rejected),
    };
    for (title, counts) in
        summaries.iter().chain((summaries.len() > 1).then_some(&("In all".to_owned(), total)))
    {
        let ImportFinished { jobs, steps, facts, new, already_known, rejected } = *counts;
        let records = (facts == 0 || jobs + steps > 0)
            .then(|| format!("{}, {}", counted(jobs, "job"), counted(steps, "step")));
        let read =
            records.into_iter().chain((facts > 0).then(|| counted(facts, "site fact"))).join(", ");
        writeln!(
            context.out,
            "{}: {read}; {new} new, {already_known} already known, {rejected} rejected",
            printable(title)
        )?;
    }
    context.out.flush()?;
    Ok(total.rejected)
}

impl Run {
    fn open(&self, path: &Path) -> Result<Input> {
        let counter = self.bytes_read.clone();
        let input = if is_stdin(path) {
            Input::open(Counting(io::stdin(), counter), path, &self.options)
        } else {
            File::open(path)
                .map_err(Into::into)
                .and_then(|file| Input::open(Counting(file, counter), path, &self.options))
        };
        input.with_context(|| path.display().to_string())
    }

    fn import(
        &mut self,
        path: &Path,
        input: Input,
        release: Option<Release>,
        writer: &mut Writer<'_>,
    ) -> Result<(u32, ImportFinished)> {
        const REJECTIONS_SHOWN: usize = 5;
        if input.needs_cluster() || release.is_some() {
            self.cluster.as_ref().map_err(usage)?;
        }
        let zone = &self.options.zone;
        let mut import = writer.import(ImportStarted {
            file: path.display().to_string(),
            format: input.kind().to_owned(),
            timezone: zone
                .iana_name()
                .map_or_else(|| std::env::var("TZ").unwrap_or_default(), str::to_owned),
        })?;
        let release =
            release.map(|release| sledger_sources::release_fact(release, self.options.valid_from));
        let release = release.map(|fact| Ok(Batch { events: vec![fact], ..Batch::default() }));
        // The next batch is parsed while this one is journaled. The thread is left behind on an
        // error, since it may be waiting on a pipe.
        let (sender, batches) = mpsc::sync_channel(1);
        let parser = thread::spawn(move || {
            release.into_iter().chain(input).try_for_each(|batch| sender.send(batch).map_err(drop))
        });
        let mut shown = 0;
        for batch in batches {
            let mut batch = batch.with_context(|| {
                format!("import {} stopped, and keeps what came before", import.number())
            })?;
            self.look_over(&mut batch)?;
            for row in batch.rejected.iter().take(REJECTIONS_SHOWN - shown) {
                tracing::warn!("{}, line {}: {}", path.display(), row.line, row.reason);
                shown += 1;
            }
            if batch.may_be_cut_short {
                tracing::warn!(
                    "{} ends in the middle of a line. If it was cut short, its last value may be too",
                    path.display()
                );
            }
            import.add(batch.events, batch.rejected)?;
            terminal::show_progress(
                "Importing",
                self.bytes_read.load(Ordering::Relaxed),
                self.total_bytes,
            );
        }
        anyhow::ensure!(parser.join().is_ok(), "reading stopped before the end");
        let (number, counts) = (import.number(), import.finish()?);
        if counts.rejected > 0 {
            tracing::warn!(
                "rejected rows are kept: sledger sql 'FROM rejected_rows WHERE import_number = {number}'"
            );
        }
        Ok((number, counts))
    }

    /// Gives each event a cluster, and notes what the user should hear of.
    fn look_over(&mut self, batch: &mut Batch) -> Result<()> {
        for event in &mut batch.events {
            if event.cluster.is_empty() {
                event.cluster = self.cluster.as_ref().map_err(usage)?.into();
            }
            if !self.clusters_seen.contains(event.cluster.as_str()) {
                self.clusters_seen.insert(event.cluster.to_string());
            }
            match &event.body {
                Body::Job(job) => {
                    let is_pending = job.phase == sledger_events::JobPhase::Submitted;
                    self.runs_without_times += u64::from(event.as_of.is_none() && !is_pending);
                    self.records_in_doubt += u64::from(!job.execution.doubts.is_empty());
                }
                Body::Step(step) => {
                    self.records_in_doubt += u64::from(!step.execution.doubts.is_empty())
                }
                Body::Fact(_) | Body::Correction(_) => self.facts += 1,
            }
        }
        Ok(())
    }
}

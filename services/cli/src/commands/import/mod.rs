//! `sledger import`.

mod ledger;
mod run;
pub mod summary;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result};
use run::Run;
use sledger_collector::saved::{Opener, ReadOptions, Source};
use sledger_events::ImportStarted;
use sledger_sources::DroppedFields;

use crate::context::{ConfigFile, Context, Outcome, usage};
use crate::terminal;

/// The cluster of records that name none, in a ledger that has none.
const UNNAMED_CLUSTER: &str = "default";

#[derive(clap::Args)]
pub struct Args {
    /// Files of any supported kind, in any order; - for standard input; mysql://USER@HOST/DATABASE
    /// for slurmdbd's database; or another ledger's folder
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: ReadOptions,

    #[command(flatten)]
    config: ConfigFile,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<Outcome> {
        let dropped =
            DroppedFields::new(&self.config.load()?.collect.drop_fields).map_err(usage)?;
        let sources = Source::each(&self.files)?;
        let opener = Opener::new(&self.options, &context.now, ledger::open)?;
        let recognised = opener.recognise(&sources)?;

        let mut intake = context.intake()?;
        if intake.has_closings()? {
            for (path, &source) in self.files.iter().zip(&sources) {
                let may_be_opened_again =
                    matches!(source, Source::Folder(_)) || source.size().is_some();
                let input = may_be_opened_again
                    .then(|| opener.open(source, BTreeMap::new()))
                    .transpose()?;
                if let Some(input) =
                    input.filter(|input| ["ledger", "Avro"].contains(&input.kind()))
                {
                    ledger::check_closings(input, &mut intake)
                        .with_context(|| path.display().to_string())?;
                }
            }
            opener.bytes_read.store(0, Ordering::Relaxed);
        }
        let (in_ledger, unnamed) = (intake.clusters()?, [UNNAMED_CLUSTER.to_owned()]);
        let cluster = opener
            .default_cluster(&recognised, if in_ledger.is_empty() { &unnamed } else { &in_ledger });
        let total_bytes =
            sources.iter().map(|source| source.size()).sum::<Option<u64>>().unwrap_or(0);
        let mut run = Run::new(cluster, dropped, opener.bytes_read.clone(), total_bytes);
        let zone = opener.options.zone.iana_name();
        let timezone = zone.map_or_else(|| std::env::var("TZ").unwrap_or_default(), str::to_owned);
        let mut summaries = Vec::new();
        for ((path, source), input) in self.files.iter().zip(sources).zip(recognised.inputs) {
            let file = path.display().to_string();
            let input = input.map_or_else(|| opener.open(source, intake.progress(&file)?), Ok)?;
            let mut stated = if summaries.is_empty() { opener.stated_facts() } else { Vec::new() };
            if let Source::Folder(dir) = source {
                stated.extend(ledger::zones(dir, &timezone, &in_ledger)?);
            }
            let started = ImportStarted {
                file: file.clone(),
                format: input.kind().into(),
                timezone: timezone.clone(),
            };
            let (number, counts) =
                run.import(started, input, stated, &mut intake).with_context(|| file.clone())?;
            summaries.push((format!("Import {number}, {file}"), counts));
        }
        let conclusion = intake.conclude()?;
        intake.close()?;
        terminal::clear_progress();

        let outcome = summary::write(&summaries, context)?;
        let repairable = if run.facts > 0 { conclusion.repairable } else { 0 };
        summary::warn(self.options.cluster.as_deref(), &run, &in_ledger, repairable);
        summary::warn_of_double_charges(&conclusion);
        Ok(outcome)
    }
}

//! `sledger import` and `collect`.

use std::path::PathBuf;

use itertools::Itertools;
use sledger_api::Result;
use sledger_collector::saved::ReadOptions;
use sledger_daemon::ConfigFile;
use sledger_events::ImportFinished;
use sledger_service::local::collect::{Collected, collect};
use sledger_service::local::import::{self, Imported, import};
use sledger_words::counted;

use crate::options;
use crate::printer::print_line;
use crate::shell::{Outcome, Shell};

#[derive(clap::Args)]
pub struct Import {
    /// Files of any supported kind, in any order; - for standard input; mysql://USER@HOST/DATABASE
    /// for slurmdbd's database; or another ledger's folder
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: ReadOptions,

    #[command(flatten)]
    config: ConfigFile,
}

impl Import {
    pub fn run(&self, shell: &Shell) -> Result<Outcome> {
        let drop_fields = options::load(&self.config)?.collect.drop_fields;
        let request = import::Import {
            sources: self.files.clone(),
            options: self.options.clone(),
            drop_fields,
        };
        let (imported, mut total) = (import(&request, &shell.call())?, ImportFinished::default());
        for Imported { number, file, counts } in &imported {
            print_counts(&format!("Import {number}, {file}"), counts)?;
            total += *counts;
        }
        if imported.len() > 1 {
            print_counts("In all", &total)?;
        }
        Ok(outcome(&total))
    }
}

#[derive(clap::Args)]
pub struct Collect {
    /// Where the first collection begins [default: slurmdbd's first job]
    #[arg(long, value_name = "TIME")]
    since: Option<String>,

    #[command(flatten)]
    config: ConfigFile,
}

impl Collect {
    pub fn run(&self, shell: &Shell) -> Result<Outcome> {
        let mut settings = options::load(&self.config)?.collect;
        shell.clock.parse_optional("--since", self.since.as_deref())?;
        settings.since = self.since.clone().or(settings.since);
        let Collected { cluster, counts, failure } = collect(&settings, &shell.call())?;
        print_counts(&format!("Collected from {cluster}"), &counts)?;
        failure.map_or(Ok(outcome(&counts)), Err)
    }
}

fn print_counts(title: &str, counts: &ImportFinished) -> Result<()> {
    let ImportFinished { jobs, steps, facts, new, already_known, rejected } = *counts;
    let records = (facts == 0 || jobs + steps > 0)
        .then(|| format!("{}, {}", counted(jobs, "job"), counted(steps, "step")));
    let read =
        records.into_iter().chain((facts > 0).then(|| counted(facts, "site fact"))).join(", ");
    Ok(print_line(format!(
        "{title}: {read}; {new} new, {already_known} already known, {rejected} rejected"
    ))?)
}

fn outcome(counts: &ImportFinished) -> Outcome {
    if counts.rejected == 0 { Outcome::Done } else { Outcome::SomeRejected }
}

//! Importing saved history: files, slurmdbd's database, or another ledger.

mod journaling;
mod ledger;
mod observations;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use journaling::Journaling;
use observations::{Observations, UNNAMED_CLUSTER};
use sledger_api::intake::Intake;
use sledger_api::{Error, Role, Warning};
use sledger_collector::saved::{Opener, ReadOptions, Source};
use sledger_events::{ImportFinished, ImportStarted};
use sledger_sources::DroppedFields;

use crate::call::Call;
use crate::{doubts, intake};

#[derive(Default)]
pub struct Import {
    /// Each a file, `-` for standard input, a database's URL, or a ledger's folder.
    pub sources: Vec<PathBuf>,
    pub options: ReadOptions,
    /// As `collect.drop_fields` of the configuration.
    pub drop_fields: Vec<String>,
}

/// What became of one source.
#[derive(Debug)]
pub struct Imported {
    pub number: u32,
    pub file: String,
    pub counts: ImportFinished,
}

/// Starts a ledger if there is none. Every source is recognised before any is taken in.
pub fn import(request: &Import, call: &Call<'_>) -> Result<Vec<Imported>, Error> {
    call.run_as(Role::Operator, || import_all(request, call))
}

fn import_all(request: &Import, call: &Call<'_>) -> Result<Vec<Imported>> {
    let dropped = DroppedFields::new(&request.drop_fields).map_err(Error::wrong_usage)?;
    let sources = Source::each(&request.sources)?;
    let open_ledger = |dir: &Path| ledger::open(dir, call);
    let opener = Opener::new(&request.options, &call.clock.now, &open_ledger)?;
    let recognised = opener.recognise(&sources)?;

    let mut intake = intake::open(call)?;
    // First, so that what the two ledgers have in common is the same in both.
    for source in &sources {
        if let Source::Folder(dir) = source {
            let erasures = call.open(dir)?.erasures()?;
            intake.erase(erasures)?;
        }
    }
    if intake.has_closings()? {
        for (path, &source) in request.sources.iter().zip(&sources) {
            check_closings(source, &opener, &mut intake)
                .with_context(|| path.display().to_string())?;
        }
        opener.bytes_read.store(0, Ordering::Relaxed);
    }
    let in_ledger = intake.clusters()?.keys().map(ToString::to_string).collect_vec();
    let unnamed = [UNNAMED_CLUSTER.to_owned()];
    let mut journaling = Journaling {
        call,
        default_cluster: opener
            .default_cluster(&recognised, if in_ledger.is_empty() { &unnamed } else { &in_ledger }),
        dropped,
        bytes_read: opener.bytes_read.clone(),
        total_bytes: sources.iter().map(|source| source.size()).sum::<Option<u64>>().unwrap_or(0),
        observations: Observations::default(),
    };
    let zone = opener.options.zone.iana_name();
    let timezone = zone.map_or_else(|| std::env::var("TZ").unwrap_or_default(), str::to_owned);
    let mut imported = Vec::new();
    for ((path, source), input) in request.sources.iter().zip(sources).zip(recognised.inputs) {
        let file = path.display().to_string();
        let input = input.map_or_else(|| opener.open(source, intake.progress(&file)?), Ok)?;
        let mut stated = if imported.is_empty() { opener.stated_facts() } else { Vec::new() };
        if let Source::Folder(dir) = source {
            stated.extend(ledger::zones(dir, &timezone, &in_ledger, call)?);
        }
        let started = ImportStarted {
            file: file.clone(),
            format: input.kind().into(),
            timezone: timezone.clone(),
        };
        let (number, counts) =
            journaling.import(started, input, stated, &mut intake).with_context(|| file.clone())?;
        if let Source::Folder(_) = source {
            let imports =
                intake.retract_outdated_copies(number, call.author(None), call.now_s())?;
            if !imports.is_empty() {
                call.warn(Warning::CopiesRetracted { file: file.clone(), imports });
            }
        }
        imported.push(Imported { number, file, counts });
    }
    let conclusion = intake.conclude()?;
    intake.close()?;

    let warnings = journaling.observations.warnings(
        request.options.cluster.as_deref(),
        &in_ledger,
        &conclusion,
    );
    warnings.into_iter().for_each(|warning| call.warn(warning));
    doubts::warn_of_double_charges(&conclusion, call);
    Ok(imported)
}

/// So that a source which has closed a month otherwise is refused before any of it is taken.
fn check_closings(source: Source<'_>, opener: &Opener<'_>, intake: &mut Intake<'_>) -> Result<()> {
    let can_be_opened_again = matches!(source, Source::Folder(_)) || source.size().is_some();
    let input = can_be_opened_again.then(|| opener.open(source, BTreeMap::new())).transpose()?;
    let of_a_ledger = input.filter(|input| ["ledger", "Avro"].contains(&input.kind()));
    of_a_ledger.map_or(Ok(()), |input| ledger::check_closings(input, intake))
}

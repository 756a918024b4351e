//! `sledger import`.

mod run;
mod source;
mod summary;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::tz::TimeZone;
use run::Run;
use sledger_events::{Event, ImportStarted, setting};
use sledger_ledger::Writer;
use sledger_slurm::release::Release;
use sledger_slurm::time;
use sledger_sources::Options;
use source::{Opener, Source};

use crate::context::{Context, Outcome, usage};
use crate::terminal;

/// The cluster of records that name none, in a ledger that has none.
const UNNAMED_CLUSTER: &str = "default";

#[derive(clap::Args)]
pub struct Args {
    /// Files of any supported kind, in any order; - for standard input; mysql://USER@HOST/DATABASE
    /// for slurmdbd's database; or another ledger's folder
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The cluster of records that name none; of a database, the only one to read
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

    /// How times are spelled, if not year first: a strftime format such as '%d.%m.%Y %H:%M:%S'
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,

    /// A MySQL option file whose [client] section has the password [default: ~/.my.cnf]
    #[arg(long, value_name = "FILE")]
    option_file: Option<PathBuf>,

    /// Since when the site facts in the files have held [default: now]
    #[arg(long, value_name = "TIME")]
    valid_from: Option<String>,

    /// The release that the cluster has run since --valid-from
    #[arg(long, value_name = "VERSION")]
    slurm_version: Option<Release>,

    /// The zone of the cluster's days and months [default: that of its first import]
    #[arg(long, value_name = "ZONE", value_parser = |name: &str| TimeZone::get(name))]
    cluster_timezone: Option<TimeZone>,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<Outcome> {
        let sources = self.files.iter().map(|path| Source::of(path)).collect_vec();
        if sources.iter().filter(|&&source| source == Source::Stdin).count() > 1 {
            return Err(usage("standard input can be read only once"));
        }
        let opener = Opener {
            options: self.options(context)?,
            cluster: self.cluster.as_deref(),
            option_file: self.option_file.as_deref(),
            bytes_read: Arc::default(),
        };
        // Every source is recognised before any is imported.
        let (mut inputs, mut named) = (Vec::new(), BTreeSet::new());
        for &source in &sources {
            let input = opener.open(source, HashMap::new())?;
            named.extend(input.named_clusters());
            inputs.push((!source.can_be_opened_twice()).then_some(input));
        }
        opener.bytes_read.store(0, Ordering::Relaxed);

        let mut writer = Writer::create(&context.dir, context.now_s(), &terminal::show_progress)?;
        let in_ledger = writer.store().cluster_names()?;
        let total_bytes =
            sources.iter().map(|source| source.size()).sum::<Option<u64>>().unwrap_or(0);
        let mut run = Run::new(
            self.default_cluster(&named, &in_ledger),
            opener.bytes_read.clone(),
            total_bytes,
        );
        let zone = opener.options.zone.iana_name();
        let timezone = zone.map_or_else(|| std::env::var("TZ").unwrap_or_default(), str::to_owned);
        let mut summaries = Vec::new();
        for ((path, source), input) in self.files.iter().zip(sources).zip(inputs) {
            let file = path.display().to_string();
            let input =
                input.map_or_else(|| opener.open(source, writer.store().progress(&file)?), Ok)?;
            let stated =
                if summaries.is_empty() { self.stated_facts(&opener.options) } else { Vec::new() };
            let started = ImportStarted {
                file: file.clone(),
                format: input.kind().into(),
                timezone: timezone.clone(),
            };
            let (number, counts) =
                run.import(started, input, stated, &mut writer).with_context(|| file.clone())?;
            summaries.push((format!("Import {number}, {file}"), counts));
        }
        writer.project()?;
        let repairable =
            if run.facts > 0 { writer.store().awaiting_dated_inventory()? } else { 0 };
        let clusters = writer.store().clusters()?;
        writer.close()?;
        terminal::clear_progress();

        let rejected = summary::write(&summaries, context)?;
        summary::warn(self.cluster.as_deref(), &run, &in_ledger, repairable);
        clusters
            .iter()
            .filter_map(sledger_reports::charged_twice)
            .for_each(|warning| tracing::warn!("{warning}"));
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
            now: context.now_s(),
            time_format: self.time_format.clone(),
            valid_from: valid_from
                .map_err(|error| usage(format!("--valid-from: {error}")))?
                .unwrap_or(context.now_s()),
        })
    }

    /// What the command line itself says of the cluster.
    fn stated_facts(&self, options: &Options) -> Vec<Event> {
        let zone = self.cluster_timezone.as_ref().and_then(TimeZone::iana_name);
        let settings = [
            (setting::SLURM_VERSION, self.slurm_version.map(|release| release.to_string())),
            (setting::TIME_ZONE, zone.map(str::to_owned)),
        ];
        let fact = |(key, value): (_, Option<_>)| {
            Some(sledger_sources::stated_setting(key, value?, options.valid_from))
        };
        settings.into_iter().filter_map(fact).collect()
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
}

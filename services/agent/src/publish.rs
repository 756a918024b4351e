//! `sledger-agent publish`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use itertools::Itertools;
use sledger_collector::saved::{Opener, ReadOptions, Source, usage, warn_if_cut_short};
use sledger_daemon::{Config, Stop};
use sledger_events::{Event, RejectedRow, SetAside, set_aside};
use sledger_sources::{Batch, DroppedFields, Input, lacks_cluster};

use crate::spool::Spool;

#[derive(clap::Args)]
pub struct Args {
    /// Files of any supported kind; - for standard input; or mysql://USER@HOST/DATABASE
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    options: ReadOptions,
}

fn refuse_folder(dir: &Path) -> Result<Input> {
    Err(usage(format!("{} is a folder. Name the files in it", dir.display())))
}

impl Args {
    /// Gives the number of rejected rows.
    pub fn run(self, config: &Config, spool: &Spool, stop: &Stop) -> Result<u64> {
        let dropped = DroppedFields::new(&config.collect.drop_fields).map_err(usage)?;
        let now = jiff::Timestamp::now().to_zoned_datetime(
            sledger_daemon::local_zone().map_err(sledger_collector::saved::usage)?,
        );
        let (opener, sources) =
            (Opener::new(&self.options, &now, &refuse_folder)?, Source::each(&self.files)?);
        let recognised = opener.recognise(&sources)?;
        let cluster = opener.default_cluster(&recognised, &[]);
        let mut stated = Some(Ok(Batch { events: opener.stated_facts(), ..Batch::default() }));
        let mut rejected = 0;
        for ((path, source), input) in self.files.iter().zip(sources).zip(recognised.inputs) {
            let (name, mut count) = (path.display().to_string(), 0);
            let input = input.map_or_else(|| opener.open(source, BTreeMap::new()), Ok)?;
            for batch in stated.take().into_iter().chain(input) {
                let mut batch = batch.with_context(|| name.clone())?;
                dropped.apply(&mut batch);
                for event in batch.events.iter_mut().filter(|event| lacks_cluster(event)) {
                    event.cluster =
                        cluster.as_ref().map_err(usage).with_context(|| name.clone())?.into();
                }
                for _ in batch.events.extract_if(.., |event| event.is_decision()) {
                    tracing::warn!(
                        "{name}: skipped a correction, a month's closing or a budget's record, since servers do not accept those from Kafka. Use `sledger import` on the ledger's host"
                    );
                    rejected += 1;
                }
                for row in &batch.rejected {
                    tracing::warn!("{name}, line {}: {}", row.line, row.reason);
                }
                let named =
                    cluster.as_deref().ok().or(batch.events.first().map(|it| it.cluster.as_str()));
                let notices =
                    named.map(|cluster| notices(&batch, &name, cluster)).unwrap_or_default();
                count += batch.events.len();
                batch.events.extend(notices);
                warn_if_cut_short(&name, &batch);
                spool.wait_for_room(stop)?;
                spool.push(&batch.events)?;
                rejected += batch.rejected.len() as u64;
            }
            tracing::info!("{name}: read {count} events");
        }
        Ok(rejected)
    }
}

/// A set-aside notice for each rejected row. The row's own time is unknown, so the notice covers
/// the period of the whole batch.
fn notices(batch: &Batch, file: &str, cluster: &str) -> Vec<Event> {
    let (since, until) =
        batch.events.iter().filter_map(|event| event.as_of).minmax().into_option().unzip();
    let notice = |row: &RejectedRow| SetAside {
        cause: set_aside::UNREADABLE_ROW.into(),
        job_id: None,
        since,
        until,
        reason: format!("{file}, line {}: {}", row.line, row.reason),
    };
    let event = |row| {
        sledger_collector::set_aside::event(cluster, sledger_events::Source::Sacct, notice(row))
    };
    batch.rejected.iter().map(event).collect()
}

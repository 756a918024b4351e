//! `sledger explain`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_events::{Body, JobRef};
use sledger_ledger::History;
use sledger_reports::table::Format;
use sledger_slurm::job_id;
use sledger_store::{RunFilter, RunSummary};

use crate::context::{Context, known_cluster, usage};

#[derive(clap::Args)]
pub struct Args {
    /// The job as sacct prints it, or its raw id
    job: String,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<String>,

    /// Only its runs and steps over time, as a table, csv, json, parquet or arrow
    #[arg(long)]
    format: Option<Format>,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        const MOST_JOBS: usize = 20;
        let id = job_id::parse(&self.job).map_err(usage)?;
        let mut job = JobRef::default();
        job.learn(id);
        let ledger = context.read()?;
        let cluster = known_cluster(ledger.store(), self.cluster.as_deref())?;
        let runs = ledger.store().find_runs(&RunFilter {
            cluster: cluster.clone(),
            job: Some(job.label()),
            ..RunFilter::default()
        })?;
        let is_scoped = context.scope().is_some();
        let absent = || {
            format!(
                "the ledger has no job {}{}",
                self.job,
                if is_scoped { " that you may see" } else { "" }
            )
        };
        anyhow::ensure!(!runs.is_empty() || !is_scoped && self.format.is_none(), absent());
        let jobs = runs.iter().map(|run| &run.job).unique().collect_vec();
        anyhow::ensure!(
            jobs.len() <= MOST_JOBS,
            "{} has {} parts. Name one, such as {}",
            self.job,
            jobs.len(),
            jobs[0]
        );

        if let Some(format) = self.format {
            return context
                .print_batches(format, |sink| Ok(ledger.store().timeline(&runs, sink)?));
        }

        let (ledger, mut found) = (if is_scoped { context.read_all()? } else { ledger }, false);
        for name in
            cluster.map_or_else(|| ledger.store().indexed_clusters(), |name| Ok(vec![name]))?
        {
            // Its own key finds a job of which only steps, or only retracted events, are known.
            let families = runs.iter().filter(|run| run.cluster == name).map(|run| run.family);
            let history =
                ledger.history(&name, &families.chain(job.keys()).unique().collect_vec())?;
            if is_scoped {
                let filter = RunFilter {
                    cluster: Some(name.clone()),
                    job: Some(job.label()),
                    ..RunFilter::default()
                };
                let own = runs.iter().filter(|run| run.cluster == name).collect_vec();
                if own.is_empty() {
                    continue;
                }
                anyhow::ensure!(
                    ledger.store().find_runs(&filter)?.len() == own.len()
                        && is_only_of(&own, &history),
                    "job {} shares its id with one that you may not see. sacct shows yours",
                    self.job
                );
            }
            if !history.families.is_empty() {
                if std::mem::replace(&mut found, true) {
                    writeln!(context.out)?;
                }
                sledger_reports::explain::write(
                    &history,
                    context.now.time_zone(),
                    &mut context.out,
                )?;
            }
        }
        anyhow::ensure!(found, absent());
        Ok(())
    }
}

/// A history also has the events of retracted imports, which may be of anyone's job.
fn is_only_of(runs: &[&RunSummary], history: &History) -> bool {
    history.families.iter().flatten().all(|seen| match &seen.event.body {
        Body::Job(job) => job
            .user_name
            .as_deref()
            .is_none_or(|user| runs.iter().any(|run| run.user_name.as_deref() == Some(user))),
        _ => true,
    })
}

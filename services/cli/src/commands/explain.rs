//! `sledger explain`.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;
use sledger_events::JobRef;
use sledger_slurm::job_id;
use sledger_store::RunFilter;

use crate::context::{Context, known_cluster, usage};

#[derive(clap::Args)]
pub struct Args {
    /// The job as sacct prints it, or its raw id
    job: String,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<String>,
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
        let jobs = runs.iter().map(|run| &run.job).unique().collect_vec();
        anyhow::ensure!(
            jobs.len() <= MOST_JOBS,
            "{} has {} parts. Name one, such as {}",
            self.job,
            jobs.len(),
            jobs[0]
        );

        let mut found = false;
        for name in
            cluster.map_or_else(|| ledger.store().indexed_clusters(), |name| Ok(vec![name]))?
        {
            // Its own key finds a job of which only steps, or only retracted events, are known.
            let families = runs.iter().filter(|run| run.cluster == name).map(|run| run.family);
            let history =
                ledger.history(&name, &families.chain(job.keys()).unique().collect_vec())?;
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
        anyhow::ensure!(found, "the ledger has no job {}", self.job);
        Ok(())
    }
}

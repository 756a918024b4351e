//! `sledger-agent prove`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use sledger_collector::Collector;
use sledger_collector::proof::parse_period;
use sledger_collector::saved::usage;
use sledger_daemon::{Config, Stop};
use sledger_rollup::Calendar;

use crate::poll::ToSpool;
use crate::spool::{Spool, never_spooled};

#[derive(clap::Args)]
pub struct Args {
    /// The period, in this host's time zone: 2026, 2026-03, 2026-03-14 or FROM..TO
    period: String,

    /// Send these jobs of the period again, for example if the ledger reports them missing. Give
    /// raw ids (JobIDRaw)
    #[arg(long, value_name = "JOB_ID,...", value_delimiter = ',')]
    resend: Vec<u32>,
}

impl Args {
    /// `usual_spool` is the spool of the agent that polls this cluster. Returns the number of rows
    /// that could not be read.
    pub fn run(
        self,
        config: &Config,
        usual_spool: Option<&Path>,
        spool: &Spool,
        stop: &Stop,
    ) -> Result<u64> {
        let calendar = Calendar(sledger_daemon::local_zone().map_err(usage)?);
        let now = jiff::Timestamp::now().to_zoned_datetime(calendar.0.clone());
        let period = parse_period(&self.period, &now)?;
        let collector = Collector::connect(&config.collect, stop)?;
        let (cluster, mut destination) = (collector.cluster(), ToSpool { spool, stop });
        let mut prover = collector.prover(period, &calendar)?;
        let (mut sent, mut days, mut unreadable) = (BTreeSet::new(), 0, 0);
        while let Some(stretch) = prover.next_stretch()? {
            let mut lacking = never_spooled(usual_spool, cluster, &stretch.proofs)?;
            let runs = stretch.proofs.iter().flat_map(|proof| &proof.runs);
            let runs = runs.filter_map(|run| run.job.job_id.zip(run.job.submitted_at));
            lacking.extend(runs.filter(|(id, _)| self.resend.contains(id)));
            collector.fetch(&(&lacking - &sent), &mut destination)?;
            sent.append(&mut lacking);
            days += stretch.proofs.len();
            unreadable += stretch.set_aside.rejected.len() as u64;
            collector.hand_on_proofs(stretch, None, &mut destination)?;
        }
        tracing::info!(
            days,
            runs = sent.len(),
            "sending the proofs of {cluster}, and the runs that may not have been sent. To see the result, run `sledger status` and `sledger findings` on the ledger's host"
        );
        let is_sent = |id: &&u32| sent.range((**id, i64::MIN)..=(**id, i64::MAX)).next().is_some();
        let unknown = self.resend.iter().filter(|id| !is_sent(id)).join(", ");
        ensure!(
            unknown.is_empty(),
            "--resend: slurmdbd has no run of {unknown} in {}",
            self.period
        );
        Ok(unreadable)
    }
}

//! Collecting from the caller's Slurm, straight into the ledger.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sledger_api::intake::Intake;
use sledger_api::{Error, Role};
use sledger_billing::ProofComparison;
use sledger_collector::{Collector, Destination, RunId, State};
use sledger_daemon::{Stop, config};
use sledger_events::{ImportFinished, Progress, Proof};
use sledger_slurm::names::ClusterName;
use sledger_sources::Batch;

use crate::call::{Call, real_time_s};
use crate::doubts;
use crate::failure::classify;
use crate::intake::{self, additions_of};

pub struct Collected {
    pub cluster: ClusterName,
    pub counts: ImportFinished,
    /// What came before a failure is kept, and the next collection goes on from there.
    pub failure: Option<Error>,
}

/// Takes what is new or, the first time, all of the cluster's history.
pub fn collect(settings: &config::Collect, call: &Call<'_>) -> Result<Collected, Error> {
    call.run_as(Role::Operator, || {
        let mut collector = Collector::connect(settings, &Stop::default())?;
        let mut ledger = ToLedger::new(call.dir(), intake::open(call)?);
        let failure = collector.collect_once(&mut ledger).err().map(classify);
        doubts::warn_of_double_charges(&ledger.intake.conclude()?, call);
        ledger.intake.close()?;
        Ok(Collected {
            cluster: ClusterName::new(collector.cluster()),
            counts: ledger.counts,
            failure,
        })
    })
}

pub struct ToLedger<'a> {
    dir: PathBuf,
    pub(crate) intake: Intake<'a>,
    /// Of all that it has taken.
    counts: ImportFinished,
}

impl<'a> ToLedger<'a> {
    pub fn new(dir: &Path, intake: Intake<'a>) -> Self {
        Self { dir: dir.to_owned(), intake, counts: ImportFinished::default() }
    }

    /// The ledger beside each proof.
    pub(crate) fn compare(
        &mut self,
        cluster: &str,
        proofs: &[Proof],
    ) -> Result<Vec<ProofComparison>> {
        let events =
            proofs.iter().map(|proof| sledger_collector::proof::event(cluster, proof.clone()));
        Ok(self.intake.compare(events.collect())?)
    }

    fn state_file(&self, cluster: &str) -> PathBuf {
        self.dir.join(format!("collect-{cluster}.json"))
    }
}

impl Destination for ToLedger<'_> {
    /// The journal decides, since it may have been restored from a backup.
    fn resume(&mut self, cluster: &str) -> Result<State> {
        let Some(cursor) = self.intake.cursors()?.remove(cluster) else {
            return Ok(State::default());
        };
        let saved =
            State::load(&self.state_file(cluster)).filter(|state| state.cursor() == Some(cursor));
        Ok(saved.unwrap_or_else(|| State::from_cursor(cursor)))
    }

    fn take(&mut self, cluster: &str, batch: Batch, state: Option<&State>) -> Result<()> {
        let progress = state
            .and_then(State::cursor)
            .map(|position| Progress { of: cluster.to_owned(), position });
        self.counts +=
            self.intake.add_collected(real_time_s(), additions_of(Batch { progress, ..batch }))?;
        let Some(state) = state else { return Ok(()) };
        // Slurm may still list a person whom the ledger has erased.
        let erased = self.intake.erased_among(state.logins())?;
        state.without_logins(&erased).save(&self.state_file(cluster))
    }

    fn lacking(&mut self, cluster: &str, proofs: &[Proof]) -> Result<BTreeSet<RunId>> {
        let unmatched = self.compare(cluster, proofs)?.into_iter().flat_map(|it| it.unmatched);
        Ok(unmatched.map(|run| (run.job_id, run.submitted_at)).collect())
    }
}

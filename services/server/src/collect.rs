//! A collector's events, straight into the ledger.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use sledger_collector::{Destination, RunId, State};
use sledger_events::{ImportFinished, Progress, Proof};
use sledger_sources::Batch;

use crate::{Intake, Server};

pub struct ToLedger {
    dir: PathBuf,
    pub intake: Intake,
    /// Of all that it has taken.
    pub counts: ImportFinished,
}

impl ToLedger {
    pub fn new(dir: &Path, intake: Intake) -> Self {
        Self { dir: dir.to_owned(), intake, counts: ImportFinished::default() }
    }

    pub(crate) fn in_server(dir: &Path, server: Arc<Server>) -> Self {
        Self::new(dir, Intake::InServer(server))
    }

    fn state_file(&self, cluster: &str) -> PathBuf {
        self.dir.join(format!("collect-{cluster}.json"))
    }
}

impl Destination for ToLedger {
    /// The journal has the last word, since it may have been restored from a backup.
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
        let counts = self.intake.add_collected(Batch { progress, ..batch })?;
        self.counts += counts;
        if let Intake::InServer(server) = &self.intake {
            server.live.stream(server.now()).close()?;
            server.rate.add(counts.new + counts.already_known);
        }
        state.map_or(Ok(()), |state| state.save(&self.state_file(cluster)))
    }

    fn lacking(&mut self, cluster: &str, proofs: &[Proof]) -> Result<BTreeSet<RunId>> {
        let unmatched =
            self.intake.compare(cluster, proofs)?.into_iter().flat_map(|it| it.unmatched);
        Ok(unmatched.map(|run| (run.job_id, run.submitted_at)).collect())
    }
}

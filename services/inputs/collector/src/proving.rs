//! Proving periods, and fetching what the proofs show to be missing.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use sledger_events::JobEvent;
use sledger_normalizer::jobstats;
use sledger_rollup::{Calendar, Period};
use sledger_slurm::field::Field;
use sledger_sources::{Batch, DroppedFields};

use crate::controller::Queue;
use crate::proof::{self, ControllerBacklog, Prover, Stretch};
use crate::sacct::{IDS_PER_QUERY, RunId, Sacct, job_of, jobs_in};
use crate::{Collector, Destination, State, jobs, now};

/// How long a proof on demand waits for the controller to empty its queue for slurmdbd.
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(30);

impl Collector {
    /// `period` must be in the past. `calendar` defines the cluster's days.
    pub fn prover<'a>(&'a self, period: Period, calendar: &'a Calendar) -> Result<Prover<'a>> {
        Prover::new(&self.slurm, &self.cluster, calendar, period, BACKLOG_TIMEOUT)
    }

    /// Proves the next stretch of days that is due, and says whether there was one.
    pub(crate) fn prove_next_due(&mut self, destination: &mut dyn Destination) -> Result<bool> {
        let calendar = self.calendar.clone();
        let Some(mut state) = self.state.clone() else { return Ok(false) };
        let due = state.proofs.due(&calendar, now());
        let Some(due) = due else { return Ok(false) };
        let mut prover =
            match Prover::new(&self.slurm, &self.cluster, &calendar, due, Duration::ZERO) {
                Err(error) if error.is::<ControllerBacklog>() => return Ok(false),
                prover => prover?,
            };
        prover.trail = state.proofs.trail.clone();
        let Some(stretch) =
            prover.next_stretch().context("checking that every job has been collected")?
        else {
            return Ok(false);
        };
        state.proofs.note_proved_to(stretch.period.end, prover.trail);
        let lacking = destination.lacking(&self.cluster, &stretch.proofs)?;
        if !lacking.is_empty() {
            const NAMED: usize = 20;
            let ids = lacking.iter().map(|(id, _)| id).dedup().take(NAMED).join(" ");
            tracing::warn!(
                "slurmdbd has runs that polling missed, which are being fetched now: {} in all, such as job {ids}",
                lacking.len()
            );
        }
        self.fetch(&lacking, destination)?;
        self.hand_on_proofs(stretch, Some(&state), destination)?;
        self.state = Some(state);
        Ok(true)
    }

    /// Reads these runs from slurmdbd again, and delivers them to `destination`.
    pub fn fetch(&self, runs: &BTreeSet<RunId>, destination: &mut dyn Destination) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        let sacct = Sacct::with_all_fields(&self.slurm, &self.settings.drop_fields)?;
        let queue = Queue::list(&self.slurm)?;
        for runs in &runs.iter().copied().chunks(IDS_PER_QUERY) {
            destination.wait_for_room()?;
            // Rejected rows are dropped here, since the proof reports any run that is still
            // missing.
            let mut rows = Batch { rejected: Vec::new(), ..sacct.runs(&runs.collect(), None)? };
            let runaways = queue.runaways(jobs_in(&rows));
            let runaways = runaways.into_iter().map(|job| queue.runaway_event(job)).collect_vec();
            rows.events.iter_mut().for_each(|event| jobs::stamp_read_time(event, true, now()));
            rows.events.extend(runaways);
            self.deliver(rows, None, destination)?;
        }
        Ok(())
    }

    /// jobstats may write its summary long after a job's end, which neither a poll nor a tap sees.
    /// No bill depends on it, so a failure does not stop the proof.
    fn fetch_summaries(&self, period: &Period, destination: &mut dyn Destination) -> Result<()> {
        if DroppedFields::new(&self.settings.drop_fields)?.has(Field::AdminComment) {
            return Ok(());
        }
        let mut events = match Sacct::admin_comments(&self.slurm).ran_or_ended_in(period) {
            Ok(rows) => rows.events,
            Err(error) => {
                tracing::warn!("late summaries from jobstats were not fetched: {error:#}");
                return Ok(());
            }
        };
        let is_wanted = |job: &JobEvent| {
            job.execution.ended_at.is_some_and(|at| period.contains(&at))
                && jobstats::has_summary(&job.execution)
        };
        events.retain(|event| job_of(event).is_some_and(is_wanted));
        if events.is_empty() {
            return Ok(());
        }
        destination.wait_for_room()?;
        self.deliver(Batch { events, ..Batch::default() }, None, destination)
    }

    pub fn hand_on_proofs(
        &self,
        stretch: Stretch,
        state: Option<&State>,
        destination: &mut dyn Destination,
    ) -> Result<()> {
        self.fetch_summaries(&stretch.period, destination)?;
        let mut batch = stretch.set_aside;
        batch
            .events
            .extend(stretch.proofs.into_iter().flat_map(|it| proof::events(&self.cluster, it)));
        destination.wait_for_room()?;
        self.deliver(batch, state, destination)
    }
}

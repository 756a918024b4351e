//! What the controller itself says of its jobs. slurmdbd only repeats what it was last told.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;
use sledger_events::{Body, Event, Heartbeat, JobEvent, JobPhase, Runaway, Source};
use sledger_slurm::time::UnixSeconds;

use crate::sacct::run_of;
use crate::{Slurm, now};

const IDS_PER_HEARTBEAT: usize = 50_000;
/// How far this host's clock may be from the controller's.
const CLOCK_SKEW_S: i64 = 60;
/// What squeue shows for a job that holds its allocation.
const HOLDING: [&str; 6] =
    ["CONFIGURING", "RESIZING", "RUNNING", "SIGNALING", "STOPPED", "SUSPENDED"];

/// The jobs that the controller had not finished with at one moment.
pub struct Queue {
    pub listed_at: UnixSeconds,
    pub ids: BTreeSet<u32>,
    running: Vec<u32>,
    /// True if, after this listing, the controller had no records left to send to slurmdbd.
    pub is_settled: bool,
}

impl Queue {
    pub fn list(slurm: &Slurm) -> Result<Self> {
        let listed_at = now();
        let listing = slurm.text("squeue", &["--all", "--local", "--noheader", "-o", "%A %T"])?;
        let jobs = listing.lines().filter_map(|line| {
            let (id, state) = line.trim().split_once(' ')?;
            Some((id.parse::<u32>().ok()?, HOLDING.contains(&state)))
        });
        let running = jobs.clone().filter(|&(_, is_running)| is_running).map(|(id, _)| id);
        Ok(Self {
            listed_at,
            running: running.sorted().dedup().collect(),
            ids: jobs.map(|(id, _)| id).collect(),
            is_settled: is_settled(slurm),
        })
    }

    /// The heartbeats for the running jobs. There is always at least one, to show that the cluster
    /// was reachable.
    pub fn heartbeats(&self) -> impl Iterator<Item = Event> {
        let chunks = self.running.chunks(IDS_PER_HEARTBEAT).pad_using(1, |_| &[]);
        chunks.map(|ids| self.event(Body::Heartbeat(Heartbeat { job_ids: ids.to_vec() })))
    }

    /// The rows that slurmdbd lists as running but the controller does not. `rows` must have been
    /// read after this listing.
    pub fn runaways<'a>(&self, rows: impl Iterator<Item = &'a JobEvent>) -> Vec<&'a JobEvent> {
        let by_id = rows.filter_map(|job| Some((run_of(job)?.0, job))).into_group_map();
        let mut runaways = Vec::new();
        for (id, runs) in by_id.into_iter().filter(|_| self.is_settled) {
            // The controller's job is the latest run of its id.
            let latest = runs.iter().map(|job| job.job.submitted_at).max().flatten();
            runaways.extend(runs.into_iter().filter(|job| {
                matches!(job.phase, JobPhase::Started | JobPhase::Suspended)
                    && job.execution.started_at < Some(self.listed_at - CLOCK_SKEW_S)
                    && (!self.ids.contains(&id) || job.job.submitted_at < latest)
            }));
        }
        runaways.sort();
        runaways
    }

    pub fn runaway_event(&self, runaway: &JobEvent) -> Event {
        self.event(Body::Runaway(Box::new(Runaway { job: runaway.job.clone() })))
    }

    fn event(&self, body: Body) -> Event {
        let as_of = Some(self.listed_at);
        Event { cluster: Default::default(), source: Source::Controller, as_of, body }
    }
}

/// Whether the controller's queue of records for slurmdbd is empty.
pub fn is_settled(slurm: &Slurm) -> bool {
    let queued = |text: &str| {
        text.lines()
            .find_map(|line| line.trim().strip_prefix("DBD Agent queue size:")?.trim().parse().ok())
    };
    slurm.text("sdiag", &[]).is_ok_and(|text| queued(&text) == Some(0_u64))
}

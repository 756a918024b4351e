//! Whose a job is. A step, and a controller's message, name no user.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use sledger_events::{JobKey, JobRef};
use sledger_slurm::time::UnixSeconds;

/// A step's times come from its node's clock.
const SKEW_S: i64 = 600;
/// Slurm gives an id out again, so a job that never ends cannot keep it for ever.
const LONGEST_JOB_S: i64 = 366 * 86_400;

/// When each job of the erased people had its id, by cluster and key.
#[derive(Clone, Default)]
pub struct OwnedJobs(HashMap<String, HashMap<JobKey, Vec<RangeInclusive<UnixSeconds>>>>);

impl OwnedJobs {
    pub fn add(
        &mut self,
        cluster: &str,
        job: &JobRef,
        [began_at, ended_at]: [Option<UnixSeconds>; 2],
    ) {
        let first = job.submitted_at.or(began_at);
        let last = ended_at.or(began_at.max(first).map(|at| at.saturating_add(LONGEST_JOB_S)));
        let period = first.map_or(UnixSeconds::MIN, |at| at.saturating_sub(SKEW_S))
            ..=last.map_or(UnixSeconds::MAX, |at| at.saturating_add(SKEW_S));
        let jobs = self.0.entry(cluster.into()).or_default();
        for key in job.keys() {
            let periods = jobs.entry(key).or_default();
            periods.extend((!periods.contains(&period)).then(|| period.clone()));
        }
    }

    /// A task that had not started is known by its array's id.
    pub(crate) fn has(&self, cluster: &str, job: &JobRef, at: Option<UnixSeconds>) -> bool {
        let Some(jobs) = self.0.get(cluster) else { return false };
        let keys = job.keys().chain(job.array_job_id.map(JobKey::raw));
        let mut periods = keys.filter_map(|key| jobs.get(&key)).flatten();
        periods.any(|period| at.is_none_or(|at| period.contains(&at)))
    }

    pub(crate) fn has_on_any_cluster(&self, job: &JobRef, at: Option<UnixSeconds>) -> bool {
        self.0.keys().any(|cluster| self.has(cluster, job, at))
    }
}

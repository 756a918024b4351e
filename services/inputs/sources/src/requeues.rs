//! Noticing a dump that was made without `sacct -D`, and so lacks all but each job's last run.
//!
//! A requeue keeps a job's id, and submits it anew. Such a job was therefore submitted later than the
//! jobs whose ids follow it. A dump that has one, and no earlier run of any job, was made without `-D`.

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Body, Event, JobEvent, Source, Text};
use sledger_slurm::field::Field;
use sledger_slurm::state::{REQUEUED, RESIZING};
use sledger_slurm::time::UnixSeconds;

/// Submissions that arrive together get their ids and their times in slightly different orders.
const SLACK_S: i64 = 60;

#[derive(Default)]
pub struct Requeues(HashMap<Text, ClusterSubmissions>);

#[derive(Default)]
struct ClusterSubmissions {
    /// Each row's id, or its array's, and its Submit.
    submissions: Vec<(u32, UnixSeconds)>,
    /// The dump reaches back at least this far.
    first_end: Option<UnixSeconds>,
    has_earlier_run: bool,
}

impl Requeues {
    pub fn note(&mut self, event: &Event) {
        // Array tasks get their raw ids long after their submission, so those are in no order.
        if let (Body::Job(job), Source::Sacct) = (&event.body, event.source)
            && !job.lacks(Field::JobId)
        {
            self.0.entry(event.cluster.clone()).or_default().note(job);
        }
    }

    /// The ids of the jobs whose earlier runs seem to have been left out.
    pub fn left_out(self) -> Vec<u32> {
        self.0.into_values().flat_map(ClusterSubmissions::left_out).sorted().collect()
    }
}

impl ClusterSubmissions {
    fn note(&mut self, job: &JobEvent) {
        let id = job.job.array_job_id.or(job.job.het_job_id).or(job.job.job_id);
        self.submissions.extend(id.zip(job.job.submitted_at));
        self.first_end = self.first_end.into_iter().chain(job.execution.ended_at).min();
        self.has_earlier_run |= matches!(job.execution.state.as_deref(), Some(REQUEUED | RESIZING));
    }

    fn left_out(mut self) -> Vec<u32> {
        if self.has_earlier_run {
            return Vec::new();
        }
        self.submissions.sort_unstable();
        self.submissions.dedup();
        // An id with two submissions is an array with a requeued task, or a job with both its runs.
        let ids = self.submissions.chunk_by(|a, b| a.0 == b.0);
        let around = ids.tuple_windows().filter_map(|(before, own, after): (&[_], &[_], &[_])| {
            let [(id, submitted_at)] = *own else { return None };
            let (earlier, later) = (before[0].1, after[0].1);
            // The missing first run was submitted between the job's two neighbours, so it is
            // expected only if the dump reaches back that far.
            let is_in_period = self.first_end.is_some_and(|end| end <= later);
            (earlier <= later && submitted_at > later + SLACK_S && is_in_period).then_some(id)
        });
        around.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left_out(rows: &[(u32, UnixSeconds, &str)]) -> Vec<u32> {
        let mut dump = ClusterSubmissions::default();
        for &(id, submitted_at, state) in rows {
            let mut job = JobEvent::default();
            (job.job.job_id, job.job.submitted_at) = (Some(id), Some(submitted_at));
            (job.execution.ended_at, job.execution.state) =
                (Some(submitted_at + 5), Some(state.into()));
            dump.note(&job);
        }
        dump.left_out()
    }

    #[test]
    fn a_job_submitted_after_its_successor_has_a_run_that_is_missing() {
        let without = [(1, 100, "COMPLETED"), (2, 900, "COMPLETED"), (3, 300, "COMPLETED")];

        assert_eq!(left_out(&without), [2]);
        assert_eq!(left_out(&[&without[..], &[(2, 200, "NODE_FAIL")]].concat()), [0; 0]);
        assert_eq!(left_out(&[&without[..], &[(9, 950, "REQUEUED")]].concat()), [0; 0]);
    }

    #[test]
    fn ids_that_begin_again_are_no_sign() {
        let wrapped =
            [(1, 900, "FAILED"), (2, 950, "FAILED"), (98, 100, "FAILED"), (99, 200, "FAILED")];

        assert_eq!(left_out(&wrapped), [0; 0]);
    }
}

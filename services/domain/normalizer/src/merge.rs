//! Several events about one run or step, merged field by field.

use std::borrow::Cow;
use std::cmp::Reverse;

use sledger_events::{Body, Event, Execution, JobEvent, JobPhase, JobRef, MeasuredUsage};
use sledger_events::{Heartbeat, Source, StepEvent, StepPhase};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::task_set::TaskSet;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::may_be_rounded;

use crate::placeholder;
use crate::quantities::TIME_DEPENDENT_COLUMNS;
use crate::runs::differ;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Observation<'a, T> {
    pub source: Source,
    pub as_of: Option<UnixSeconds>,
    pub record: &'a T,
}

pub type JobObservation<'a> = Observation<'a, JobEvent>;
pub type StepObservation<'a> = Observation<'a, StepEvent>;

pub type HeartbeatObservation<'a> = Observation<'a, Heartbeat>;

pub fn observations<'a>(
    events: impl IntoIterator<Item = &'a Event>,
) -> (Vec<JobObservation<'a>>, Vec<StepObservation<'a>>, Vec<HeartbeatObservation<'a>>) {
    let (mut jobs, mut steps, mut heartbeats) = (Vec::new(), Vec::new(), Vec::new());
    for &Event { source, as_of, ref body, .. } in events {
        match body {
            Body::Job(record) => jobs.push(Observation { source, as_of, record: &**record }),
            Body::Step(record) => steps.push(Observation { source, as_of, record: &**record }),
            Body::Heartbeat(record) => heartbeats.push(Observation { source, as_of, record }),
            _ => {}
        }
    }
    (jobs, steps, heartbeats)
}

/// How far a run or step had come. The furthest sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Ended,
    Running,
    Waiting,
}

pub trait Record: Clone + Ord {
    fn progress(&self) -> Progress;
    fn execution(&self) -> &Execution;
    fn execution_mut(&mut self) -> &mut Execution;
    fn modified_at_us(&self) -> Option<i64>;
    /// The record without the values that its source may have made up. `None` if there are none.
    fn without_made_up_values(&self) -> Option<Self> {
        None
    }
    /// Whether those values are certainly made up.
    fn is_made_up(&self) -> bool {
        false
    }
    /// The record without any value that an erasure may change.
    fn impersonal(&self) -> Self {
        let mut record = self.clone();
        make_impersonal(record.execution_mut());
        record
    }
    /// Takes from a less trusted record what this one lacks.
    fn fill_from(&mut self, other: &Self);
}

fn make_impersonal(execution: &mut Execution) {
    use Field::{Gid, Group, KilledBy, McsLabel, Uid, User};
    (execution.name, execution.cancelled_by_uid) = (None, None);
    let stays = |field: Field| {
        field.shape() != Shape::Text
            && ![Gid, Group, KilledBy, McsLabel, Uid, User].contains(&field)
    };
    execution.other_fields.retain(|column, _| Field::find(column).is_some_and(stays));
}

/// Puts the most trusted observation first, and drops copies.
///
/// Ties are broken by content, so that the order never depends on arrival. What is personal counts
/// last, so that an erasure does not change it.
pub fn sort_by_trust<T: Record>(observations: &mut Vec<Observation<'_, T>>) {
    let trust = |seen: &Observation<'_, T>| {
        let execution = seen.record.execution();
        let tres = execution.alloc_tres.as_deref().unwrap_or_default();
        // The longer TRES list wins, since a truncated file may end in the middle of one.
        let imprecision = (!execution.is_exact, may_be_rounded(tres), Reverse(tres.len()));
        (
            seen.record.progress(),
            seen.source,
            !execution.doubts.is_empty(),
            Reverse((seen.record.modified_at_us(), seen.as_of)),
            imprecision,
        )
    };
    observations.sort_by(|a, b| {
        let by_impersonal = || a.record.impersonal().cmp(&b.record.impersonal());
        trust(a).cmp(&trust(b)).then_with(by_impersonal).then_with(|| a.cmp(b))
    });
    observations.dedup();
}

/// `observations` is sorted by trust, and not empty.
pub fn merge<'a, T: Record>(observations: &[Observation<'a, T>]) -> Cow<'a, T> {
    if let [only] = observations {
        return Cow::Borrowed(only.record);
    }
    let cleaned_records: Vec<Option<T>> =
        observations.iter().map(|seen| seen.record.without_made_up_values()).collect();
    let mut records = (observations.iter().zip(&cleaned_records))
        .map(|(seen, cleaned)| cleaned.as_ref().unwrap_or(seen.record));
    let mut merged = records.next().expect("there is an observation").clone();
    records.for_each(|record| merged.fill_from(record));
    // Values that may be made up are filled in last, and are then shown as Slurm shows them. They
    // are left out if one record is certainly a placeholder and another is real.
    let knows_better = cleaned_records.iter().any(Option::is_none)
        && observations.iter().any(|seen| seen.record.is_made_up());
    for (seen, cleaned) in observations.iter().zip(&cleaned_records) {
        if cleaned.is_some() && !knows_better {
            merged.fill_from(seen.record);
        }
    }
    Cow::Owned(merged)
}

macro_rules! fill {
    ($into:expr, $from:expr, $($field:ident),+) => {$(
        if $into.$field.is_none() {
            $into.$field.clone_from(&$from.$field);
        }
    )+};
}

impl Record for JobEvent {
    fn impersonal(&self) -> Self {
        let mut job = Self { user_name: None, uid: None, group_name: None, ..self.clone() };
        make_impersonal(&mut job.execution);
        job
    }

    fn progress(&self) -> Progress {
        match self.phase {
            JobPhase::Ended => Progress::Ended,
            JobPhase::Submitted => Progress::Waiting,
            JobPhase::Started | JobPhase::Suspended | JobPhase::Resumed => Progress::Running,
        }
    }

    fn execution(&self) -> &Execution {
        &self.execution
    }

    fn execution_mut(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn modified_at_us(&self) -> Option<i64> {
        self.modified_at_us
    }

    fn without_made_up_values(&self) -> Option<Self> {
        placeholder::without_made_up_values(self)
    }

    fn is_made_up(&self) -> bool {
        placeholder::is_placeholder(self)
    }

    fn fill_from(&mut self, other: &Self) {
        let (own, theirs) = (self.progress(), other.progress());
        if (own, theirs) == (Progress::Waiting, Progress::Waiting)
            && has_fewer_tasks(&other.job, &self.job)
        {
            // All records of a pending range are dated at its submission. A range only shrinks, so
            // the smallest is the latest.
            (self.job.array_tasks, self.job.array_task_id) =
                (other.job.array_tasks.clone(), other.job.array_task_id);
        }
        if self.job.array_job_id.is_none() && self.job.array_tasks.is_none() {
            self.job.array_tasks.clone_from(&other.job.array_tasks);
        }
        fill_ids(&mut self.job, &other.job);
        fill_execution(&mut self.execution, &other.execution, own, theirs);
        if other.user_name.as_deref().is_some_and(is_login) {
            self.user_name.take_if(|name| !is_login(name));
        }
        fill!(self, other, user_name, uid, group_name, partition, qos, time_limit_minutes);
        fill!(self, other, req_mem, req_tres, req_gres, eligible_at);
        if own == theirs && self.modified_at_us.is_none() {
            // A held job has an eligible time of 0. Between undated records, one with a real time
            // was probably read later, after the job's release.
            self.eligible_at =
                self.eligible_at.filter(|&at| at > 0).or(other.eligible_at).or(self.eligible_at);
        }
        self.missing_columns.retain(|column| other.missing_columns.contains(column));
        if self.node_gres.is_empty() {
            self.node_gres.clone_from(&other.node_gres);
        }
    }
}

impl Record for StepEvent {
    fn progress(&self) -> Progress {
        match self.phase {
            StepPhase::Ended => Progress::Ended,
            StepPhase::Started => Progress::Running,
        }
    }

    fn execution(&self) -> &Execution {
        &self.execution
    }

    fn execution_mut(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn modified_at_us(&self) -> Option<i64> {
        self.modified_at_us
    }

    fn fill_from(&mut self, other: &Self) {
        let own = self.progress();
        if self.is_only_an_end() {
            // After a resize, the controller gives that as the start of a step that ends.
            self.execution.started_at = other.execution.started_at.or(self.execution.started_at);
        }
        fill_ids(&mut self.job, &other.job);
        fill_execution(&mut self.execution, &other.execution, own, other.progress());
        fill!(self, other, tasks);
    }
}

/// sacct prints a number, or `nobody`, for a user who has been deleted.
pub fn is_login(user_name: &str) -> bool {
    user_name != "nobody" && !user_name.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_fewer_tasks(a: &JobRef, b: &JobRef) -> bool {
    let count = |job: &JobRef| match (&job.array_tasks, job.array_task_id) {
        (Some(tasks), _) => tasks.parse::<TaskSet>().map_or(usize::MAX, |tasks| tasks.len()),
        (None, Some(_)) => 0,
        (None, None) => usize::MAX,
    };
    count(a) < count(b)
}

pub fn fill_ids(into: &mut JobRef, from: &JobRef) {
    fill!(into, from, job_id, array_job_id, array_task_id, het_job_id, het_job_offset);
    fill!(into, from, db_index, submitted_at);
}

fn fill_execution(into: &mut Execution, from: &Execution, own: Progress, theirs: Progress) {
    fill!(into, from, name, account);
    // Sources differ on whether a resize moves the start, and `sacct -T` moves either end.
    let is_same_time = own == theirs
        && !differ(&into.started_at, &from.started_at)
        && !differ(&into.ended_at, &from.ended_at);
    for (field, value) in &from.other_fields {
        let is_of_another_time =
            || !is_same_time && TIME_DEPENDENT_COLUMNS.iter().any(|it| it.name() == field);
        if !into.other_fields.contains_key(field) && !is_of_another_time() {
            into.other_fields.insert(field.clone(), value.clone());
        }
    }
    // A waiting job's counts are a request.
    if own == theirs || theirs == Progress::Running {
        fill!(into, from, started_at, node_list, nodes, cpus, alloc_tres, alloc_gres);
        // Without Elapsed to say more, the suspensions so far are the best that is known.
        if is_same_time || into.elapsed_s.is_none() {
            fill!(into, from, suspended_s);
        }
    }
    // The remaining fields change as a run progresses, so they are taken only from a record at the
    // same stage.
    if own == theirs {
        fill!(into, from, state, cancelled_by_uid, exit_code, ended_at);
        if is_same_time {
            fill!(into, from, elapsed_s);
        }
        fill_usage(&mut into.usage, &from.usage);
    }
}

/// `sacct -X` prints zero for what it did not fetch, so the larger measurement is the true one.
fn fill_usage(into: &mut MeasuredUsage, from: &MeasuredUsage) {
    into.user_cpu_us = into.user_cpu_us.max(from.user_cpu_us);
    into.system_cpu_us = into.system_cpu_us.max(from.system_cpu_us);
    into.total_cpu_us = into.total_cpu_us.max(from.total_cpu_us);
    into.energy_joules = into.energy_joules.max(from.energy_joules);
    fill!(into, from, max_rss_bytes, tres_usage_in_tot, tres_usage);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_is_held_again_is_no_longer_eligible() {
        let eligible_at = |sightings: [(Option<i64>, UnixSeconds); 2]| {
            let records = sightings.map(|(modified_at_us, eligible_at)| JobEvent {
                phase: JobPhase::Submitted,
                modified_at_us,
                eligible_at: Some(eligible_at),
                ..JobEvent::default()
            });
            let seen = |record| Observation { source: Source::Sacct, as_of: Some(1), record };
            let mut observations = records.iter().map(seen).collect();
            sort_by_trust(&mut observations);
            merge(&observations).eligible_at
        };

        assert_eq!(eligible_at([(Some(10), 5), (Some(20), 0)]), Some(0));
        assert_eq!(eligible_at([(Some(10), 0), (Some(20), 15)]), Some(15));
        assert_eq!(eligible_at([(None, 0), (None, 15)]), Some(15));
    }
}

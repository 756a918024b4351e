//! Fixes that are applied to a journaled event before it is normalized.
//!
//! The journal's records are never mended, so it may hold events from a wrong clock, or that an older
//! release accepted.

use sledger_events::{
    Body, Event, Execution, JobEvent, JobPhase, Source, StepEvent, StepPhase, gate,
};
use sledger_slurm::digits;
use sledger_slurm::field::Field;
use sledger_slurm::time::UnixSeconds;

/// `--now` can backdate an arrival, so a stored record may lie much further in the future than a
/// new one.
const ROOM_FOR_A_WRONG_ARRIVAL_S: i64 = 10 * 365 * 86_400;

/// `has_job` is true if another event with the same job id is a job event.
pub fn reread(event: &mut Event, received_at: UnixSeconds, has_job: bool) {
    if !has_job
        && let Body::Step(step) = &event.body
        && let Some(job) = job_with_float_id(step)
    {
        event.body = Body::Job(Box::new(job));
    }
    // A record with a DBIndex or exact values came from a source with all of slurmdbd's columns, so
    // a missing End is really missing.
    if let Body::Job(job) = &mut event.body
        && matches!(event.source, Source::Sacct | Source::Database)
        && (job.job.db_index.is_some() || job.execution.is_exact)
    {
        job.reopen_if_end_is_lost();
    }
    if let Err(reason) = gate::check_times(event, received_at + ROOM_FOR_A_WRONG_ARRIVAL_S) {
        forget_times(event, &reason);
    }
    limit_to_arrival(event, received_at);
    lower_names(event);
}

/// Slurm keeps accounts and QOS in lower case, however they are typed, and users and partitions as they are.
fn lower_names(event: &mut Event) {
    let (account, qos) = match &mut event.body {
        // sacct prints `Unknown` for no QOS, and that must keep its case.
        Body::Job(job) => {
            (job.execution.account.as_mut(), job.qos.as_mut().filter(|name| **name != "Unknown"))
        }
        Body::Step(step) => (step.execution.account.as_mut(), None),
        _ => return,
    };
    for name in account.into_iter().chain(qos).filter(|name| name.contains(char::is_uppercase)) {
        *name = name.to_lowercase();
    }
}

/// A record of a running job or step is dated at the time it was read. If that is after its
/// arrival, the sender's clock was ahead, and the run would be charged for the future. The times
/// that Slurm recorded, such as a start or a suspension, stay as they are.
pub fn limit_to_arrival(event: &mut Event, received_at: UnixSeconds) {
    let recorded_at = match &event.body {
        // A controller reports each change as it happens, and never computes a time from the
        // current clock.
        Body::Job(_) | Body::Step(_) if event.source == Source::Controller => return,
        Body::Job(job) if job.phase != JobPhase::Ended && !job.is_only_a_change() => {
            job.execution.started_at.max(job.job.submitted_at)
        }
        Body::Step(step) if step.phase != StepPhase::Ended => step.execution.started_at,
        Body::Job(_) | Body::Step(_) => return,
        _ => None,
    };
    event.as_of = event.as_of.min(Some(received_at).max(recorded_at));
}

fn forget_times(event: &mut Event, reason: &str) {
    let (job, execution) = match &mut event.body {
        Body::Job(record) => {
            record.eligible_at = None;
            (&mut record.job, &mut record.execution)
        }
        Body::Step(record) => (&mut record.job, &mut record.execution),
        _ => return,
    };
    (event.as_of, job.submitted_at, execution.elapsed_s) = Default::default();
    (execution.started_at, execution.ended_at) = Default::default();
    let what = reason.split(". ").next().unwrap_or(reason);
    execution.doubts.push(format!("its times are impossible, since {what}"));
}

/// pandas writes job 501 as `501.0`. So a step 0 that has no job, but has columns that only jobs
/// have, is read as the job itself.
fn job_with_float_id(step: &StepEvent) -> Option<JobEvent> {
    let has = |field: &Field| step.execution.other_fields.contains_key(field.name());
    if step.step != "0" || step.execution.is_exact || !Field::ONLY_OF_JOBS.iter().any(has) {
        return None;
    }
    let mut execution: Execution = step.execution.clone();
    let mut take = |field: Field| execution.other_fields.remove(field.name());
    Some(JobEvent {
        phase: if step.phase == StepPhase::Ended { JobPhase::Ended } else { JobPhase::Started },
        job: step.job.clone(),
        user_name: take(Field::User),
        uid: take(Field::Uid).and_then(|uid| digits(uid.trim_end_matches(".0"))),
        group_name: take(Field::Group),
        partition: take(Field::Partition),
        qos: take(Field::Qos),
        req_mem: take(Field::ReqMem),
        req_tres: take(Field::ReqTres),
        execution,
        ..JobEvent::default()
    })
}

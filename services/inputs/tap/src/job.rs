//! Messages about jobs. Each tells a part, and the normalizer puts the parts together.

use sledger_events::{Body, Event, JobPhase, JobRef, Source, Text};
use sledger_slurm::exit;
use sledger_slurm::field::Field;
use sledger_slurm::job_id::PART_LIMIT;
use sledger_slurm::release::Release;
use sledger_slurm::state::{RESIZING, Stage};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{NO_VAL64, sluid, tres};
use sledger_sources::{Record, codes};

use crate::layouts::Name::{self, *};
use crate::wire::{Message, Result};

pub const BASE_STATE: u32 = 0xff;
const IS_RESIZING: u32 = 1 << 13;
/// The flag that slurmdbd sets on a job whose start it has received.
const START_RECEIVED: u64 = 0x10;
const NO_NODES: Text = Text::const_new("None assigned");

/// What every message about a job or a step has.
pub fn record(message: &Message<'_>, state: u32) -> Result<Record> {
    let (state, mut record) = (codes::state(state)?, Record::default());
    // Before 24.11 the controller learns the index from slurmdbd, some time after the start.
    let db_index = message.number(DbIndex).filter(|index| ![0, NO_VAL64].contains(index));
    record.job.job = JobRef {
        job_id: message.id(Id),
        db_index: db_index.map(u64::cast_signed),
        submitted_at: message.time(Submit),
        ..JobRef::default()
    };
    record.stage = Some(state.stage);
    let execution = record.execution();
    (execution.state, execution.is_exact) = (Some(Text::const_new(state.name)), true);
    Ok(record)
}

pub fn tres_list(message: &Message<'_>, name: Name) -> Result<Option<Text>> {
    let list = message.text(name);
    let error = tres::parse(list.as_deref().unwrap_or_default()).find_map(|entry| entry.err());
    error.map_or(Ok(list), |error| Err(error.to_string()))
}

pub fn status(message: &Message<'_>) -> u32 {
    message.number(Status).unwrap_or(0) as u32
}

/// The time of the resize, if this run began with one. It is read from the eligible time, since
/// some releases send the previous run's start and submit times.
fn resized_at(message: &Message<'_>, has_started: bool) -> Option<UnixSeconds> {
    let is_resized = |&at: &UnixSeconds| {
        status(message) & IS_RESIZING != 0
            || has_started && message.time(Start).is_some_and(|start| start < at)
    };
    // After a requeue, that time is older than the submission, and no longer says anything.
    message.time(Eligible).filter(is_resized).filter(|&at| Some(at) >= message.time(Submit))
}

/// Sent when a job is submitted, changed or started, and before 24.11 possibly after it has ended.
pub fn start(message: &Message<'_>) -> Result<Event> {
    const PENDING: u32 = 0;
    const RUNNING: u32 = 1;
    const SUSPENDED: u32 = 2;
    let (base, nodes) = (status(message) & BASE_STATE, message.text(Nodes));
    let has_started = base != PENDING && nodes.is_some();
    let state = if !has_started {
        PENDING
    } else if base == SUSPENDED {
        base
    } else {
        RUNNING
    };
    let mut record = record(message, state)?;
    // Only a suspend message gives the time of a suspension, so a suspended job counts as running
    // here. A job that ended without starting has its end as its start.
    record.stage = Some(if base != PENDING { Stage::Running } else { Stage::Waiting });

    let (job, resized_at) = (&mut record.job, resized_at(message, has_started));
    let index =
        |name, id: Option<u32>| id.and(message.u32_value(name)).filter(|&index| index < PART_LIMIT);
    let ids = &mut job.job;
    (ids.array_job_id, ids.het_job_id) = (message.id(ArrayId), message.id(HetId));
    (ids.array_task_id, ids.het_job_offset) =
        (index(ArrayTask, ids.array_job_id), index(HetOffset, ids.het_job_id));
    if let Some(mask) = message
        .text(ArrayTasks)
        .filter(|_| ids.array_job_id.is_some() && ids.array_task_id.is_none())
    {
        ids.array_tasks = codes::array_tasks(&mask, message.id(ArrayMaxTasks))?;
    }
    ids.submitted_at = resized_at.or(ids.submitted_at);
    (job.uid, job.partition) = (message.u32_value(Uid), message.text(Partition));
    job.eligible_at = message.time(Eligible).or(Some(0));
    job.time_limit_minutes =
        message.number(TimeLimit).filter(|&minutes| minutes != 0).map(|minutes| minutes as u32);
    job.req_tres = tres_list(message, ReqTres)?;
    let execution = &mut job.execution;
    execution.name = message.stored_text(Title).or(Some("allocation".into()));
    execution.account = message.stored_text(Account);
    (execution.node_list, execution.alloc_tres) = (Some(NO_NODES), Some(Text::default()));
    execution.started_at = resized_at.or(message.time(Start)).filter(|_| base != PENDING);
    if has_started {
        (execution.node_list, execution.alloc_tres) = (nodes, tres_list(message, AllocTres)?);
    }
    record.set_outcome(Some(0), None);
    record.set_derived_exit(exit::Exit::from_wait_status(0));
    keep_request(message, &mut record);
    record.finish(Source::Controller)
}

fn keep_request(message: &Message<'_>, record: &mut Record) {
    use Field as F;
    for (field, name) in [
        (F::Constraints, Constraints),
        (F::Container, Container),
        (F::Licenses, Licenses),
        (F::McsLabel, McsLabel),
        (F::WcKey, Wckey),
        (F::WorkDir, WorkDir),
    ] {
        record.keep(field, message.stored_text(name));
    }
    for (field, name) in [
        (F::QosReq, ReqQos),
        (F::ReqReservation, ReqReservation),
        (F::StdErr, StdErr),
        (F::StdIn, StdIn),
        (F::StdOut, StdOut),
        (F::SubmitLine, SubmitLine),
    ] {
        record.keep(field, message.free_text(name));
    }
    for (field, name) in [
        (F::AssocId, Association),
        (F::Gid, Gid),
        (F::Priority, Priority),
        (F::QosRaw, Qos),
        (F::ReqCpus, ReqCpus),
        (F::Restarts, Restarts),
    ] {
        record.keep(field, message.number(name));
    }
    for (field, name) in [
        (F::ArrayMaxTasks, ArrayMaxTasks),
        (F::ReservationId, Reservation),
        (F::SegmentSize, SegmentSize),
    ] {
        record.keep(field, message.id(name));
    }
    record.keep(F::WcKeyId, message.text(Wckey).is_none().then_some(0));
    let one_of =
        |name, words: &[&'static str]| words.get(message.u32_value(name)? as usize).copied();
    record.keep(F::Exclusive, one_of(Exclusive, &["NO", "NODE", "USER", "MCS", "TOPO"]));
    record.keep(F::OverSubscribe, one_of(OverSubscribe, &["NO", "YES", "OK"]));
    record.keep(
        F::Flags,
        message.number(Flags).map(|flags| codes::job_flags(flags | START_RECEIVED)),
    );
    record.keep(F::Reason, message.u32_value(Reason).and_then(codes::reason));
    record.keep(F::OriginalSluid, message.number(Sluid).filter(|&it| it != 0).map(sluid::format));
    record.keep_memory_request(message.number(ReqMem));
}

/// Sent when a run ends, also by a requeue or a resize.
pub fn end(message: &Message<'_>) -> Result<Event> {
    let mut record = record(message, status(message))?;
    record.stage = Some(Stage::Finished);
    let (job, nodes) = (&mut record.job, message.text(Nodes));
    let execution = &mut job.execution;
    execution.ended_at = message.time(End).or(message.time(Start));
    if nodes.is_none() {
        (execution.node_list, execution.alloc_tres) = (Some(NO_NODES), Some(Text::default()));
    } else {
        (execution.node_list, execution.alloc_tres) = (nodes, tres_list(message, AllocTres)?);
        execution.started_at = message.time(Start);
    }
    if execution.state.as_deref() == Some(RESIZING) {
        // These are already the next run's.
        (job.job.submitted_at, execution.started_at) = (None, None);
    }
    // Slurm's own failures have the status 1, which would read as a signal.
    let wait_status =
        message.number(Exit).map(|status| if status == 1 { 256 } else { status as u32 });
    record.set_outcome(wait_status, message.u32_value(KilledBy));
    if let Some(status) = message.u32_value(DerivedExit) {
        record.set_derived_exit(exit::Exit::from_wait_status(status));
    }
    use Field as F;
    for (field, name) in [
        (F::AdminComment, AdminComment),
        (F::Comment, Comment),
        (F::Extra, Extra),
        (F::FailedNode, FailedNode),
        (F::SystemComment, SystemComment),
    ] {
        record.keep(field, message.free_text(name));
    }
    record.keep(F::AssocId, message.id(Association));
    record.finish(Source::Controller)
}

/// The job's values that a step's end carries. The job's last step has the job's energy. From
/// 24.05, the exit status of the last step, or of any numbered one, counts towards DerivedExitCode.
pub fn totals(message: &Message<'_>) -> Result<Option<Event>> {
    const ENERGY_ID: &str = "3";
    let joules = message.text(AllocTres).map(|list| tres::count(&list, ENERGY_ID).unwrap_or(0));
    let is_numbered = message.u32_value(Step).is_some_and(|step| step.cast_signed() >= 0);
    let counts = message.release >= Release(24, 5) && (is_numbered || joules.is_some());
    let failure = message.id(Exit).filter(|_| counts);
    if joules.is_none() && failure.is_none() {
        return Ok(None);
    }
    let mut record = Record { stage: Some(Stage::Running), ..Record::default() };
    (record.job.job.job_id, record.job.job.submitted_at) = (message.id(Id), message.time(Submit));
    record.execution().usage.energy_joules = joules.and_then(|joules| joules.try_into().ok());
    failure
        .into_iter()
        .for_each(|status| record.set_derived_exit(exit::Exit::from_wait_status(status)));
    Ok(Some(Event { as_of: message.time(End), ..record.finish(Source::Controller)? }))
}

/// Sent when a job is suspended, and when it is resumed.
pub fn suspension(message: &Message<'_>) -> Result<Event> {
    let mut record = record(message, status(message) & BASE_STATE)?;
    let phase = match record.stage {
        Some(Stage::Suspended) => JobPhase::Suspended,
        Some(Stage::Running) => JobPhase::Resumed,
        // A job that ends while it is suspended is resumed as it ends.
        _ => {
            record.execution().state = None;
            JobPhase::Resumed
        }
    };
    let mut event = record.finish(Source::Controller)?;
    if let Body::Job(job) = &mut event.body {
        job.phase = phase;
    }
    Ok(Event { as_of: message.time(At), ..event })
}

//! A row of the job table.

use sledger_events::{Body, Event, Execution, JobEvent, JobPhase, JobRef, Source, Text};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field;
use sledger_slurm::job_id::PART_LIMIT;
use sledger_slurm::sluid;
use sledger_slurm::state::{RESIZING, Stage, State};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::{Record, codes};

use crate::facts::Lookups;
use crate::table::{Row, columns};

columns! {
    DbIndex "!job_db_inx", Id "!id_job", ArrayId "!id_array_job", ArrayTask "!id_array_task",
    ArrayTasks "array_task_str", ArrayMaxTasks "array_max_tasks",
    HetId "het_job_id pack_job_id", HetOffset "het_job_offset pack_job_offset",
    Name "!job_name", Account "!account", Association "!id_assoc", Uid "!id_user", Gid "id_group",
    Partition "!partition", Qos "!id_qos", Reservation "id_resv", Wckey "wckey", WckeyId "id_wckey",
    Status "!state", ExitCode "exit_code", DerivedExitCode "derived_ec", KilledBy "kill_requid",
    Reason "state_reason_prev", Flags "flags", Priority "priority", TimeLimit "timelimit",
    Modified "mod_time", Submit "!time_submit", Eligible "!time_eligible", Start "!time_start", End "!time_end", Suspended "!time_suspended",
    Nodes "!nodelist", NodeCount "nodes_alloc", ReqCpus "cpus_req", ReqMem "mem_req",
    AllocTres "!tres_alloc", ReqTres "!tres_req", AllocGres "gres_alloc", ReqGres "gres_req",
    AdminComment "admin_comment", Comment "derived_es", SystemComment "system_comment", Block "id_block",
    Constraints "constraints", Container "container", Exclusive "exclusive", Extra "extra", FailedNode "failed_node",
    Licenses "licenses", McsLabel "mcs_label", OverSubscribe "oversubscribe", ReqReservation "resv_req",
    ReqQos "qos_req", Restarts "restart_cnt", SegmentSize "segment_size", FirstSluid "sluid",
    StdErr "std_err", StdIn "std_in", StdOut "std_out", SubmitLine "submit_line", WorkDir "work_dir",
}

const TEXTS: [(Field, Column); 19] = [
    (Field::AdminComment, Column::AdminComment),
    (Field::BlockId, Column::Block),
    (Field::Comment, Column::Comment),
    (Field::Constraints, Column::Constraints),
    (Field::Container, Column::Container),
    (Field::Exclusive, Column::Exclusive),
    (Field::Extra, Column::Extra),
    (Field::FailedNode, Column::FailedNode),
    (Field::Licenses, Column::Licenses),
    (Field::McsLabel, Column::McsLabel),
    (Field::OverSubscribe, Column::OverSubscribe),
    (Field::QosReq, Column::ReqQos),
    (Field::ReqReservation, Column::ReqReservation),
    (Field::StdErr, Column::StdErr),
    (Field::StdIn, Column::StdIn),
    (Field::StdOut, Column::StdOut),
    (Field::SubmitLine, Column::SubmitLine),
    (Field::SystemComment, Column::SystemComment),
    (Field::WorkDir, Column::WorkDir),
];
const NUMBERS: [(Field, Column); 7] = [
    (Field::AssocId, Column::Association),
    (Field::Gid, Column::Gid),
    (Field::Priority, Column::Priority),
    (Field::QosRaw, Column::Qos),
    (Field::ReqCpus, Column::ReqCpus),
    (Field::Restarts, Column::Restarts),
    (Field::WcKeyId, Column::WckeyId),
];

/// What a job's steps and suspensions take from it.
pub struct Parent {
    pub cluster: Text,
    pub job: JobRef,
    pub account: Option<Text>,
    pub has_ended: bool,
    /// The state and the end of a run that a resize ended.
    pub resize: Option<(State, UnixSeconds)>,
    started_at: Option<UnixSeconds>,
}

impl Parent {
    /// The events of one suspension. `until` is zero if the job has not been resumed.
    pub fn suspension(&self, from: u32, until: u32) -> impl Iterator<Item = Event> {
        let changes = [(JobPhase::Suspended, from), (JobPhase::Resumed, until)].into_iter();
        changes.filter(move |&(_, at)| from != 0 && at != 0).map(|(phase, at)| {
            let execution = Execution { started_at: self.started_at, ..Execution::default() };
            let body = Body::Job(Box::new(JobEvent {
                phase,
                job: self.job.clone(),
                execution,
                ..JobEvent::default()
            }));
            Event {
                cluster: self.cluster.clone(),
                source: Source::Database,
                as_of: Some(at.into()),
                body,
            }
        })
    }
}

/// Sets the state and times, which jobs and steps store in the same way. `until` is the latest time
/// known to the database, or `None` if the record cannot still be running.
pub fn set_times(
    record: &mut Record,
    state: State,
    [start, end, suspended]: [Option<UnixSeconds>; 3],
    until: Option<UnixSeconds>,
) {
    record.stage = Some(state.stage);
    let execution = record.execution();
    execution.is_exact = true;
    execution.state = Some(Text::const_new(state.name));
    (execution.started_at, execution.ended_at) = (start, end);
    let Some(until) = end.or(until.map(|until| until.max(start.unwrap_or(0)))) else { return };
    let span_s = start.map_or(0, |start| (until - start).max(0));
    // While a suspension lasts, the column holds its start less the earlier ones.
    let suspended_s = match suspended.unwrap_or(0) {
        moment if state.stage == Stage::Suspended || moment > span_s => until - moment,
        seconds => seconds,
    };
    let suspended_s = suspended.map_or(0, |_| suspended_s.clamp(0, span_s));
    (execution.elapsed_s, execution.suspended_s) = (Some(span_s - suspended_s), Some(suspended_s));
}

fn ids(row: &Row<Column>) -> Result<JobRef, String> {
    let (array_job_id, het_job_id) = (row.id(Column::ArrayId), row.id(Column::HetId));
    let index = |column| row.u32_value(column).filter(|&index| index < PART_LIMIT);
    let array_task_id = index(Column::ArrayTask).filter(|_| array_job_id.is_some());
    let tasks =
        row.text(Column::ArrayTasks).filter(|_| array_job_id.is_some() && array_task_id.is_none());
    let tasks =
        tasks.map(|mask| codes::array_tasks(&mask, row.id(Column::ArrayMaxTasks))).transpose()?;
    Ok(JobRef {
        job_id: row.id(Column::Id),
        array_job_id,
        array_task_id,
        array_tasks: tasks.flatten(),
        het_job_id,
        het_job_offset: index(Column::HetOffset).filter(|_| het_job_id.is_some()),
        db_index: row.number(Column::DbIndex).map(u64::cast_signed),
        submitted_at: row.time(Column::Submit),
    })
}

pub fn read(row: &Row<Column>, lookups: &mut Lookups) -> Result<(Event, Parent), String> {
    let text = |column| row.text(column).map(Text::from);
    let state = codes::state(row.number(Column::Status).unwrap_or(0) as u32)?;
    let mut record = Record { cluster: lookups.cluster.clone(), ..Record::default() };
    set_times(
        &mut record,
        state,
        [Column::Start, Column::End, Column::Suspended].map(|column| row.time(column)),
        Some(lookups.last_active_at.max(row.time(Column::Modified).unwrap_or(0))),
    );
    record.set_outcome(
        row.number(Column::ExitCode).map(|status| status as u32),
        row.u32_value(Column::KilledBy),
    );
    let allocated = lookups.named(&row.text(Column::AllocTres).unwrap_or_default())?;
    let requested = lookups.named(&row.text(Column::ReqTres).unwrap_or_default())?;
    let (account, user) =
        row.id(Column::Association).and_then(|id| lookups.associations.get(&id)).cloned().unzip();

    let job = &mut record.job;
    job.job = ids(row)?;
    job.uid = row.u32_value(Column::Uid);
    job.user_name = user.flatten().or_else(|| lookups.host.user(job.uid?));
    job.group_name = row.u32_value(Column::Gid).and_then(|gid| lookups.host.group(gid));
    job.modified_at_us = row.time(Column::Modified).map(|at| at * 1_000_000);
    job.partition = text(Column::Partition);
    job.qos = row.id(Column::Qos).and_then(|id| lookups.qos.get(&id)).cloned();
    job.eligible_at = row.time(Column::Eligible).or(Some(0));
    job.time_limit_minutes =
        row.number(Column::TimeLimit).map(|minutes| minutes as u32).filter(|&minutes| minutes != 0);
    job.req_gres = text(Column::ReqGres);
    job.execution.name = text(Column::Name);
    job.execution.account = text(Column::Account).or(account);
    job.execution.node_list = text(Column::Nodes).or(Some("None assigned".into()));
    job.execution.alloc_gres = text(Column::AllocGres);
    record.set_tres(allocated, requested);
    details(row, lookups, &mut record);
    record.set_node_count(row.id(Column::NodeCount));

    let parent = Parent {
        cluster: lookups.cluster.clone(),
        job: record.job.job.clone(),
        account: record.job.execution.account.clone(),
        has_ended: state.has_ended(),
        resize: Some(state).filter(|state| state.name == RESIZING).zip(row.time(Column::End)),
        started_at: record.job.execution.started_at,
    };
    Ok((record.finish(Source::Database)?, parent))
}

fn details(row: &Row<Column>, lookups: &Lookups, record: &mut Record) {
    TEXTS.into_iter().for_each(|(field, column)| record.keep(field, row.text(column)));
    NUMBERS.into_iter().for_each(|(field, column)| record.keep(field, row.number(column)));
    let named = |column, names: &'_ std::collections::HashMap<u32, Text>| {
        row.id(column).and_then(|id| names.get(&id).cloned())
    };
    record.keep(
        Field::WcKey,
        row.text(Column::Wckey).map(Text::from).or_else(|| named(Column::WckeyId, &lookups.wckeys)),
    );
    record.keep(Field::Reservation, named(Column::Reservation, &lookups.reservations));
    record.keep(Field::ReservationId, row.id(Column::Reservation));
    record.keep(Field::ArrayMaxTasks, row.id(Column::ArrayMaxTasks));
    record.keep(Field::SegmentSize, row.id(Column::SegmentSize));
    record.keep(
        Field::AllocNodes,
        row.id(Column::NodeCount).filter(|&count| Some(count) != record.job.execution.nodes),
    );
    record.keep(Field::Flags, row.number(Column::Flags).map(codes::job_flags));
    record.keep(Field::Reason, row.u32_value(Column::Reason).and_then(codes::reason));
    record.keep(
        Field::OriginalSluid,
        row.number(Column::FirstSluid).filter(|&sluid| sluid != 0).map(sluid::format),
    );
    if let Some(status) = row.number(Column::DerivedExitCode) {
        record.set_derived_exit(Exit::from_wait_status(status as u32));
    }
    record.keep_memory_request(row.number(Column::ReqMem));
}

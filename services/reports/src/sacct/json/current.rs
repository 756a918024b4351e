//! The layouts of 24.11 (v0.0.42) and 26.05 (v0.0.45).

use serde_json::{Value, json};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field::{self, *};
use sledger_slurm::state::{PENDING, RESIZING};
use sledger_slurm::usage::Direction;
use sledger_slurm::{INFINITE, NO_VAL, digits, duration, hostlist};

use super::values::{Job, Tres};
use crate::json::Layout;
use crate::sacct::paths;
use crate::sacct::row::Row;

/// The members that v0.0.45 has and v0.0.42 lacks: first a job's, and then a step's.
const ONLY_IN_V45: [&str; 14] = [
    "/sluid",
    "/exclusive",
    "/oversubscribe",
    "/reservation/requested",
    "/segment_size",
    "/original_sluid",
    "/time/limit",
    "/step/stderr",
    "/step/stdin",
    "/step/stdout",
    "/step/stderr_expanded",
    "/step/stdin_expanded",
    "/step/stdout_expanded",
    "/submit_line",
];
const JOB_MEMBERS_ONLY_IN_V45: usize = 6;

fn without(mut value: Value, pointers: &[&str]) -> Value {
    for (parent, key) in pointers.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
        value
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .map(|object| object.shift_remove(key));
    }
    value
}

fn optional(number: Option<impl Into<i128>>) -> Value {
    let number = number.map(Into::into).filter(|&number| number != NO_VAL.into());
    let is_infinite = number == Some(INFINITE.into());
    let number = number.filter(|_| !is_infinite);
    json!({"set": number.is_some(), "infinite": is_infinite, "number": number.unwrap_or(0)})
}

fn exit(exit: Exit) -> Value {
    const SIGNALS: [(u8, &str); 18] = [
        (1, "HUP"),
        (2, "INT"),
        (3, "QUIT"),
        (6, "ABRT"),
        (9, "KILL"),
        (10, "USR1"),
        (12, "USR2"),
        (13, "PIPE"),
        (14, "ALRM"),
        (15, "TERM"),
        (17, "CHLD"),
        (18, "CONT"),
        (19, "STOP"),
        (20, "TSTP"),
        (21, "TTIN"),
        (22, "TTOU"),
        (23, "URG"),
        (24, "XCPU"),
    ];
    let (status, code, signal) = match exit {
        Exit::Unreported => ("PENDING", None, None),
        Exit::Code(code) => (if code == 0 { "SUCCESS" } else { "ERROR" }, Some(code), None),
        Exit::Signal(signal) => ("SIGNALED", None, Some(signal)),
    };
    let name = |signal: u8| {
        SIGNALS
            .iter()
            .find(|known| known.0 == signal)
            .map_or(signal.to_string(), |known| known.1.into())
    };
    json!({
        "status": [status], "return_code": optional(code),
        "signal": {"id": optional(signal), "name": signal.map(name).unwrap_or_default()},
    })
}

/// slurmdbd stores RESIZING, REQUEUED and REVOKED as flags on state 0, which is printed as PENDING.
fn state(row: &Row<'_>) -> Value {
    match row.text(State) {
        Some(flag @ (RESIZING | "REQUEUED" | "REVOKED")) => json!([PENDING, flag]),
        state => json!(state.as_slice()),
    }
}

fn tres(list: &[Tres]) -> Value {
    list.iter()
        .map(|tres| tres.to_json(tres.count.into(), |text| text.unwrap_or_default().into()))
        .collect()
}

fn cpu_times(row: &Row<'_>) -> [Value; 3] {
    row.cpu_times()
        .map(|(seconds, microseconds)| json!({"seconds": seconds, "microseconds": microseconds}))
}

pub fn job(job: &Job<'_>) -> Value {
    let run = &job.run;
    let text = |field: Field| run.text(field).unwrap_or_default();
    let number = |field: Field| run.number(field).unwrap_or(0);
    let path = |field| paths::expand(field, run, run).unwrap_or_default();
    let ((array, task, _), (leader, offset), (wckey, wckey_flags)) =
        (job.array(), job.het(), job.wckey());
    let ([system, total, user], (per_cpu, per_node)) = (cpu_times(run), job.requested_memory());
    let eligible_at = run.eligible_at.filter(|&at| at > 0);
    let planned_s = eligible_at
        .map_or(0, |at| (run.started_at.or(run.ended_at).unwrap_or(job.json.now) - at).max(0));
    let flags: Vec<&str> = job.flags().collect();
    let value = json!({
        "account": text(Account),
        "comment": {"administrator": text(AdminComment), "job": text(Comment), "system": text(SystemComment)},
        "allocation_nodes": job.allocation_nodes(),
        "array": {
            "job_id": array, "limits": {"max": {"running": {"tasks": job.max_running_tasks()}}},
            "task_id": optional(task), "task": job.task_mask().unwrap_or_default(),
        },
        "association": {
            "account": text(Account), "cluster": text(Cluster), "partition": job.association_partition().unwrap_or_default(),
            "user": text(User), "id": number(AssocId),
        },
        "block": text(BlockId), "cluster": text(Cluster), "constraints": text(Constraints), "container": text(Container),
        "sluid": run.sluid().unwrap_or_default(),
        "derived_exit_code": exit(run.exit(DerivedExitCode, DerivedWaitStatus)),
        "time": {
            "elapsed": run.elapsed_s.unwrap_or(0), "eligible": eligible_at.unwrap_or(0), "end": run.ended_at.unwrap_or(0),
            "planned": optional(Some(planned_s)), "start": job.started_at().unwrap_or(NO_VAL.into()),
            "submission": run.submitted_at.unwrap_or(0), "suspended": run.suspended_s.unwrap_or(0),
            "system": system, "limit": optional(run.time_limit_minutes), "total": total, "user": user,
        },
        "exclusive": text(Exclusive),
        "exit_code": exit(run.exit(ExitCode, WaitStatus)),
        "extra": text(Extra), "failed_node": text(FailedNode), "flags": if flags.is_empty() { vec!["NONE"] } else { flags },
        "group": text(Group), "het": {"job_id": leader, "job_offset": optional(offset)},
        "job_id": number(JobIdRaw), "name": text(JobName), "licenses": text(Licenses), "mcs": {"label": text(McsLabel)},
        "nodes": text(NodeList), "oversubscribe": text(OverSubscribe), "partition": text(Partition),
        "hold": run.number(Priority) == Some(0), "priority": optional(run.number(Priority)),
        "qos": text(Qos), "qosreq": text(QosReq),
        "required": {"CPUs": job.requested_cpus(), "memory_per_cpu": optional(per_cpu), "memory_per_node": optional(per_node)},
        "kill_request_user": job.killed_by(run).unwrap_or_default(), "restart_cnt": number(Restarts),
        "reservation": {"id": number(ReservationId), "name": text(Reservation), "requested": text(ReqReservation)},
        "script": "", "segment_size": number(SegmentSize), "original_sluid": text(OriginalSluid),
        "stdin_expanded": path(StdIn), "stdout_expanded": path(StdOut), "stderr_expanded": path(StdErr),
        "stdout": text(StdOut), "stderr": text(StdErr), "stdin": text(StdIn),
        "state": {"current": state(run), "reason": run.text(Reason).unwrap_or("None")},
        "steps": job.steps.iter().map(|row| step(row, job)).collect::<Value>(),
        "submit_line": text(SubmitLine),
        "tres": {"allocated": tres(&job.tres(run, AllocTres)), "requested": tres(&job.tres(run, ReqTres))},
        "used_gres": "", "user": text(User), "wckey": {"wckey": wckey, "flags": wckey_flags},
        "working_directory": text(WorkDir),
    });
    without(
        value,
        if job.json.envelope.layout == Layout::V42 {
            &ONLY_IN_V45[..JOB_MEMBERS_ONLY_IN_V45]
        } else {
            &[]
        },
    )
}

fn step(step: &Row<'_>, job: &Job<'_>) -> Value {
    let text = |field: Field| step.text(field).unwrap_or_default();
    let path = |field| paths::expand(field, step, &job.run).unwrap_or_default();
    let usage = |direction| {
        let [max, min, average, total] = job.usage(step, direction).map(|list| tres(&list));
        json!({"max": max, "min": min, "average": average, "total": total})
    };
    let [system, total, user] = cpu_times(step);
    let limit_minutes =
        duration::parse_ms(text(Timelimit)).map_or(INFINITE.into(), |ms| ms / 60_000);
    let frequency = |field| optional(digits::<u32>(step.frequency_request(field)));
    let id = job.run.text(JobIdRaw).zip(step.step()).map(|(job, step)| format!("{job}.{step}"));
    let value = json!({
        "time": {
            "elapsed": step.elapsed_s.unwrap_or(0), "end": optional(step.ended_at.or(Some(0))),
            "start": optional(step.started_at.or(Some(0))), "suspended": step.suspended_s.unwrap_or(0),
            "system": system, "limit": optional(Some(limit_minutes)), "total": total, "user": user,
        },
        "exit_code": exit(step.exit(ExitCode, WaitStatus)),
        "nodes": {"count": step.nodes.unwrap_or(0), "range": text(NodeList), "list": hostlist::expand(text(NodeList)).unwrap_or_default()},
        "tasks": {"count": step.number(NTasks).unwrap_or(0)},
        "pid": "",
        "CPU": {
            "requested_frequency": {"min": frequency(ReqCpuFreqMin), "max": frequency(ReqCpuFreqMax)},
            "governor": step.frequency_request(ReqCpuFreqGov),
        },
        "kill_request_user": job.killed_by(step).unwrap_or_default(),
        "state": state(step),
        "statistics": {
            "CPU": {"actual_frequency": step.frequency_khz()},
            "energy": {"consumed": optional(step.energy_joules.or(Some(0)))},
        },
        "step": {
            "id": id.unwrap_or_default(), "name": text(JobName), "stderr": text(StdErr), "stdin": text(StdIn), "stdout": text(StdOut),
            "stderr_expanded": path(StdErr), "stdin_expanded": path(StdIn), "stdout_expanded": path(StdOut),
        },
        "submit_line": text(SubmitLine),
        "task": {"distribution": step.text(Field::Layout).unwrap_or("Unknown")},
        "tres": {"requested": usage(Direction::In), "consumed": usage(Direction::Out), "allocated": tres(&job.tres(step, AllocTres))},
    });
    without(
        value,
        if job.json.envelope.layout == Layout::V42 {
            &ONLY_IN_V45[JOB_MEMBERS_ONLY_IN_V45..]
        } else {
            &["/pid"]
        },
    )
}

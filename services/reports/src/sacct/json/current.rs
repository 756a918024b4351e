//! The layouts from 23.02 (v0.0.39) to 26.05 (v0.0.45).
//!
//! They keep their members in one order, so a job is made with the members of all of them, and then
//! loses those that its layout lacks. Only v0.0.39 also spells some values differently.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field::{self, *};
use sledger_slurm::release::Release;
use sledger_slurm::state::{PENDING, RESIZING};
use sledger_slurm::usage::Direction;
use sledger_slurm::{INFINITE, NO_VAL, digits, duration, hostlist};

use super::legacy;
use super::values::{Job, Tres};
use crate::json::Layout::{self, V39, V40, V41, V42, V43, V44, V45};
use crate::sacct::paths;
use crate::sacct::row::Row;

/// Members that only some layouts have, by those layouts.
type Members = [(RangeInclusive<Layout>, &'static [&'static str])];

const JOB_MEMBERS: &Members = &[
    (V39..=V39, &["/required/memory"]),
    (V40..=V45, &["/association/id"]),
    (V41..=V45, &["/time/planned", "/stdin", "/stdout", "/stderr"]),
    (V41..=V45, &["/stdin_expanded", "/stdout_expanded", "/stderr_expanded"]),
    (V42..=V45, &["/qosreq", "/restart_cnt"]),
    (V43..=V45, &["/reservation/requested", "/segment_size"]),
    (V45..=V45, &["/sluid", "/original_sluid", "/exclusive", "/oversubscribe"]),
];

const STEP_MEMBERS: &Members = &[
    (V39..=V44, &["/pid"]),
    (V43..=V45, &["/time/limit", "/step/stdin", "/step/stdout", "/step/stderr"]),
    (V43..=V45, &["/step/stdin_expanded", "/step/stdout_expanded", "/step/stderr_expanded"]),
    (V45..=V45, &["/submit_line"]),
];

fn cut_to(layout: Layout, members: &Members, mut value: Value) -> Value {
    let lacking = members.iter().filter(|(layouts, _)| !layouts.contains(&layout));
    let pointers = lacking.flat_map(|(_, pointers)| *pointers);
    for (parent, key) in pointers.filter_map(|pointer| pointer.rsplit_once('/')) {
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

fn exit(exit: Exit, layout: Layout) -> Value {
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
    if layout == V39 {
        return match signal.map(legacy::signal) {
            Some(signal) => json!({"status": status, "return_code": -127, "signal": signal}),
            None => json!({"status": status, "return_code": code.unwrap_or(0)}),
        };
    }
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
fn state(row: &Row<'_>, layout: Layout) -> Value {
    match row.text(State) {
        state if layout == V39 => state.unwrap_or_default().into(),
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
    let (run, layout) = (&job.run, job.json.envelope.layout);
    let text = |field: Field| run.text(field).unwrap_or_default();
    let number = |field: Field| run.number(field).unwrap_or(0);
    let path = |field| paths::expand(field, run, run).unwrap_or_default();
    let ((array, task, _), (leader, offset), (wckey, wckey_flags)) =
        (job.array(), job.het(), job.wckey());
    let ([system, total, user], (per_cpu, per_node)) = (cpu_times(run), job.requested_memory());
    let eligible_at = run.eligible_at.filter(|&at| at > 0);
    let planned_s = eligible_at
        .map_or(0, |at| (run.started_at.or(run.ended_at).unwrap_or(job.json.now) - at).max(0));
    let mut flags: Vec<&str> = job.flags().collect();
    if flags.is_empty() {
        flags.push("NONE");
    } else if job.json.envelope.release < Release(23, 11) {
        flags.retain(|&flag| flag != "START_RECEIVED");
    }
    // Slurm marks an amount for each CPU with the highest bit, which makes it negative.
    let memory = per_cpu.map(|mib| mib | 1 << 63).or(per_node).unwrap_or(0).cast_signed();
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
        "derived_exit_code": exit(run.exit(DerivedExitCode, DerivedWaitStatus), layout),
        "time": {
            "elapsed": run.elapsed_s.unwrap_or(0), "eligible": eligible_at.unwrap_or(0), "end": run.ended_at.unwrap_or(0),
            "planned": optional(Some(planned_s)), "start": job.started_at().unwrap_or(NO_VAL.into()),
            "submission": run.submitted_at.unwrap_or(0), "suspended": run.suspended_s.unwrap_or(0),
            "system": system, "limit": optional(run.time_limit_minutes), "total": total, "user": user,
        },
        "exclusive": text(Exclusive),
        "exit_code": exit(run.exit(ExitCode, WaitStatus), layout),
        "extra": text(Extra), "failed_node": text(FailedNode), "flags": flags,
        "group": text(Group), "het": {"job_id": leader, "job_offset": optional(offset)},
        "job_id": number(JobIdRaw), "name": text(JobName), "licenses": text(Licenses), "mcs": {"label": text(McsLabel)},
        "nodes": text(NodeList), "oversubscribe": text(OverSubscribe), "partition": text(Partition),
        "hold": run.number(Priority) == Some(0), "priority": optional(run.number(Priority)),
        "qos": text(Qos), "qosreq": text(QosReq),
        "required": {
            "CPUs": job.requested_cpus(), "memory_per_cpu": optional(per_cpu), "memory_per_node": optional(per_node),
            "memory": memory,
        },
        "kill_request_user": job.killed_by(run).unwrap_or_default(), "restart_cnt": number(Restarts),
        "reservation": {"id": number(ReservationId), "name": text(Reservation), "requested": text(ReqReservation)},
        "script": "", "segment_size": number(SegmentSize), "original_sluid": text(OriginalSluid),
        "stdin_expanded": path(StdIn), "stdout_expanded": path(StdOut), "stderr_expanded": path(StdErr),
        "stdout": text(StdOut), "stderr": text(StdErr), "stdin": text(StdIn),
        "state": {"current": state(run, layout), "reason": run.text(Reason).unwrap_or("None")},
        "steps": job.steps.iter().map(|row| step(row, job)).collect::<Value>(),
        "submit_line": text(SubmitLine),
        "tres": {"allocated": tres(&job.tres(run, AllocTres)), "requested": tres(&job.tres(run, ReqTres))},
        "used_gres": "", "user": text(User), "wckey": {"wckey": wckey, "flags": wckey_flags},
        "working_directory": text(WorkDir),
    });
    cut_to(layout, JOB_MEMBERS, value)
}

fn step_id(step: &Row<'_>, job: &Job<'_>) -> Value {
    if job.json.envelope.layout > V39 {
        let id = job.run.text(JobIdRaw).zip(step.step()).map(|(job, step)| format!("{job}.{step}"));
        return id.unwrap_or_default().into();
    }
    let job_id = job.run.number(JobIdRaw).unwrap_or(0);
    match step.step_and_component() {
        (id, None) => json!({"job_id": job_id, "step_id": id}),
        (id, Some(at)) => json!({"job_id": job_id, "step_het_component": at, "step_id": id}),
    }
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
    let layout = job.json.envelope.layout;
    let time = |at: Option<i64>| match layout {
        V39 => at.unwrap_or(0).into(),
        _ => optional(at.or(Some(0))),
    };
    let value = json!({
        "time": {
            "elapsed": step.elapsed_s.unwrap_or(0), "end": time(step.ended_at),
            "start": time(step.started_at), "suspended": step.suspended_s.unwrap_or(0),
            "system": system, "limit": optional(Some(limit_minutes)), "total": total, "user": user,
        },
        "exit_code": exit(step.exit(ExitCode, WaitStatus), layout),
        "nodes": {"count": step.nodes.unwrap_or(0), "range": text(NodeList), "list": hostlist::expand(text(NodeList)).unwrap_or_default()},
        "tasks": {"count": step.number(NTasks).unwrap_or(0)},
        "pid": "",
        "CPU": {
            "requested_frequency": {"min": frequency(ReqCpuFreqMin), "max": frequency(ReqCpuFreqMax)},
            "governor": step.frequency_request(ReqCpuFreqGov),
        },
        "kill_request_user": job.killed_by(step).unwrap_or_default(),
        "state": state(step, layout),
        "statistics": {
            "CPU": {"actual_frequency": step.frequency_khz()},
            "energy": {"consumed": optional(step.energy_joules.or(Some(0)))},
        },
        "step": {
            "id": step_id(step, job), "name": text(JobName), "stderr": text(StdErr), "stdin": text(StdIn), "stdout": text(StdOut),
            "stderr_expanded": path(StdErr), "stdin_expanded": path(StdIn), "stdout_expanded": path(StdOut),
        },
        "submit_line": text(SubmitLine),
        "task": {"distribution": step.text(Field::Layout).unwrap_or("Unknown")},
        "tres": {"requested": usage(Direction::In), "consumed": usage(Direction::Out), "allocated": tres(&job.tres(step, AllocTres))},
    });
    cut_to(layout, STEP_MEMBERS, value)
}

//! The layout of 22.05 (dbv0.0.38), which has null for what is not set.

use serde_json::{Value, json};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field::*;
use sledger_slurm::usage::Direction;
use sledger_slurm::{NO_VAL, digits, hostlist};

use super::values::{Job, Tres};
use crate::sacct::row::Row;

/// A signal, as the C library words it.
pub fn signal(number: u8) -> Value {
    const SIGNALS: [&str; 15] = [
        "Hangup",
        "Interrupt",
        "Quit",
        "Illegal instruction",
        "Trace/breakpoint trap",
        "Aborted",
        "Bus error",
        "Floating point exception",
        "Killed",
        "User defined signal 1",
        "Segmentation fault",
        "User defined signal 2",
        "Broken pipe",
        "Alarm clock",
        "Terminated",
    ];
    let name = SIGNALS.get(usize::from(number).wrapping_sub(1));
    let name = name.map_or_else(|| format!("Unknown signal {number}"), |name| (*name).into());
    json!({"signal_id": number, "name": name})
}

fn exit(exit: Exit) -> Value {
    match exit {
        Exit::Unreported => json!({"status": "PENDING", "return_code": null}),
        Exit::Code(code) => {
            json!({"status": if code == 0 { "SUCCESS" } else { "ERROR" }, "return_code": code})
        }
        Exit::Signal(number) => {
            json!({"status": "SIGNALED", "return_code": null, "signal": signal(number)})
        }
    }
}

fn tres(list: &[Tres]) -> Value {
    list.iter()
        .map(|tres| {
            tres.to_json(json!((tres.count >= 0).then_some(tres.count)), |text| text.into())
        })
        .collect()
}

fn cpu_times(row: &Row<'_>) -> [Value; 3] {
    row.cpu_times()
        .map(|(seconds, microseconds)| json!({"seconds": seconds, "microseconds": microseconds}))
}

pub fn job(job: &Job<'_>) -> Value {
    let run = &job.run;
    let ((array, task, _), (leader, offset), (wckey, wckey_flags)) =
        (job.array(), job.het(), job.wckey());
    let ([system, total, user], (per_cpu, per_node)) = (cpu_times(run), job.requested_memory());
    // CLEAR_SCHEDULING is a mask of the scheduling flags. Slurm lists it too if any of them is set.
    let mut flags = job.flags().filter(|&flag| flag != "START_RECEIVED").peekable();
    let flags = flags.peek().map(|_| "CLEAR_SCHEDULING").into_iter().chain(flags);
    json!({
        "account": run.text(Account),
        "comment": {"administrator": run.text(AdminComment), "job": run.text(Comment), "system": run.text(SystemComment)},
        "allocation_nodes": job.allocation_nodes(),
        "array": {"job_id": array, "limits": {"max": {"running": {"tasks": job.max_running_tasks()}}}, "task": job.task_mask(), "task_id": task},
        "association": {
            "account": run.text(Account), "cluster": run.text(Cluster), "partition": job.association_partition(), "user": run.text(User),
        },
        "cluster": run.text(Cluster), "constraints": run.text(Constraints).unwrap_or_default(), "container": run.text(Container),
        "derived_exit_code": exit(run.exit(DerivedExitCode, DerivedWaitStatus)),
        "time": {
            "elapsed": run.elapsed_s.unwrap_or(0), "eligible": run.eligible_at.unwrap_or(0), "end": run.ended_at.unwrap_or(0),
            "start": job.started_at(), "submission": run.submitted_at.unwrap_or(0),
            "suspended": run.suspended_s.unwrap_or(0), "system": system,
            "limit": run.time_limit_minutes.filter(|&minutes| minutes < NO_VAL.into()), "total": total, "user": user,
        },
        "exit_code": exit(run.exit(ExitCode, WaitStatus)),
        "flags": flags.collect::<Value>(), "group": run.text(Group), "het": {"job_id": leader, "job_offset": offset},
        "job_id": run.number(JobIdRaw), "name": run.text(JobName), "mcs": {"label": run.text(McsLabel).unwrap_or_default()},
        "nodes": run.text(NodeList), "partition": run.text(Partition), "priority": run.number(Priority), "qos": run.text(Qos),
        "required": {"CPUs": job.requested_cpus(), "memory": per_cpu.or(per_node)},
        "kill_request_user": job.killed_by(run),
        "reservation": {"id": run.number(ReservationId).unwrap_or(0), "name": run.text(Reservation).map_or(json!(0), Value::from)},
        "state": {"current": run.text(State), "reason": run.text(Reason).unwrap_or("None")},
        "steps": job.steps.iter().map(|row| step(row, job)).collect::<Value>(),
        "tres": {"allocated": tres(&job.tres(run, AllocTres)), "requested": tres(&job.tres(run, ReqTres))},
        "user": run.text(User), "wckey": {"wckey": wckey, "flags": wckey_flags}, "working_directory": run.text(WorkDir),
    })
}

fn step(step: &Row<'_>, job: &Job<'_>) -> Value {
    let usage = |direction| {
        let [max, min, average, total] = job.usage(step, direction).map(|list| tres(&list));
        json!({"max": max, "min": min, "average": average, "total": total})
    };
    let [system, total, user] = cpu_times(step);
    let (id, component) = step.step_and_component();
    let frequency = |field| digits::<u32>(step.frequency_request(field));
    let governors = match step.frequency_request(ReqCpuFreqGov) {
        "0" => vec![],
        "Unknown" => vec!["Conservative", "Performance", "PowerSave", "OnDemand", "UserSpace"],
        governor => vec![governor],
    };
    json!({
        "nodes": {
            "list": hostlist::expand(step.text(NodeList).unwrap_or_default()).unwrap_or_default(),
            "count": step.nodes.unwrap_or(0), "range": step.text(NodeList),
        },
        "tres": {"requested": usage(Direction::In), "consumed": usage(Direction::Out), "allocated": tres(&job.tres(step, AllocTres))},
        "time": {
            "elapsed": step.elapsed_s.unwrap_or(0), "end": step.ended_at.unwrap_or(0), "start": step.started_at.unwrap_or(0),
            "suspended": step.suspended_s.unwrap_or(0), "system": system, "total": total, "user": user,
        },
        "exit_code": exit(step.exit(ExitCode, WaitStatus)),
        "tasks": {"count": step.number(NTasks)}, "pid": null,
        "CPU": {"requested_frequency": {"min": frequency(ReqCpuFreqMin), "max": frequency(ReqCpuFreqMax)}, "governor": governors},
        "kill_request_user": job.killed_by(step), "state": step.text(State),
        "statistics": {"CPU": {"actual_frequency": step.frequency_khz()}, "energy": {"consumed": step.energy_joules.unwrap_or(0)}},
        "step": {
            "job_id": job.run.number(JobIdRaw), "het": {"component": component},
            "id": digits::<u32>(id).map_or(json!(id), Value::from), "name": step.text(JobName),
        },
        "task": {"distribution": step.text(Layout).unwrap_or("Unknown")},
    })
}

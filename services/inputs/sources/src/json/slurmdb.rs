//! slurmdbd's records as `sacct --json` and slurmrestd give them, from 21.08 to 26.05.

use itertools::Itertools;
use sledger_events::{AssociationFact, Event, JobRef, Source, Text};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field;
use sledger_slurm::flags::JOB_FLAGS;
use sledger_slurm::state::{COMPLETED, PENDING, State};
use sledger_slurm::tres::{self, ENERGY};
use sledger_slurm::units::Scaling;
use sledger_slurm::usage::{self, Direction, Statistic};
use sledger_slurm::{INFINITE, NO_VAL64, hostlist, job_id, sluid};

use super::object::Object;
use crate::Options;
use crate::record::Record;
use crate::site::{self, Facts};

type Result<T> = std::result::Result<T, String>;

const JOB_TEXTS: [(Field, &str); 20] = [
    (Field::AdminComment, "comment/administrator"),
    (Field::Comment, "comment/job"),
    (Field::SystemComment, "comment/system"),
    (Field::BlockId, "block"),
    (Field::Constraints, "constraints"),
    (Field::Container, "container"),
    (Field::Exclusive, "exclusive"),
    (Field::Extra, "extra"),
    (Field::FailedNode, "failed_node"),
    (Field::Licenses, "licenses"),
    (Field::McsLabel, "mcs/label"),
    (Field::OriginalSluid, "original_sluid"),
    (Field::OverSubscribe, "oversubscribe"),
    (Field::QosReq, "qosreq"),
    (Field::Reason, "state/reason"),
    (Field::ReqReservation, "reservation/requested"),
    (Field::Reservation, "reservation/name"),
    (Field::Sluid, "sluid"),
    (Field::SubmitLine, "submit_line"),
    (Field::WorkDir, "working_directory"),
];
const JOB_NUMBERS: [(Field, &str); 7] = [
    (Field::AllocNodes, "allocation_nodes"),
    (Field::AssocId, "association/id"),
    (Field::Priority, "priority"),
    (Field::ReqCpus, "required/CPUs"),
    (Field::ReqMemPerCpu, "required/memory_per_cpu"),
    (Field::ReqMemPerNode, "required/memory_per_node"),
    (Field::Restarts, "restart_cnt"),
];
const STREAMS: [(Field, &str); 3] =
    [(Field::StdErr, "stderr"), (Field::StdIn, "stdin"), (Field::StdOut, "stdout")];

/// The job's event, and then its steps'.
pub fn job(job: Object<'_>) -> Result<Vec<Event>> {
    // Up to 22.05 a job's CPU time is always zero.
    let is_legacy = !job.at("required").has("memory_per_cpu");
    let cluster = Text::from_str_to_lowercase(job.text("cluster").unwrap_or_default());
    let mut record = Record { cluster, ..Record::default() };
    record.job.job = ids(job)?;
    execution(job, &mut record, "state/current")?;
    if is_legacy {
        record.execution().usage = Default::default();
    }
    record.set_tres(tres_list(job, "tres/allocated")?, tres_list(job, "tres/requested")?);
    record.set_node_count(job.number("allocation_nodes")?);
    let execution = record.execution();
    execution.name = job.text("name").map(Into::into);
    execution.account = job.text("account").map(Into::into);
    execution.node_list = job.text("nodes").map(Into::into);
    record.job.user_name = job.text("user").or(job.text("association/user")).map(Into::into);
    record.job.group_name = job.text("group").map(Into::into);
    record.job.partition = job.text("partition").map(Into::into);
    record.job.qos = job.text("qos").map(Into::into);
    record.job.eligible_at = job.time("time/eligible")?.or(Some(0));
    record.job.time_limit_minutes = job.number("time/limit")?;
    job_details(job, &mut record, is_legacy)?;

    let steps: Vec<Event> =
        job.items("steps").map(|step| self::step(step, &record)).try_collect()?;
    Ok([record.finish(Source::Sacct)?].into_iter().chain(steps).collect())
}

fn ids(job: Object<'_>) -> Result<JobRef> {
    let (array_job_id, het_job_id) = (job.id("array/job_id")?, job.id("het/job_id")?);
    let index = |path| match job.number::<u32>(path)? {
        Some(job_id::PART_LIMIT..) => Err(format!("{path} is too large")),
        index => Ok(index),
    };
    let array_tasks =
        job.text("array/task").map(sledger_slurm::task_set::from_text_or_mask).transpose();
    Ok(JobRef {
        job_id: job.id("job_id")?,
        array_job_id,
        array_task_id: index("array/task_id")?.filter(|_| array_job_id.is_some()),
        array_tasks: array_tasks.map_err(|error| error.to_string())?,
        het_job_id,
        het_job_offset: index("het/job_offset")?.filter(|_| het_job_id.is_some()),
        db_index: job.text("sluid").and_then(sluid::parse).map(u64::cast_signed),
        submitted_at: job.time("time/submission")?,
    })
}

fn job_details(job: Object<'_>, record: &mut Record, is_legacy: bool) -> Result<()> {
    JOB_TEXTS
        .into_iter()
        .chain(STREAMS)
        .for_each(|(field, path)| record.keep(field, job.text(path)));
    for (field, path) in JOB_NUMBERS {
        record.keep(field, job.number::<u64>(path)?);
    }
    for (field, path) in [
        (Field::ArrayMaxTasks, "array/limits/max/running/tasks"),
        (Field::ReservationId, "reservation/id"),
        (Field::SegmentSize, "segment_size"),
    ] {
        record.keep(field, job.id(path)?);
    }
    let mark = if job.words("wckey/flags").contains("ASSIGNED_DEFAULT") { "*" } else { "" };
    record.keep(Field::WcKey, Some([mark, job.text("wckey/wckey").unwrap_or_default()].concat()));
    let flags = JOB_FLAGS.iter().filter(|(.., name)| job.words("flags").contains(name));
    record
        .keep(Field::Flags, Some(flags.map(|(_, name, _)| name).join(",")).filter(|_| !is_legacy));
    // This layout does not say whether the amount is per CPU or per node, but the total shows
    // which.
    if let Some(mib) =
        job.number::<u64>("required/memory").unwrap_or_default().filter(|_| is_legacy)
    {
        let total = job
            .number::<u64>("required/CPUs")?
            .map(|cpus| format!("{}M", cpus.saturating_mul(mib)));
        let is_per_cpu = total.as_deref() == record.job.req_mem.as_deref();
        record.keep(if is_per_cpu { Field::ReqMemPerCpu } else { Field::ReqMemPerNode }, Some(mib));
    }
    if let Some(exit) = known_exit(job.at("derived_exit_code"))? {
        record.set_derived_exit(exit);
    }
    Ok(())
}

/// What jobs and steps have under the same names.
fn execution(of: Object<'_>, record: &mut Record, state_path: &str) -> Result<()> {
    // A requeued run is PENDING with a flag that says so.
    let states = of.words(state_path).filter_map(State::find).collect_vec();
    let state = states.iter().rfind(|state| state.name != PENDING).or(states.first());
    let state = state.ok_or_else(|| format!("{state_path} is not a state of Slurm's"))?;
    let microseconds = |path| -> Result<Option<i64>> {
        let time = of.at("time").at(path);
        let (seconds, rest) = (time.number::<u32>("seconds")?, time.number::<u32>("microseconds")?);
        Ok(seconds.map(|seconds| i64::from(seconds) * 1_000_000 + i64::from(rest.unwrap_or(0))))
    };
    record.stage = Some(state.stage);
    let execution = record.execution();
    execution.is_exact = true;
    execution.state = Some(state.name.into());
    (execution.started_at, execution.ended_at) = (of.time("time/start")?, of.time("time/end")?);
    execution.elapsed_s = of.number::<u32>("time/elapsed")?.map(i64::from);
    execution.suspended_s = of.number::<u32>("time/suspended")?.map(i64::from);
    execution.usage.user_cpu_us = microseconds("user")?;
    execution.usage.system_cpu_us = microseconds("system")?;
    execution.usage.total_cpu_us = microseconds("total")?;
    let read_exit = if state.name == COMPLETED { exit } else { known_exit };
    if let Some(exit) = read_exit(of.at("exit_code"))? {
        record.set_exit(exit);
    }
    record.keep(Field::KilledBy, of.text("kill_request_user"));
    Ok(())
}

/// Up to 23.02, in which a status is not yet a list, Slurm prints 0 for a failure's code too.
fn known_exit(code: Object<'_>) -> Result<Option<Exit>> {
    let may_hide_failure = code.text("status").is_some();
    Ok(exit(code)?.filter(|&exit| !may_hide_failure || exit != Exit::Code(0)))
}

fn exit(code: Object<'_>) -> Result<Option<Exit>> {
    Ok(match code.words("status").next() {
        Some("PENDING") => Some(Exit::Unreported),
        Some("SIGNALED") => {
            code.number("signal/id")?.or(code.number("signal/signal_id")?).map(Exit::Signal)
        }
        _ => code.number("return_code")?.map(Exit::Code),
    })
}

fn tres_name(entry: Object<'_>) -> Result<String> {
    let name = [entry.text("type"), entry.text("name")].into_iter().flatten().join("/");
    if name.is_empty() || name.contains([',', '=', '|']) {
        Err(format!("{name:?} is not a TRES"))
    } else {
        Ok(name)
    }
}

/// Slurm's marker for no value is printed as -2, or as null.
fn tres_count(entry: Object<'_>) -> u64 {
    let count = &entry.0["count"];
    count.as_u64().or(count.as_i64().map(i64::cast_unsigned)).unwrap_or(NO_VAL64)
}

fn tres_list(of: Object<'_>, path: &str) -> Result<Text> {
    let entries: Vec<_> = of
        .items(path)
        .map(|entry| tres_name(entry).map(|name| (name, tres_count(entry))))
        .try_collect()?;
    Ok(tres::format_in_order(
        entries.iter().map(|(name, count)| (name.as_str(), *count)),
        Scaling::Exact,
    )
    .into())
}

fn step(step: Object<'_>, job: &Record) -> Result<Event> {
    let mut record = Record { cluster: job.cluster.clone(), ..Record::default() };
    record.job.job = job.job.job.clone();
    record.step = Some(step_id(step.at("step")).ok_or("a step has no id")?.into());
    record.tasks = step.number("tasks/count")?;
    execution(step, &mut record, "state")?;
    let execution = record.execution();
    execution.name = step.text("step/name").map(Into::into);
    execution.alloc_tres = Some(tres_list(step, "tres/allocated")?);
    execution.account.clone_from(&job.job.execution.account);
    execution.node_list = step.text("nodes/range").map(Into::into);
    execution.usage.energy_joules = step.number("statistics/energy/consumed").unwrap_or_default();
    record.keep(Field::Layout, step.text("task/distribution"));
    record.keep(Field::SubmitLine, step.text("submit_line"));
    record.keep(
        Field::Timelimit,
        step.number::<u32>("time/limit")?
            .filter(|&minutes| minutes != INFINITE)
            .map(|minutes| sledger_slurm::duration::format_seconds(i64::from(minutes) * 60)),
    );
    let khz = |path| step.number::<u32>(path).unwrap_or_default().filter(|&khz| khz > 0);
    record.keep(Field::ReqCpuFreqMin, khz("CPU/requested_frequency/min"));
    record.keep(Field::ReqCpuFreqMax, khz("CPU/requested_frequency/max"));
    record.keep(
        Field::ReqCpuFreqGov,
        step.text("CPU/governor").filter(|name| !["0", "Unknown"].contains(name)),
    );
    STREAMS.into_iter().for_each(|(field, path)| record.keep(field, step.at("step").text(path)));
    // Slurm prints the bits of this floating-point number as if they were an integer.
    let bits = step
        .number::<u64>("statistics/CPU/actual_frequency")
        .unwrap_or_default()
        .filter(|&bits| bits > 0);
    let khz = bits.map(|bits| if bits >> 52 == 0 { bits as f64 } else { f64::from_bits(bits) });
    record.keep(Field::AveCpuFreq, khz.map(|khz| format!("{khz:.0}K")));
    record.set_usage(usage_lists(step)?.into());
    record.finish(Source::Sacct)
}

fn step_id(step: Object<'_>) -> Option<String> {
    let id = if step.at("id").has("step_id") { step.at("id/step_id").0 } else { step.at("id").0 };
    let id = id
        .as_str()
        .map_or_else(|| id.to_string(), |id| id.rsplit('.').next().unwrap_or(id).to_owned());
    let component_at = |path| step.number::<u32>(path).ok();
    let component = component_at("het/component")?.or(component_at("id/step_het_component")?);
    Some(component.map_or(id.clone(), |component| format!("{id}+{component}")))
        .filter(|id| job_id::step_order(id).is_some())
}

fn usage_lists(step: Object<'_>) -> Result<String> {
    use Statistic::*;
    let nodes = hostlist::expand(step.text("nodes/range").unwrap_or_default()).unwrap_or_default();
    let mut lists: [Vec<String>; usage::LISTS] = Default::default();
    for (direction, way) in [(Direction::In, "tres/requested"), (Direction::Out, "tres/consumed")] {
        let places = [Some((MaxTask, MaxNode)), Some((MinTask, MinNode)), None, None];
        for ((statistic, name), place) in
            [(Max, "max"), (Min, "min"), (Average, "average"), (Total, "total")]
                .into_iter()
                .zip(places)
        {
            for entry in step.at(way).items(name) {
                let name = tres_name(entry)?;
                let mut add = |statistic, value: Option<u64>| {
                    let key = tres::builtin_id(&name).map_or(name.clone(), |id| id.to_string());
                    lists[usage::position(direction, statistic)]
                        .extend(value.map(|value| format!("{key}={value}")));
                };
                add(statistic, Some(tres_count(entry)));
                if let Some((task, node)) = place {
                    add(task, entry.0["task"].as_u64().filter(|_| name != ENERGY));
                    add(
                        node,
                        nodes
                            .iter()
                            .position(|node| entry.text("node") == Some(node))
                            .map(|at| at as u64),
                    );
                }
            }
        }
    }
    Ok(usage::join(lists.map(|list| list.join(",")).iter().map(String::as_str)))
}

pub fn association(association: Object<'_>, options: &Options) -> Result<Event> {
    let text = |path| association.text(path).map(str::to_owned);
    let subject = site::association(AssociationFact {
        account: text("account").ok_or("it names no account")?,
        user: text("user"),
        partition: text("partition"),
        id: association.id("id").or_else(|_| association.id("id/id"))?,
        parent: text("parent_account"),
        shares: association.number::<u32>("shares_raw")?.map(|shares| shares.to_string()),
        default_qos: text("default/qos"),
        is_deleted: association.words("flags").any(|flag| flag == "DELETED"),
        ..AssociationFact::default()
    })?;
    let mut facts = Facts::new(Source::Sacctmgr, options.valid_from, options.now);
    facts.push_in(association.text("cluster").unwrap_or_default(), subject);
    Ok(facts.finish().events.remove(0))
}

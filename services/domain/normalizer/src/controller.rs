//! What slurmdbd and sacct would add to a controller's messages: names for ids, and totals.

use sledger_events::{Execution, JobEvent, JobPhase, Source, Text};
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU, ENERGY, MEM, NODE};
use sledger_slurm::{digits, usage};

use crate::merge::JobObservation;
use crate::runs::Draft;
use crate::site::Site;

fn name_list(list: &mut Option<Text>, site: &Site, at: Option<UnixSeconds>) {
    let of_ids = list.as_deref().filter(|list| list.starts_with(|c: char| c.is_ascii_digit()));
    if let Some(Ok(named)) = of_ids.map(|list| tres::named(list, |id| site.tres_name(id, at))) {
        *list = Some(named.into());
    }
}

pub fn name_execution(execution: &mut Execution, site: &Site, at: Option<UnixSeconds>) {
    name_list(&mut execution.alloc_tres, site, at);
    let lists = execution.usage.tres_usage.take();
    execution.usage.tres_usage =
        lists.map(|lists| usage::named(lists.into(), |id| site.tres_name(id, at)).into());
}

pub fn complete_job(job: &mut JobEvent, draft: &Draft<'_>, site: &Site) {
    if draft.has_stale_times {
        (job.job.submitted_at, job.execution.started_at) =
            (draft.identity.ids.submitted_at, draft.identity.started_at);
    }
    if draft.lacks_start_message {
        (job.job.db_index, job.eligible_at) = (None, None);
        if job.phase != JobPhase::Ended {
            (job.execution.node_list, job.execution.alloc_tres) = (None, None);
        }
    }
    name_job(job, site);
    add_totals(job, &draft.observations);
}

fn name_job(job: &mut JobEvent, site: &Site) {
    let at = job.execution.started_at.or(job.job.submitted_at);
    name_execution(&mut job.execution, site, at);
    name_list(&mut job.req_tres, site, at);
    let execution = &mut job.execution;
    let name = |field: Field| {
        site.name_of(field, digits(execution.other_fields.get(field.name())?)?, at).map(Text::from)
    };
    job.user_name = job.user_name.take().or_else(|| name(Field::AssocId));
    job.qos = job.qos.take().or_else(|| name(Field::QosRaw));
    if let Some(reservation) = name(Field::ReservationId) {
        execution.other_fields.entry(Field::Reservation.name().into()).or_insert(reservation);
    }
}

fn add_totals(job: &mut JobEvent, observations: &[JobObservation<'_>]) {
    let (execution, executions) =
        (&mut job.execution, observations.iter().map(|seen| &seen.record.execution));
    // slurmdbd keeps the priority that a run first had.
    let priority = Field::Priority.name();
    let stated =
        observations.iter().filter(|seen| !crate::placeholder::may_be_placeholder(seen.record));
    let stated = stated.filter_map(|seen| {
        let rank = (seen.source == Source::Controller, seen.record.modified_at_us);
        Some((rank, seen.record.execution.other_fields.get(priority)?))
    });
    execution.other_fields.extend(stated.min().map(|(_, first)| (priority.into(), first.clone())));
    let derived = Field::DerivedExitCode.name();
    let exits = executions.clone().filter_map(|it| it.other_fields.get(derived));
    if let Some(greatest) = exits.max_by_key(|exit| Exit::parse(exit).map(Exit::wait_status)) {
        execution.other_fields.insert(derived.into(), greatest.clone());
    }
    let count = |list: &Option<Text>, name| tres::count(list.as_deref()?, name);
    let held =
        |name| count(&execution.alloc_tres, name).or(count(&job.req_tres, name))?.try_into().ok();
    (execution.cpus, execution.nodes) =
        (execution.cpus.or(held(CPU)), execution.nodes.or(held(NODE)));
    let reported_joules = executions.filter_map(|it| it.usage.energy_joules).max();
    let listed = count(&execution.alloc_tres, ENERGY).unwrap_or(0).try_into().ok();
    execution.usage.energy_joules = reported_joules.max(listed);
    if let Some(list) = &mut execution.alloc_tres
        && let Some(joules) = reported_joules.filter(|&joules| joules > listed.unwrap_or(0))
    {
        let others = list.split_terminator(',').filter(|entry| !entry.starts_with("energy="));
        *list = others.chain([&*format!("{ENERGY}={joules}")]).collect::<Vec<_>>().join(",").into();
    }
    let requested_mib = || Some(format!("{}M", count(&job.req_tres, MEM)?).into());
    job.req_mem = job.req_mem.take().or_else(requested_mib);
}

//! Asking the controller which GRES a running job has on which node.
//!
//! scontrol prints a job's name, comment, paths and submit line as they are, so those can imitate
//! any line or a whole record. But a user can only add text, and can remove none of Slurm's. So
//! what Slurm always prints, and occurs only once, is Slurm's own. Nothing else is believed.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Body, Event, Execution, JobEvent, JobPhase, JobRef, NodeGres, Source};
use sledger_slurm::{digits, gres, hostlist, time};

use crate::Slurm;
use crate::sacct::{job_of, run_of};

/// With more jobs than this, one query for all jobs is lighter on the controller than a query for
/// each.
const MAX_SINGLE_QUERIES: usize = 20;
const SHOW_JOB: [&str; 5] = ["--local", "--all", "--details", "show", "job"];

/// Only the controller knows which GRES a job has on which node, and only while it runs.
pub fn add(events: &mut Vec<Event>, slurm: &Slurm) {
    let has_gres = |job: &&JobEvent| {
        job.phase == JobPhase::Started
            && job.execution.alloc_tres.as_ref().is_some_and(|tres| tres.contains("gres/"))
    };
    let runs = events.iter().filter_map(job_of).filter(has_gres);
    let runs: BTreeMap<_, _> = runs.filter_map(|job| Some((run_of(job)?, job))).collect();
    let (listing, real_ids) =
        if runs.len() > MAX_SINGLE_QUERIES { list_all(slurm) } else { Default::default() };
    let records = whole_records(&listing, &real_ids);
    let details = runs.into_iter().filter_map(|((id, _), job)| match records.get(&id) {
        Some(record) => detail(record, job),
        // The job may have left the controller by now. Its charge does not depend on this.
        None => {
            let name = single_job_argument(&job.job, id);
            detail(&slurm.text("scontrol", &[&SHOW_JOB[..], &[&name]].concat()).ok()?, job)
        }
    });
    let details = details.collect_vec();
    events.extend(details);
}

/// The argument that makes scontrol show only this job. The bare id of an array or a heterogeneous
/// job would show all its parts.
fn single_job_argument(job: &JobRef, id: u32) -> String {
    match (job.array_job_id.zip(job.array_task_id), job.het_job_id.zip(job.het_job_offset)) {
        (Some((array, task)), _) if array == id => format!("{array}_{task}"),
        (_, Some((leader, offset))) if leader == id => format!("{leader}+{offset}"),
        _ => id.to_string(),
    }
}

/// scontrol's listing of all jobs, and the ids that must have a real record in it, because squeue
/// listed them both before and after.
fn list_all(slurm: &Slurm) -> (String, HashSet<u32>) {
    let ids = || -> HashSet<u32> {
        let printed = slurm.text("squeue", &["--local", "--all", "-h", "-t", "all", "-o", "%A"]);
        printed.unwrap_or_default().split_whitespace().filter_map(digits).collect()
    };
    let (before, listing, after) = (ids(), slurm.text("scontrol", &SHOW_JOB), ids());
    (listing.unwrap_or_default(), &before & &after)
}

/// By id, the records that certainly begin and end where Slurm began and ended them.
fn whole_records<'a>(listing: &'a str, real_ids: &HashSet<u32>) -> HashMap<u32, &'a str> {
    const FIRST_KEY: &str = "JobId=";
    let starts = listing.match_indices(FIRST_KEY).map(|(at, _)| at);
    let heads = starts
        .filter(|&at| at == 0 || listing[..at].ends_with('\n'))
        .map(|at| (at, listing[at + FIRST_KEY.len()..].split(' ').next().and_then(digits::<u32>)))
        .collect_vec();
    let counts = heads.iter().filter_map(|&(_, id)| id).counts();
    let if_real = |id: Option<u32>| id.filter(|id| real_ids.contains(id) && counts[id] == 1);
    let ends = heads.iter().skip(1).map(|&(at, id)| if_real(id).map(|_| at));
    let records = heads.iter().zip(ends.chain([Some(listing.len())]));
    records.filter_map(|(&(start, id), end)| Some((if_real(id)?, &listing[start..end?]))).collect()
}

/// What lies between the only occurrence of `opening` and the next of `closing`.
fn after_only<'a>(record: &'a str, opening: &str, closing: &str) -> Option<&'a str> {
    let (_, rest) = record.split(opening).collect_tuple()?;
    Some(rest.split_once(closing)?.0)
}

/// What one job's whole record says of a run, unless it is of another run or cannot be trusted.
fn detail(record: &str, run: &JobEvent) -> Option<Event> {
    // Slurm prints no user-supplied text between either pair of keys.
    let times = after_only(record, "SubmitTime=", "Deadline=")?;
    let nodes = after_only(record, "Socks/Node=", "MinCPUsNode=")?;

    // slurmdbd starts a new record at a resize.
    let since = times.split_once("ResizeTime=").map_or(times, |(_, resize)| resize);
    let submitted_at = run.job.submitted_at?;
    if since.split_whitespace().next()? != time::format(submitted_at, &TimeZone::UTC) {
        return None;
    }
    let node_gres = node_gres(nodes).filter(|lines| !lines.is_empty())?;
    let started_at = run.execution.started_at.map(|at| at.max(submitted_at));
    let detail = JobEvent {
        phase: JobPhase::Started,
        job: run.job.clone(),
        execution: Execution { started_at, ..Execution::default() },
        node_gres,
        ..JobEvent::default()
    };
    Some(Event {
        cluster: Default::default(),
        source: Source::Scontrol,
        as_of: started_at,
        body: Body::Job(Box::new(detail)),
    })
}

/// From lines such as `Nodes=g[1-2] CPU_IDs=0-3 Mem=4000 GRES=gpu:a100:2(IDX:0-1)`.
fn node_gres(lines: &str) -> Option<Vec<NodeGres>> {
    let (mut detail, mut nodes) = (Vec::new(), "");
    for pair in lines.split_whitespace().filter_map(|word| word.split_once('=')) {
        match pair {
            ("Nodes", list) => nodes = list,
            ("GRES" | "GRES_IDX", held) if !held.is_empty() => {
                hostlist::expand(nodes).and(gres::parse(held)).ok()?;
                detail.push(NodeGres { nodes: nodes.to_owned(), gres: held.to_owned() });
            }
            _ => {}
        }
    }
    Some(detail)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUBMITTED: &str = "2025-03-01T00:00:00";

    /// What follows a job's name.
    fn fields(submitted: &str, model: &str) -> String {
        format!(
            "\n   SubmitTime={submitted} EligibleTime={submitted}\n   StartTime={submitted} Deadline=N/A\n   \
             Socks/Node=* CoreSpec=*\n     Nodes=g1 CPU_IDs=0 Mem=1 GRES=gpu:{model}:1(IDX:0)\n   MinCPUsNode=1\n"
        )
    }

    fn record(id: u32, name: &str) -> String {
        format!("JobId={id} JobName={name}{}\n", fields(SUBMITTED, "h100"))
    }

    fn gres_in(record: &str) -> Option<String> {
        let job =
            JobRef { job_id: Some(7), submitted_at: Some(1_740_787_200), ..JobRef::default() };
        let event = detail(record, &JobEvent { job, ..JobEvent::default() })?;
        Some(job_of(&event)?.node_gres.iter().map(|it| &it.gres).join(" "))
    }

    #[test]
    fn the_record_of_a_later_run_cannot_pass_for_an_earlier_one() {
        let later = "2025-03-02T00:00:00";
        let requeued = |name: &str| format!("JobId=7 JobName={name}{}", fields(later, "t4"));

        assert_eq!(gres_in(&record(7, "two\nlines")).unwrap(), "gpu:h100:1(IDX:0)");
        for name in ["plain", &format!("x ResizeTime={SUBMITTED}"), &fields(SUBMITTED, "t4")] {
            assert_eq!(gres_in(&requeued(name)), None, "{name}");
        }
    }

    #[test]
    fn a_listing_gives_no_record_that_a_name_begins_or_cuts_short() {
        // Job 2's name ends its record early, and passes the rest off as another job's.
        for (imitated, whole) in [(4, vec![1]), (99, vec![1, 3, 4])] {
            let name = format!("x{}\nJobId={imitated} JobName=y", fields(SUBMITTED, "t4"));
            let listing =
                [record(1, "a"), record(2, &name), record(3, "c"), record(4, "d")].concat();

            let records = whole_records(&listing, &HashSet::from([1, 2, 3, 4]));

            assert_eq!(records.keys().copied().sorted().collect_vec(), whole);
        }
    }
}

//! Asking the controller which GRES a running job has on which node.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_events::{Body, Event, Execution, JobEvent, JobPhase};

use crate::sacct::{RunId, job_of, run_of};
use crate::{Slurm, now};

/// Only the controller knows which GRES a job has on which node, and only while it runs.
pub fn add(events: &mut Vec<Event>, slurm: &Slurm) {
    // Past this, one question about all jobs is lighter on the controller.
    const ONE_BY_ONE: usize = 20;
    let has_gres = |job: &&JobEvent| {
        job.phase == JobPhase::Started
            && job.execution.alloc_tres.as_ref().is_some_and(|tres| tres.contains("gres/"))
    };
    let runs: BTreeSet<RunId> =
        events.iter().filter_map(job_of).filter(has_gres).filter_map(run_of).collect();
    let questions = match runs.len() {
        ..=ONE_BY_ONE => runs.iter().map(|(id, _)| Some(id.to_string())).collect(),
        _ => vec![None],
    };
    for id in questions {
        let arguments =
            ["--all", "--details", "show", "job"].into_iter().chain(id.as_deref()).collect_vec();
        // The job may have left the controller by now. Its charge does not depend on this.
        let shown = slurm.read("scontrol", &arguments, now()).unwrap_or_default();
        events.extend(shown.events.into_iter().filter_map(|event| {
            let Body::Job(job) = event.body else { return None };
            let is_wanted = !job.node_gres.is_empty() && runs.contains(&run_of(&job)?);
            let started_at = job.execution.started_at;
            let execution = Execution { started_at, ..Execution::default() };
            let JobEvent { job, node_gres, .. } = *job;
            let detail = JobEvent {
                phase: JobPhase::Started,
                job,
                execution,
                node_gres,
                ..JobEvent::default()
            };
            is_wanted.then(|| Event {
                as_of: started_at,
                body: Body::Job(Box::new(detail)),
                ..event
            })
        }));
    }
}

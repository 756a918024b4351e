//! The row that slurmdbd makes up when a job's end reaches it before the start.
//!
//! Its times, state, TRES, account and user are true. What only a start tells is a default.

use sledger_events::JobEvent;
use sledger_slurm::field::Field::{self, *};

const MADE_UP: [Field; 9] =
    [Flags, Gid, Priority, QosRaw, Reason, ReqCpus, ReqMemPerNode, ReqNodes, WcKeyId];

/// A dump may have any of the columns that show it, so those that it has must all agree.
pub fn is_one(job: &JobEvent) -> bool {
    let has_signs = matches!(
        (job.execution.name.as_deref(), job.qos.as_deref()),
        (Some("allocation"), None | Some("Unknown")) | (None, Some("Unknown"))
    );
    let number = |field: Field| job.execution.other_fields.get(field.name());
    has_signs
        && job.partition.is_none()
        && job.req_tres.as_ref().is_none_or(|list| list.is_empty())
        && job.uid.is_none_or(|uid| uid == 0)
        && job.eligible_at.is_none_or(|at| at == 0)
        && job.group_name.as_ref().is_none_or(|group| group == "root")
        && [Gid, Priority, QosRaw, ReqCpus].into_iter().filter_map(number).all(|text| text == "0")
}

pub fn true_part(job: &JobEvent) -> JobEvent {
    let mut job = job.clone();
    (job.execution.name, job.uid, job.group_name, job.qos) = Default::default();
    (job.eligible_at, job.req_mem, job.req_tres) = Default::default();
    job.execution.other_fields.retain(|name, _| MADE_UP.iter().all(|field| field.name() != name));
    job
}

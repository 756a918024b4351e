//! The row that slurmdbd makes up when a job's end reaches it before the start.
//!
//! Its times, state, TRES and association are real. The values that only a start message carries
//! are defaults. A dump may have any subset of the columns, so such a row cannot always be told
//! from a real job that has the same values.

use sledger_events::{JobEvent, JobPhase};
use sledger_slurm::field::Field::{self, *};
use sledger_slurm::units::MemoryRequest;

/// A record that has another value for one of these is not such a row.
const ALWAYS_ZERO: [Field; 4] = [Gid, Priority, QosRaw, ReqCpus];
/// The other made-up fields, with the values that Slurm 22.05 and 26.05 give them.
const DEFAULTS: [(Field, &[&str]); 13] = [
    (AllocNodes, &["0"]),
    (Exclusive, &["NO"]),
    (Flags, &["StartReceived", "StartRecieved"]),
    (OriginalSluid, &["s0000000000000"]),
    (OverSubscribe, &["NO"]),
    (Planned, &["00:00:00"]),
    (PlannedCpu, &["00:00:00"]),
    (PlannedCpuRaw, &["0"]),
    (Reason, &["None"]),
    (ReqMemPerNode, &["0"]),
    (ReqNodes, &["0"]),
    (Restarts, &["0"]),
    (WcKeyId, &["0"]),
];

fn other_field(job: &JobEvent, field: Field) -> Option<&str> {
    job.execution.other_fields.get(field.name()).map(|text| text.as_str())
}

/// Whether none of the columns that a record has rules out that it is such a row.
pub fn may_be_placeholder(job: &JobEvent) -> bool {
    job.partition.is_none()
        && (job.phase == JobPhase::Ended || job.execution.state.is_none())
        && job.execution.name.as_ref().is_none_or(|name| name == "allocation")
        && job.qos.as_ref().is_none_or(|qos| qos == "Unknown")
        && job.req_tres.as_ref().is_none_or(|list| list.is_empty())
        && job.time_limit_minutes.is_none_or(|minutes| minutes == 0)
        && job.uid.is_none_or(|uid| uid == 0)
        && job.eligible_at.is_none_or(|at| at == 0)
        && job.group_name.as_ref().is_none_or(|group| group == "root")
        && ALWAYS_ZERO.iter().all(|&field| other_field(job, field).is_none_or(|text| text == "0"))
}

/// Whether it also has the name or the QOS that gives such a row away.
pub fn is_placeholder(job: &JobEvent) -> bool {
    may_be_placeholder(job) && (job.execution.name.is_some() || job.qos.is_some())
}

/// A job that is cancelled while it is held truly has no eligible time.
fn may_have_been_held(job: &JobEvent) -> bool {
    let execution = &job.execution;
    matches!(execution.state.as_deref(), None | Some("CANCELLED" | "DEADLINE"))
        && (execution.started_at.is_none() || execution.started_at == execution.ended_at)
}

/// For the missing request, Slurm 26.05 prints 0, and 22.05 prints its "no value" marker as a huge
/// amount.
fn is_no_amount(memory: &str) -> bool {
    const IMPOSSIBLE_MIB: u64 = 1 << 50;
    matches!(
        memory.parse(),
        Ok(MemoryRequest::Unstated | MemoryRequest::TotalMib(IMPOSSIBLE_MIB..))
    )
}

/// The record without the values that slurmdbd may have made up. `None` if it has none.
pub fn without_made_up_values(record: &JobEvent) -> Option<JobEvent> {
    if !may_be_placeholder(record) {
        return None;
    }
    let (mut job, is_certain) = (record.clone(), is_placeholder(record));
    (job.execution.name, job.uid, job.group_name, job.qos) = Default::default();
    (job.req_tres, job.time_limit_minutes) = Default::default();
    job.eligible_at.take_if(|_| is_certain || !may_have_been_held(record));
    job.req_mem.take_if(|text| is_certain || is_no_amount(text));
    // Without an association, the user is named after the uid.
    job.user_name.take_if(|user| user == "root" && record.execution.account.is_none());

    let defaults = DEFAULTS.iter().filter(|(field, values)| {
        is_certain || other_field(record, *field).is_some_and(|text| values.contains(&text))
    });
    // Under TrackWCKey, the row is given the default wckey.
    let has_default_wckey = other_field(record, WcKey).is_some_and(|name| name.starts_with('*'));
    let wckey = [WcKey, WcKeyId].into_iter().filter(|_| is_certain || has_default_wckey);
    for field in defaults.map(|(field, _)| *field).chain(wckey).chain(ALWAYS_ZERO) {
        job.execution.other_fields.remove(field.name());
    }
    (job != *record).then_some(job)
}

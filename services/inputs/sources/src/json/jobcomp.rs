//! The job completion record that Slurm sends to Kafka or Elasticsearch.

use jiff::tz::TimeZone;
use sledger_events::Event;
use sledger_slurm::field::Field;
use sledger_slurm::time::Stamp;

use super::object::Object;
use crate::jobcomp::Completion;

const TEXTS: [(Field, &str); 25] = [
    (Field::Account, "account"),
    (Field::AdminComment, "admin_comment"),
    (Field::AllocGres, "gres_alloc"),
    (Field::AllocTres, "tres_alloc"),
    (Field::Cluster, "cluster"),
    (Field::Comment, "comment"),
    (Field::Constraints, "features"),
    (Field::Container, "container"),
    (Field::DerivedExitCode, "derived_ec"),
    (Field::Eligible, "@eligible"),
    (Field::End, "@end"),
    (Field::ExitCode, "exit_code"),
    (Field::FailedNode, "failed_node"),
    (Field::Group, "groupname"),
    (Field::JobName, "job_name"),
    (Field::NodeList, "nodes"),
    (Field::Partition, "partition"),
    (Field::Qos, "qos"),
    (Field::ReqTres, "tres_req"),
    (Field::Reservation, "reservation_name"),
    (Field::Start, "@start"),
    (Field::State, "state"),
    (Field::Submit, "@submit"),
    (Field::User, "username"),
    (Field::WcKey, "wc_key"),
];
const NUMBERS: [(Field, &str); 6] = [
    (Field::Gid, "group_id"),
    (Field::JobIdRaw, "jobid"),
    (Field::NCpus, "total_cpus"),
    (Field::NNodes, "total_nodes"),
    (Field::Priority, "priority"),
    (Field::Uid, "user_id"),
];

pub fn read(job: Object<'_>) -> Result<Event, String> {
    let mut record = Completion::default();
    TEXTS.into_iter().for_each(|(field, key)| record.set(field, job.text(key)));
    record.set(Field::WorkDir, job.text("work_dir"));
    for (field, key) in NUMBERS {
        record.set(field, job.number::<u32>(key)?);
    }
    record.set(Field::TimelimitRaw, job.number::<u64>("time_limit")?.map(|seconds| seconds / 60));
    record.set_task(job.id("array_job_id")?.zip(job.number("array_task_id")?));
    for name in ["het_job", "pack_job"] {
        record.set_component(
            job.id(&format!("{name}_id"))?.zip(job.number(&format!("{name}_offset"))?),
        );
    }
    // An export from Elasticsearch may leave out the nodes.
    record.has_lasted = job.number::<u32>("elapsed").is_ok_and(|seconds| seconds > Some(0));
    // Only the wait still tells when a job that is being resized first started.
    let wait_s =
        job.number::<u32>("@queue_wait").or_else(|_| job.number("queue_wait")).unwrap_or_default();
    if let (Some(wait_s), Some(Ok(Stamp::Local(eligible)))) =
        (wait_s, job.text("@eligible").map(Stamp::parse))
    {
        record.first_start =
            TimeZone::UTC.to_timestamp(eligible).ok().map(|at| at.as_second() + i64::from(wait_s));
    }
    // These times are UTC, though they do not say so.
    record.finish(&TimeZone::UTC)
}

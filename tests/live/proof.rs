//! A proof goes from a real slurmdbd through a real Kafka, and can fail.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use sledger_events::{Body, Event, wire};

use crate::daemon::settles_at;
use crate::kafka::{Kafka, output_of};
use crate::lab::{Lab, NEWEST};
use crate::pipeline::Host;
use crate::support::{Ran, assert_has};

/// Runs five jobs, of which the third is held while it runs, and moves them to 2025-03-14. Gives
/// their CPU-seconds.
fn run_jobs_in_march(lab: &Lab) -> i64 {
    lab.run(
        "started='until sacct -nXj $SLURM_JOB_ID | grep -q RUNNING; do sleep 0.2; done'
        for work in : : \"$started\"'; scontrol hold $SLURM_JOB_ID' : :; do
            setpriv --reuid=bob --regid=bob --init-groups sbatch -t 5 -c2 --wrap \"$work; sleep 2\"
        done",
    );
    lab.await_quiet();
    settles_at(["0"], || lab.query("SELECT count(*) FROM lab_step_table WHERE time_end = 0"));
    lab.query(
        "SET @back = unix_timestamp() - 1741953600;
        UPDATE lab_job_table SET time_submit = time_submit - @back, time_start = time_start - @back,
            time_end = time_end - @back, time_eligible = if(time_eligible, time_eligible - @back, 0);
        UPDATE lab_step_table SET time_start = time_start - @back, time_end = time_end - @back;
        UPDATE lab_event_table SET time_start = time_start - @back - 86400 WHERE node_name = '' AND time_end = 0",
    );
    lab.run("sacctmgr -i rollup 2025-03-14 2025-03-15");
    lab.query("SELECT sum(2 * (time_end - time_start)) FROM lab_job_table")[0].parse().unwrap()
}

/// Copies a topic of one partition, but for the messages that are `lost`, and says how many those are.
fn copy(kafka: &Kafka, from: &str, to: &str, lost: impl Fn(&Event) -> bool) -> usize {
    const WAIT: Duration = Duration::from_secs(60);
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", kafka.brokers());
    let producer: BaseProducer = config.create().unwrap();
    let consumer: BaseConsumer = config.set("group.id", "copy").create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(from, 0, Offset::Beginning).unwrap();
    consumer.assign(&partitions).unwrap();
    let mut count = 0;
    for _ in 0..consumer.fetch_watermarks(from, 0, WAIT).unwrap().1 {
        let message = consumer.poll(WAIT).unwrap().unwrap();
        let payload = message.payload().unwrap();
        match lost(&wire::decode(&mut &payload[..]).unwrap()) {
            true => count += 1,
            false => producer.send(BaseRecord::<(), _>::to(to).payload(payload)).unwrap(),
        }
    }
    producer.flush(WAIT).unwrap();
    count
}

/// A host whose agent and server use the topics that begin with `prefix`.
fn host(kafka: &Kafka, lab: &Lab, prefix: &str) -> Host {
    let table =
        format!("[collect]\nslurm_bin = '{}'\nsince = '2025-03-01'\n", lab.path("bin").display());
    Host::new(
        &kafka.brokers(),
        &format!("topic_prefix = '{prefix}.'\n{table}[agent]\nspool = 'spool'\n"),
    )
}

/// What `close` says, once the server has the proof of the whole month.
fn close(host: &Host, proofs: u32) -> Ran {
    let in_march = "SELECT count(*) FROM proofs WHERE period_start < '2025-04-01'";
    settles_at([proofs.to_string()], || host.ledger.sql(in_march));
    host.ok("rate set cpu=3600 --from 2025-01-01 --reason 'one for each CPU-second'");
    host.sledger("close 2025-03 --dry-run").output().unwrap().into()
}

#[test]
fn a_job_lost_in_the_collector_or_in_kafka_is_named_and_stops_the_close() {
    let (kafka, lab) = (Kafka::start(1), Lab::new());
    lab.up(NEWEST, &[]);
    let cpu_seconds = run_jobs_in_march(&lab);
    let closed = format!("would close 2025-03 for lab: {cpu_seconds}.000000 in 5 lines");
    for prefix in ["whole", "lossy", "blind"] {
        kafka.create(&format!("{prefix}.lab"), 1);
    }

    let whole = host(&kafka, &lab, "whole");
    let _server = whole.serve();
    output_of(&mut whole.agent("poll --once"));
    settles_at(["lab 5"], || whole.runs());
    assert_has(&close(&whole, 0).err, "[unproved]");
    output_of(&mut whole.agent("prove 2025-03"));
    assert_has(&close(&whole, 31).succeeded(), &closed);
    // slurmdbd's rollup leaves out the held job, and that is no doubt.
    let held = lab.query("SELECT 2 * (time_end - time_start) FROM lab_job_table WHERE id_job = 3");
    let left_out = "SELECT cpu_seconds - rolled_up_cpu_seconds FROM proofs WHERE runs > 0";
    assert_eq!(whole.ledger.sql(left_out), held);

    let lossy = host(&kafka, &lab, "lossy");
    let is_job_4 =
        |event: &Event| matches!(&event.body, Body::Job(job) if job.job.job_id == Some(4));
    assert_eq!(copy(&kafka, "whole.lab", "lossy.lab", is_job_4), 1);
    let _server = lossy.serve();
    assert_has(&close(&lossy, 31).err, "[job-missing] lab: 1 finding of job-missing, about job 4.");
    let spool = whole.ledger.path("spool");
    output_of(lossy.agent("prove 2025-03-14 --resend 4 --spool").arg(spool));
    settles_at(Vec::<String>::new(), || lossy.ledger.findings());
    assert_has(&close(&lossy, 31).succeeded(), &closed);

    // This collector never gets job 2, though the proof's narrower queries do.
    let (blind, sacct) = (host(&kafka, &lab, "blind"), lab.path("bin/sacct"));
    fs::rename(&sacct, lab.path("bin/real-sacct")).unwrap();
    let filter = r#"#!/bin/bash
        [[ $* == *JobName* ]] || exec "${0%/*}/real-sacct" "$@"
        "${0%/*}/real-sacct" "$@" | sed '/^2[^0-9]/d'"#;
    fs::write(&sacct, filter).unwrap();
    fs::set_permissions(&sacct, fs::Permissions::from_mode(0o755)).unwrap();
    let _server = blind.serve();
    output_of(&mut blind.agent("poll --once"));
    output_of(&mut blind.agent("prove 2025-03"));
    settles_at(["lab 4"], || blind.runs());
    assert_has(&close(&blind, 31).err, "[job-missing] lab: 1 finding of job-missing, about job 2.");
    // Once it can, the agent fetches the job unasked: it knows that it never sent it.
    fs::rename(lab.path("bin/real-sacct"), &sacct).unwrap();
    output_of(&mut blind.agent("prove 2025-03-14"));
    settles_at(Vec::<String>::new(), || blind.ledger.findings());
    assert_has(&close(&blind, 31).succeeded(), &closed);
}

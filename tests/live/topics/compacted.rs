//! Neither end uses a compacted topic.

use std::fs;
use std::os::unix::fs::symlink;

use sledger_daemon::config;
use sledger_events::{Body, Event, Heartbeat, Source};
use sledger_kafka::{PublishError, Publisher};

use super::{completion, gaps};
use crate::daemon::{Daemon, settles_at};
use crate::kafka::Kafka;
use crate::pipeline::Host;
use crate::support::{Ran, assert_has, jobs};

/// Runs the command that a refusal suggests, as it is written.
fn mend(kafka: &Kafka, refusal: &str) {
    let start = format!("`kafka-configs.sh --bootstrap-server {} ", kafka.brokers());
    let (_, command) = refusal.split_once(&start).expect(refusal);
    kafka.configure(command.split('`').next().unwrap());
}

#[test]
fn a_compacted_topic_is_refused_until_it_is_mended() {
    let kafka = Kafka::start_with(1, &["log.cleanup.policy=compact,delete"]);
    kafka.create("sledger.west", 2);
    kafka.send("sledger.west", &[1, 2].map(|id| ("k", completion("west", id))));
    // While Slurm's commands fail, a polling agent only sends its spool.
    let host = Host::new(&kafka.brokers(), "[collect]\nslurm_bin = './down'");
    fs::create_dir(host.ledger.path("down")).unwrap();
    for name in ["sacct", "sacctmgr", "scontrol"] {
        symlink("/bin/false", host.ledger.path("down").join(name)).unwrap();
    }
    let refuses = |server: &Daemon, topic: &str| {
        let (status, reason) = server.get("/healthz");
        status == 503 && reason.contains(&format!("the topic {topic} is refused"))
    };

    // west is compacted by the brokers' default. The agent makes east itself, with another policy.
    let server = host.serve();
    host.ledger.write("west", jobs(3..4));
    let once = Ran::from(host.agent("publish west --cluster west --spool spool").output().unwrap());
    host.publish("east", &jobs(1..5));

    assert_eq!(once.status, 1, "{}", once.err);
    assert_has(&once.err, "cleanup.policy=compact,delete");
    settles_at(true, || refuses(&server, "sledger.west"));
    settles_at(["east 4"], || host.runs());
    assert_has(&gaps(&host).concat(), "was found compacted after 0 of its offsets");

    // After a restart, east is altered under the server and under a publisher. It was all read.
    server.stop();
    let server = host.serve();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let settings = config::Kafka { brokers: Some(kafka.brokers()), ..config::Kafka::default() };
    let mut publisher = Publisher::new(&settings).unwrap();
    let body = Body::Heartbeat(Heartbeat { job_ids: Vec::new() });
    let beat =
        [Event { cluster: "east".into(), source: Source::Sacct, as_of: Some(1 << 30), body }];
    runtime.block_on(publisher.publish(&beat)).unwrap();
    settles_at(true, || server.get("/metrics").1.contains("sledger_events_total 1\n"));
    kafka.configure("--alter --topic sledger.east --add-config cleanup.policy=compact");

    settles_at(true, || refuses(&server, "sledger.east"));
    let refusal = runtime.block_on(publisher.publish(&beat)).unwrap_err();
    assert!(matches!(refusal, PublishError::Compacted(_)), "{refusal}");

    // A daemon waits, and what the failed command left in the spool is still there.
    let mut agent = Daemon::start(&mut host.agent("poll --spool spool"));
    agent.awaits("Events wait in the spool");
    mend(&kafka, &once.err);
    settles_at(["east 4", "west 3"], || host.runs());
    mend(&kafka, &refusal.to_string());

    settles_at(200, || server.get("/healthz").0);
    let gaps = gaps(&host);
    assert!(matches!(&gaps[..], [only] if only.contains("sledger.west")), "{gaps:?}");
}

//! What can happen to a topic, on a real broker.

mod compacted;
mod cut;

use std::fs;

use crate::daemon::{Daemon, settles_at};
use crate::in_repository;
use crate::kafka::{Kafka, output_of};
use crate::pipeline::Host;
use crate::support::{Ran, assert_has, jobs};

/// A record of one CPU-hour, with the keys of Slurm's jobcomp/kafka.
fn completion(cluster: &str, id: u32) -> String {
    let (start, end) = ("2025-03-01T00:00:00", "2025-03-01T01:00:00");
    let record = serde_json::json!({
        "jobid": id, "cluster": cluster, "username": "ana", "account": "physics", "state": "COMPLETED",
        "@submit": start, "@start": start, "@end": end, "elapsed": 3600, "total_cpus": 1,
    });
    record.to_string()
}

fn gaps(host: &Host) -> Vec<String> {
    host.ledger.sql("SELECT message FROM findings WHERE kind = 'stream-gap'")
}

#[test]
fn the_example_producer_gets_its_job_in() {
    let kafka = Kafka::start(1);
    kafka.create("sledger.west", 3);
    let host = Host::new(&kafka.brokers(), "");
    let _server = host.serve();

    for _ in 0..2 {
        output_of(host.ledger.program("python3").args([
            &in_repository("examples/producer.py"),
            &kafka.brokers(),
            "west",
        ]));
    }

    settles_at(true, || host.ok("status").contains("Server: 2 events"));
    assert_eq!(
        host.ledger.sql("SELECT cluster, job, user_name, gpus FROM jobs"),
        ["west,4242,ana,2"]
    );
    assert_eq!(host.ledger.seconds("gres/gpu"), 2 * 7200);
}

#[test]
fn small_events_pass_a_limit_that_their_batch_does_not() {
    let kafka = Kafka::start(1);
    kafka.tool(
        "TopicCommand --create --topic sledger.west --partitions 1 --config max.message.bytes=1000",
    );
    let host = Host::new(&kafka.brokers(), "");
    let _server = host.serve();

    host.publish("west", &jobs(1..501));

    settles_at(["west 500"], || host.runs());
}

#[test]
fn a_transactions_marker_is_no_lag_and_a_deleted_topic_is_a_finding() {
    let kafka = Kafka::start(1);
    kafka.create("sledger.west", 1);
    let host = Host::new(&kafka.brokers(), "");
    let server = host.serve();
    let script = "import sys, confluent_kafka as k
p = k.Producer({'bootstrap.servers': sys.argv[1], 'transactional.id': 't'})
p.init_transactions(); p.begin_transaction(); p.produce('sledger.west', sys.argv[2]); p.commit_transaction()";

    output_of(host.ledger.program("python3").args([
        "-c",
        script,
        &kafka.brokers(),
        &completion("west", 1),
    ]));

    // The message has offset 0 and the marker 1, so the next is 2.
    let partition = || host.ledger.rows("status --partitions").concat();
    settles_at(true, || partition().starts_with("sledger.west,0,2,"));
    assert_has(&server.get("/metrics").1, "partition=\"0\"} 0\n");
    assert_eq!(host.runs(), ["west 1"]);
    kafka.tool("TopicCommand --delete --topic sledger.west");
    settles_at(["stream-gap"], || host.ledger.findings());
}

#[test]
fn a_bad_message_stalls_nothing_and_can_be_retried() {
    let kafka = Kafka::start(1);
    kafka.create("ended", 1);
    let bound_to = |clusters| {
        format!(
            "[server]\ngroup = 'books'\n[[server.topic]]\nname = 'ended'\nclusters = {clusters}"
        )
    };
    let host = Host::new(&kafka.brokers(), &bound_to("['west']"));
    let server = host.serve();

    kafka.send(
        "ended",
        &["nonsense".into(), completion("east", 1), completion("west", 2)].map(|text| ("k", text)),
    );

    settles_at(["west 1"], || host.runs());
    let held = host
        .ledger
        .sql("SELECT topic, partition, \"offset\", reason[:20] FROM quarantine ORDER BY ALL");
    assert_eq!(
        held,
        ["ended,0,0,\"it is not Avro, as a\"", "ended,0,1,\"it speaks for \"\"east\"\"\""]
    );
    let (_, metrics) = server.get("/metrics");
    assert_has(&metrics, "sledger_quarantined_messages{topic=\"ended\"} 2\n");
    assert_has(&metrics, "sledger_lag_messages{topic=\"ended\",partition=\"0\"} 0\n");
    settles_at(true, || {
        let lag = kafka.tool("consumer.group.ConsumerGroupCommand --describe --group books");
        lag.split_whitespace().collect::<Vec<_>>().join(" ").contains("books ended 0 3 3 0")
    });

    server.stop();
    assert_has(&host.ledger.fails(1, "quarantine retry"), "Start `sledger serve`");
    host.configure(&kafka.brokers(), &bound_to("['west', 'east']"));
    let _server = host.serve();
    assert_has(&host.ok("quarantine retry"), " 1 still in quarantine");
    assert_eq!(host.runs(), ["east 1", "west 1"]);
    assert_eq!(host.ok("quarantine discard"), "1 message discarded.\n");
    host.ok("replay");
    assert_eq!(host.ledger.rows("quarantine list"), [""; 0]);
    assert_eq!(host.ledger.seconds("cpu"), 2 * 3600);
}

#[test]
fn new_partitions_are_read_and_what_kafka_lost_is_reported() {
    let (kafka, topic) = (Kafka::start(1), "sledger.west");
    kafka.create(topic, 1);
    let host = Host::new(&kafka.brokers(), "");
    let gaps = || gaps(&host).concat();
    let server = host.serve();
    host.publish("west", &jobs(1..11));
    settles_at(["west 10"], || host.runs());

    server.stop();
    host.publish("west", &jobs(11..21));
    kafka.delete_before(topic, 0, 14);
    let mut server = host.serve();
    server.awaits("Kafka deleted offsets 10 to 13 of sledger.west, partition 0");
    settles_at(["west 16"], || host.runs());
    assert_has(&gaps(), "offsets 10 to 13");

    kafka.tool(&format!("TopicCommand --alter --topic {topic} --partitions 3"));
    host.publish("west", &jobs(21..51));
    settles_at(["west 46"], || host.runs());
    settles_at(3, || host.ledger.rows("status --partitions").len());

    // While it runs, and again while it does not, with more in the new topic than was read of the old.
    kafka.tool(&format!("TopicCommand --delete --topic {topic}"));
    kafka.create(topic, 1);
    host.publish("west", &jobs(101..201));
    settles_at(["west 146"], || host.runs());
    server.stop();
    kafka.tool(&format!("TopicCommand --delete --topic {topic}"));
    kafka.create(topic, 1);
    host.publish("west", &jobs(201..401));
    let _server = host.serve();
    settles_at(["west 346"], || host.runs());
    assert_eq!(gaps().matches("created anew").count(), 2);
    host.ledger.assert_equals_replay();
}

#[test]
fn a_full_spool_waits_and_drops_nothing() {
    let kafka = Kafka::start(1);
    let host = Host::new(&kafka.brokers(), "[agent]\nspool_limit_kib = 1");
    host.ledger.write("first", jobs(1..1001));
    host.ledger.write("second", jobs(1001..2001));
    let server = host.serve();
    kafka.lab("kill");

    let mut agent =
        Daemon::start(&mut host.agent("publish first second --cluster west --spool spool"));

    agent.awaits("it is full");
    assert!(!agent.log().contains("second: read"));
    settles_at(503, || server.get("/healthz").0);
    kafka.lab("start");
    assert_eq!(agent.wait(), Some(0));
    settles_at(["west 2000"], || host.runs());
    settles_at(200, || server.get("/healthz").0);
}

#[test]
fn the_documented_acls_let_each_agent_speak_for_its_cluster_alone() {
    let kafka = Kafka::start(1);
    let page = fs::read_to_string(in_repository("docs/deploying.md")).unwrap();
    let grants: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("acls ")).collect();
    assert_eq!(grants.len(), 3);
    // east may not see its topic's settings, which is no reason to stop.
    let east_grant = grants[0].replace("west", "east").replace(" --operation DescribeConfigs", "");
    for grant in grants.into_iter().chain([&*east_grant]) {
        kafka.tool(&format!("AclCommand {grant}"));
    }
    let host = |user: &str, password: &str, more: &str| {
        let settings = format!(
            "[kafka.settings]\nsecurity.protocol = 'SASL_PLAINTEXT'\nsasl.mechanism = 'PLAIN'\n\
             sasl.username = '{user}'\nsasl.password = '{password}'\ndebug = 'all'\n[log]\nlevel = 'debug'\n{more}"
        );
        Host::new(&kafka.guarded_broker(), &settings)
    };
    let (west, all) = (host("west", "west-secret", ""), host("server", "server-secret", ""));
    let only_east = host("server", "server-secret", "[server]\nclusters = ['east']");
    let stranger = host("server", "wrong-secret", "");
    let servers = [&all, &only_east, &stranger].map(Host::serve);

    west.publish("west", &jobs(1..3));
    let east = host("east", "east-secret", "");
    east.ledger.write("dump", jobs(1..4));
    let warned = Ran::from(east.agent("publish dump --cluster east").output().unwrap());
    assert_eq!(warned.status, 0);
    assert_has(&warned.err, "--operation DescribeConfigs --topic sledger.east");
    let mut impostor = Daemon::start(&mut west.agent("publish dump --cluster east"));

    impostor.awaits("Events wait in the spool");
    settles_at(["east 3", "west 2"], || all.runs());
    settles_at(["east 3"], || only_east.runs());
    settles_at(true, || stranger.ok("status").contains("Invalid username or password"));
    settles_at(true, || {
        kafka.tool("consumer.group.ConsumerGroupCommand --list").contains("sledger-")
    });
    assert!(!servers[0].log().contains("is not allowed to see the cleanup.policy"));
    let said = [impostor.log(), stranger.ok("status"), servers.map(|server| server.log()).concat()]
        .concat();
    assert!(!said.contains("-secret"));
}

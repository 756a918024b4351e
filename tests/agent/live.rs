//! What the agent writes, as Kafka's own Java tools see it.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../live/kafka.rs"]
mod kafka;

use std::collections::BTreeSet;
use std::process::Command;

use kafka::Kafka;

#[test]
fn each_job_goes_to_the_partition_that_java_would_choose() {
    let kafka = Kafka::start(1);
    let dump = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/fixtures/captures/26.05.5/sacct-by-id.txt"
    );
    let mut agent = Command::new(env!("CARGO_BIN_EXE_sledger-agent"));
    assert!(agent.args(["publish", dump, "--kafka", &kafka.brokers()]).status().unwrap().success());
    let placed = |topic: &str, count: usize| -> BTreeSet<String> {
        let shown = "--property print.partition=true --property print.key=true --property print.value=false";
        let printed = kafka.tool(&format!("consumer.ConsoleConsumer --topic {topic} --from-beginning --max-messages {count} --timeout-ms 60000 {shown}"));
        printed.lines().filter(|line| line.starts_with("Partition:")).map(str::to_owned).collect()
    };

    // The capture has 44 runs and 107 steps.
    let ours = placed("sledger.lab", 151);

    kafka.create("java", 6);
    let keys: Vec<&str> = ours.iter().map(|line| line.split_once('\t').unwrap().1).collect();
    kafka.send("java", &keys.iter().map(|key| (*key, "-")).collect::<Vec<_>>());
    assert!(keys.contains(&"lab/40") && keys.len() > 40, "{keys:?}");
    assert_eq!(placed("java", keys.len()), ours);
}

//! What an agent cannot send reaches the ledger as a finding, and costs no more than it must.

use crate::daemon::settles_at;
use crate::kafka::Kafka;
use crate::pipeline::Host;
use crate::support::{Ran, assert_has};

#[test]
fn a_long_text_an_unreadable_row_and_a_damaged_spool_are_accounted_for() {
    let kafka = Kafka::start_with(1, &["message.max.bytes=20000"]);
    let host = Host::new(&kafka.brokers(), "");
    let mut random = fastrand::Rng::with_seed(1);
    let incompressible: String = (0..60_000).map(|_| random.alphanumeric()).collect();
    let hour = "2025-03-01T00:00:00|2025-03-01T01:00:00";
    host.ledger.write(
        "dump",
        format!(
            "JobID|Start|End|NCPUS|Comment\n1|{hour}|4|{incompressible}\n2|2025-03-|x|4|\n3|{hour}|2|short\n"
        ),
    );
    host.ledger.write("spool/lab.json", "{}");
    host.ledger.write("spool/0000000000000000.events", "not what the agent wrote");

    let mut publish = host.agent("publish dump --cluster lab --spool spool");
    assert_eq!(Ran::from(publish.output().unwrap()).status, 3);

    let _server = host.serve();
    let jobs = "SELECT job, cpus * elapsed_s, other_fields['Comment'] FROM jobs ORDER BY job";
    settles_at(["1,14400,", "3,7200,short"], || host.ledger.sql(jobs));
    let causes = "SELECT cause FROM findings WHERE kind = 'row-set-aside' ORDER BY cause";
    settles_at(["not-spooled", "unreadable-row"], || host.ledger.sql(causes));
    assert_has(&host.ok("findings"), "dump, line 3");
    assert_has(&host.ledger.fails(1, "close 2025-03"), "[row-set-aside] lab: 1 finding");
}

#[test]
fn publish_drops_the_fields_that_the_site_does_not_keep() {
    let kafka = Kafka::start(1);
    let publisher = Host::new(&kafka.brokers(), "[collect]\ndrop_fields = ['SubmitLine']\n");
    let host = Host::new(&kafka.brokers(), "");

    publisher.publish("lab", "JobID|SubmitLine|WorkDir\n1|sbatch hunter2|/home/ana\n");

    let _server = host.serve();
    settles_at(["lab 1"], || host.runs());
    assert_eq!(host.ok("sacct -nP -j 1 -o SubmitLine,WorkDir"), "|/home/ana\n");
}

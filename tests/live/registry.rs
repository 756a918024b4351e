//! Confluent's framing. The registry is a stand-in; Confluent's own client speaks to it too.

use std::net::TcpListener;

use crate::daemon::{Daemon, settles_at};
use crate::in_repository;
use crate::kafka::{Kafka, output_of};
use crate::pipeline::Host;
use crate::support::jobs;

#[test]
fn framed_messages_pass_both_ways_and_wait_out_the_registrys_absence() {
    let kafka = Kafka::start(1);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let url = format!("http://127.0.0.1:{port}/base");
    let host = Host::new(
        &kafka.brokers(),
        &format!("[kafka.registry]\nurl = '{url}'\nuser = 'ana'\npassword = 'secret'"),
    );
    let python = |words: &[&str]| {
        let mut command = host.ledger.program("python3");
        command.arg(in_repository("tests/live/registry.py")).args(words);
        command
    };
    let mut registry = Daemon::start(&mut python(&["serve", &port]));
    registry.awaits("ready");

    host.publish("west", &jobs(7..8));
    let copied = output_of(&mut python(&["copy", &url, &kafka.brokers(), "sledger.west"]));

    assert_eq!(copied, "west/7: job 7 of ana\n");
    registry.kill();
    let mut server = host.serve();
    server.awaits("the schema registry failed");
    assert_eq!(host.ledger.rows("quarantine list"), [""; 0]);
    let _registry = Daemon::start(&mut python(&["serve", &port]));
    settles_at(["7", "8"], || host.ledger.sql("SELECT job FROM jobs ORDER BY ALL"));
    settles_at(200, || server.get("/healthz").0);
}

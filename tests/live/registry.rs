//! Confluent's framing. The registry is a stand-in; Confluent's own client speaks to it too.

use std::net::TcpListener;

use crate::daemon::{Daemon, settles_at};
use crate::in_repository;
use crate::kafka::{Kafka, output_of};
use crate::pipeline::Host;
use crate::support::{jobs, words};

#[test]
fn framed_messages_pass_both_ways_and_wait_out_every_failure_of_the_registry() {
    let kafka = Kafka::start(1);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let url = format!("https://127.0.0.1:{port}/base");
    let sound = format!(
        "[kafka.registry]\nurl = '{url}'\nuser = 'ana'\npassword = 'hunter2'\nca_file = 'cert.pem'"
    );
    let host = Host::new(&kafka.brokers(), &sound);
    output_of(host.ledger.program("openssl").args(words(
        "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=registry -addext subjectAltName=IP:127.0.0.1",
    )));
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
    let waits_with = |config: &str, advice: &str| {
        host.configure(&kafka.brokers(), config);
        let server = host.serve();
        let held = || host.ledger.rows("quarantine list");
        settles_at(true, || server.get("/healthz").0 == 503 || !held().is_empty());
        assert_eq!(held(), [""; 0], "{config}");
        settles_at(true, || server.get("/healthz").1.contains(advice));
        assert!(!(server.log() + &server.get("/healthz").1).contains("hunter"), "{config}");
        server
    };
    for (right, wrong, advice) in [
        ("/base", "/elsewhere", "status 404 and error_code 404. Check kafka.registry.url"),
        ("hunter2", "hunter3", "Check kafka.registry.user and password"),
        ("/base", "/html", "not a registry's JSON"),
        ("ca_file", "#", "kafka.registry.ca_file"),
        ("https://", "https://ana:hunter2 @", "not a valid address"),
    ] {
        waits_with(&sound.replace(right, wrong), advice).stop();
    }
    registry.kill();
    let server = waits_with(&sound, "Check that it is running");
    let _registry = Daemon::start(&mut python(&["serve", &port]));

    settles_at(["7", "8"], || host.ledger.sql("SELECT job FROM jobs ORDER BY ALL"));
    settles_at(["the registry has no schema 1"], || {
        host.ledger.sql("SELECT reason FROM quarantine")
    });
    settles_at(200, || server.get("/healthz").0);
}

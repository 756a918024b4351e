//! What the agent does before it reaches Kafka.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
#[path = "../e2e/daemon.rs"]
mod daemon;
mod tap;

use std::fs;
use std::net::TcpListener;
use std::process::Command;

const AGENT: &str = env!("CARGO_BIN_EXE_sledger-agent");

#[test]
fn it_has_no_duckdb() {
    let binary = fs::read(AGENT).unwrap();

    assert!(!binary.windows(11).any(|bytes| bytes == b"duckdb_open"));
}

#[test]
fn a_wrong_setting_is_named_and_its_value_is_not() {
    let (dir, nobody) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    for (line, message) in [
        ("sasl.pasword = 'hunter2'", "No such configuration property: \"sasl.pasword\""),
        ("acks = 'hunter2'", "kafka.settings cannot change acks"),
        ("[agent]\nspol = 'hunter2'", "line 3: unknown field `spol`"),
    ] {
        fs::write(dir.path().join("sledger.toml"), format!("[kafka.settings]\n{line}")).unwrap();
        let mut agent = Command::new(AGENT);
        agent.args(["poll", "--spool", "spool", "--config", "sledger.toml", "--kafka"]);

        let output =
            agent.arg(nobody.local_addr().unwrap().to_string()).current_dir(&dir).output().unwrap();

        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(said.contains(message) && !said.contains("hunter2"), "{said}");
    }
}

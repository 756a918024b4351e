//! Tests against other people's software and data. Each fails if what it needs is missing.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod analysts;
mod awkward;
mod backfill;
mod baseline;
mod budgets;
mod chaos;
mod collector;
#[allow(dead_code)]
#[path = "../e2e/daemon.rs"]
mod daemon;
mod differential;
mod erasing;
mod fairshare;
mod faults;
mod installed;
mod kafka;
mod lab;
mod mariadb;
mod pipeline;
mod portal;
mod postgres;
mod proof;
mod public;
mod registry;
mod roles;
mod set_aside;
mod site;
mod slurmdbd;
#[allow(dead_code)]
#[path = "../e2e/support.rs"]
mod support;
mod tap;
mod topics;
mod windows;
mod workload;

use serde_json::Value;
use support::{Ledger, Ran};

pub fn in_repository(path: &str) -> String {
    format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn fastavro_reads_the_journal() {
    let ledger = Ledger::new();
    ledger.import_fixtures("cases/hashed-gres-name", &["jobs.psv", "slurm.conf"], "");
    ledger.ok("correct refund 4298 --reason 'größe'");

    let arguments = [
        in_repository("tests/live/read_journal.py"),
        "ledger/journal".into(),
        in_repository("schemas"),
    ];
    let lines = Ran::from(ledger.program("python3").args(arguments).output().unwrap()).succeeded();

    let bodies: Vec<Value> = lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["content"]["body"].clone())
        .collect();
    let gres: Vec<&str> =
        bodies.iter().filter_map(|body| body["execution"]["alloc_gres"].as_str()).collect();
    assert_eq!(gres, ["7696487:1", "7696487:2", "gpu:1"]);
    let correction = bodies.last().unwrap();
    assert_eq!(
        (&correction["reason"], &correction["action"]["runs"][0]["job"]["job_id"]),
        (&"größe".into(), &4298.into())
    );
}

//! Tests against other people's software and data. Each fails if what it needs is missing.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod baseline;
mod differential;
mod slurmdbd;
#[allow(dead_code)]
#[path = "../e2e/support.rs"]
mod support;

use std::fs;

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

/// The log and the figures are from Open XDMoD's reference data (github.com/ubccr/xdmod).
#[test]
fn a_real_sites_log_gives_open_xdmods_published_figures() {
    const FIELDS: &str = "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,\
        elapsed,exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname";
    let public = std::env::var("SLEDGER_PUBLIC_DIR")
        .expect("SLEDGER_PUBLIC_DIR names the folder with xdmod/phillips.log");
    let log = fs::canonicalize(format!("{public}/xdmod/phillips.log")).unwrap();
    let ledger = Ledger::new();
    ledger.ok(&format!("import '{}' --timezone UTC --fields {FIELDS}", log.display()));

    let table = ledger.ok("report usage --from 2016-12-22 --to 2017-01-02");

    let hours: Vec<&str> =
        table.lines().last().unwrap().split_whitespace().skip(1).take(3).collect();
    assert_eq!(hours, ["11767.9883", "1344.8686", "506.9128"]);
    assert!(ledger.findings().is_empty());
}

//! One absurd row costs only itself.

use sledger_billing::{Doubt, Quantity};

use super::text;
use crate::asking::{statement, totals, usage};
use crate::support::{HEADER, Ledger, assert_has, job, on_cluster};

#[test]
fn a_job_of_the_far_future_or_from_before_slurm_is_rejected() {
    let ledger = Ledger::new();
    for (year, reason) in [("2100", "it speaks of the future"), ("1971", "before Slurm existed")] {
        let reply = ledger.offer(text("far-dates/jobs.psv").replace("2100", year));

        assert_has(&reply.why_rejected(), reason);
        assert_eq!(ledger.sql("SELECT count(*) FROM jobs"), ["0"]);
    }
}

#[test]
fn each_kind_of_file_goes_through_the_same_gate() {
    let ledger = Ledger::new();
    for file in [
        "jobcomp-cluster-unknown/job.txt",
        "jobcomp-cluster-unknown/jobcomp.log",
        "rejected-rows-close/jobs.txt",
    ] {
        let reply = ledger.offer(text(file).replace("2025", "2100"));

        assert_eq!(reply.counts().jobs, 0);
        assert_has(&reply.why_rejected(), "it speaks of the future");
    }
}

#[test]
fn an_absurd_amount_is_a_finding_and_fails_no_statement() {
    let ledger = Ledger::new();
    let rows = [
        job("1", 0..1, "n1", "cpu=1,mem=200000000000000"),
        job("2", 0..1, "n[1-4000000000]", "cpu=1,mem=1G"),
    ];
    ledger.add_with(HEADER.to_owned() + &rows.concat(), on_cluster("c"));
    ledger.set_price("mem=1");

    let statement = ledger.ask(&totals("2025-03"));

    assert_eq!(ledger.findings(), ["impossible-value 1", "impossible-value 2"]);
    assert_eq!(statement.runs_without(Quantity::Memory), 1);
    assert_has(&statement.tables[0], "c,physics,1.000000,");
}

#[test]
fn the_largest_possible_amount_at_a_high_price_is_a_doubt_and_fails_no_statement() {
    let ledger = Ledger::new();
    let row = job("1", 0..23, "n1", "cpu=1,gres/bytes=1000000000000000");
    ledger.add_with(HEADER.to_owned() + &row, on_cluster("c"));
    ledger.set_price("gres/bytes=1000");

    let doubts = ledger.close_march().obstacles();

    let month = "2025-03".parse().unwrap();
    let unpriced = Doubt::Unpriced { month, tres: "gres/bytes".into(), runs: 1, job: "1".into() };
    assert!(doubts.contains(&unpriced), "{doubts:?}");
    ledger.ok(&statement("2025-03"));
    ledger.ok(&usage());
    ledger.sql("FROM usage_monthly");
}

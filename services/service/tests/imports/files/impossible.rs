//! One absurd row costs only itself.

use super::text;
use crate::support::{HEADER, Ledger, assert_has, job};

#[test]
fn a_job_of_the_far_future_or_from_before_slurm_is_rejected() {
    for (year, reason) in [("2100", "it speaks of the future"), ("1971", "before Slurm existed")] {
        let ledger = Ledger::new();

        let ran = ledger.pipe("import -", text("far-dates/jobs.psv").replace("2100", year));

        assert_eq!(ran.status, 3, "{ran:?}");
        assert_has(&ran.err, reason);
        assert_eq!(ledger.sql("SELECT count(*) FROM jobs"), ["0"]);
    }
}

#[test]
fn each_kind_of_file_goes_through_the_same_gate() {
    for file in [
        "jobcomp-cluster-unknown/job.txt",
        "jobcomp-cluster-unknown/jobcomp.log",
        "rejected-rows-close/jobs.txt",
    ] {
        let ran = Ledger::new().pipe("import -", text(file).replace("2025", "2100"));

        assert_has(&ran.out, "0 jobs");
        assert_has(&ran.err, "it speaks of the future");
    }
}

#[test]
fn an_absurd_amount_is_a_finding_and_fails_no_statement() {
    let ledger = Ledger::new();
    let rows = [
        job("1", 0..1, "n1", "cpu=1,mem=200000000000000"),
        job("2", 0..1, "n[1-4000000000]", "cpu=1,mem=1G"),
    ];
    ledger.pipe("import - --cluster c", HEADER.to_owned() + &rows.concat()).succeeded();
    ledger.ok("rate set mem=1 --from 2025-01-01 --reason list");

    let statement = ledger.run("statement 2025-03 --totals --format csv");

    assert_eq!(ledger.findings(), ["impossible-value 1", "impossible-value 2"]);
    assert_has(&statement.err, "no record has the memory of 1 run");
    assert_has(&statement.succeeded(), "c,physics,1.000000,");
}

#[test]
fn the_largest_possible_amount_at_a_high_price_is_a_doubt_and_fails_no_statement() {
    let ledger = Ledger::new();
    let row = job("1", 0..23, "n1", "cpu=1,gres/bytes=1000000000000000");
    ledger.pipe("import - --cluster c", HEADER.to_owned() + &row).succeeded();
    ledger.ok("rate set gres/bytes=1000 --from 2025-01-01 --reason list");

    assert_has(&ledger.close_march().err, "gres/bytes holds for 1 run, such as 1");
    for line in ["statement 2025-03", "report usage", "sql 'FROM usage_monthly'"] {
        ledger.ok(line);
    }
}

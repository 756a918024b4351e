//! `sledger import`: what only the binary does.

use crate::support::{HEADER, Ledger, assert_has, job, jobs};

#[test]
fn each_source_has_a_line_of_counts_and_several_have_a_sum() {
    let ledger = Ledger::new();
    let dump = jobs(1..3) + &job("1.batch", 0..1, "n1", "cpu=1");
    let overlapping = dump.clone() + &job("3", 0..1, "n1", "cpu=1").repeat(2);

    assert_eq!(
        ledger.import(&dump),
        "Import 1, -: 2 jobs, 1 step; 3 new, 0 already known, 0 rejected\n"
    );
    assert_eq!(
        ledger.import(&overlapping),
        "Import 2, -: 4 jobs, 1 step; 1 new, 4 already known, 0 rejected\n"
    );

    ledger.write("one.txt", jobs(3..4));
    ledger.write("two.txt", jobs(4..6));
    assert_eq!(
        ledger.ok("import one.txt two.txt"),
        "Import 3, one.txt: 1 job, 0 steps; 0 new, 1 already known, 0 rejected\n\
         Import 4, two.txt: 2 jobs, 0 steps; 2 new, 0 already known, 0 rejected\n\
         In all: 3 jobs, 0 steps; 2 new, 1 already known, 0 rejected\n"
    );
}

#[test]
fn each_option_says_how_to_read_the_files() {
    let ledger = Ledger::new();
    let options = "--cluster west --fields jobid,start,end,ncpus --delimiter @@ \
        --timezone Asia/Tokyo --time-format '%d.%m.%Y %H:%M:%S'";

    let row = "1@@02.03.2025 09:00:00@@02.03.2025 10:00:00@@4\n";
    ledger.pipe(&format!("import - {options}"), row).succeeded();
    ledger.pipe("import - --valid-from 2025-02-01", "Name|UsageFactor\nhigh|2\n").succeeded();

    assert_eq!(
        ledger.sql("SELECT jobs.cluster, job, started_at, cpus, valid_from FROM jobs, qos"),
        ["west,1,2025-03-02T00:00:00,4,2025-02-01T00:00:00"]
    );
}

#[test]
fn the_exit_status_tells_a_failure_from_a_wrong_request_and_from_rejected_rows() {
    let ledger = Ledger::new();
    assert_has(&ledger.fails(1, "import missing.txt"), "missing.txt");
    assert!(!ledger.path("ledger").exists());

    ledger.write("jobs.txt", jobs(1..2) + "4|cut short\n");
    let ran = ledger.run("import jobs.txt --cluster lab");
    assert_eq!(ran.status, 3, "{ran:?}");
    assert_has(&ran.out, "1 job, 0 steps; 1 new, 0 already known, 1 rejected");
    assert_has(&ran.err, "jobs.txt, line 3: it has 2 fields where 10 are expected");

    ledger.pipe("import -", "JobID|Cluster\n1|other\n").succeeded();
    assert_has(&ledger.fails(2, "import jobs.txt"), "--cluster: lab, other");
}

#[test]
fn what_a_dump_lacks_is_said_on_standard_error() {
    let ledger = Ledger::new();

    let import = ledger.pipe("import -", "JobID|Account|CPUTimeRAW\n1|lab|14400\n");
    let findings = ledger.run("findings");

    assert_has(&import.err, "1 job row had no times: their usage is in no month");
    assert_has(&findings.err, "billing-mismatch");
    assert_has(&findings.succeeded(), "No findings");
}

#[test]
fn the_largest_possible_amount_can_be_laid_out_in_a_table() {
    let row = job("1", 0..23, "n1", "cpu=1,gres/bytes=1000000000000000");
    let ledger = Ledger::with(&format!("{HEADER}{row}"));
    ledger.ok("rate set cpu=1 gres/bytes=1000 --from 2025-01-01 --reason list");

    for line in ["statement 2025-03", "report usage", "sql 'FROM usage_monthly'"] {
        ledger.ok(line);
    }
}

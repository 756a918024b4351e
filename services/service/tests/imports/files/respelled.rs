//! A dump that another program has rewritten gives what it gave before.

use sledger_billing::Code;

use super::text;
use crate::asking::{usage_in, with_fields};
use crate::support::{Ledger, assert_has, on_cluster};

const CLEAN: &str = "JobID|User|State|Start|End|Elapsed|NCPUS\n\
    100000|ann|COMPLETED|2025-03-03T10:00:00|2025-03-04T12:00:00|1-02:00:00|4\n\
    100001|bob|PENDING|Unknown|Unknown|00:00:00|\n";

#[test]
fn ids_that_pandas_wrote_as_floats_are_jobs_and_their_first_steps() {
    let ledger = Ledger::of_files(&["pandas-float-ids/jobs.csv"]);

    assert_eq!(ledger.usage("cpu_hours"), "12.0");
    assert_eq!(ledger.sql("SELECT job, step FROM steps ORDER BY job"), ["501,0", "502,0"]);
}

#[test]
fn float_ids_that_nothing_shows_to_be_jobs_are_a_doubt() {
    let ledger = Ledger::new();
    let dump =
        "JobID,State,Start,End,NCPUS\n501.0,COMPLETED,2025-03-03T10:00:00,2025-03-03T11:00:00,4\n";

    ledger.add_with(dump, on_cluster("c"));

    assert_eq!(ledger.close_march().doubts(), [Code::StepWithoutJob]);
}

#[test]
fn what_pandas_and_r_write_equals_the_clean_dump() {
    let pandas = ",JobID,User,State,Start,End,Elapsed,NCPUS\n\
        0,100000.0,ann,COMPLETED,2025-03-03 10:00:00,2025-03-04 12:00:00,1 days 02:00:00,4.0\n\
        1,100001.0,bob,PENDING,,,0 days 00:00:00,\n";
    let pandas_twice = pandas
        .replace(",JobID", ",Unnamed: 0,JobID")
        .replace("\n0,", "\n0,0,")
        .replace("\n1,", "\n1,1,");
    let write_csv = "\"\",\"JobID\",\"User\",\"State\",\"Start\",\"End\",\"Elapsed\",\"NCPUS\"\n\
        \"1\",1e+05,\"ann\",\"COMPLETED\",2025-03-03 10:00:00,2025-03-04 12:00:00,\"1-02:00:00\",4\n\
        \"2\",100001,\"bob\",\"PENDING\",NA,NA,\"00:00:00\",NA\n";
    let write_table = write_csv.replacen("\"\",", "", 1).replace(',', "\t");
    let expected = Ledger::with(CLEAN).contents();

    for dump in [pandas, &pandas_twice, write_csv, &write_table, &CLEAN.replace('\n', "\r")] {
        assert_eq!(Ledger::with(dump).contents(), expected, "{dump}");
    }
}

#[test]
fn columns_with_no_header_are_found_by_the_gaps_between_them() {
    let (ledger, dump) = (Ledger::new(), text("headerless-columns/jobs.txt"));

    let too_few = ledger.import_with(&dump, with_fields("JobID|Account|NCPUS|End|Elapsed"));
    ledger.add_with(&dump, with_fields("JobID|Account|NCPUS|End|Elapsed|State"));

    assert_has(&too_few.why_failed(), "6 columns of fixed width, and --fields names 5");
    assert_eq!(ledger.figure("cpu_hours", &usage_in(ledger.since("2025-03-01"))), "4.0");
}

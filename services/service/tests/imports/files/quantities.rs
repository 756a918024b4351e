//! A quantity is derived from whichever columns give it, or else is unknown, and never zero.

use super::text;
use crate::support::{Ledger, assert_has};

#[test]
fn a_start_follows_from_the_end_and_the_cpu_time() {
    let ledger = Ledger::of_files(&["no-start-column/jobs.psv"]);

    assert_eq!(ledger.usage("cpu_hours", "--from 2025-03-01 --to 2025-04-01"), "4.0");
    let story = ledger.ok("explain 1");
    assert_has(&story, "start          End, less the elapsed time");
    assert_has(&story, "elapsed time   CPUTime, divided by the CPUs");
    assert_has(&story, "memory         unknown");
    assert_has(&ledger.close_march().succeeded(), "5.000000");
}

#[test]
fn usage_with_no_dates_counts_where_no_period_is_asked_for_and_is_a_doubt_elsewhere() {
    for file in ["cputime-only/jobs.psv", "elapsed-without-dates/jobs.psv"] {
        let ledger = Ledger::of_files(&[file]);

        assert_eq!(ledger.usage("cpu_hours", ""), "4.0", "{file}");
        assert_eq!(
            [ledger.usage("month", "--by month"), ledger.usage("cpu_hours", "--by month")],
            ["", "4.0"]
        );
        assert_has(
            &ledger.run("report usage --from 2025-03-01").err,
            "no record has the times of 1 run",
        );
        assert_eq!(ledger.close_march().doubts(), ["unknown-usage"], "{file}");
    }
}

#[test]
fn a_completion_log_saved_as_a_table_is_read_by_its_own_names() {
    let ledger = Ledger::of_files(&["jobcomp-as-csv/jobs.csv", "jobcomp-as-csv/fewer.csv"]);

    assert_eq!(
        ledger.sql("SELECT job, user_name, cpus * elapsed_s FROM jobs ORDER BY job"),
        ["1,ann,14400", "2,ann,14400"]
    );
    assert_eq!(ledger.findings(), [""; 0]);
    assert_has(&ledger.close_march().succeeded(), "9.000000");
}

#[test]
fn a_job_that_ran_on_no_cpus_had_an_unknown_number() {
    let ledger = Ledger::of_files(&["ran-on-zero-cpus/jobs.psv"]);

    assert_eq!(ledger.sql("SELECT cpus IS NULL FROM jobs"), ["true"]);
    assert_eq!(ledger.usage("cpu_hours", ""), "");
    assert_eq!(ledger.findings(), ["impossible-value 1"]);
    assert_eq!(ledger.close_march().doubts(), ["unknown-usage"]);
}

#[test]
fn energy_is_read_from_its_rounded_column_and_billed() {
    let ledger = Ledger::of_files(&["energy-column/jobs.psv"]);
    ledger.ok("rate set energy=2 --from 2025-01-01 --reason list");

    // 36 MJ are 10 kWh. The other job's 0 is no measurement.
    assert_eq!(ledger.rows("report energy"), ["2,1,10.0"]);
    assert_has(&ledger.ok("close 2025-03 --dry-run"), "20.000000");
    assert_has(&ledger.run("statement 2025-04").err, "no record has the energy of 1 run");
}

#[test]
fn allocated_nodes_give_the_nodes_and_show_that_a_job_never_ran() {
    let ledger = Ledger::of_files(&["allocnodes-column/jobs.psv"]);

    assert_eq!([ledger.usage("jobs", ""), ledger.usage("node_hours", "")], ["1", "3.0"]);
    assert_eq!(ledger.rows("report waits"), ["1,0.0,0.0,0"]);
}

#[test]
fn cpu_time_used_comes_from_the_tres_where_its_own_column_is_zero() {
    let ledger = Ledger::of_files(&["totalcpu-zero/jobs.psv"]);

    // 6 hours, of 8.
    assert_eq!(ledger.sql("SELECT total_cpu_ms FROM jobs"), ["21600000"]);
    assert_has(&ledger.rows("report efficiency")[0], "1,1,0.75,");
}

#[test]
fn gpus_for_each_task_are_not_taken_for_the_total() {
    let ledger = Ledger::of_files(&["gres-per-task/jobs.psv", "gres-per-task/untracked.psv"]);

    assert_eq!(ledger.sql("SELECT job, gpus FROM jobs ORDER BY job"), ["1,4", "2,"]);
    assert_has(&ledger.run("report usage").err, "no record has the GPUs of 1 run");
}

#[test]
fn a_node_listing_shows_that_its_gpus_are_not_recorded() {
    let ledger = Ledger::of_files(&["node-listing-untracked/jobs.psv"]);
    let nodes = text("node-listing-untracked/nodes.txt");

    ledger.pipe("import - --valid-from 2025-01-01", &nodes).succeeded();
    assert_eq!(ledger.sql("SELECT gpus IS NULL FROM jobs"), ["true"]);
    assert_eq!(ledger.findings(), ["gres-untracked"]);

    let tracked = nodes.replace("billing=192", "billing=192,gres/gpu=8");
    ledger.pipe("import - --valid-from 2025-02-01", tracked).succeeded();
    assert_eq!(ledger.sql("SELECT gpus FROM jobs"), ["0"]);
}

#[test]
fn a_report_warns_of_what_a_statement_does() {
    let ledger = Ledger::of_files(&["runaway-in-usage/jobs.psv"]);
    let statement = ledger.run("statement 2025-01").err;
    let warning = statement.lines().find(|line| line.contains("runaway-job")).unwrap();

    assert_has(&ledger.run("report usage").err, warning);
    assert_has(&ledger.run("report usage --from 2025-01-01 --to 2025-02-01").err, warning);
}

#[test]
fn findings_say_which_checks_lacked_their_columns() {
    let ran = Ledger::of_files(&["cputime-only/jobs.psv"]).run("findings");

    assert_has(&ran.out, "No findings");
    assert_has(&ran.err, "billing-mismatch");
}

#[test]
fn a_step_of_no_length_does_not_overlap_the_one_that_follows_it() {
    let ledger = Ledger::new();
    ledger.import_file("zero-second-step/jobs.psv", "").succeeded();

    let story = ledger.ok("explain 7");

    assert_has(&story, "8 GPUs");
    assert!(!story.contains("10 GPUs"), "{story}");
}

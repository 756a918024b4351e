//! A quantity is derived from whichever columns give it, or else is unknown, and never zero.

use sledger_api::Warning;
use sledger_api::requests::{GroupFindings, RunReport};
use sledger_billing::{Code, Quantity};
use sledger_collector::saved::ReadOptions;
use sledger_normalizer::Kind;
use sledger_rollup::reports::{Dimension, ReportName};

use super::text;
use crate::asking::{no_options, report, statement, usage, usage_in};
use crate::support::{Ledger, assert_has};

#[test]
fn a_start_follows_from_the_end_and_the_cpu_time() {
    let ledger = Ledger::of_files(&["no-start-column/jobs.psv"]);

    let march = usage_in(ledger.period("2025-03-01", "2025-04-01"));
    assert_eq!(ledger.figure("cpu_hours", &march), "4.0");
    let story = ledger.explain("1");
    assert_has(&story, "start          End, less the elapsed time");
    assert_has(&story, "elapsed time   CPUTime, divided by the CPUs");
    assert_has(&story, "memory         unknown");
    assert_eq!(ledger.close_march().amount(), "5.000000");
}

#[test]
fn usage_with_no_dates_counts_where_no_period_is_asked_for_and_is_a_doubt_elsewhere() {
    let by_month = RunReport { by: vec![Dimension::Month], ..usage() };
    for file in ["cputime-only/jobs.psv", "elapsed-without-dates/jobs.psv"] {
        let ledger = Ledger::of_files(&[file]);

        assert_eq!(ledger.usage("cpu_hours"), "4.0", "{file}");
        assert_eq!(
            ["month", "cpu_hours"].map(|column| ledger.figure(column, &by_month)),
            ["", "4.0"]
        );
        let since_march = ledger.ask(&usage_in(ledger.since("2025-03-01")));
        assert_eq!(since_march.runs_without(Quantity::Times), 1);
        assert_eq!(ledger.close_march().doubts(), [Code::UnknownUsage], "{file}");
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
    assert_eq!(ledger.close_march().amount(), "9.000000");
}

#[test]
fn a_job_that_ran_on_no_cpus_had_an_unknown_number() {
    let ledger = Ledger::of_files(&["ran-on-zero-cpus/jobs.psv"]);

    assert_eq!(ledger.sql("SELECT cpus IS NULL FROM jobs"), ["true"]);
    assert_eq!(ledger.usage("cpu_hours"), "");
    assert_eq!(ledger.findings(), ["impossible-value 1"]);
    assert_eq!(ledger.close_march().doubts(), [Code::UnknownUsage]);
}

#[test]
fn energy_is_read_from_its_rounded_column_and_billed() {
    let ledger = Ledger::of_files(&["energy-column/jobs.psv"]);
    ledger.set_price("energy=2");

    // 36 MJ are 10 kWh. The other job's 0 is no measurement.
    assert_eq!(ledger.rows(&report(ReportName::Energy)), ["2,1,10.0,20.000000"]);
    assert_eq!(ledger.try_to_close("2025-03").amount(), "20.000000");
    assert_eq!(ledger.ask(&statement("2025-04")).runs_without(Quantity::Energy), 1);
}

#[test]
fn allocated_nodes_give_the_nodes_and_show_that_a_job_never_ran() {
    let ledger = Ledger::of_files(&["allocnodes-column/jobs.psv"]);

    assert_eq!([ledger.usage("jobs"), ledger.usage("node_hours")], ["1", "3.0"]);
    assert_eq!(ledger.rows(&report(ReportName::Waits)), ["1,0.0,0.0,0,0.0,1.0"]);
}

#[test]
fn cpu_time_used_comes_from_the_tres_where_its_own_column_is_zero() {
    let ledger = Ledger::of_files(&["totalcpu-zero/jobs.psv"]);

    // 6 hours, of 8.
    assert_eq!(ledger.sql("SELECT total_cpu_ms FROM jobs"), ["21600000"]);
    assert_has(&ledger.rows(&report(ReportName::Efficiency))[0], "1,1,0.75,");
}

#[test]
fn gpus_for_each_task_are_not_taken_for_the_total() {
    let ledger = Ledger::of_files(&["gres-per-task/jobs.psv", "gres-per-task/untracked.psv"]);

    assert_eq!(ledger.sql("SELECT job, gpus FROM jobs ORDER BY job"), ["1,4", "2,"]);
    assert_eq!(ledger.ask(&usage()).runs_without(Quantity::Gpus), 1);
}

#[test]
fn a_node_listing_shows_that_its_gpus_are_not_recorded() {
    let ledger = Ledger::of_files(&["node-listing-untracked/jobs.psv"]);
    let nodes = text("node-listing-untracked/nodes.txt");
    let since = |date: &str| ReadOptions { valid_from: Some(date.into()), ..no_options() };

    ledger.add_with(&nodes, since("2025-01-01"));
    assert_eq!(ledger.sql("SELECT gpus IS NULL FROM jobs"), ["true"]);
    assert_eq!(ledger.findings(), ["gres-untracked"]);

    let tracked = nodes.replace("billing=192", "billing=192,gres/gpu=8");
    ledger.add_with(tracked, since("2025-02-01"));
    assert_eq!(ledger.sql("SELECT gpus FROM jobs"), ["0"]);
}

#[test]
fn a_report_warns_of_what_a_statement_does() {
    let ledger = Ledger::of_files(&["runaway-in-usage/jobs.psv"]);
    let warnings = ledger.ask(&statement("2025-01")).warnings;
    let warning = warnings.iter().find(|it| it.kind() == "runaway-job").unwrap();

    for report in [usage(), usage_in(ledger.period("2025-01-01", "2025-02-01"))] {
        assert!(ledger.ask(&report).warnings.contains(warning), "{report:?}");
    }
}

#[test]
fn findings_say_which_checks_lacked_their_columns() {
    let reply = Ledger::of_files(&["cputime-only/jobs.psv"]).ask(&GroupFindings::default());

    let is_of_billing = |warning: &Warning| matches!(warning, Warning::NotChecked { findings, .. } if findings.contains(&Kind::BillingMismatch));
    assert!(reply.warnings.iter().any(is_of_billing), "{reply:?}");
    assert!(reply.answer().is_empty());
}

#[test]
fn a_step_of_no_length_does_not_overlap_the_one_that_follows_it() {
    let ledger = Ledger::new();
    ledger.add(text("zero-second-step/jobs.psv"));

    let story = ledger.explain("7");

    assert_has(&story, "8 GPUs");
    assert!(!story.contains("10 GPUs"), "{story}");
}

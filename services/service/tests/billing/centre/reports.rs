//! Filters, groupings, cost and comparisons.

use sledger_api::Error;
use sledger_api::requests::{RunReport, SetPrices};
use sledger_rollup::Earlier;
use sledger_rollup::reports::ReportFilter;
use sledger_rollup::reports::ReportName::*;

use super::*;
use crate::support::{EVENTS, assert_has, on_lab_since};

#[test]
fn a_change_splits_usage_at_its_instant_and_what_has_no_value_is_a_row() {
    let ledger = lab();
    ledger.ok(&account("science pi=ada department=Physics", "2025-01-01"));
    let change = id(&ledger.ok(&account("optics pi=bo", "2025-03-15T06:30:00Z")));
    ledger.ok(&attributes(Owner::User, "cy status=student name=Cy", "2025-03-20T05:00:00Z"));
    let usage = |by: &str| {
        ledger.columns(&ledger.in_march(report(Usage, by)), &format!("{by} jobs cpu_hours cost"))
    };

    assert_eq!(usage("pi"), ["ada 1 305 305", "bo 1 175 175", "- 1 100 100"]);
    assert_eq!(
        usage("department status"),
        ["Physics - 1 480 480", "- student 1 75 75", "- - 1 25 25"]
    );
    assert_eq!(
        usage("user.name quarter size"),
        ["Cy 2025-Q1 8 1 75 75", "- 2025-Q1 8 1 25 25", "- 2025-Q1 16 1 480 480"]
    );

    ledger.ok(&undo(&change));
    assert_eq!(usage("pi"), ["ada 1 480 480", "- 1 100 100"]);
    assert!(matches!(ledger.wrong(&report(Usage, "departement")), Error::UnknownDimension { .. }));
    ledger.assert_equals_replay();
}

#[test]
fn an_account_includes_those_that_were_below_it_at_the_time() {
    let ledger = lab();
    ledger
        .import_with(TREE.replace("optics||science", "optics||genomes"), on_lab_since("2025-03-15"))
        .answer();
    ledger.set_price(SetPrices {
        from: parsed("2025-03-14"),
        to: some("2025-03-15"),
        ..prices("cpu=2")
    });
    let of = |accounts: &[&str]| {
        let filter = ReportFilter {
            accounts: accounts.iter().map(|it| parsed(it)).collect(),
            ..Default::default()
        };
        ledger.columns(
            &ledger.in_march(RunReport { filter, ..report(Usage, "") }),
            "jobs cpu_hours cost",
        )
    };

    assert_eq!(of(&["science"]), ["1 240 480"]);
    assert_eq!(of(&["genomes"]), ["2 340 340"]);
    assert_eq!(of(&["science", "genomes"]), ["2 580 820"]);
    let filter =
        ReportFilter { qos: vec!["LOW".into()], users: vec![parsed("cy")], ..Default::default() };
    assert_eq!(
        ledger.columns(&RunReport { filter, ..report(Active, "") }, "users accounts jobs"),
        ["1 1 1"]
    );
    let filter = ReportFilter { accounts: vec![parsed("optic")], ..Default::default() };
    assert_has(
        &ledger.fails(&RunReport { filter, ..report(Usage, "") }).sentence(),
        "nearest are: optics",
    );
}

#[test]
fn cost_is_by_each_tres_and_says_what_has_no_price() {
    let runs = [
        run(
            1,
            "ada optics normal",
            "03-01T00",
            "03-01T10",
            "cpu=2,mem=8G,gres/gpu=3,gres/gpu:a100=2",
        ),
        run(2, "ada optics normal", "01-05T00", "01-05T01", "cpu=1,mem=1G"),
        run(3, "ada optics normal", "08-01T00", "08-01T00", "cpu=1,mem=1G"),
    ];
    let ledger = Ledger::with(&(HEADER.to_owned() + &runs.concat()));
    assert!(!ledger.cells(&report(Usage, ""))[0].contains_key("cost"));
    ledger.set_price(SetPrices {
        from: parsed("2025-02-01"),
        ..prices("cpu=0.1 mem=0.01 gres/gpu=1 gres/gpu:a100=3")
    });

    // 20 × 0.1 + 80 × 0.01 + 10 × 1 + 20 × 3
    assert_eq!(
        ledger.columns(&report(Usage, "month"), "month cost")[..2],
        ["2025-01 -", "2025-03 72.8"]
    );
    assert_eq!(ledger.owed("2025-03"), ["optics 72.8"]);
    assert_eq!(ledger.columns(&report(Gpus, ""), "model cost"), ["(untyped) 10", "a100 60"]);
    assert_has(
        &ledger.ask(&report(Usage, "")).said(),
        "no price, between 2025-01-05 and 2025-01-05",
    );
}

#[test]
fn an_earlier_period_stands_beside_each_row() {
    let ledger = lab();
    ledger.import(
        &(HEADER.to_owned() + &run(3, "ada optics normal", "02-01T00", "02-02T00", "cpu=16")),
    );

    let request = RunReport {
        compare_with: Some(Earlier::Previous),
        ..ledger.in_march(report(Usage, "account"))
    };

    let rows =
        ledger.columns(&request, "account cpu_hours cpu_hours_before cpu_hours_change cost_before");
    assert_eq!(rows, ["genomes 100 0 - 0", "optics 480 384 0.25 384"]);
    ledger.wrong(&RunReport { by: report(Usage, "day").by, ..request });
}

#[test]
fn waits_have_an_expansion_factor_and_some_jobs_a_share_of_the_capacity() {
    let waited = |row: String, submit: &str| row.replacen("T10:00:00", submit, 1);
    let runs = [
        waited(run(1, "ada optics normal", "03-01T10", "03-01T12", "cpu=4"), "T09:00:00"),
        waited(run(2, "cy genomes normal", "03-01T10", "03-01T20", "cpu=3"), "T05:00:00"),
    ];
    let ledger = Ledger::with(&(HEADER.to_owned() + &runs.concat()));
    ledger.import(&format!("{EVENTS}lab||2025-03-01T00:00:00|Unknown||Registered|cpu=10\n"));

    // (1 + 2 + 5 + 10) / (2 + 10)
    assert_eq!(
        ledger.columns(&report(Waits, "size partition"), "size mean_wait_s expansion_factor"),
        ["4 10800 1.5"]
    );
    let request = RunReport {
        period: ledger.period("2025-03-01", "2025-03-01T20:00"),
        ..report(Utilization, "user")
    };
    assert_eq!(
        ledger.columns(&request, "user capacity_hours utilization idle_hours"),
        ["ada 200 0.04 -", "cy 200 0.15 -"]
    );
}

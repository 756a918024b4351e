//! Usage belongs to the parent that its account had at the time.

use sledger_api::TimeRange;
use sledger_api::requests::{RunReport, SetPrices};
use sledger_billing::StatementTable::Changes;
use sledger_collector::saved::ReadOptions;
use sledger_rollup::reports::{Dimension, ReportName};

use crate::requests::*;
use crate::support::{HEADER, Ledger, job, kept};

fn valid_from(time: &str) -> ReadOptions {
    ReadOptions { valid_from: some(time), ..ReadOptions::default() }
}

/// The account `optics` moves from chemistry to physics. It has 100 CPU-hours from the start of
/// March, and one in August.
fn moved_on(date: &str) -> Ledger {
    let tree = |parent| {
        format!(
            "Account|User|ParentName|Share\nchemistry||root|1\nphysics||root|1\noptics||{parent}|1\noptics|ana||1\n"
        )
    };
    let dump = [HEADER, &job("1", 0..10, "n1", "cpu=10"), super::IN_AUGUST].concat();
    let ledger = Ledger::with(&dump.replace("physics", "optics"));
    ledger.import(&tree("chemistry"));
    ledger.import_as(&tree("physics"), valid_from(date));
    ledger
}

/// The CPU-hours of chemistry and of physics, over all of a report's rows.
fn hours(ledger: &Ledger, by: &[Dimension], period: TimeRange) -> [f64; 2] {
    let rows =
        ledger.cells(&RunReport { by: by.into(), period, ..RunReport::of(ReportName::Accounts) });
    ["chemistry", "physics"].map(|account| {
        let own = rows.iter().filter(|row| row["account"] == account);
        own.filter_map(|row| row["cpu_hours"].parse::<f64>().ok()).sum()
    })
}

fn before(ledger: &Ledger, time: &str) -> TimeRange {
    TimeRange { from: None, to: Some(ledger.time(time)) }
}

#[test]
fn a_later_move_leaves_earlier_usage_where_it_was() {
    let ledger = moved_on("2025-07-01");

    assert_eq!(hours(&ledger, &[], before(&ledger, "2025-07-01")), [100.0, 0.0]);
    let (ever, year) = (TimeRange::default(), ledger.period("2025-01-01", "2026-01-01"));
    for (by, period) in [(&[][..], ever), (&[Dimension::Month], ever), (&[], year)] {
        assert_eq!(hours(&ledger, by, period), [100.0, 1.0], "{by:?} {period:?}");
    }
}

#[test]
fn a_move_during_a_run_splits_its_usage_and_its_price() {
    let ledger = moved_on("2025-03-01T04:00:00");
    ledger.set_price(SetPrices { account: some("chemistry"), ..prices("cpu=1") });
    ledger.set_price(SetPrices { account: some("physics"), ..prices("cpu=2") });

    assert_eq!(hours(&ledger, &[], before(&ledger, "2025-04-01")), [40.0, 60.0]);
    assert_eq!(ledger.bill("2025-03"), ["optics 160"]);
}

#[test]
fn a_new_price_meets_that_of_the_parent_of_its_own_period() {
    let ledger = moved_on("2025-07-01");
    let [former, present] = ["chemistry", "physics"]
        .map(|parent| ledger.set_price(SetPrices { account: some(parent), ..prices("cpu=1") }));

    let set = ledger.ok(&SetPrices {
        account: some("optics"),
        to: some("2025-04-01"),
        ..prices("cpu=2")
    });

    let met: Vec<_> = set.overlaps.into_iter().map(|it| it.rate).collect();
    assert!(met.contains(&former) && !met.contains(&present), "{met:?}");
}

#[test]
fn a_month_closed_by_the_tree_of_its_first_moment_keeps_that() {
    let ledger = kept("format-1-reserved");
    let tree =
        "Account|User|ID|ParentName|Share\nroot||1||1\nphysics||2|biology|1\nbiology||4|root|1\n";
    ledger.import_as(tree, valid_from("2025-03-01T02:00:00"));

    ledger.set_price(SetPrices { account: some("biology"), ..prices("cpu=7") });

    assert_eq!(ledger.rows(&statement("2025-03", Changes)), [""; 0]);
}

#[test]
fn a_move_splits_usage_at_the_same_instant_for_a_reader_in_any_zone() {
    let ledger = moved_on("2025-03-01T04:00:00");
    let before_april = before(&ledger, "2025-04-01");

    assert_eq!(hours(&ledger.in_zone("Asia/Kathmandu"), &[], before_april), [40.0, 60.0]);
}

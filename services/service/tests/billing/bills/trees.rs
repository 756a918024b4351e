//! Usage belongs to the parent that its account had at the time.

use crate::support::{HEADER, Ledger, job};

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
    ledger.pipe(&format!("import - --valid-from {date}"), tree("physics")).succeeded();
    ledger
}

/// The CPU-hours of chemistry and of physics, over all of a report's rows.
fn hours(ledger: &Ledger, options: &str) -> [f64; 2] {
    let report = ledger.ok(&format!("report accounts {options} --format json"));
    let rows: Vec<serde_json::Value> = serde_json::from_str(&report).unwrap();
    ["chemistry", "physics"].map(|account| {
        let own = rows.iter().filter(|row| row["account"] == account);
        own.filter_map(|row| row["cpu_hours"].as_f64()).sum()
    })
}

#[test]
fn a_later_move_leaves_earlier_usage_where_it_was() {
    let ledger = moved_on("2025-07-01");

    assert_eq!(hours(&ledger, "--to 2025-07-01"), [100.0, 0.0]);
    for options in ["", "--by month", "--from 2025-01-01 --to 2026-01-01"] {
        assert_eq!(hours(&ledger, options), [100.0, 1.0], "{options}");
    }
}

#[test]
fn a_move_during_a_run_splits_its_usage_and_its_price() {
    let ledger = moved_on("2025-03-01T04:00:00");
    ledger.set_price("cpu=1 --account chemistry");
    ledger.set_price("cpu=2 --account physics");

    assert_eq!(hours(&ledger, "--to 2025-04-01"), [40.0, 60.0]);
    assert_eq!(ledger.bill("2025-03"), ["optics 160"]);
}

#[test]
fn a_new_price_meets_that_of_the_parent_of_its_own_period() {
    let ledger = moved_on("2025-07-01");
    let [former, present] = ["chemistry", "physics"]
        .map(|parent| ledger.set_price(&format!("cpu=1 --account {parent}")));

    let said = ledger.ok("rate set cpu=2 --account optics --from 2025-01 --to 2025-04 --reason r");

    assert!(said.contains(&former) && !said.contains(&present), "{said}");
}

#[test]
fn a_month_closed_by_the_tree_of_its_first_moment_keeps_that() {
    let ledger = crate::released::kept("format-1-reserved");
    let tree =
        "Account|User|ID|ParentName|Share\nroot||1||1\nphysics||2|biology|1\nbiology||4|root|1\n";
    ledger.pipe("import - --valid-from 2025-03-01T02:00:00", tree).succeeded();

    ledger.set_price("cpu=7 --account biology");

    assert_eq!(ledger.rows("statement 2025-03 --changes"), [""; 0]);
}

//! Statements and closings at scale: only the closed months that have changed are worked out again.

use sledger_api::requests::{ReplayJournal, SetPrices};
use sledger_billing::{Code, StatementTable};

use crate::requests::*;
use crate::support::{HEADER, Ledger, job, jobs, on_cluster, on_lab_since};

/// A job of 10 CPU-hours on the first of a month of 2025.
fn job_in(month: u32, id: u32) -> String {
    job(&id.to_string(), 0..1, "n1", "cpu=10").replace("2025-03", &format!("2025-{month:02}"))
}

fn tree(parent_of_physics: &str) -> String {
    format!("Account|User|ParentName\nscience||root\nphysics||{parent_of_physics}\n")
}

/// January to March are closed. A CPU-hour costs 1, or 3 below `science`.
fn three_closed_months() -> Ledger {
    let ledger = Ledger::with(
        &(1..=4).map(|month| job_in(month, month)).fold(HEADER.to_owned(), |a, b| a + &b),
    );
    ledger.import(&tree("root"));
    ledger.set_price(prices("cpu=1"));
    ledger.set_price(SetPrices { account: some("science"), ..prices("cpu=3") });
    for month in ["2025-01", "2025-02", "2025-03"] {
        ledger.ok(&close(month));
    }
    ledger
}

/// The months that April's statement skips, and what it settles of the others.
#[track_caller]
fn skipped_and_settled(ledger: &Ledger) -> (String, Vec<String>) {
    let skipped =
        ledger.sql("SELECT month[6:] FROM internal.settled_months ORDER BY month").join(" ");
    let lines = ledger.cells(&statement("2025-04", StatementTable::Summary));
    let settled = lines.iter().filter(|line| line["kind"] != "usage");
    (skipped, settled.map(|line| format!("{} {}", line["usage_month"], line["amount"])).collect())
}

#[test]
fn only_a_change_to_its_own_usage_or_prices_has_a_month_worked_out_again() {
    let ledger = three_closed_months();
    ledger.import(&(HEADER.to_owned() + &job_in(4, 40)));
    ledger.set_price(SetPrices { from: parsed("2025-04-01"), ..prices("cpu=2") });
    ledger
        .import_with("Account|User|ParentName\nnew||science\n", on_lab_since("2025-02-02"))
        .answer();
    assert_eq!(skipped_and_settled(&ledger), ("01 02 03".into(), vec![]));

    ledger.import(&(HEADER.to_owned() + &job_in(2, 20)));
    assert_eq!(skipped_and_settled(&ledger), ("01 03".into(), vec!["2025-02 10.000000".into()]));

    ledger.import_with(tree("science"), on_lab_since("2025-03-01")).answer();
    let both = vec!["2025-03 20.000000".into(), "2025-02 10.000000".into()];
    assert_eq!(skipped_and_settled(&ledger), ("01".into(), both.clone()));

    ledger.ok(&ReplayJournal { until: None, dry_run: false });
    assert_eq!(skipped_and_settled(&ledger), ("01".into(), both));
    ledger.ok(&close_waiving("2025-04", &[Code::Stale]));
    assert_eq!(skipped_and_settled(&ledger).0, "01 02 03 04");
}

#[test]
fn a_backdated_price_and_a_refund_are_settled_in_months_that_were_skipped() {
    let ledger = three_closed_months();

    ledger.ok(&refund(&["1"]));
    ledger.set_price(SetPrices { from: parsed("2025-03-01"), ..prices("cpu=1.5") });

    let settled = vec!["2025-03 5.000000".into(), "2025-01 -10.000000".into()];
    assert_eq!(skipped_and_settled(&ledger), ("02".into(), settled));
}

#[test]
fn a_closing_of_several_parts_and_clusters_records_each_line_once() {
    let on_one_node = |ids| jobs(ids).replace("cpu=1", "cpu=1,node=1");
    let ledger = Ledger::with(&on_one_node(1..9000));
    ledger.import_as(&on_one_node(9001..9003), on_cluster("west"));
    ledger.set_price(prices("cpu=1 node=0.5"));

    let receipts = ledger.ok(&close_waiving("2025-03", &[Code::Stale]));

    assert_eq!(receipts.iter().map(|it| it.lines).collect::<Vec<_>>(), [2 * 8999, 4]);
    let billed = "SELECT cluster, count(DISTINCT (job, tres)), sum(amount) FROM billed_lines GROUP BY ALL ORDER BY ALL";
    assert_eq!(ledger.sql(billed), ["lab,17998,13498.500000", "west,4,3.000000"]);
}

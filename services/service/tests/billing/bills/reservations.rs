//! What a reservation's idle time costs.

use crate::rollups::{RESERVATIONS, with_capacity};
use crate::support::{HEADER, Ledger, assert_has, job};

/// biology holds 4 CPUs for 10 hours, in which a job of physics uses 10 CPU-hours. root holds all
/// 10 CPUs for two hours of maintenance.
fn reserved() -> Ledger {
    let dump = HEADER.replace('\n', "|Reservation\n")
        + &job("1", 0..5, "n1", "cpu=2").replace('\n', "|course\n");
    let ledger = with_capacity(&(dump + &super::IN_AUGUST.replace('\n', "|\n")));
    ledger.import(&format!(
        "{RESERVATIONS}lab|course|1|2025-03-01T00:00:00|2025-03-01T10:00:00|cpu=4|n1||5\n\
         lab|upgrade|2|2025-03-02T00:00:00|2025-03-02T02:00:00|cpu=10|n1|MAINT|1\n"
    ));
    ledger.set_price("cpu=1");
    ledger
}

#[test]
fn idle_time_is_billed_only_under_a_price_of_its_own() {
    let ledger = reserved();
    assert_eq!(ledger.bill("2025-03"), ["physics 10"]);
    assert_has(&ledger.ok("close 2025-03 --dry-run"), "10.000000");

    ledger.set_price("cpu=0.5 --reservation course");
    assert_eq!(ledger.bill("2025-03"), ["biology 15", "physics 10"]);

    ledger.set_price("cpu=3 --reservation all");
    assert_eq!(ledger.bill("2025-03"), ["biology 15", "physics 10"]);
}

#[test]
fn maintenance_is_never_billed() {
    let ledger = reserved();

    ledger.set_price("cpu=1 --reservation all");
    ledger.set_price("cpu=1 --reservation upgrade");

    assert_eq!(ledger.bill("2025-03"), ["biology 30", "physics 10"]);
}

#[test]
fn a_refund_does_not_come_back_as_idle_time() {
    let ledger = reserved();
    ledger.set_price("cpu=1 --reservation all");

    ledger.ok("correct refund 1 --reason 'faulty node'");

    assert_eq!(ledger.bill("2025-03"), ["biology 30", "physics 0"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_month_that_was_closed_with_its_idle_time_stands_and_gains_no_credit() {
    let ledger = crate::released::kept("format-1-reserved");

    // 26 idle hours, 4 that were refunded and came back as idle, and 20 of maintenance.
    assert_eq!(ledger.bill("2025-03"), ["biology 30", "physics 10", "root 20"]);
    assert_eq!(ledger.rows("statement 2025-03 --changes"), [""; 0]);
    assert_eq!(ledger.bill("2025-04"), [""; 0]);

    ledger.set_price("cpu=1 --reservation all");

    assert_eq!(ledger.rows("statement 2025-03 --changes"), [""; 0]);
    assert_eq!(ledger.bill("2025-04"), ["biology 8"]);
}

#[test]
fn idle_time_of_a_month_closed_by_the_old_rule_is_never_billed_more() {
    let ledger = crate::released::kept("format-1-reserved");

    let dry_run =
        ledger.ok("rate set cpu=5 --from 2025-03-01 --to 2025-04-01 --reason r --dry-run");
    ledger.set_price("cpu=5 --to 2025-04-01");

    assert!(dry_run.contains("40.000000") && !dry_run.contains("biology"), "{dry_run}");
    assert_eq!(ledger.bill("2025-04"), ["physics 40"]);
}

#[test]
fn priced_idle_time_that_no_known_account_holds_is_a_doubt() {
    let ledger = reserved();
    ledger.import(&format!(
        "{RESERVATIONS}lab|guests|3|2025-03-05T00:00:00|2025-03-05T01:00:00|cpu=4|n1||77\n"
    ));
    ledger.ok("close 2025-03 --dry-run");

    ledger.set_price("cpu=1 --reservation all");

    assert_has(
        &ledger.fails(1, "close 2025-03"),
        "[no-holder] lab: in 2025-03, no known account holds the reservation guests",
    );
}

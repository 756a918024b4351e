//! What a reservation's idle time costs.

use sledger_api::requests::SetPrices;
use sledger_billing::Doubt;
use sledger_billing::StatementTable::Changes;

use crate::requests::*;
use crate::support::{HEADER, Ledger, RESERVATIONS, job, kept, with_capacity};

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
    ledger.set_price(prices("cpu=1"));
    ledger
}

#[test]
fn idle_time_is_billed_only_under_a_price_of_its_own() {
    let ledger = reserved();
    assert_eq!(ledger.bill("2025-03"), ["physics 10"]);
    assert_eq!(ledger.receipt(&try_closing("2025-03")).amount.to_string(), "10.000000");

    ledger.set_price(SetPrices { reservation: some("course"), ..prices("cpu=0.5") });
    assert_eq!(ledger.bill("2025-03"), ["biology 15", "physics 10"]);

    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=3") });
    assert_eq!(ledger.bill("2025-03"), ["biology 15", "physics 10"]);
}

#[test]
fn maintenance_is_never_billed() {
    let ledger = reserved();

    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=1") });
    ledger.set_price(SetPrices { reservation: some("upgrade"), ..prices("cpu=1") });

    assert_eq!(ledger.bill("2025-03"), ["biology 30", "physics 10"]);
}

#[test]
fn a_refund_does_not_come_back_as_idle_time() {
    let ledger = reserved();
    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=1") });

    ledger.ok(&refund(&["1"]));

    assert_eq!(ledger.bill("2025-03"), ["biology 30", "physics 0"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_month_that_was_closed_with_its_idle_time_stands_and_gains_no_credit() {
    let ledger = kept("format-1-reserved");

    // 26 idle hours, 4 that were refunded and came back as idle, and 20 of maintenance.
    assert_eq!(ledger.bill("2025-03"), ["biology 30", "physics 10", "root 20"]);
    assert_eq!(ledger.rows(&statement("2025-03", Changes)), [""; 0]);
    assert_eq!(ledger.bill("2025-04"), [""; 0]);

    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=1") });

    assert_eq!(ledger.rows(&statement("2025-03", Changes)), [""; 0]);
    assert_eq!(ledger.bill("2025-04"), ["biology 8"]);
}

#[test]
fn idle_time_of_a_month_closed_by_the_old_rule_is_never_billed_more() {
    let ledger = kept("format-1-reserved");
    let dearer = SetPrices { to: some("2025-04-01"), ..prices("cpu=5") };

    let trial = SetPrices { from: parsed("2025-03-01"), signature: dry_run(), ..dearer.clone() };
    let changes = ledger.rows_in(ledger.ok(&trial).decision.bill_changes).join("\n");
    ledger.set_price(dearer);

    assert!(changes.contains("40.000000") && !changes.contains("biology"), "{changes}");
    assert_eq!(ledger.bill("2025-04"), ["physics 40"]);
}

#[test]
fn priced_idle_time_that_no_known_account_holds_is_a_doubt() {
    let ledger = reserved();
    ledger.import(&format!(
        "{RESERVATIONS}lab|guests|3|2025-03-05T00:00:00|2025-03-05T01:00:00|cpu=4|n1||77\n"
    ));
    ledger.ok(&try_closing("2025-03"));

    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=1") });

    let unheld = Doubt::NoHolder { month: parsed("2025-03"), reservation: "guests".into() };
    assert_eq!(ledger.doubts("lab", &close("2025-03")), [unheld]);
}

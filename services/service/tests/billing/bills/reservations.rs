//! What a reservation's idle time costs.

use sledger_api::requests::{RetractImport, SetPrices};
use sledger_billing::Doubt;
use sledger_billing::StatementTable::Changes;
use sledger_events::{
    Additions, Body, Content, Event, Heartbeat, ImportFinished, ImportStarted, Source,
};
use sledger_ledger::{Progress, Writer};

use crate::requests::*;
use crate::support::{HEADER, Ledger, RESERVATIONS, job, kept, signed, with_capacity};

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

#[test]
fn idle_time_after_the_last_job_is_billed_as_far_as_heartbeats_reach() {
    let ledger = with_capacity(&(HEADER.to_owned() + &job("1", 0..1, "n1", "cpu=1")));
    ledger.import(&format!(
        "{RESERVATIONS}lab|course|1|2025-03-01T00:00:00|2025-03-01T10:00:00|cpu=4|n1||5\n"
    ));
    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=1") });
    let heartbeat_at = |time| {
        let body = Body::Heartbeat(Heartbeat { job_ids: Vec::new() });
        let as_of = Some(ledger.time(time));
        let event = Event { cluster: "lab".into(), source: Source::Controller, as_of, body };
        let (dir, now) = (ledger.path("ledger"), ledger.time("2025-05-01"));
        let mut writer = Writer::open(&dir, now, &Progress::default()).unwrap();
        let [file, format, timezone] = ["heartbeat", "Avro", "UTC"].map(String::from);
        let import = writer.start_import(ImportStarted { file, format, timezone }).unwrap();
        let notes = vec![Content::ImportFinished(ImportFinished::default())];
        writer.add(Some(import), Additions { events: vec![event], notes }).unwrap();
        writer.close().unwrap();
        import
    };

    heartbeat_at("2025-03-01T04:30:00");
    assert_eq!(ledger.bill("2025-03"), ["biology 20"]);
    let import = heartbeat_at("2025-04-10");
    assert_eq!(ledger.bill("2025-03"), ["biology 40"]);
    ledger.assert_equals_replay();

    ledger.ok(&RetractImport { import, signature: signed("another cluster's") });
    assert_eq!(ledger.bill("2025-03"), ["biology 20"]);
    ledger.assert_equals_replay();
}

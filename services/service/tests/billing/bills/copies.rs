//! One ledger imported into another.

use sledger_api::requests::{ListCorrections, ListRates, RetractImport};
use sledger_billing::StatementTable::Jobs;
use sledger_collector::saved::ReadOptions;

use super::hundred_hours;
use crate::requests::*;
use crate::support::{HEADER, Ledger, assert_has, job, jobs, kept, on_cluster, signed};

#[test]
fn a_price_that_was_undone_stays_undone_in_a_replica() {
    for has_two_clusters in [false, true] {
        let (ledger, replica) = (hundred_hours(), Ledger::new());
        ledger.set_price(prices("cpu=1"));
        let slip = ledger.set_price(prices("cpu=100"));
        ledger.ok(&undo(&slip));
        if has_two_clusters {
            ledger.import_as(&jobs(5..6), on_cluster("east"));
        }

        replica.import_ledger(&ledger);

        assert_eq!(replica.bill_on("lab", "2025-03"), ["physics 100"]);
        assert_eq!(replica.rows(&ListCorrections), ledger.rows(&ListCorrections));
    }
}

#[test]
fn a_replica_in_another_zone_has_the_same_months() {
    let (ledger, replica) = (hundred_hours(), Ledger::new());
    ledger.set_price(prices("cpu=1"));

    replica.in_zone("America/Los_Angeles").import_ledger(&ledger);

    assert_eq!(replica.bill("2025-03"), ["physics 100"]);
}

#[test]
fn a_rival_closing_is_refused_with_all_that_came_with_it() {
    let (ledger, rival) = (hundred_hours(), Ledger::new());
    ledger.back_up(&rival);
    rival.set_price(prices("cpu=2"));
    rival.at("2025-09-01").ok(&close("2025-03"));
    ledger.set_price(prices("cpu=1"));
    ledger.at("2025-09-02").ok(&close("2025-03"));
    let rates = ledger.rows(&ListRates::default());

    let refusal =
        failure(ledger.import_paths([rival.path("ledger")], ReadOptions::default()).error());

    for part in ["2025-03", "2025-09-01", "2025-09-02"] {
        assert_has(&refusal.sentence(), part);
    }
    assert_eq!(ledger.bill("2025-03"), ["physics 100"]);
    assert_eq!(ledger.rows(&ListRates::default()), rates);
    ledger.assert_equals_replay();
}

#[test]
fn a_replica_takes_the_same_closing_again() {
    let (ledger, replica) = (hundred_hours(), Ledger::new());
    ledger.set_price(prices("cpu=1"));
    ledger.ok(&close("2025-03"));
    replica.import_ledger(&ledger);
    ledger.import(&[HEADER, &job("2", 0..1, "n1", "cpu=7")].concat());

    replica.import_ledger(&ledger);

    assert_eq!(replica.bill("2025-03"), ["physics 100"]);
    assert_eq!(replica.bill("2025-04"), ["physics 7"]);
}

#[test]
fn a_replica_of_the_first_format_has_its_statements() {
    let (ledger, replica) = (kept("format-1-billed"), Ledger::new());

    replica.import_ledger(&ledger);

    for month in ["2025-03", "2025-04"] {
        let lines = statement(month, Jobs);
        assert_eq!(replica.rows(&lines), ledger.rows(&lines));
    }
}

#[test]
fn what_a_ledger_retracts_leaves_its_replica_at_the_next_import() {
    let (ledger, replica) = (hundred_hours(), Ledger::new());
    ledger.set_price(prices("cpu=1"));
    let import = ledger.import(&jobs(5..8)).number;
    replica.import_ledger(&ledger);
    replica.import_ledger(&ledger);
    assert_eq!(replica.bill("2025-03"), ["physics 103"]);

    let retraction = ledger.ok(&RetractImport { import, signature: signed("a test's dump") });
    replica.import_ledger(&ledger);
    assert_eq!(replica.bill("2025-03"), ["physics 100"]);

    ledger.ok(&undo(retraction.corrections[0].id.as_ref().unwrap()));
    replica.import_ledger(&ledger);
    assert_eq!(replica.bill("2025-03"), ["physics 103"]);
    replica.assert_equals_replay();
}

//! One ledger imported into another.

use super::hundred_hours;
use crate::daemon::Daemon;
use crate::released::kept;
use crate::support::{HEADER, assert_has, job, jobs};

#[test]
fn a_price_that_was_undone_stays_undone_in_a_replica() {
    for has_two_clusters in [false, true] {
        let ledger = hundred_hours();
        ledger.set_price("cpu=1");
        let slip = ledger.set_price("cpu=100");
        ledger.ok(&format!("correct undo {slip} --reason slip"));
        if has_two_clusters {
            ledger.pipe("import - --cluster east", jobs(5..6)).succeeded();
        }

        ledger.ok("--data replica import ledger");

        assert_eq!(ledger.bill("2025-03 --cluster lab --data replica"), ["physics 100"]);
        assert_eq!(ledger.ok("--data replica correct list"), ledger.ok("correct list"));
    }
}

#[test]
fn a_replica_in_another_zone_has_the_same_months() {
    let ledger = hundred_hours();
    ledger.set_price("cpu=1");

    let mut import = ledger.command("--data replica import ledger");
    assert!(import.env("TZ", "America/Los_Angeles").output().unwrap().status.success());

    assert_eq!(ledger.bill("2025-03 --data replica"), ["physics 100"]);
}

#[test]
fn a_rival_closing_is_refused_with_all_that_came_with_it() {
    for is_served in [false, true] {
        let ledger = hundred_hours();
        ledger.ok("backup rival");
        ledger.set_price("cpu=2 --data rival");
        ledger.ok("--data rival close 2025-03 --now 2025-09-01");
        ledger.set_price("cpu=1");
        ledger.ok("close 2025-03 --now 2025-09-02");
        let prices = ledger.ok("rate list");
        let _server = is_served.then(|| Daemon::server(&mut ledger.command("serve")));

        let refusal = ledger.fails(1, "import rival");

        for part in ["2025-03", "2025-09-01", "2025-09-02"] {
            assert_has(&refusal, part);
        }
        assert_eq!(ledger.bill("2025-03"), ["physics 100"]);
        assert_eq!(ledger.ok("rate list"), prices);
        ledger.assert_equals_replay();
    }
}

#[test]
fn a_replica_takes_the_same_closing_again() {
    let ledger = hundred_hours();
    ledger.set_price("cpu=1");
    ledger.ok("close 2025-03");
    ledger.ok("--data replica import ledger");
    ledger.import(&[HEADER, &job("2", 0..1, "n1", "cpu=7")].concat());

    ledger.ok("--data replica import ledger");

    assert_eq!(ledger.bill("2025-03 --data replica"), ["physics 100"]);
    assert_eq!(ledger.bill("2025-04 --data replica"), ["physics 7"]);
}

#[test]
fn a_replica_of_the_first_format_has_its_statements() {
    let ledger = kept("format-1-billed");

    ledger.ok("--data replica import ledger");

    for month in ["2025-03", "2025-04"] {
        let statement = format!("statement {month} --jobs");
        assert_eq!(ledger.rows(&format!("{statement} --data replica")), ledger.rows(&statement));
    }
}

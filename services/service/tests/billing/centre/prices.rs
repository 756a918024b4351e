//! Factors, fees, adjustments, and statements for several months.

use sledger_api::requests::{ExplainJob, SetPrices, WhichJob};
use sledger_billing::StatementTable::Jobs;

use super::*;
use crate::support::assert_has;

#[test]
fn factors_with_different_conditions_multiply_and_a_later_one_replaces_its_like() {
    let ledger = lab();
    let for_low = |factor| SetPrices { qos: some("low"), ..prices(factor) };
    ledger.set_price(for_low("factor=0.9"));
    let half = ledger.set_price(for_low("factor=0.5"));
    let outside = ledger.ok(&SetPrices { account: some("genomes"), ..prices("factor=1.5") });
    ledger.set_price(SetPrices {
        account: some("science"),
        from: parsed("2025-03-15"),
        ..prices("factor=2")
    });

    assert_eq!(ledger.owed("2025-03"), ["genomes 75", "optics 720"]);
    assert_has(&outside.overlaps[0].description, &format!("is multiplied by {half}"));
    let explained = ledger.ok(&ExplainJob(WhichJob { job: "2".into(), cluster: None }));
    assert_has(&explained, "100.0000 hour × 0.75 = 75.000000, by price ");
    assert_has(&explained, &format!("{half}: price factor=0.5 for QOS low"));
}

#[test]
fn fees_and_adjustments_are_billed_once_and_settled_with_their_reasons() {
    let ledger = lab();
    let fee =
        |list, from| SetPrices { account: some("science"), from: parsed(from), ..prices(list) };
    ledger.set_price(fee("fee=10 fee:disk=5", "2025-03-01"));
    ledger.set_price(fee("fee=20", "2025-04-01"));
    let slip = id(&ledger.ok(&adjust("optics", "7", "2025-03", "consulting")));
    ledger.wrong(&fee("fee=1", "2025-04-02"));
    assert_eq!(ledger.owed("2025-03"), ["genomes 100", "optics 487", "science 15"]);
    ledger.ok(&close("2025-03"));

    ledger.ok(&undo(&slip));
    ledger.ok(&adjust("optics", "-30.5", "2025-03", "outage"));
    ledger.set_price(fee("fee:disk=0", "2025-03-01"));

    let mut lines = ledger.columns(&statement("2025-04", Jobs), "account kind amount reason");
    lines.sort();
    assert_eq!(
        lines[..2],
        [
            "optics credit -30.5 adjusted after the close; outage",
            "optics credit -7 adjustment withdrawn"
        ]
    );
    assert_eq!(lines[2..], ["science credit -5 fee changed", "science fee 20 -"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_quarter_is_the_sum_of_its_months_and_counts_no_change_twice() {
    let ledger = lab();
    ledger.import(
        &(HEADER.to_owned() + &run(3, "ada optics normal", "02-01T00", "02-02T00", "cpu=1")),
    );
    ledger.ok(&close("2025-02"));
    ledger.ok(&refund(&["3"]));
    let quarter =
        || ledger.columns(&statement("2025-Q1", Totals), "account amount now_known settled");
    assert_eq!(quarter(), ["genomes 100 100 0", "optics 480 480 0"]);

    ledger.ok(&close("2025-03"));
    ledger.ok(&refund(&["2"]));

    assert_eq!(quarter(), ["genomes 100 0 0", "optics 480 480 0"]);
    assert_eq!(ledger.owed("2025"), ["genomes 0", "optics 480"]);
}

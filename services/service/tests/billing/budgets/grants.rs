//! Making, replacing, transferring and undoing grants.

use sledger_api::Error;
use sledger_api::requests::MergeNames;
use sledger_billing::budget::Amount;
use sledger_events::Renamed;

use super::*;

#[test]
fn a_grant_that_makes_no_sense_is_refused_with_the_reason_and_records_nothing() {
    let ledger = lab();
    let sound = || draft("optics cpu=1 2025-03-01 2025-04-01");

    for (draft, words) in [
        (draft("optic cpu=1 2025-03-01 2025-04-01"), "never seen the account optic"),
        (draft("optics gres/fpga=1 2025-03-01 2025-04-01"), "never seen the TRES gres/fpga"),
        (draft("optics cpu=1 2025-03-01 2025-03-01"), "the period is empty"),
        (Draft { amount: Amount(-1), ..sound() }, "cannot be negative"),
        (Draft { carry_over: Amount(1), ..sound() }, "only a grant that renews"),
        (Draft { user: some("nobody"), ..sound() }, "never seen the user"),
        (Draft { cluster: some("west"), ..sound() }, "no cluster west"),
        (Draft { name: some("Overdraft"), ..sound() }, "a name has"),
    ] {
        let said = ledger.refused(&typed(draft)).to_string();
        assert!(said.contains(words), "{said}");
    }
    assert_eq!(ledger.sql("SELECT count(*) FROM decisions"), ["0"]);
}

#[test]
fn a_file_can_be_imported_again_and_changes_a_grant_only_if_asked() {
    let ledger = lab();
    let file = |rows: &[&str], replaces| MakeGrants {
        grants: (2..)
            .zip(rows.iter().map(|row| draft(&format!("{row} 2025-03-01 2025-04-01"))))
            .collect(),
        file: some("call.csv"),
        replaces,
        ..grant("optics cpu=1 2025-03-01 2025-04-01")
    };
    let first = ledger.grant(file(&["optics cpu=500", "arts cpu=7"], false));

    assert!(ledger.ok(&file(&["arts cpu=7"], false)).decision.is_none());
    let refused =
        ledger.refused(&file(&["optics cpu=600", "genomes cpu=1", "genomes cpu=2"], false));
    assert!(
        matches!(&refused, Error::BadFile { faults, .. } if faults.iter().map(|it| it.0).eq([2, 4])),
        "{refused}"
    );
    let second = ledger.grant(file(&["optics cpu=600", "arts cpu=7"], true));

    assert_eq!(
        ledger.columns(&list(&[]), "remaining id"),
        [format!("7 {first}.2"), format!("120 {first}.1")]
    );
    assert_eq!(ledger.fails(&undo(&first)), Error::GrantInUse { id: first, by: second.clone() });
    ledger.ok(&undo(&second));
    assert_eq!(ledger.columns(&list(&["optics"]), "remaining"), ["20"]);
}

#[test]
fn a_transfer_stands_even_if_earlier_usage_is_recorded_after_it() {
    let ledger = lab();
    ledger.grant(grant("optics cpu=500 2025-03-01 2025-04-01"));
    ledger.fails(&transfer("optics arts cpu=20.000001"));

    ledger.ok(&transfer("optics arts cpu=15"));

    assert_eq!(ledger.balances(), ["arts from-optics 15 0 15", "optics 2025-03-01 485 480 5"]);
    assert_eq!(ledger.columns(&list(&["optics"]), "remaining transferred"), ["5 -15"]);
    assert_eq!(
        ledger.columns(&budget_statement("2025-03"), "granted transferred closing"),
        ["0 15 15", "500 -15 5"]
    );
    ledger.import(&format!("{HEADER}2|ada|optics|main|normal|2025-03-17T00:00:00|2025-03-17T00:00:00|2025-03-17T08:00:00|COMPLETED|cpu=1\n"));
    assert_eq!(ledger.balances(), ["arts from-optics 15 0 15", "optics 2025-03-01 485 488 -3"]);
}

#[test]
fn what_was_transferred_can_be_neither_taken_back_by_new_terms_nor_given_again_earlier() {
    let ledger = lab();
    ledger.grant(grant("optics cpu=500 2025-03-01 2025-04-01"));
    ledger.ok(&transfer("optics arts cpu=15"));
    let replace = |words| MakeGrants { replaces: true, ..grant(words) };

    for words in ["optics cpu=14 2025-03-01 2025-04-01", "optics cpu=500 2025-03-01 2025-03-25"] {
        assert_eq!(ledger.fails(&replace(words)).kind(), "transfer-stands");
    }
    ledger.grant(replace("optics cpu=15 2025-03-01 2025-05-01"));
    let refusal = ledger.at("2025-03-01").wrong(&transfer("optics genomes cpu=15"));
    assert!(refusal.sentence().contains("a later transfer"), "{refusal}");
}

#[test]
fn a_grant_follows_its_account_through_a_rename_and_into_a_replica() {
    let ledger = lab();
    ledger.grant(grant("optics cpu=500 2025-03-01 2025-04-01"));
    ledger.grant(grant("optics cpu=500 2025-03-01 2025-04-01"));
    let (former, name, signature) = ("optics".into(), "lasers".into(), signed("r"));

    ledger.ok(&MergeNames {
        of: Renamed::Account,
        former,
        name,
        cluster: some("lab"),
        allows_new_names: true,
        signature,
    });

    assert_eq!(
        ledger.balances(),
        ["lasers 2025-03-01 500 480 20", "lasers 2025-03-01-2 500 0 500"]
    );
    let replica = Ledger::new().at("2025-03-20").in_zone("Asia/Tokyo");
    replica.import_ledger(&ledger);
    assert_eq!(replica.balances(), ledger.balances());
    ledger.assert_equals_replay();
}

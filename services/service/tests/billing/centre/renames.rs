//! Making two names one.

use sledger_api::Error;
use sledger_api::requests::SetPrices;
use sledger_billing::Code;
use sledger_rollup::reports::ReportName::Usage;

use super::*;
use crate::support::{assert_has, on_cluster};

#[test]
fn a_renamed_account_keeps_its_place_its_price_and_its_closed_months() {
    let ledger = lab();
    ledger.set_price(SetPrices { account: some("optics"), ..prices("cpu=2") });
    ledger.ok(&account("science department=Physics", "2025-01-01"));
    ledger.ok(&account("optics pi=ada", "2025-01-01"));
    ledger.ok(&close("2025-03"));

    ledger.ok(&rename(Renamed::Account, "optics", "light"));
    ledger.ok(&rename(Renamed::User, "ada", "al"));
    ledger.import(
        &(HEADER.to_owned() + &run(3, "ada optics normal", "04-01T00", "04-01T01", "cpu=1")),
    );

    let usage = ledger
        .columns(&report(Usage, "account user pi department"), "account user pi department cost");
    assert_eq!(usage[1], "light al al Physics 962");
    assert_eq!(ledger.owed("2025-03"), ["genomes 100", "optics 960"]);
    assert_eq!(ledger.owed("2025-04"), ["light 2"]);
    assert_eq!(
        ledger.slurm("sacct -nP -j 1 -o User,Account --as-recorded").printed(),
        "ada|optics\n"
    );
    assert!(matches!(
        ledger.fails(&rename(Renamed::Account, "genomes", "optics")),
        Error::AlreadyRenamed { .. }
    ));
    ledger.assert_equals_replay();
}

#[test]
fn a_cluster_that_was_billed_under_two_names_becomes_one_and_is_credited() {
    let ledger = lab();
    let runs = [
        run(2, "cy genomes low", "03-20T00", "03-20T20", "cpu=5"),
        run(5, "cy genomes low", "03-21T00", "03-21T01", "cpu=7"),
    ];
    ledger.import_as(&(HEADER.to_owned() + &runs.concat()), on_cluster("default"));
    ledger.ok(&close_waiving("2025-03", &[Code::ChargedTwice, Code::Stale]));

    let merged = ledger.ok(&rename(Renamed::Cluster, "default", "lab"));

    assert_eq!(
        ledger.rows_in(merged.usage_changes.clone()),
        ["default,genomes,cpu,-107.0", "lab,genomes,cpu,7.0"]
    );
    assert_eq!(ledger.owed("2025-04"), ["genomes -100"]);
    ledger.import_as(
        &(HEADER.to_owned() + &run(6, "cy genomes low", "04-01T00", "04-01T01", "cpu=2")),
        on_cluster("lab"),
    );
    assert_eq!(ledger.columns(&report(Usage, "cluster"), "cluster cpu_hours"), ["lab 589"]);
    ledger.assert_equals_replay();

    ledger.ok(&undo(&id(&merged)));
    assert_eq!(
        ledger.columns(&report(Usage, "cluster"), "cluster cpu_hours"),
        ["default 107", "lab 582"]
    );
}

#[test]
fn a_clusters_rename_is_not_undone_while_a_closing_rests_on_it() {
    let ledger = lab();
    let renamed = id(&ledger.ok(&rename(Renamed::Cluster, "lab", "west")));
    ledger.ok(&close("2025-03"));

    assert!(matches!(ledger.fails(&undo(&renamed)), Error::ClosedSinceRename { .. }));

    let reopened = id(&ledger.ok(&reopen("2025-03")));
    ledger.ok(&undo(&renamed));
    assert!(matches!(ledger.fails(&undo(&reopened)), Error::ReopeningOvertaken { .. }));
    ledger.ok(&close("2025-03"));
    assert_eq!(ledger.sql("SELECT sum(amount)::INT FROM invoices WHERE NOT is_void"), ["580"]);
}

#[test]
fn a_merge_does_not_hand_an_account_to_another_pi_and_its_invoice_replaces_both() {
    let ledger = lab();
    ledger.ok(&account("science pi=ada", "2025-01-01"));
    ledger.ok(&account("genomes pi=cy", "2025-01-01"));
    ledger.ok(&close("2025-03"));
    let merge = rename(Renamed::Account, "genomes", "optics");

    assert!(matches!(ledger.fails(&merge), Error::AttributesDiffer { .. }));

    assert_has(&ledger.ask(&account("optics pi=ada", "2025-01-01")).said(), "2025-03 is closed");
    assert_has(&ledger.ask(&reopen("2025-03")).said(), "2025-03-0001 to 2025-03-0002");
    ledger.ok(&merge);
    ledger.ok(&close("2025-03"));
    assert_eq!(
        ledger.register("2025-03", "pi total replaces"),
        ["ada 580 2025-03-0001 2025-03-0002"]
    );
    assert!(matches!(
        ledger.fails(&adjust("genomes", "1", "2025-04", "r")),
        Error::AlreadyRenamed { .. }
    ));
}

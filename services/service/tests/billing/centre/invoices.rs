//! Invoices, their numbers, and reopening a month.

use std::collections::BTreeMap;

use sledger_api::Error;
use sledger_api::requests::{CloseMonth, ListInvoices, MakeInvoices};

use super::*;
use crate::support::{assert_has, kept, on_cluster};

impl Ledger {
    fn invoice_files(&self, month: &str) -> BTreeMap<String, String> {
        self.ok(&MakeInvoices(invoices_of(month))).files.into_iter().collect()
    }

    #[track_caller]
    pub(super) fn register(&self, month: &str, columns: &str) -> Vec<String> {
        self.columns(&ListInvoices(invoices_of(month)), columns)
    }
}

#[test]
fn an_invoice_is_as_things_were_and_never_changes() {
    let ledger = lab();
    let currency = id(&ledger.ok(&centre("currency", "eur")));
    ledger.ok(&account("science pi=ada code=A", "2025-01-01"));
    assert_has(
        &ledger.ask(&account("optics pi=bo code=B", "2025-03-15")).said(),
        "named as PI, such as bo",
    );
    ledger.ok(&account("optics pi=cy", "2025-04-01"));
    ledger.ok(&adjust("optics", "0.125", "2025-03", "r"));
    assert_has(&ledger.invoice_files("2025-03")["optics.html"], "DRAFT");
    assert_eq!(ledger.register("2025-03", "number status"), ["- draft"; 2]);

    ledger.ok(&close("2025-03"));

    let issued = ledger.invoice_files("2025-03");
    assert_eq!(
        ledger.register("2025-03", "number pi code total rounding total_by_code"),
        ["2025-03-0001 - - 100 0 -", "2025-03-0002 bo B 480.13 0.005 A=240.00; B=240.13"]
    );
    ledger.ok(&account("optics pi=di name=Other", "2025-03-20"));
    ledger.ok(&centre("name", "Another"));
    ledger.ok(&refund(&["2"]));
    ledger.ok(&rename(Renamed::Account, "optics", "light"));
    assert_eq!(ledger.at("2026-01-01").in_zone("Asia/Tokyo").invoice_files("2025-03"), issued);
    let copy = Ledger::new();
    copy.import_ledger(&ledger);
    assert_eq!(copy.invoice_files("2025-03"), issued);
    assert_eq!(ledger.register("2025-04", "account kind total"), ["genomes credit note -100"]);
    for refused in [ledger.fails(&centre("currency", "USD")), ledger.fails(&undo(&currency))] {
        assert_eq!(refused, Error::OtherCurrency { invoiced: "EUR".into() });
    }
    let mistyped = WhichInvoices { accounts: vec![parsed("genoems")], ..invoices_of("2025-03") };
    assert!(matches!(ledger.fails(&ListInvoices(mistyped)), Error::UnknownName { .. }));
}

#[test]
fn a_void_closing_keeps_its_numbers_and_what_it_settled_is_due_again() {
    let ledger = lab();
    ledger.ok(&close("2025-03"));
    ledger.ok(&refund(&["2"]));
    ledger.ok(&close("2025-04"));
    assert!(matches!(ledger.fails(&reopen("2025-03")), Error::NotLatestClosing { .. }));

    let undone = id(&ledger.ok(&reopen("2025-04")));
    assert_eq!(ledger.register("2025-04", "status total"), ["draft -100"]);
    ledger.ok(&undo(&undone));
    assert_eq!(
        (ledger.register("2025-04", "number"), ledger.owed("2025-05")),
        (vec!["2025-04-0001".into()], vec![])
    );

    let reopened = ["2025-04", "2025-03"].map(|month| id(&ledger.ok(&reopen(month))));
    ledger.ok(&close("2025-03"));
    assert_eq!(
        ledger.register("2025-03", "number account replaces"),
        ["2025-03-0003 optics 2025-03-0002"]
    );
    assert_eq!(ledger.owed("2025-04"), [""; 0]);
    reopened.iter().for_each(|id| {
        assert!(matches!(ledger.fails(&undo(id)), Error::ReopeningOvertaken { .. }))
    });
    let copy = Ledger::new();
    copy.import_ledger(&ledger);
    for ledger in [&ledger, &copy] {
        let void = ledger.sql("SELECT number FROM invoices WHERE is_void ORDER BY 1");
        assert_eq!(void, ["2025-03-0001", "2025-03-0002", "2025-04-0001"]);
    }
    ledger.assert_equals_replay();
}

#[test]
fn clusters_that_are_closed_together_share_the_invoices_of_each_payer() {
    let ledger = lab();
    let runs = [
        run(7, "ada optics normal", "03-01T00", "03-01T01", "cpu=3"),
        run(8, "ada optics normal", "08-01T00", "08-01T00", "cpu=1"),
    ];
    ledger.import_as(&(HEADER.to_owned() + &runs.concat()), on_cluster("west"));
    ledger.ok(&close("2025-03"));
    assert_eq!(
        ledger.register("2025-03", "file clusters total"),
        ["genomes.html lab 100", "optics.html lab west 483"]
    );

    ledger.ok(&ReopenMonth { cluster: some("west"), ..reopen("2025-03") });
    ledger.at("2025-09-01").ok(&CloseMonth { cluster: some("west"), ..close("2025-03") });

    let expected =
        ["genomes.html - 100", "optics@lab.html - 480", "optics@west.html 2025-03-0003 3"];
    assert_eq!(ledger.register("2025-03", "file number total"), expected);

    ledger.ok(&reopen("2025-03"));
    ledger.ok(&AssignAttributes { cluster: some("west"), ..account("optics pi=cy", "2025-01-01") });
    ledger.ok(&close("2025-03"));
    assert_eq!(
        ledger.register("2025-03", "number clusters pi total"),
        ["2025-03-0004 lab - 100", "2025-03-0005 lab - 480", "2025-03-0006 west cy 3"]
    );
}

#[test]
fn a_sum_over_an_outer_join_with_nothing_is_whole() {
    let ledger = lab();
    ledger.ok(&close("2025-03"));
    ledger.ok(&refund(&["2"]));
    ledger.ok(&close("2025-04"));

    // DuckDB's statistics would put both sums within one byte, and so below 200.
    let sums = "SELECT month, sum(tres_seconds)::BIGINT AS seconds FROM billed_lines GROUP BY ALL";
    assert_eq!(ledger.sql(&format!("{sums} ORDER BY ALL")), ["2025-03,2088000", "2025-04,-360000"]);
    assert_eq!(ledger.sql(&format!("{sums} HAVING seconds > 200")), ["2025-03,2088000"]);
}

#[test]
fn names_stay_text() {
    let ledger = Ledger::with(
        &(HEADER.to_owned() + &run(1, "=ada ../<b> normal", "03-01T00", "03-01T01", "cpu=1")),
    );
    ledger.set_price(prices("cpu=1"));
    ledger.ok(&account("../<b> name=<script>alert(1)</script> code==1+1", "2025-01-01"));

    let files = ledger.invoice_files("2025-03");

    assert_eq!(
        files.keys().collect::<Vec<_>>(),
        ["%2E.%2F%3Cb%3E.csv", "%2E.%2F%3Cb%3E.html", "invoices.csv"]
    );
    let page = &files["%2E.%2F%3Cb%3E.html"];
    assert!(
        !page.contains("<script")
            && !page.contains("<b>")
            && page.contains("&lt;script&gt;alert(1)"),
        "{page}"
    );
    assert_has(&files["invoices.csv"], ",'=1+1,");
    assert_has(&files["%2E.%2F%3Cb%3E.csv"], ",'=ada,");
}

#[test]
fn a_month_that_was_closed_before_there_were_invoices_has_them_too() {
    let ledger = kept("format-1-reserved");
    ledger.ok(&account("physics pi=ada", "2025-01-01"));

    let expected = [
        "2025-03-lab-0001 biology - 30",
        "2025-03-lab-0002 physics ada 10",
        "2025-03-lab-0003 root - 20",
    ];
    assert_eq!(ledger.register("2025-03", "number account pi total"), expected);
    ledger.ok(&reopen("2025-03"));
    assert_eq!(ledger.sql("SELECT count(*) FROM invoices WHERE is_void"), ["3"]);
}

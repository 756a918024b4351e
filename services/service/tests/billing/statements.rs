//! Prices, statements, and closing a month.

use sledger_api::requests::{CloseMonth, CorrectJob, RefundRuns, ReplayJournal, SetPrices};
use sledger_api::{ClusterDoubt, Error, StatementBasis, Warning, Zone};
use sledger_billing::StatementTable::{self, Changes, Jobs, Summary, Totals};
use sledger_billing::{Code, Doubt};
use sledger_collector::saved::ReadOptions;
use sledger_events::{EvidenceKind, Price};

use crate::requests::*;
use crate::support::{HEADER, Ledger, RESERVATIONS, assert_has, job, signed, with_capacity};

/// Shows that the ledger has word of the cluster after March.
const LATER: &str = "99|ana|physics|main|2025-06-01T00:00:00|2025-06-01T00:00:00|2025-06-01T00:00:00|COMPLETED|n1|cpu=1\n";

fn priced(rows: &[String], list: &str) -> Ledger {
    let ledger = Ledger::with(&[HEADER, &rows.concat(), LATER].concat());
    ledger.set_price(prices(list));
    ledger
}

/// Some columns of a statement's table, with no more decimals than each number needs.
#[track_caller]
fn columns(ledger: &Ledger, month: &str, table: StatementTable, names: &str) -> Vec<String> {
    let short = |cell: &String| match cell.parse::<f64>() {
        Ok(number) if cell.contains('.') => format!("{number:?}"),
        _ => cell.clone(),
    };
    let rows = ledger.cells(&statement(month, table));
    rows.iter()
        .map(|row| names.split(' ').map(|name| short(&row[name])).collect::<Vec<_>>().join(" "))
        .collect()
}

#[track_caller]
fn basis(ledger: &Ledger, month: &str) -> StatementBasis {
    let mut reply = ledger.ask(&statement(month, Summary));
    let last = reply.warnings.pop();
    reply.answer();
    let Some(Warning::StatementBasis(basis)) = last else { panic!("{last:?}") };
    basis
}

/// The doubts about a ledger that has no price, and only jobs of March's first hour.
fn stale_and_without_prices(ledger: &Ledger) -> [Doubt; 2] {
    let known_to = Some(ledger.time("2025-03-01T01:00:00"));
    [Doubt::Stale { known_to }, Doubt::NoPrices { month: parsed("2025-03") }]
}

#[test]
fn a_models_price_replaces_the_untyped_one() {
    let tres = "cpu=4,mem=2G,gres/gpu=4,gres/gpu:a100=2,gres/gpu:t4=1";
    let ledger =
        priced(&[job("1", 0..2, "n1", tres)], "cpu=0.025 mem=0.01 gres/gpu=1 GRES/gpu:a100=2.5");

    assert_eq!(
        ledger.rows(&statement("2025-03", Summary)),
        [
            "lab,physics,usage,2025-03,cpu,1,8.0,hour,0.025000000,0.200000",
            "lab,physics,usage,2025-03,gres/gpu,1,2.0,hour,1.000000000,2.000000",
            "lab,physics,usage,2025-03,gres/gpu:a100,1,4.0,hour,2.500000000,10.000000",
            "lab,physics,usage,2025-03,gres/gpu:t4,1,2.0,hour,1.000000000,2.000000",
            "lab,physics,usage,2025-03,mem,1,4.0,GiB-hour,0.010000000,0.040000",
        ]
    );
    assert_eq!(columns(&ledger, "2025-03", Totals, "amount"), ["14.24"]);
    let discount = ledger.ok(&SetPrices { account: some("physics"), ..prices("gres/gpu=0.5") });
    assert!(!discount.overlaps[0].new_price_wins);
    assert_has(
        &discount.overlaps[0].description,
        "For gres/gpu:a100 with account physics from 2025-01-01 on, it loses to",
    );
}

#[test]
fn the_most_particular_price_holds_and_then_the_latest() {
    let of = |id, payer| job(id, 0..1, "n1", "cpu=1").replace("physics|main", payer);
    let ledger = priced(
        &[
            of("1", "biology|main"),
            of("2", "biology|big"),
            of("3", "physics|big"),
            of("4", "optics|big"),
        ],
        "cpu=1",
    );
    ledger.import(
        "Account|User|ParentName|Share\nbiology||root|1\nphysics||root|1\noptics||physics|1\n",
    );

    ledger.set_price(SetPrices { account: some("Physics"), ..prices("cpu=3") });
    ledger.set_price(SetPrices { partition: some("big"), ..prices("cpu=2") });
    ledger.set_price(SetPrices { qos: some("premium"), allows_new_names: true, ..prices("cpu=9") });
    ledger.set_price(prices("cpu=1.5"));

    assert_eq!(
        columns(&ledger, "2025-03", Jobs, "job amount"),
        ["1 1.5", "2 2.0", "4 3.0", "3 3.0"]
    );
}

#[test]
fn months_and_prices_turn_on_the_clusters_clocks() {
    // Clocks go forward on 30 March, so the job has 47 hours in March and 2 in April.
    let row = "1|ana|physics|main|2025-03-30T00:00:00|2025-03-30T00:00:00|2025-04-01T02:00:00|COMPLETED|n1|cpu=1\n";
    let ledger = Ledger::new();
    let in_berlin = ReadOptions { cluster: some("lab"), ..read_in("Europe/Berlin") };
    ledger.import_as(&[HEADER, row].concat(), in_berlin);
    ledger.set_price(prices("cpu=1"));
    ledger.set_price(SetPrices {
        from: parsed("2025-03-31"),
        to: some("2025-04-01"),
        ..prices("cpu=10")
    });
    let from_afar = ledger.in_zone("Pacific/Auckland");

    assert_eq!(
        columns(&ledger, "2025-03", Summary, "quantity amount"),
        ["23.0 23.0", "24.0 240.0"]
    );
    assert_eq!(columns(&ledger, "2025-04", Summary, "quantity amount"), ["2.0 2.0"]);
    for march in [Summary, Totals].map(|table| statement("2025-03", table)) {
        assert_eq!(from_afar.rows(&march), ledger.rows(&march));
    }
    assert_eq!(basis(&from_afar, "2025-03"), basis(&ledger, "2025-03"));
}

#[test]
fn suspension_an_idle_reservation_and_a_refund_are_lines_of_their_own() {
    let more = |row: String, cells| row.replace('\n', cells);
    let rows = [
        more(HEADER.into(), "|Reservation|Elapsed|Suspended\n"),
        more(job("1", 0..1, "n1", "cpu=1"), "|course|01:00:00|00:00:00\n"),
        more(job("2", 4..7, "n2", "cpu=2"), "||02:00:00|01:00:00\n"),
        more(job("3", 8..9, "n2", "cpu=5"), "||01:00:00|00:00:00\n"),
    ];
    let ledger = with_capacity(&rows.concat());
    ledger.import(&format!(
        "{RESERVATIONS}lab|course|1|2025-03-01T00:00:00|2025-03-01T02:00:00|cpu=4|n1||5\n"
    ));
    ledger.set_price(prices("cpu=1"));
    ledger.set_price(SetPrices { reservation: some("all"), ..prices("cpu=1") });
    ledger.ok(&refund(&["3"]));

    assert_eq!(
        columns(&ledger, "2025-03", Summary, "account kind amount"),
        [
            "biology reservation 7.0",
            "physics usage 12.0",
            "physics suspended -2.0",
            "physics refund -5.0"
        ]
    );
    assert_eq!(
        columns(&ledger, "2025-03", Totals, "account amount"),
        ["biology 7.0", "physics 5.0"]
    );
}

#[test]
fn the_lines_add_up_exactly() {
    // A second at a cent an hour is 0.000002777..., and each line is rounded to 0.000003.
    let second =
        |id: u32| job(&id.to_string(), 0..1, "n1", "cpu=1").replace("01:00:00", "00:00:01");
    let ledger = priced(&(100..1100).map(second).collect::<Vec<_>>(), "cpu=0.01");

    let receipt = ledger.receipt(&close("2025-03"));
    assert_eq!(
        (receipt.cluster.as_str(), &*receipt.amount.to_string(), receipt.lines, receipt.accounts),
        ("lab", "0.003000", 1000, 1)
    );
    assert_eq!(
        ledger.sql("SELECT sum(amount), max(amount) FROM billed_lines"),
        ["0.003000,0.000003"]
    );
    assert_eq!(columns(&ledger, "2025-03", Summary, "amount"), ["0.003"]);
}

#[test]
fn a_closed_month_stays_as_billed_and_the_next_settles_what_changed() {
    let ledger = priced(&["1", "2", "3"].map(|id| job(id, 0..1, "n1", "cpu=2")), "cpu=1");
    ledger.ok(&close("2025-03"));
    let billed = ledger.rows(&statement("2025-03", Jobs));

    ledger.import(&[HEADER, &job("4", 0..1, "n1", "cpu=7")].concat());
    ledger.ok(&RefundRuns { signature: signed("outage"), ..refund(&["1"]) });
    ledger.ok(&move_job("2", "biology"));
    ledger.ok(&ReplayJournal::default());

    assert_eq!(ledger.rows(&statement("2025-03", Jobs)), billed);
    assert_eq!(
        columns(&ledger, "2025-03", Totals, "account amount now_known"),
        ["biology 0.0 2.0", "physics 6.0 9.0"]
    );
    let changes = columns(&ledger, "2025-03", Changes, "job difference reason");
    let expected = [
        "2 2.0 moved from another",
        "1 -2.0 refunded",
        "2 -2.0 moved to another",
        "4 7.0 recorded after the close",
    ];
    assert_eq!(changes.len(), expected.len());
    changes
        .iter()
        .zip(expected)
        .for_each(|(change, start)| assert!(change.starts_with(start), "{change}"));
    assert_has(&changes[1], "outage");
    assert_eq!(
        columns(&ledger, "2025-04", Summary, "account kind usage_month amount"),
        [
            "biology late charge 2025-03 2.0",
            "physics late charge 2025-03 7.0",
            "physics credit 2025-03 -4.0"
        ]
    );

    ledger.ok(&close("2025-04"));

    assert_eq!(ledger.rows(&statement("2025-05", Summary)), [""; 0]);
    assert_eq!(ledger.sql("SELECT sum(amount) FROM billed_lines"), ["11.000000"]);
    assert_eq!(ledger.fails(&close("2025-03")), Error::AlreadyClosed { month: parsed("2025-03") });
}

#[test]
fn a_closing_survives_a_lost_store_and_a_merge() {
    let ledger = priced(&[job("1", 0..1, "n1", "cpu=2")], "cpu=1");
    ledger.ok(&close("2025-03"));
    ledger.set_price(prices("cpu=5"));

    std::fs::remove_file(ledger.path("ledger/store.duckdb")).unwrap();
    let merged = Ledger::new();
    (0..2).for_each(|_| merged.import_ledger(&ledger));

    for copy in [&ledger, &merged] {
        assert_eq!(columns(copy, "2025-03", Totals, "amount now_known"), ["2.0 10.0"]);
    }
    assert_has(&columns(&ledger, "2025-03", Changes, "reason")[0], "price changed");
}

#[test]
fn a_month_in_doubt_closes_only_with_a_waiver() {
    let stale = Ledger::with(&[HEADER, &job("1", 0..1, "n1", "cpu=2")].concat());
    assert_eq!(stale.doubts("lab", &close("2025-03")), stale_and_without_prices(&stale));

    stale.set_price(SetPrices {
        partition: some("other"),
        allows_new_names: true,
        ..prices("cpu=1")
    });
    assert!(stale.doubts("lab", &close("2025-03")).contains(&unpriced_in_march("cpu", 1, "1")));
    assert_eq!(
        stale.fails(&close_waiving("2027-01", &[])),
        Error::MonthNotEnded { month: parsed("2027-01"), cluster: parsed("lab") }
    );

    let waiving = close_waiving("2025-03", &[Code::Stale, Code::Unpriced]);
    let retired = CloseMonth { reason: some("cluster retired"), ..waiving };
    stale.ok(&CloseMonth { dry_run: true, ..retired.clone() });
    assert_eq!(stale.sql("FROM closings"), [""; 0]);
    stale.ok(&retired);
    assert_eq!(basis(&stale, "2025-03").closing_reason, some("cluster retired"));
}

#[test]
fn a_price_that_could_be_misread_is_refused() {
    let ledger = priced(&[], "cpu=1");

    for (tres, billionths, reason) in
        [("cpu", -1_000_000_000, "from 0"), ("gpu", 1_000_000_000, "is not a TRES")]
    {
        let unchecked = vec![Price { tres: tres.into(), billionths }];
        assert_has(
            &ledger.wrong(&SetPrices { prices: unchecked, ..prices("") }).sentence(),
            reason,
        );
    }
    assert_eq!(ledger.wrong(&prices("cpu=1 cpu=2")), Error::DuplicateTres { tres: "cpu".into() });
}

#[test]
fn a_closed_month_is_settled_only_with_the_checks_that_closed_it() {
    let ledger = Ledger::with(&[HEADER, &job("1", 0..1, "n1", "cpu=2"), LATER].concat());
    let price = ledger.set_price(SetPrices { partition: some("main"), ..prices("cpu=1") });
    ledger.ok(&close("2025-03"));
    let elsewhere = |id| [HEADER, &job(id, 0..1, "n1", "cpu=7").replace("main", "big")].concat();

    ledger.import(&elsewhere("2"));

    let doubt = unpriced_in_march("cpu", 1, "2");
    let timezone = Zone::Named("UTC".into());
    let on_lab = ClusterDoubt { cluster: parsed("lab"), timezone, doubt: doubt.clone() };
    for month in ["2025-03", "2025-04"] {
        let reply = ledger.ask(&statement(month, Summary));
        assert!(reply.warnings.contains(&Warning::Doubt(on_lab.clone())), "{reply:?}");
    }
    assert_eq!(ledger.doubts("lab", &close("2025-04")), [doubt]);
    ledger.ok(&close_waiving("2025-04", &[Code::Unpriced]));
    let recorded = ledger.sql("SELECT doubts FROM closings WHERE month = '2025-04'");
    assert_has(&recorded[0], &on_lab.to_string());
    ledger.ok(&try_closing("2025-05"));

    assert!(ledger.ok(&undo(&price)).usage_changes.is_none());

    assert!(ledger.doubts("lab", &close("2025-05")).contains(&unpriced_in_march("cpu", 2, "1")));
    assert_eq!(columns(&ledger, "2025-03", Changes, "reason"), ["no price holds any more"]);
}

#[test]
fn a_skipped_month_and_a_run_lost_from_sight_are_doubts() {
    let ledger = priced(&[job("1", 0..1, "n1", "cpu=2")], "cpu=1");
    ledger.ok(&close("2025-03"));
    let skipped = Doubt::MonthSkipped { month: parsed("2025-04") };
    assert_eq!(ledger.doubts("lab", &close("2025-05")), [skipped]);

    ledger.import(
        "JobID|Account|Start|End|Elapsed|State|AllocTRES\n\
         7|physics|2025-04-29T00:00:00|Unknown|01:00:00|RUNNING|cpu=1\n",
    );
    let lost = Doubt::LastSeenRunning { runs: 1, job: "7".into() };
    assert_eq!(ledger.doubts("lab", &close("2025-04")), [lost]);
    ledger.ok(&CorrectJob { ended_at: Some(ledger.time("2025-04-29T02:00:00")), ..correct("7") });
    let receipt = ledger.receipt(&close("2025-04"));
    assert_eq!((&*receipt.amount.to_string(), receipt.lines), ("2.000000", 1));
}

#[test]
fn a_closing_waives_only_the_doubts_that_it_names() {
    let ledger = Ledger::with(&crate::support::jobs(1..3));
    let (both, doubts) = ([Code::Stale, Code::NoPrices], stale_and_without_prices(&ledger));

    let refusal = ledger.fails(&close_waiving("2025-03", &[]));
    assert!(matches!(&refusal, Error::MonthInDoubt { codes, .. } if *codes == both), "{refusal}");
    assert_eq!(ledger.doubts("lab", &close_waiving("2025-03", &[])), doubts);
    let only_stale = close_waiving("2025-03", &[Code::Stale]);
    assert_eq!(ledger.doubts("lab", &only_stale), doubts[1..]);
    assert_eq!(ledger.wrong(&CloseMonth { reason: None, ..only_stale }), Error::BlankReason);

    ledger.ok(&close_waiving("2025-03", &[Code::Stale, Code::NoPrices, Code::Quarantine]));
    assert_eq!(
        ledger.sql("SELECT closed_month, code, month, moment FROM waivers ORDER BY code"),
        ["2025-03,no-prices,2025-03,", "2025-03,stale,,2025-03-01T01:00:00"]
    );
    assert_eq!(basis(&ledger, "2025-03").evidence.unwrap().kind, EvidenceKind::Files);
    assert_eq!(
        ledger.doubts("lab", &close_waiving("2025-12", &both)),
        [Doubt::MonthSkipped { month: parsed("2025-04") }]
    );
}

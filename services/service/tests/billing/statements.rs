//! Prices, statements, and closing a month.

use crate::rollups::{RESERVATIONS, with_capacity};
use crate::support::{HEADER, Ledger, Ran, assert_has, job};

/// Shows that the ledger has word of the cluster after March.
const LATER: &str = "99|ana|physics|main|2025-06-01T00:00:00|2025-06-01T00:00:00|2025-06-01T00:00:00|COMPLETED|n1|cpu=1\n";

fn priced(rows: &[String], prices: &str) -> Ledger {
    let ledger = Ledger::with(&[HEADER, &rows.concat(), LATER].concat());
    ledger.ok(&format!("rate set {prices} --from 2025-01-01 --reason tariff"));
    ledger
}

/// Some columns of a statement's table.
#[track_caller]
fn columns(ledger: &Ledger, options: &str, names: &str) -> Vec<String> {
    let rows: Vec<serde_json::Value> =
        serde_json::from_str(&ledger.ok(&format!("statement {options} --format json"))).unwrap();
    let cell = |row: &serde_json::Value, name| {
        row[name].as_str().map_or_else(|| row[name].to_string(), Into::into)
    };
    rows.iter()
        .map(|row| names.split(' ').map(|name| cell(row, name)).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn a_models_price_replaces_the_untyped_one() {
    let tres = "cpu=4,mem=2G,gres/gpu=4,gres/gpu:a100=2,gres/gpu:t4=1";
    let ledger =
        priced(&[job("1", 0..2, "n1", tres)], "cpu=0.025 mem=0.01 gres/gpu=1 GRES/gpu:a100=2.5");

    assert_eq!(
        ledger.rows("statement 2025-03"),
        [
            "lab,physics,usage,2025-03,cpu,1,8.0,hour,0.025000000,0.200000",
            "lab,physics,usage,2025-03,gres/gpu,1,2.0,hour,1.000000000,2.000000",
            "lab,physics,usage,2025-03,gres/gpu:a100,1,4.0,hour,2.500000000,10.000000",
            "lab,physics,usage,2025-03,gres/gpu:t4,1,2.0,hour,1.000000000,2.000000",
            "lab,physics,usage,2025-03,mem,1,4.0,GiB-hour,0.010000000,0.040000",
        ]
    );
    assert_eq!(columns(&ledger, "2025-03 --totals", "amount"), ["14.24"]);
    let discount = ledger.run("rate set gres/gpu=0.5 --account physics --from 2025-01 --reason r");
    assert_has(
        &discount.out,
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

    for options in
        ["cpu=3 --account Physics", "cpu=2 --partition big", "cpu=9 --qos premium --new", "cpu=1.5"]
    {
        ledger.ok(&format!("rate set {options} --from 2025-01-01 --reason r"));
    }

    assert_eq!(
        columns(&ledger, "2025-03 --jobs", "job amount"),
        ["1 1.5", "2 2.0", "4 3.0", "3 3.0"]
    );
}

#[test]
fn months_and_prices_turn_on_the_clusters_clocks() {
    // Clocks go forward on 30 March, so the job has 47 hours in March and 2 in April.
    let row = "1|ana|physics|main|2025-03-30T00:00:00|2025-03-30T00:00:00|2025-04-01T02:00:00|COMPLETED|n1|cpu=1\n";
    let ledger = Ledger::new();
    ledger
        .pipe("import - --cluster lab --timezone Europe/Berlin", [HEADER, row].concat())
        .succeeded();
    ledger.ok("rate set cpu=1 --from 2025-01-01 --reason r");
    ledger.ok("rate set cpu=10 --from 2025-03-31 --to 2025-04-01 --reason r");
    let from_afar = Ran::from(
        ledger.command("statement 2025-03").env("TZ", "Pacific/Auckland").output().unwrap(),
    );

    assert_eq!(columns(&ledger, "2025-03", "quantity amount"), ["23.0 23.0", "24.0 240.0"]);
    assert_eq!(columns(&ledger, "2025-04", "quantity amount"), ["2.0 2.0"]);
    assert_eq!(from_afar.succeeded(), ledger.ok("statement 2025-03"));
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
    ledger.ok("rate set cpu=1 --from 2025-01-01 --reason r");
    ledger.ok("rate set cpu=1 --reservation all --from 2025-01-01 --reason r");
    ledger.ok("correct refund 3 --reason outage");

    assert_eq!(
        columns(&ledger, "2025-03", "account kind amount"),
        [
            "biology reservation 7.0",
            "physics usage 12.0",
            "physics suspended -2.0",
            "physics refund -5.0"
        ]
    );
    assert_eq!(
        columns(&ledger, "2025-03 --totals", "account amount"),
        ["biology 7.0", "physics 5.0"]
    );
}

#[test]
fn the_lines_add_up_exactly() {
    // A second at a cent an hour is 0.000002777..., and each line is rounded to 0.000003.
    let second =
        |id: u32| job(&id.to_string(), 0..1, "n1", "cpu=1").replace("01:00:00", "00:00:01");
    let ledger = priced(&(100..1100).map(second).collect::<Vec<_>>(), "cpu=0.01");

    assert_eq!(
        ledger.ok("close 2025-03"),
        "Closed 2025-03 for lab: 0.003000 in 1000 lines for 1 account.\n"
    );
    assert_eq!(
        ledger.sql("SELECT sum(amount), max(amount) FROM billed_lines"),
        ["0.003000,0.000003"]
    );
    assert_eq!(columns(&ledger, "2025-03", "amount"), ["0.003"]);
}

#[test]
fn a_closed_month_stays_as_billed_and_the_next_settles_what_changed() {
    let ledger = priced(&["1", "2", "3"].map(|id| job(id, 0..1, "n1", "cpu=2")), "cpu=1");
    ledger.ok("close 2025-03");
    let billed = ledger.rows("statement 2025-03 --jobs");

    ledger.import(&[HEADER, &job("4", 0..1, "n1", "cpu=7")].concat());
    ledger.ok("correct refund 1 --reason outage");
    ledger.ok("correct job 2 --set account=biology --new --reason typo");
    ledger.ok("replay");

    assert_eq!(ledger.rows("statement 2025-03 --jobs"), billed);
    assert_eq!(
        columns(&ledger, "2025-03 --totals", "account amount now_known"),
        ["biology 0.0 2.0", "physics 6.0 9.0"]
    );
    let changes = columns(&ledger, "2025-03 --changes", "job difference reason");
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
        columns(&ledger, "2025-04", "account kind usage_month amount"),
        [
            "biology late charge 2025-03 2.0",
            "physics late charge 2025-03 7.0",
            "physics credit 2025-03 -4.0"
        ]
    );

    ledger.ok("close 2025-04");

    assert_eq!(ledger.rows("statement 2025-05"), [""; 0]);
    assert_eq!(ledger.sql("SELECT sum(amount) FROM billed_lines"), ["11.000000"]);
    assert_has(&ledger.fails(1, "close 2025-03"), "closed already");
}

#[test]
fn a_closing_survives_a_lost_store_and_a_merge() {
    let ledger = priced(&[job("1", 0..1, "n1", "cpu=2")], "cpu=1");
    ledger.ok("close 2025-03");
    ledger.ok("rate set cpu=5 --from 2025-01-01 --reason dearer");

    std::fs::remove_file(ledger.path("ledger/store.duckdb")).unwrap();
    (0..2).for_each(|_| drop(ledger.ok("--data merged import ledger")));

    for data in ["ledger", "merged"] {
        assert_eq!(
            columns(&ledger, &format!("2025-03 --totals --data {data}"), "amount now_known"),
            ["2.0 10.0"]
        );
    }
    assert_has(&columns(&ledger, "2025-03 --changes", "reason")[0], "price changed");
}

#[test]
fn a_month_in_doubt_closes_only_with_a_waiver() {
    let stale = Ledger::with(&[HEADER, &job("1", 0..1, "n1", "cpu=2")].concat());
    let message = stale.fails(1, "close 2025-03");
    assert_has(&message, "lab: it is stale: the ledger knows of nothing after 2025-03-01T01:00:00");
    assert_has(&message, "nothing has a price in 2025-03");

    stale.ok("rate set cpu=1 --partition other --new --from 2025-01-01 --reason r");
    assert_has(&stale.fails(1, "close 2025-03"), "no price of cpu holds for 1 run, such as 1");
    assert_has(&stale.fails(1, "close 2027-01 --reason r"), "has not ended");

    stale.ok("close 2025-03 --waive stale,unpriced --reason 'cluster retired' --dry-run");
    assert_eq!(stale.sql("FROM closings"), [""; 0]);
    stale.ok("close 2025-03 --waive stale,unpriced --reason 'cluster retired'");
    assert_has(&stale.ok("statement 2025-03"), "(cluster retired)");
}

#[test]
fn a_price_that_could_be_misread_is_refused() {
    let ledger = priced(&[], "cpu=1");

    for (options, reason) in [
        ("cpu=0,5 --from 2025-01-01", "a point before the decimals"),
        ("cpu=0.0000000001 --from 2025-01-01", "at most nine decimals"),
        ("cpu=-1 --from 2025-01-01", "from 0"),
        ("gpu=1 --from 2025-01-01", "is not a TRES"),
        ("cpu=1 cpu=2 --from 2025-01-01", "given twice"),
        ("cpu=1 --from 2025-01-01T12:00", "change at midnight"),
    ] {
        assert_has(&ledger.fails(2, &format!("rate set {options} --reason r")), reason);
    }
}

#[test]
fn a_closed_month_is_settled_only_with_the_checks_that_closed_it() {
    let ledger = Ledger::with(&[HEADER, &job("1", 0..1, "n1", "cpu=2"), LATER].concat());
    let set = ledger.ok("rate set cpu=1 --partition main --from 2025-01-01 --reason r");
    ledger.ok("close 2025-03");
    let elsewhere = |id| [HEADER, &job(id, 0..1, "n1", "cpu=7").replace("main", "big")].concat();

    ledger.import(&elsewhere("2"));

    let doubt = "lab: in 2025-03, no price of cpu holds for 1 run, such as 2";
    for line in ["statement 2025-03", "statement 2025-04", "close 2025-04"] {
        assert_has(&ledger.run(line).err, doubt);
    }
    ledger.ok("close 2025-04 --waive unpriced --reason 'big is free'");
    assert_has(&ledger.sql("SELECT doubts FROM closings WHERE month = '2025-04'")[0], doubt);
    ledger.ok("close 2025-05 --dry-run");

    let id = set.split([' ', ':']).nth(2).unwrap();
    assert!(!ledger.ok(&format!("correct undo {id} --reason slip")).contains("usage changes"));

    assert_has(&ledger.fails(1, "close 2025-05"), "no price of cpu holds for 2 runs");
    assert_eq!(columns(&ledger, "2025-03 --changes", "reason"), ["no price holds any more"]);
}

#[test]
fn a_skipped_month_and_a_run_lost_from_sight_are_doubts() {
    let ledger = priced(&[job("1", 0..1, "n1", "cpu=2")], "cpu=1");
    ledger.ok("close 2025-03");
    assert_has(&ledger.fails(1, "close 2025-05"), "2025-04 comes first");

    ledger.import(
        "JobID|Account|Start|End|Elapsed|State|AllocTRES\n\
         7|physics|2025-04-29T00:00:00|Unknown|01:00:00|RUNNING|cpu=1\n",
    );
    assert_has(&ledger.fails(1, "close 2025-04"), "job 7 was last seen running");
    ledger.ok("correct job 7 --set end=2025-04-29T02:00:00 --reason r");
    assert_has(&ledger.ok("close 2025-04"), "2.000000 in 1 line");
}

#[test]
fn a_closing_waives_only_the_doubts_that_it_names() {
    let ledger = Ledger::with(&crate::support::jobs(1..3));

    let refusal = ledger.fails(1, "close 2025-03 --reason 'month end'");
    assert_has(&refusal, "\n  [stale] lab: it is stale");
    assert_has(&refusal, "`--waive stale,no-prices --reason TEXT`");
    let refusal = ledger.fails(1, "close 2025-03 --waive stale --reason r");
    assert!(refusal.contains("[no-prices]") && !refusal.contains("[stale]"), "{refusal}");
    assert_has(&ledger.fails(2, "close 2025-03 --waive stale"), "--reason");
    assert_has(
        &ledger.fails(2, "close 2025-03 --waive stail --reason r"),
        "stale, step-exceeds-job",
    );

    ledger.ok("close 2025-03 --waive Stale,no-prices,quarantine --reason r");
    assert_eq!(
        ledger.sql("SELECT closed_month, code, month, moment FROM waivers ORDER BY code"),
        ["2025-03,no-prices,2025-03,", "2025-03,stale,,2025-03-01T01:00:00"]
    );
    assert_has(&ledger.ok("statement 2025-03"), "It rests on imported files alone");
    let skipping = ledger.fails(1, "close 2025-12 --waive stale,no-prices --reason 'month end'");
    assert_has(&skipping, "[month-skipped] lab: 2025-04 comes first");
}

//! Prices, corrections and closings reach what they name, and say what they do.

use jiff::Timestamp;

use super::{IN_AUGUST, hundred_hours};
use crate::support::{HEADER, Ledger, assert_has, job};

/// The last table that a command printed, with single spaces.
fn last_table(output: &str) -> Vec<String> {
    let rows = output.rsplit("--\n").next().unwrap().lines().filter(|row| row.starts_with("lab"));
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_correction_of_one_run_leaves_the_other_of_a_resized_job() {
    let dump = [
        HEADER,
        "5|ana|physics|main|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|RESIZING|n[1-2]|cpu=8\n",
        "5|ana|physics|main|2025-03-01T00:00:00|2025-03-01T01:00:00|2025-03-01T11:00:00|COMPLETED|n1|cpu=4\n",
    ];
    for (line, hours_left) in [
        ("refund 5 --run 1", 40),
        ("refund 5 --run 2", 8),
        ("refund 5 --all-runs", 0),
        ("refund --state RESIZING", 40),
        ("job 5 --run 1 --set tres=cpu=1", 41),
    ] {
        let ledger = Ledger::with(&dump.concat());

        ledger.ok(&format!("correct {line} --reason r"));

        assert_eq!(ledger.seconds("cpu"), hours_left * 3600, "{line}");
    }
}

#[test]
fn a_new_price_says_where_it_wins_and_where_it_loses() {
    let ledger = hundred_hours();
    let (list, cheap) = (ledger.set_price("cpu=1"), ledger.set_price("cpu=0.5 --qos low --new"));

    let said = ledger.ok("rate set cpu=0 --partition main --from 2025-02-01 --reason free");

    assert_eq!(
        said.lines().skip(1).collect::<Vec<_>>(),
        [
            format!(
                "For cpu with QOS low and partition main from 2025-02-01 on, it loses to {cheap} (cpu=0.5)."
            ),
            format!("For cpu with partition main from 2025-02-01 on, it wins over {list} (cpu=1)."),
        ]
    );
}

#[test]
fn a_dry_run_shows_the_money_by_account_and_month() {
    let ledger = hundred_hours();
    ledger.import(&[HEADER, &job("2", 0..1, "n1", "cpu=3").replace("physics", "biology")].concat());
    let list = ledger.set_price("cpu=2");
    let before = ledger.ok("correct list");

    for (line, money) in [
        (
            "rate set cpu=3 --account physics --from 2025-01-01",
            &[
                "lab physics 2025-03 200.000000 300.000000 100.000000",
                "lab physics 2025-08 2.000000 3.000000 1.000000",
            ][..],
        ),
        ("correct refund 1", &["lab physics 2025-03 200.000000 0.000000 -200.000000"]),
        (
            "correct job 2 --set account=physics",
            &[
                "lab biology 2025-03 6.000000 0.000000 -6.000000",
                "lab physics 2025-03 200.000000 206.000000 6.000000",
            ],
        ),
        ("correct retract 2", &["lab biology 2025-03 6.000000 0.000000 -6.000000"]),
        (
            &format!("correct undo {list}"),
            &[
                "lab biology 2025-03 6.000000 0.000000 -6.000000",
                "lab physics 2025-03 200.000000 0.000000 -200.000000",
                "lab physics 2025-08 2.000000 0.000000 -2.000000",
            ],
        ),
    ] {
        assert_eq!(
            last_table(&ledger.ok(&format!("{line} --reason r --dry-run"))),
            money,
            "{line}"
        );
    }
    assert_eq!(ledger.ok("correct list"), before);
    ledger.assert_equals_replay();
}

#[test]
fn the_real_clock_is_kept_whatever_now_says() {
    let (ledger, began_s) = (hundred_hours(), Timestamp::now().as_second());
    ledger.set_price("cpu=1 --now 2025-09-01");
    ledger.ok("correct refund 99 --reason r --now 2025-09-01");
    ledger.ok("close 2025-03 --now 2025-09-01");

    let early = "close 2099-06 --now 2099-12-01 --waive stale,month-skipped --reason r";
    assert_has(&ledger.fails(1, early), "2099-06 has not ended");
    assert_eq!(
        ledger.sql(&format!(
            "SELECT kind, issued_at::DATE, epoch(recorded_at) BETWEEN {began_s} AND {} FROM decisions ORDER BY 1",
            Timestamp::now().as_second()
        )),
        ["closing,2025-09-01,true", "correction,2025-09-01,true", "price,2025-09-01,true"]
    );
}

#[test]
fn a_name_that_was_never_seen_is_refused_unless_it_is_new() {
    let ledger = hundred_hours();
    ledger.import(&[HEADER, &job("2", 0..1, "n1", "cpu=1,gres/gpu=1,gres/gpu:a100=1")].concat());

    for (line, nearest) in [
        ("correct job 1 --set account=phyiscs", "physics"),
        ("correct job 1 --set tres=gres/gpu:a010=1", "gres/gpu:a100"),
        ("correct alias ann anne", "gres/"),
        ("correct rebill --from 2025-01-01 --partition mian --weights cpu=1", "main"),
        ("rate set cpu=1 --from 2025-01-01 --account phisics", "physics"),
        ("rate set cpu=1 --from 2025-01-01 --partition Main", "main"),
        ("rate set gres/gpu:a10=1 --from 2025-01-01", "gres/gpu:a100"),
    ] {
        let refusal = ledger.fails(1, &format!("{line} --reason r"));
        assert_has(&refusal, "has never seen");
        assert_has(&refusal, &format!("The nearest are: {nearest}"));
        ledger.ok(&format!("{line} --reason r --new --dry-run"));
    }
    assert_has(&ledger.fails(1, "correct refund --user anna --reason r"), "The nearest are: ana");
    assert_eq!(ledger.rows("correct list"), [""; 0]);
}

#[test]
fn an_account_is_one_in_any_letter_case() {
    let ledger = hundred_hours();
    ledger.import(&[HEADER, &job("2", 0..1, "n1", "cpu=3").replace("physics", "Physics")].concat());
    ledger.set_price("cpu=1");

    ledger.set_price("cpu=2 --account PHYSICS");

    assert_eq!(ledger.bill("2025-03"), ["physics 206"]);
}

#[test]
fn a_priced_tres_that_only_some_runs_measured_is_a_doubt() {
    let with = |row: &str, cell: &str| row.replace('\n', &format!("|{cell}\n"));
    let ledger = Ledger::with(
        &[
            with(HEADER, "ConsumedEnergyRaw"),
            with(&job("1", 0..1, "n1", "cpu=1"), "7200000"),
            with(&job("2", 0..1, "n1", "cpu=1"), "0"),
            with(IN_AUGUST, "0"),
        ]
        .concat(),
    );
    ledger.set_price("cpu=1");
    ledger.ok("close 2025-03 --dry-run");

    ledger.set_price("energy=0.25");

    let refusal = ledger.fails(1, "close 2025-03");
    assert_has(&refusal, "[unknown-usage]");
    assert_has(&refusal, "energy");
    assert_eq!(ledger.bill("2025-03"), ["physics 2.5"]);
}

#[test]
fn a_resized_run_that_has_lost_its_size_is_a_doubt_until_that_is_set() {
    let rows = [
        job("5", 0..1, "n[1-2]", "cpu=4").replace("COMPLETED", "RESIZING"),
        job("5.0", 0..1, "n[1-2]", "cpu=8"),
        job("5", 1..2, "n1", "cpu=4"),
    ];
    let ledger = Ledger::with(&[HEADER, &rows.concat(), IN_AUGUST].concat());
    ledger.set_price("cpu=1");
    assert_has(&ledger.fails(1, "close 2025-03"), "[step-exceeds-job]");

    ledger.ok("correct job 5 --run 1 --set tres=cpu=8 --reason resized");

    assert_has(&ledger.ok("close 2025-03"), ": 12.000000 in 2 lines");
}

//! Prices, corrections and closings reach what they name, and say what they do.

use jiff::Timestamp;
use sledger_api::Error;
use sledger_api::requests::{
    AliasGres, CorrectJob, Decision, ListCorrections, RebillRuns, RefundRuns, RetractImport,
    RunChoice, SetPrices, Signature, UndoCorrection,
};
use sledger_billing::{Code, Doubt, Quantity};
use sledger_service::UseCase;

use super::{IN_AUGUST, hundred_hours};
use crate::requests::*;
use crate::support::{HEADER, Ledger, job, signed};

#[track_caller]
fn assert_unknown_name(error: &Error, start_of_nearest: &str) {
    let Error::UnknownName { nearest, .. } = error else { panic!("{error}") };
    assert!(nearest[0].starts_with(start_of_nearest), "{nearest:?}");
}

/// `request` is given whether names may be new, and a signature.
#[track_caller]
fn assert_only_if_new<R: UseCase>(
    ledger: &Ledger,
    nearest: &str,
    request: impl Fn(bool, Signature) -> R,
) {
    assert_unknown_name(&ledger.fails(&request(false, signed("r"))), nearest);
    ledger.ok(&request(true, dry_run()));
}

#[test]
fn a_correction_of_one_run_leaves_the_other_of_a_resized_job() {
    let dump = [
        HEADER,
        "5|ana|physics|main|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|RESIZING|n[1-2]|cpu=8\n",
        "5|ana|physics|main|2025-03-01T00:00:00|2025-03-01T01:00:00|2025-03-01T11:00:00|COMPLETED|n1|cpu=4\n",
    ];
    let hours_left = |decide: &dyn Fn(&Ledger) -> Decision| {
        let ledger = Ledger::with(&dump.concat());
        decide(&ledger);
        ledger.seconds("cpu") as f64 / 3600.0
    };
    let of_job = |runs| refund_of(WhichRuns { runs, ..runs_of(&["5"]) });

    for (request, hours) in [
        (of_job(RunChoice::Numbered(1)), 40.0),
        (of_job(RunChoice::Numbered(2)), 8.0),
        (of_job(RunChoice::All), 0.0),
        (refund_of(WhichRuns { states: vec![parsed("RESIZING")], ..runs_of(&[]) }), 40.0),
    ] {
        assert_eq!(hours_left(&|ledger| ledger.ok(&request)), hours, "{request:?}");
    }
    let smaller = CorrectJob { runs: RunChoice::Numbered(1), ..set_tres("5", "cpu=1") };
    assert_eq!(hours_left(&|ledger| ledger.ok(&smaller)), 41.0);
}

#[test]
fn a_new_price_says_where_it_wins_and_where_it_loses() {
    let ledger = hundred_hours();
    let list = ledger.set_price(prices("cpu=1"));
    let cheap = ledger.set_price(SetPrices {
        qos: some("low"),
        allows_new_names: true,
        ..prices("cpu=0.5")
    });

    let set = ledger.ok(&SetPrices {
        partition: some("main"),
        from: parsed("2025-02-01"),
        ..prices("cpu=0")
    });

    let outcomes: Vec<_> = set.overlaps.iter().map(|it| (&it.rate, it.new_price_wins)).collect();
    assert_eq!((outcomes, set.further_overlaps), (vec![(&cheap, false), (&list, true)], 0));
    assert!(set.decision.usage_changes.is_none() && set.decision.bill_changes.is_none());
    assert_eq!(
        set.overlaps.into_iter().map(|it| it.description).collect::<Vec<_>>(),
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
    let list = ledger.set_price(prices("cpu=2"));
    let before = ledger.rows(&ListCorrections);

    let dearer = SetPrices { account: some("physics"), signature: dry_run(), ..prices("cpu=3") };
    for (decision, money) in [
        (
            ledger.ok(&dearer).decision,
            &[
                "lab,physics,2025-03,200.000000,300.000000,100.000000",
                "lab,physics,2025-08,2.000000,3.000000,1.000000",
            ][..],
        ),
        (
            ledger.ok(&RefundRuns { signature: dry_run(), ..refund(&["1"]) }),
            &["lab,physics,2025-03,200.000000,0.000000,-200.000000"],
        ),
        (
            ledger.ok(&CorrectJob {
                account: some("physics"),
                signature: dry_run(),
                ..correct("2")
            }),
            &[
                "lab,biology,2025-03,6.000000,0.000000,-6.000000",
                "lab,physics,2025-03,200.000000,206.000000,6.000000",
            ],
        ),
        (
            ledger.ok(&RetractImport { import: 2, signature: dry_run() }),
            &["lab,biology,2025-03,6.000000,0.000000,-6.000000"],
        ),
        (
            ledger.ok(&UndoCorrection { id: list, signature: dry_run() }),
            &[
                "lab,biology,2025-03,6.000000,0.000000,-6.000000",
                "lab,physics,2025-03,200.000000,0.000000,-200.000000",
                "lab,physics,2025-08,2.000000,0.000000,-2.000000",
            ],
        ),
    ] {
        assert_eq!(ledger.rows_in(decision.bill_changes), money, "{:?}", decision.corrections);
    }
    assert_eq!(ledger.rows(&ListCorrections), before);
    ledger.assert_equals_replay();
}

#[test]
fn the_real_clock_is_kept_whatever_now_says() {
    let (ledger, began_s) = (hundred_hours(), Timestamp::now().as_second());
    let in_september = ledger.at("2025-09-01");
    in_september.set_price(prices("cpu=1"));
    in_september.ok(&refund(&["99"]));
    in_september.ok(&close("2025-03"));

    assert_eq!(
        ledger
            .at("2099-12-01")
            .fails(&close_waiving("2099-06", &[Code::Stale, Code::MonthSkipped])),
        Error::MonthNotEnded { month: parsed("2099-06"), cluster: parsed("lab") }
    );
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

    for (slip, nearest) in
        [(move_job("1", "phyiscs"), "physics"), (set_tres("1", "gres/gpu:a010=1"), "gres/gpu:a100")]
    {
        assert_only_if_new(&ledger, nearest, |allows_new_names, signature| CorrectJob {
            allows_new_names,
            signature,
            ..slip.clone()
        });
    }
    assert_only_if_new(&ledger, "gres/", |allows_new_names, signature| AliasGres {
        allows_new_names,
        signature,
        ..alias("ann", "anne")
    });
    assert_only_if_new(&ledger, "main", |allows_new_names, signature| RebillRuns {
        partition: some("mian"),
        allows_new_names,
        signature,
        ..rebill(ledger.since("2025-01-01"), Some("cpu=1"))
    });
    for (slip, nearest) in [
        (SetPrices { account: some("phisics"), ..prices("cpu=1") }, "physics"),
        (SetPrices { partition: some("Main"), ..prices("cpu=1") }, "main"),
        (prices("gres/gpu:a10=1"), "gres/gpu:a100"),
    ] {
        assert_only_if_new(&ledger, nearest, |allows_new_names, signature| SetPrices {
            allows_new_names,
            signature,
            ..slip.clone()
        });
    }
    let of_anna = refund_of(WhichRuns { users: vec![parsed("anna")], ..runs_of(&[]) });
    assert_unknown_name(&ledger.fails(&of_anna), "ana");
    assert_eq!(ledger.rows(&ListCorrections), [""; 0]);
}

#[test]
fn an_account_is_one_in_any_letter_case() {
    let ledger = hundred_hours();
    ledger.import(&[HEADER, &job("2", 0..1, "n1", "cpu=3").replace("physics", "Physics")].concat());
    ledger.set_price(prices("cpu=1"));

    ledger.set_price(SetPrices { account: some("PHYSICS"), ..prices("cpu=2") });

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
    ledger.set_price(prices("cpu=1"));
    ledger.ok(&try_closing("2025-03"));

    ledger.set_price(prices("energy=0.25"));

    let unknown =
        Doubt::UnknownUsage { month: parsed("2025-03"), quantity: Quantity::Energy, runs: 1 };
    assert_eq!(ledger.doubts("lab", &close("2025-03")), [unknown]);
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
    ledger.set_price(prices("cpu=1"));
    let doubts = ledger.doubts("lab", &close("2025-03"));
    assert_eq!(doubts.iter().map(Doubt::code).collect::<Vec<_>>(), [Code::StepExceedsJob]);

    ledger.ok(&CorrectJob { runs: RunChoice::Numbered(1), ..set_tres("5", "cpu=8") });

    let receipt = ledger.receipt(&close("2025-03"));
    assert_eq!((&*receipt.amount.to_string(), receipt.lines), ("12.000000", 2));
}

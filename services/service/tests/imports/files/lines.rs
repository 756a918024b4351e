//! Each line is taken, already known or rejected, and a rejected one stays in sight.

use itertools::Itertools;
use sledger_api::requests::{AcknowledgeFindings, WhichFindings};
use sledger_billing::Code;
use sledger_collector::saved::ReadOptions;
use sledger_events::ImportFinished;
use sledger_normalizer::Kind;

use super::text;
use crate::asking::{statement, usage, with_fields};
use crate::support::{HEADER, Ledger, assert_has, job, on_cluster};

#[test]
fn rows_that_all_lack_a_column_are_each_rejected() {
    let short = text("one-column-short/jobs.psv");
    let (header, rows) = short.split_once('\n').unwrap();
    let one_name_too_many = ReadOptions { cluster: Some("c".into()), ..with_fields(header) };

    for (options, dump) in [(on_cluster("c"), &*short), (one_name_too_many, rows)] {
        let ledger = Ledger::new();

        let reply = ledger.import_with(dump, options);

        assert_eq!(reply.counts(), ImportFinished { rejected: 6, ..ImportFinished::default() });
        assert_eq!(
            ledger.sql("SELECT reason, count(*) FROM rejected_rows GROUP BY ALL"),
            ["it has 8 fields where 9 are expected,6"]
        );
    }
}

#[test]
fn a_summary_adds_up_to_the_rows_however_they_are_damaged() {
    let (ledger, mut random) = (Ledger::new(), fastrand::Rng::with_seed(1));
    let rows = (1..=400).map(|id| {
        let row = job(&id.to_string(), 0..1, "n1", "cpu=1").replace('\n', "|train|note");
        let mut cells = row.split('|').collect_vec();
        match random.u8(..4) {
            0 => drop(cells.remove(random.usize(1..cells.len()))),
            1 => cells.truncate(random.usize(5..cells.len())),
            _ => {}
        }
        cells.join("|") + "\n"
    });
    let rows = rows.collect_vec();
    let sound = rows.iter().filter(|row| row.matches('|').count() == 11).count() as u64;

    let reply = ledger.offer(HEADER.replace('\n', "|JobName|Comment\n") + &rows.concat());

    assert_eq!(reply.tally(), (sound, 0, 400 - sound));
    assert_eq!(
        ledger.sql("SELECT DISTINCT name, other_fields['Comment'] FROM jobs"),
        ["train,note"]
    );
}

#[test]
fn a_rejected_job_stops_its_month_from_closing_until_it_is_imported_well() {
    let ledger = Ledger::new();
    let reply = ledger.import_with(text("rejected-rows-close/jobs.txt"), on_cluster("c"));
    assert_eq!(reply.counts().rejected, 1);

    assert_eq!(ledger.close_march().doubts(), [Code::RowRejected]);
    assert_eq!(ledger.ask(&statement("2025-03")).findings_of(Code::RowRejected), 1);
    assert_eq!(ledger.ask(&usage()).findings_of(Code::RowRejected), 1);
    assert_eq!(ledger.ask(&statement("2025-02")).findings_of(Code::RowRejected), 0);

    let whole = "JobID|Account|State|Start|End|AllocCPUS\n\
        48000001_1000|lab|COMPLETED|2025-03-03T10:00:00|2025-03-03T11:00:00|4\n";
    ledger.add(whole);
    assert_eq!(ledger.try_to_close("2025-03").amount(), "9.000000");
    ledger.assert_equals_replay();
}

#[test]
fn a_rejected_row_is_settled_by_acknowledging_it_or_retracting_its_import() {
    let acknowledge: fn(&Ledger) = |ledger| {
        let which = WhichFindings { kinds: vec![Kind::RowRejected], ..WhichFindings::default() };
        ledger.ok(&AcknowledgeFindings { which, reason: "a test job".into() });
    };
    for settle in [acknowledge, |ledger| ledger.retract(1)] {
        let ledger = Ledger::new();
        ledger.import_with(text("rejected-rows-close/jobs.txt"), on_cluster("c"));

        settle(&ledger);

        ledger.close_march().answer();
    }
}

#[test]
fn a_rejected_row_that_shows_no_time_is_a_doubt_for_any_month() {
    let ledger = Ledger::new();
    ledger.import_with(format!("{HEADER}7|ana|physics\n"), on_cluster("c"));

    assert_eq!(ledger.close_march().doubts(), [Code::RowRejected]);
}

#[test]
fn json_that_says_its_query_failed_is_a_failure() {
    let reply = Ledger::new().import_with(text("json-errors/jobs.json"), on_cluster("c"));

    assert_has(&reply.why_failed(), "Too wide of a date range in query");
}

#[test]
fn an_apostrophe_in_a_description_hides_no_later_value() {
    let ledger = Ledger::of_files(&["dump-apostrophe/dump.cfg"]);

    assert_eq!(ledger.sql("SELECT shares FROM associations WHERE account = 'lab'"), ["100"]);
}

#[test]
fn junk_is_rejected_line_by_line_and_costs_no_job_after_it() {
    let ledger = Ledger::new();
    let dump = [HEADER, &"x|y\n".repeat(50_000), &job("7", 0..1, "n1", "cpu=4")].concat();

    let reply = ledger.offer(dump);

    assert_eq!(
        reply.counts(),
        ImportFinished { jobs: 1, new: 1, rejected: 50_000, ..ImportFinished::default() }
    );
}

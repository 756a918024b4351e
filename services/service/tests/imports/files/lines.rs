//! Each line is taken, already known or rejected, and a rejected one stays in sight.

use itertools::Itertools;

use super::text;
use crate::support::{HEADER, Ledger, assert_has, job};

#[test]
fn rows_that_all_lack_a_column_are_each_rejected() {
    let short = text("one-column-short/jobs.psv");
    let (header, rows) = short.split_once('\n').unwrap();
    let one_name_too_many = format!("--fields {}", header.replace('|', ","));

    for (options, dump) in [("", &*short), (&one_name_too_many, rows)] {
        let ledger = Ledger::new();

        let ran = ledger.pipe(&format!("import - --cluster c {options}"), dump);

        assert_eq!(ran.status, 3, "{ran:?}");
        assert_has(&ran.out, "0 jobs, 0 steps; 0 new, 0 already known, 6 rejected");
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
    let sound = rows.iter().filter(|row| row.matches('|').count() == 11).count();

    let ran = ledger.pipe("import -", HEADER.replace('\n', "|JobName|Comment\n") + &rows.concat());

    assert_has(&ran.out, &format!("{sound} new, 0 already known, {} rejected", 400 - sound));
    assert_eq!(
        ledger.sql("SELECT DISTINCT name, other_fields['Comment'] FROM jobs"),
        ["train,note"]
    );
}

#[test]
fn a_rejected_job_stops_its_month_from_closing_until_it_is_imported_well() {
    let ledger = Ledger::new();
    assert_eq!(ledger.import_file("rejected-rows-close/jobs.txt", "--cluster c").status, 3);

    assert_eq!(ledger.close_march().doubts(), ["row-rejected"]);
    assert_has(&ledger.run("statement 2025-03").err, "1 finding of row-rejected");
    assert_has(&ledger.run("report usage").err, "1 finding of row-rejected");
    assert!(!ledger.run("statement 2025-02").err.contains("row-rejected"));

    let whole = "JobID|Account|State|Start|End|AllocCPUS\n\
        48000001_1000|lab|COMPLETED|2025-03-03T10:00:00|2025-03-03T11:00:00|4\n";
    ledger.pipe("import -", whole).succeeded();
    assert_has(&ledger.ok("close 2025-03 --dry-run"), "9.000000");
    ledger.assert_equals_replay();
}

#[test]
fn a_rejected_row_is_settled_by_acknowledging_it_or_retracting_its_import() {
    for settle in ["findings --kind row-rejected --acknowledge", "correct retract 1"] {
        let ledger = Ledger::new();
        ledger.import_file("rejected-rows-close/jobs.txt", "--cluster c");

        ledger.ok(&format!("{settle} --reason 'a test job'"));

        ledger.close_march().succeeded();
    }
}

#[test]
fn a_rejected_row_that_shows_no_time_is_a_doubt_for_any_month() {
    let ledger = Ledger::new();
    ledger.pipe("import - --cluster c", format!("{HEADER}7|ana|physics\n"));

    assert_eq!(ledger.close_march().doubts(), ["row-rejected"]);
}

#[test]
fn json_that_says_its_query_failed_is_a_failure() {
    let ran = Ledger::new().import_file("json-errors/jobs.json", "--cluster c");

    assert_eq!(ran.status, 1, "{ran:?}");
    assert_has(&ran.err, "Too wide of a date range in query");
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

    let ran = ledger.pipe("import -", dump);

    assert_has(&ran.out, "1 job, 0 steps; 1 new, 0 already known, 50000 rejected");
}

//! Journals of each released format open whole. `tests/fixtures/README.md` says how they were made.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Ledger, assert_has, fixture};

#[test]
fn the_first_format_gives_what_its_sources_give_today() {
    let (kept, anew) = (kept("format-1"), Ledger::new());
    for folder in ["captures", "cases", "journals"] {
        symlink(fixture(folder), anew.path(folder)).unwrap();
    }
    for line in fs::read_to_string(fixture("journals/format-1.txt")).unwrap().lines() {
        let line = line.replace(
            "--reason late",
            "--waive row-rejected,stale,unpriced,unknown-usage --reason late",
        );
        let line = line.replace("--reason moved", "--new --reason moved");
        assert!([0, 3].contains(&anew.run(&line).status), "{line}");
    }
    anew.ok("import cases/uncharged-job/jobs.psv --cluster streamed");

    assert_eq!(kept.contents(), anew.contents());
    for view in ["associations", "qos", "node_events", "reservations", "rejected_rows"] {
        let query = format!("FROM {view} ORDER BY ALL");
        assert_eq!(kept.sql(&query), anew.sql(&query), "{view}");
    }
    // 8 GPUs for 16 s, at 900 an hour.
    assert_eq!(kept.sql("SELECT sum(amount) FROM billed_lines"), ["32.000000"]);
    assert_eq!(kept.sql("SELECT topic FROM quarantine"), ["sledger.streamed"]);
    assert_has(&kept.ok("correct list"), "größe");

    let before = kept.seconds("cpu");
    kept.import(&crate::support::jobs(900..901));
    assert_eq!(kept.seconds("cpu"), before + 3600);
    kept.assert_equals_replay();
}

#[test]
fn a_billed_ledger_of_the_first_format_gives_the_answers_that_its_release_gave() {
    let ledger = kept("format-1-billed");
    let transcript = fs::read_to_string(fixture("journals/format-1-billed.txt")).unwrap();
    let each = transcript.split("$ sledger ").filter_map(|example| example.split_once('\n'));
    let questions: Vec<_> = each.skip_while(|(line, _)| !line.starts_with("statement")).collect();

    assert_eq!(questions.len(), 4);
    for (line, answer) in questions {
        let ran = ledger.run(&line.replace("FROM closings", "'FROM closings'"));
        // The one line that an open month's statement has gained.
        let basis = "It rests on imported files alone, which have not been proved complete.\n";
        assert_eq!(ran.out.replace(basis, ""), answer, "{line}");
        assert!(ran.err.lines().all(|note| note.contains("not checked for")), "{ran:?}");
    }
}

#[test]
fn a_waiver_of_the_first_format_holds_for_its_own_doubt_and_no_other() {
    let ledger = kept("format-1-billed");
    assert_eq!(
        ledger.sql("SELECT code, month, subject, count, job FROM waivers"),
        ["unpriced,2025-03,gres/gpu,1,22"]
    );
    ledger.ok("close 2025-04 --waive stale --reason r --dry-run");

    let another = crate::support::job("99", 0..1, "n1", "cpu=1,gres/gpu=1");
    ledger.pipe("import - --cluster c", [crate::support::HEADER, &another].concat()).succeeded();

    let refusal = ledger.fails(1, "close 2025-04 --waive stale --reason r");
    assert_has(&refusal, "[unpriced] c: in 2025-03, no price of gres/gpu holds for 2 runs");
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let ledger = kept("format-1");
    let manifest = fs::read_to_string(ledger.path("ledger/journal/manifest.json")).unwrap();
    let newer = manifest.replace("\"format\":1", "\"format\":99");
    ledger.write("ledger/journal/manifest.json", &newer);

    for line in ["status", "replay", "backup copy", "serve --listen 127.0.0.1:0"] {
        assert_has(&ledger.fails(1, line), "has journal format 99");
    }
    assert_eq!(fs::read_to_string(ledger.path("ledger/journal/manifest.json")).unwrap(), newer);
}

//! Journals of each released format open whole. `tests/fixtures/README.md` says how they were made.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Ledger, assert_has, fixture};

fn kept(format: &str) -> Ledger {
    let ledger = Ledger::new();
    for file in fs::read_dir(fixture(&format!("journals/{format}"))).unwrap().map(Result::unwrap) {
        let name = format!("ledger/journal/{}", file.file_name().display());
        ledger.write(&name, fs::read(file.path()).unwrap());
    }
    ledger
}

#[test]
fn the_first_format_gives_what_its_sources_give_today() {
    let (kept, anew) = (kept("format-1"), Ledger::new());
    for folder in ["captures", "cases", "journals"] {
        symlink(fixture(folder), anew.path(folder)).unwrap();
    }
    for line in fs::read_to_string(fixture("journals/format-1.txt")).unwrap().lines() {
        assert!([0, 3].contains(&anew.run(line).status), "{line}");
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

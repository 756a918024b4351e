//! Journals of each released format open whole. `tests/fixtures/README.md` says how they were made.
//!
//! The command lines that made them are run again by the binary's test `billing_commands`.

use std::fs;

use sledger_api::requests::{CloseMonth, ListCorrections, ReplayJournal, ShowStatus};
use sledger_billing::Code;
use sledger_service::local::copies::back_up;

use crate::requests::*;
use crate::support::{HEADER, assert_has, job, jobs, kept, on_cluster};

#[test]
fn the_first_format_keeps_its_decisions_and_takes_new_records() {
    let kept = kept("format-1");

    // 8 GPUs for 16 s, at 900 an hour.
    assert_eq!(kept.sql("SELECT sum(amount) FROM billed_lines"), ["32.000000"]);
    assert_eq!(kept.sql("SELECT topic FROM quarantine"), ["sledger.streamed"]);
    assert_has(&kept.rows(&ListCorrections).concat(), "größe");

    let before = kept.seconds("cpu");
    kept.import(&jobs(900..901));
    assert_eq!(kept.seconds("cpu"), before + 3600);
    kept.assert_equals_replay();
}

#[test]
fn a_waiver_of_the_first_format_holds_for_its_own_doubt_and_no_other() {
    let ledger = kept("format-1-billed");
    assert_eq!(
        ledger.sql("SELECT code, month, subject, count, job FROM waivers"),
        ["unpriced,2025-03,gres/gpu,1,22"]
    );
    let april = close_waiving("2025-04", &[Code::Stale]);
    ledger.ok(&CloseMonth { dry_run: true, ..april.clone() });

    let another = job("99", 0..1, "n1", "cpu=1,gres/gpu=1");
    ledger.import_as(&[HEADER, &another].concat(), on_cluster("c"));

    assert_eq!(ledger.doubts("c", &april), [unpriced_in_march("gres/gpu", 2, "22")]);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let ledger = kept("format-1");
    let manifest = fs::read_to_string(ledger.path("ledger/journal/manifest.json")).unwrap();
    let newer = manifest.replace("\"format\":1", "\"format\":99");
    ledger.write("ledger/journal/manifest.json", &newer);

    for error in [
        ledger.fails(&ShowStatus),
        ledger.fails(&ReplayJournal::default()),
        failure(ledger.call(|call| back_up(&ledger.path("copy"), call)).error()),
    ] {
        assert_has(&error.sentence(), "has journal format 99");
    }
    assert_eq!(fs::read_to_string(ledger.path("ledger/journal/manifest.json")).unwrap(), newer);
}

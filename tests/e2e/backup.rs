//! Backing up and restoring, as docs/operating.md says to.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use crate::daemon::Daemon;
use crate::support::{Ledger, assert_has, jobs};

fn jobs_in(ledger: &Ledger, folder: &str) -> u32 {
    ledger.rows(&format!("--data {folder} sql 'SELECT count(*) FROM jobs'"))[0].parse().unwrap()
}

#[test]
fn a_backup_beside_a_busy_server_has_all_that_was_acknowledged_before_it() {
    let (ledger, acknowledged) = (Ledger::with(&jobs(1..11)), AtomicU32::new(10));
    let server = Daemon::server(&mut ledger.command("serve"));

    thread::scope(|scope| {
        let importer = scope.spawn(|| {
            for first in (10..100).step_by(10) {
                ledger.import(&jobs(first + 1..first + 11));
                acknowledged.store(first + 10, SeqCst);
            }
        });
        while !importer.is_finished() {
            let least = acknowledged.load(SeqCst);
            ledger.ok("backup copy");
            assert!(jobs_in(&ledger, "copy") >= least);
        }
    });
    ledger.ok("correct refund 7 --reason r");
    ledger.ok("backup copy");
    assert_has(&ledger.ok("backup copy"), "of which 0 are new");
    ledger.assert_equals_replay();
    let contents = ledger.contents();
    server.stop();

    fs::remove_dir_all(ledger.path("ledger")).unwrap();
    ledger.ok("--data copy backup ledger");

    assert_eq!(ledger.seconds("cpu"), 99 * 3600);
    assert_eq!(ledger.contents(), contents);
}

#[test]
fn a_backup_never_overwrites_anything() {
    let ledger = Ledger::with(&jobs(1..3));
    ledger.ok("backup old");
    ledger.import(&jobs(3..5));
    ledger.ok("backup new");
    ledger.write("taken/file", "");
    ledger.write("dump", jobs(7..20));
    ledger.ok("--data other import dump --cluster lab");

    assert_has(&ledger.fails(1, "backup taken"), "not empty");
    assert_has(&ledger.fails(1, "backup ./ledger"), "not empty");
    assert_has(&ledger.fails(1, "--data old backup new"), "is left as it is");
    assert_has(&ledger.fails(1, "--data other backup new"), "is left as it is");
    assert_eq!([jobs_in(&ledger, "old"), jobs_in(&ledger, "new")], [2, 4]);
}

#[test]
fn an_interrupted_backup_is_finished_by_the_next() {
    let ledger = Ledger::with(&jobs(1..3));
    ledger.ok("backup copy");
    let held = fs::read(ledger.path("copy/journal/000001.avro")).unwrap().len();
    ledger.import(&jobs(3..5));
    let whole = fs::read(ledger.path("ledger/journal/000001.avro")).unwrap();
    ledger.write("copy/journal/000001.avro", &whole[..held + 9]);

    ledger.ok("backup copy");

    assert_eq!(fs::read(ledger.path("copy/journal/000001.avro")).unwrap(), whole);
    assert_eq!(jobs_in(&ledger, "copy"), 4);
}

#[test]
fn an_older_journal_under_a_newer_store_says_what_it_lacks_and_keeps_the_store() {
    for line in ["status", "replay"] {
        let ledger = Ledger::with(&jobs(1..3));
        ledger.ok("backup copy");
        ledger.import(&jobs(3..4));
        ledger.ok("rate set cpu=1 --from 2025-01-01 --reason r");
        ledger.ok("close 2025-03 --waive stale --reason r");
        let store = fs::read(ledger.path("ledger/store.duckdb")).unwrap();
        fs::remove_dir_all(ledger.path("ledger/journal")).unwrap();
        fs::rename(ledger.path("copy/journal"), ledger.path("ledger/journal")).unwrap();

        let said = ledger.run(line).err;

        assert_has(&said, "is kept as ledger/kept-1.duckdb");
        if line == "status" {
            assert_has(&said, "2025-03 is no longer closed for lab");
            assert_has(&said, "the price of cpu from 2025-01-01 is gone");
            assert_has(&said, "lab physics cpu: 3.0000 hours before, 2.0000 now");
        }
        assert!(fs::read(ledger.path("ledger/kept-1.duckdb")).unwrap() == store);
        assert_eq!(ledger.seconds("cpu"), 2 * 3600);
    }
}

#[test]
fn a_lost_manifest_is_made_again_and_loses_nothing() {
    let ledger = Ledger::with(&jobs(1..3));
    fs::remove_file(ledger.path("ledger/journal/manifest.json")).unwrap();

    assert_has(&ledger.fails(1, "backup copy"), "has lost its manifest. `sledger verify`");
    ledger.ok("verify");
    ledger.ok("backup copy");

    assert_eq!(jobs_in(&ledger, "copy"), 2);
    assert!(!ledger.path("ledger/kept-1.duckdb").exists());
}

#[test]
fn a_copy_is_as_private_as_its_original() {
    let ledger = Ledger::with(&jobs(1..3));
    fs::set_permissions(ledger.path("ledger"), fs::Permissions::from_mode(0o700)).unwrap();

    ledger.ok("backup copy");
    ledger.ok("replay --into second");

    for folder in ["copy", "second"] {
        assert_eq!(ledger.path(folder).metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

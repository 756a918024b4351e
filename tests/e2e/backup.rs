//! Backing up and restoring, as docs/operating.md says to.

use std::fs;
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

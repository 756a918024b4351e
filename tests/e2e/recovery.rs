//! The journal is the truth: what survives a kill, a lost store, and damage.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::support::{Ledger, Ran, assert_has, jobs};

const STORE: &str = "ledger/store.duckdb";
const JOURNAL: &str = "ledger/journal/000001.avro";

fn change_file(ledger: &Ledger, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(ledger.path(name)).unwrap();
    change(&mut bytes);
    ledger.write(name, bytes);
}

#[test]
fn a_store_that_is_lost_damaged_stale_or_anothers_is_rebuilt() {
    let ledger = Ledger::with(&jobs(1..3));
    let stale = fs::read(ledger.path(STORE)).unwrap();
    ledger.import(&jobs(3..5));
    ledger.ok("correct refund 1 --reason r");
    let (contents, whole) = (ledger.contents(), fs::read(ledger.path(STORE)).unwrap());
    let anothers = fs::read(Ledger::with(&jobs(7..8)).path(STORE)).unwrap();

    fs::remove_file(ledger.path(STORE)).unwrap();
    assert_eq!(ledger.contents(), contents);
    for store in [&stale[..], &anothers, &whole[..whole.len() / 2], b"not a database", b""] {
        ledger.write(STORE, store);
        assert_eq!(ledger.contents(), contents);
    }
    // DuckDB's blocks are 256 KiB, and it checks each only when a query first reads it.
    for block in (12_288..whole.len()).step_by(256 << 10) {
        ledger.write(STORE, &whole);
        change_file(&ledger, STORE, |bytes| bytes[block + 100] ^= 1);
        assert_eq!(ledger.contents(), contents, "damage at {block}");
    }
}

#[test]
fn a_torn_tail_is_cut_off() {
    let ledger = Ledger::with(&jobs(1..3));
    change_file(&ledger, JOURNAL, |bytes| bytes.extend(b"\x04\x80\x01torn"));

    assert_has(&ledger.pipe("import -", jobs(3..4)).err, "cut 7 bytes of an interrupted write");

    assert_eq!(ledger.seconds("cpu"), 3 * 3600);
    ledger.assert_equals_replay();
}

#[test]
fn damage_in_the_journal_is_reported_and_the_store_is_kept() {
    let ledger = Ledger::with(&jobs(1..3));
    let block = fs::metadata(ledger.path(JOURNAL)).unwrap().len() as usize;
    ledger.import(&jobs(3..5));
    change_file(&ledger, JOURNAL, |bytes| bytes[block + 15] ^= 1);

    assert_has(&ledger.fails(1, "replay"), &format!("damaged in {JOURNAL} at byte {block}"));

    assert_eq!(ledger.seconds("cpu"), 4 * 3600);
}

fn kill_after(ledger: &Ledger, line: &str, delay: Duration) {
    let mut child =
        ledger.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_kill_at_any_moment_loses_nothing_that_was_acknowledged() {
    let mut random = fastrand::Rng::with_seed(1);
    let ledger = Ledger::with(&jobs(1..101));
    ledger.write("more.txt", jobs(101..3001));
    let distinct =
        "SELECT count(*) = count(DISTINCT job), count(*) FILTER (job_id <= 100) FROM jobs";

    for _ in 0..5 {
        kill_after(&ledger, "import more.txt", Duration::from_millis(random.u64(20..700)));
        assert_eq!(ledger.sql(distinct), ["true,100"]);
    }
    ledger.ok("import more.txt");
    for _ in 0..5 {
        kill_after(&ledger, "replay", Duration::from_millis(random.u64(20..900)));
        let ran = ledger.run("sql 'SELECT count(*) FROM jobs' --format csv");
        assert_eq!((ran.out.lines().last(), ran.err.as_str()), (Some("3000"), ""));
    }
    ledger.assert_equals_replay();
}

/// An import that has taken the ledger, and waits for more of its input.
fn stalled_import(ledger: &Ledger) -> Child {
    let mut child =
        ledger.command("import -").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    // The ledger is opened once the first chunk has shown what the input is.
    let filler = format!("{}\n", " ".repeat(999)).repeat(5000);
    child.stdin.as_mut().unwrap().write_all((jobs(3..5) + &filler).as_bytes()).unwrap();
    while !ledger
        .path(&format!("ledger/locks/store.{}.holder", child.id()))
        .metadata()
        .is_ok_and(|sign| sign.len() > 0)
    {
        assert!(child.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(10));
    }
    child
}

#[test]
fn whoever_has_to_wait_says_for_whom() {
    let ledger = Ledger::with(&jobs(1..3));
    let mut import = stalled_import(&ledger);
    let mut reader = ledger
        .command("sacct -nP -a -S 2025-01-01 -o JobID")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut message = String::new();

    BufReader::new(reader.stderr.as_mut().unwrap()).read_line(&mut message).unwrap();

    assert_eq!(
        message,
        format!("sledger: waiting for process {} (sledger import -)\n", import.id())
    );
    assert!(import.wait().unwrap().success());
    assert_eq!(Ran::from(reader.wait_with_output().unwrap()).succeeded(), "1\n2\n3\n4\n");
}

#[test]
fn readers_see_a_whole_ledger_throughout_a_replay() {
    let ledger = Ledger::with(&jobs(1..5001));
    let mut replay =
        ledger.command("replay").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    loop {
        let status = replay.try_wait().unwrap();
        assert_eq!(ledger.seconds("cpu"), 5000 * 3600);
        if let Some(status) = status {
            break assert!(status.success());
        }
    }
}

#[test]
fn replay_never_overwrites_or_forgets() {
    let ledger = Ledger::with(&jobs(1..3));
    ledger.write("taken/file", "");

    assert_has(&ledger.fails(2, "replay --until 2020-01-01"), "--into");
    assert_has(&ledger.fails(1, "replay --into taken"), "not empty");
    assert_has(
        &ledger.ok("replay --until 2020-01-01 --dry-run"),
        "Jobs: 0 added, 2 removed, 0 changed.",
    );
    assert_eq!(ledger.seconds("cpu"), 2 * 3600);
}

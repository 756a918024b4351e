//! The journal is the truth: what survives a lost store, an upgrade, and damage.
//! `tests/live/faults` has the seeded faults.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use sledger_store::{Access, Store};

use crate::daemon::Daemon;
use crate::support::{Ledger, Ran, assert_has, job, jobs};

const STORE: &str = "ledger/store.duckdb";
const MANIFEST: &str = "ledger/journal/manifest.json";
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

/// Changes the store behind the ledger's back.
fn tamper(ledger: &Ledger, sql: &str) {
    let store = Store::open(&ledger.path(STORE), Access::Write).unwrap();
    sledger_query::Query::of(&store).run_sql(sql, &mut |_| Ok(())).unwrap();
    store.close().unwrap();
}

#[test]
fn verify_finds_any_part_of_the_store_that_is_not_what_the_journal_gives() {
    let next_day = job("3", 0..1, "n1", "cpu=1").replace("03-01", "03-02");
    let ledger = Ledger::with(&(jobs(1..3) + &next_day));
    ledger.ok("rate set cpu=1 --from 2025-01-01 --reason r");
    ledger.ok("close 2025-03 --waive stale --reason r");
    let whole = fs::read(ledger.path(STORE)).unwrap();
    ledger.assert_equals_replay();

    for (part, sql) in [
        ("jobs", "UPDATE internal.final_runs SET name = 'other' WHERE job = '2'"),
        ("hours", "UPDATE internal.hours SET seconds = seconds + 1"),
        ("share_days", "UPDATE internal.share_days SET usage = usage * 1.000001"),
        ("all_billed_lines", "DELETE FROM internal.all_billed_lines WHERE job = '1'"),
        ("spans", "INSERT INTO internal.spans FROM internal.spans LIMIT 1"),
        (
            "days, hours, months, run_days, run_months, share_days",
            "UPDATE internal.payers SET account = 'other'",
        ),
    ] {
        ledger.write(STORE, &whole);
        tamper(&ledger, sql);

        assert_has(&ledger.fails(1, "verify"), &format!("differs from the journal in: {part}. "));
    }
    ledger.ok("replay");
    ledger.assert_equals_replay();
}

#[test]
fn the_rebuild_after_an_upgrade_says_what_changed_for_each_account() {
    let ledger = Ledger::with(&jobs(1..3));
    let old = fs::read(ledger.path(STORE)).unwrap();
    // The old store is also behind, and what it has yet to see is no change of rule.
    ledger.import(&jobs(3..4));
    ledger.write(STORE, old);
    tamper(&ledger, "UPDATE internal.state SET version = 'older'");
    tamper(&ledger, "UPDATE internal.months SET seconds = 1800");
    tamper(&ledger, "ALTER TABLE internal.final_steps ADD COLUMN gone INTEGER");

    let ran = ledger.run("report usage --format csv");

    let change = "lab physics cpu: 0.5000 hours before, 2.0000 now (+1.5000)";
    assert_has(&ran.err, change);
    assert_has(&fs::read_to_string(ledger.path("ledger/upgrades.log")).unwrap(), change);
    assert_eq!(ledger.seconds("cpu"), 3 * 3600);
    ledger.assert_equals_replay();
}

#[test]
fn an_upgrade_builds_its_store_beside_the_server_and_the_restart_only_catches_up() {
    let ledger = Ledger::with(&jobs(1..3));
    assert_has(&ledger.ok("upgrade"), "no server to restart");
    let server = Daemon::server(&mut ledger.command("serve"));
    assert_has(&ledger.ok("upgrade"), "suits this version");
    ledger.write("ledger/locks/server.version", "older");

    assert_has(&ledger.ok("upgrade"), "Built the new store");
    ledger.import(&jobs(3..4));
    ledger.ok("correct refund 1 --reason r");
    server.stop();
    tamper(&ledger, "UPDATE internal.state SET version = 'older'");
    tamper(&ledger, "UPDATE internal.months SET seconds = 1800");
    let said = ledger.run("status").err;

    assert_has(&said, "switching to the store that `sledger upgrade` has built");
    assert_has(&said, "lab physics cpu: 0.5000 hours before, 2.0000 now (+1.5000)");
    assert!(!said.contains("rebuilding") && !ledger.path("ledger/upgraded.duckdb").exists());
    assert_eq!(ledger.seconds("cpu"), 2 * 3600);
    ledger.assert_equals_replay();
}

#[test]
fn a_closing_finds_damage_in_what_an_earlier_one_had_checked() {
    let ledger = Ledger::with(&jobs(1..3));
    let last_block_end = fs::metadata(ledger.path(JOURNAL)).unwrap().len() as usize;
    ledger.ok("close 2025-03 --waive stale,no-prices --reason r");
    ledger.ok("close 2025-04 --waive stale,no-prices --reason r --dry-run");

    change_file(&ledger, JOURNAL, |bytes| bytes[last_block_end - 20] ^= 1);

    assert_has(&ledger.fails(1, "close 2025-04 --waive stale,no-prices --reason r"), "damaged in");
}

#[test]
fn a_correction_that_was_killed_before_its_commit_shows_at_once_and_not_at_the_next_change() {
    let ledger = Ledger::with(&jobs(1..3));
    let before = [STORE, MANIFEST].map(|name| (name, fs::read(ledger.path(name)).unwrap()));
    ledger.ok("correct refund 1 --reason r");

    before.iter().for_each(|(name, bytes)| ledger.write(name, bytes));

    assert_eq!(ledger.seconds("cpu"), 3600);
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

    for line in ["replay", "verify", "backup copy", "close 2025-03 --reason r"] {
        assert_has(&ledger.fails(1, line), &format!("damaged in {JOURNAL} at byte {block}"));
    }

    assert_eq!(ledger.seconds("cpu"), 4 * 3600);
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

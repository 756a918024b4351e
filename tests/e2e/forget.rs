//! `sledger forget`. The live tests search its files with other programs, and kill it.

use crate::daemon::{Daemon, settles_at};
use crate::support::{HEADER, Ledger, Ran, assert_has, binary, job, jobs};

const USERS: &str = "SELECT DISTINCT split_part(user_name, '-', 1) FROM jobs";

#[test]
fn it_shows_what_it_would_remove_and_waits_for_a_yes() {
    let running =
        job("9", 0..1, "n1", "cpu=1").replace("2025-03-01T01:00:00|COMPLETED", "Unknown|RUNNING");
    let ledger = Ledger::with(&(jobs(1..3) + &running).replace("physics", "ana_lab"));
    let at_a_terminal = |answer: &str| {
        let line = format!("{} forget ana --reason asked", binary("sledger").display());
        let script = r#"echo "$0" | script -qec "$1" /dev/null"#;
        Ran::from(ledger.program("sh").args(["-c", script, answer, &line]).output().unwrap()).status
    };

    let unconfirmed = ledger.run("forget ana --reason asked");

    assert_eq!(
        (unconfirmed.status, at_a_terminal("no"), ledger.sql(USERS)),
        (2, 1, vec!["ana".into()])
    );
    for part in [
        "in place of ana, with: 3 runs",
        "1 run of theirs",
        "account ana_lab",
        "correct rename account",
        "slurmdbd",
    ] {
        assert_has(&unconfirmed.out, part);
    }
    assert_has(&ledger.fails(1, "forget anna --reason asked --yes"), "ana");
    assert_eq!((at_a_terminal("yes"), ledger.sql(USERS)), (0, vec!["erased".into()]));
}

#[test]
fn a_server_applies_the_standing_rule_and_only_an_operator_may_erase() {
    let recent = job("3", 0..1, "n1", "cpu=1").replace("ana", "bo").replace("2025-03", "2026-12");
    let ledger = Ledger::with(&[HEADER, &job("1", 0..1, "n1", "cpu=1"), &recent].concat());
    ledger.write("sledger.toml", "[retention]\nkeep_days = 365\nusers = true\n");

    let server = Daemon::server(&mut ledger.command("serve --config sledger.toml"));

    settles_at(["bo", "erased"], || ledger.sql(&format!("{USERS} ORDER BY 1")));
    let mut as_analyst =
        ledger.command(&format!("--server {} forget bo --reason r --yes", server.url()));
    let refused =
        Ran::from(as_analyst.env("SLEDGER_TOKEN", ledger.ok("login").trim()).output().unwrap());
    assert_eq!(refused.status, 4, "{refused:?}");
    server.stop();
    assert_eq!(ledger.sql("SELECT text_before::DATE, users FROM erasures"), ["2026-01-01,1"]);
}

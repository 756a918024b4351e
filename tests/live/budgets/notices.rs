use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::daemon::{Daemon, settles_at};
use crate::in_repository;
use crate::kafka::free_ports;
use crate::support::{HEADER, Ledger, assert_has};

/// Ten hours, from midnight. The tests' clock stands at 2027-01-01.
fn run(id: u32, account: &str, day: &str, cpus: u32) -> String {
    format!(
        "{HEADER}{id}|ana|{account}|main|{day}T00:00:00|{day}T00:00:00|{day}T10:00:00|COMPLETED|n1|cpu={cpus}\n"
    )
}

#[test]
fn notices_arrive_once_across_an_outage_and_a_kill_and_a_backfill_sends_none() {
    let (ledger, port) = (Ledger::with(&run(1, "physics", "2026-12-30", 8)), free_ports());
    for line in [
        "budget grant physics cpu=100 --from 2026-01-01 --to 2027-06-01 --name größe",
        "budget grant biology cpu=100 --from 2026-01-01 --to 2027-06-01 --new",
        "budget grant arts cpu=5 --from 2026-01-01 --to 2027-01-10 --name call --new",
        "account set physics pi=ana --from 2026-01-01",
        "user set ana email=ana@example.org --from 2026-01-01",
    ] {
        ledger.ok(&format!("{line} --reason r"));
    }
    let config = format!(
        "[notices]\ninterval_s = 1\n[notices.smtp]\nurl = 'smtp://127.0.0.1:{port}'\nfrom = 'hpc@example.org'\n\
         [notices.webhook]\nurl = 'http://127.0.0.1:{}/hook'\ntoken = 'secret'\n",
        port + 1
    );
    ledger.write("sledger.toml", config);
    let serve = || Daemon::server(&mut ledger.command("serve --config sledger.toml"));
    let messages = || {
        let lines = fs::read_to_string(ledger.path("taken")).unwrap_or_default();
        lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).collect_vec()
    };
    let taken = || {
        messages()
            .iter()
            .map(|it| format!("{} {}", it["to"], it["subject"]).replace('"', ""))
            .sorted()
            .collect_vec()
    };
    let states = || {
        ledger
            .rows("budget notices")
            .iter()
            .map(|row| row.split(',').nth(4).unwrap().to_owned())
            .collect_vec()
    };

    // Nothing is listening yet.
    let mut server = serve();
    server.awaits("It will be tried again");
    assert_eq!(states(), ["waiting"; 3]);
    server.kill();
    let arguments = [in_repository("tests/live/receivers.py"), port.to_string(), "taken".into()];
    let _receivers = Daemon::start(ledger.program("python3").args(arguments));
    let mut server = serve();
    settles_at(["delivered"; 3], states);
    let mut expected = vec![
        "ana@example.org physics has used 80% of its cpu grant größe",
        "webhook The cpu grant call of arts ends within 9 days",
        "webhook physics has used 80% of its cpu grant größe",
    ];
    assert_eq!(taken(), expected);
    let texts = messages().iter().map(|it| it["text"].as_str().unwrap()).join("\n");
    assert_has(&texts, "Remaining: 20 cpu hours");
    assert_has(&texts, "\"remaining\": \"20\"");

    server.kill();
    ledger.ok("replay");
    ledger.write("taken.busy", "");
    ledger.import(&run(2, "biology", "2026-06-01", 30));
    ledger.import(&run(3, "physics", "2026-12-31", 2));
    let mut server = serve();
    server.awaits("It will be tried again");
    assert_has(&server.get("/metrics").1, "sledger_waiting_notices 2");
    fs::remove_file(ledger.path("taken.busy")).unwrap();

    settles_at(["delivered"; 5], states);
    expected.extend([
        "ana@example.org physics has used up its cpu grant größe",
        "webhook physics has used up its cpu grant größe",
    ]);
    expected.sort_unstable();
    assert_eq!(taken(), expected);
    server.stop();
    ledger.assert_equals_replay();
}

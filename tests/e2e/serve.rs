//! Commands on a ledger that has a server.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;

use crate::daemon::{Daemon, settles_at};
use crate::support::{Ledger, Ran, assert_has, fixture, jobs};

fn serve(ledger: &Ledger) -> Daemon {
    Daemon::server(&mut ledger.command("serve"))
}

#[test]
fn every_command_prints_the_same_through_a_server() {
    let (alone, served) = (Ledger::new(), Ledger::new());
    let server = serve(&served);
    for ledger in [&alone, &served] {
        for file in [
            "sacct-by-id.txt",
            "slurm.conf",
            "gres.conf",
            "sacctmgr-event.txt",
            "sacctmgr-assoc-ids.txt",
            "sshare.txt",
        ] {
            ledger.write(file, fs::read(fixture(&format!("captures/26.05.5/{file}"))).unwrap());
        }
        ledger.write("torn.txt", jobs(900..902) + "902|ana\n");
        ledger.write("march.txt", jobs(800..802));
        ledger.write("zone", fs::read("/usr/share/zoneinfo/Asia/Kolkata").unwrap());
    }

    for (status, variable, line) in [
        (
            0,
            "TZ=UTC",
            "import sacct-by-id.txt slurm.conf gres.conf sacctmgr-event.txt --valid-from 2026-01-01",
        ),
        (3, "TZ=UTC", "import torn.txt --cluster west"),
        (1, "TZ=UTC", "import missing.txt"),
        (0, "TZ=Europe/Berlin", "sacct -a -D -S 2026-01-01 -o ALL"),
        (0, "TZ=XYZ-3:30", "sacct -j 1 -o Start"),
        (0, "TZ=./zone", "sacct -j 1 -o Start"),
        (0, "SACCT_FORMAT=JobID,End", "sacct -L -S 2025-01-01 -v"),
        (0, "SLURM_TIME_FORMAT=%s", "sacct -j 1 -o Start"),
        (0, "SLURM_CONF=slurm.conf", "sacct -X -S 2025-01-01 -o Cluster"),
        (0, "TZ=UTC", "sacct -j 33 --json"),
        (2, "TZ=UTC", "sacct -o Nonsense"),
        (0, "SREPORT_TRES=gres/gpu", "sreport -M lab user top start=2026-12-25"),
        (0, "SREPORT_CLUSTER=lab", "sreport cluster utilization start=2026-12-25"),
        (1, "TZ=UTC", "sshare -a -M lab"),
        (0, "TZ=UTC", "import sacctmgr-assoc-ids.txt --valid-from 2026-01-01"),
        (0, "TZ=UTC", "sshare -a -l -M lab --half-life 7-0"),
        (0, "TZ=UTC", "sshare -M lab --compare sshare.txt --now 2026-12-25T12:02:35"),
        (0, "SUDO_USER=ana", "correct refund 1 --cluster lab --reason r"),
        (0, "TZ=UTC", "correct refund 2 --cluster lab --reason r --dry-run"),
        (1, "TZ=UTC", "correct refund 777 --reason r"),
        (0, "TZ=UTC", "correct retract 5 --reason r"),
        (0, "TZ=UTC", "sql 'SELECT * EXCLUDE (recorded_at) FROM decisions ORDER BY ALL'"),
        (0, "TZ=UTC", "sql 'SELECT job, is_charged FROM jobs ORDER BY ALL'"),
        (1, "TZ=UTC", "sql 'DELETE FROM internal.final_runs'"),
        (0, "TZ=UTC", "rate set cpu=36 --from 2020-01 --reason r"),
        (0, "TZ=UTC", "import march.txt --cluster east"),
        (1, "TZ=UTC", "close 2025-03 --cluster east"),
        (0, "TZ=UTC", "close 2025-03 --cluster east --waive stale --reason r"),
        (0, "TZ=Asia/Tokyo", "statement 2026-12 --jobs"),
        (0, "TZ=./zone", "sql 'SELECT to_timestamp(0)'"),
        (0, "TZ=UTC", "export exported"),
        (0, "TZ=UTC", "findings"),
        (0, "TZ=UTC", "findings --acknowledge --reason seen"),
        (0, "TZ=UTC", "explain 40"),
        (0, "TZ=UTC", "replay --dry-run"),
        (0, "TZ=UTC", "replay"),
        (0, "TZ=UTC", "replay --into copy"),
        (0, "TZ=UTC", "--data merged import ledger"),
        (0, "TZ=UTC", "--data copy report usage"),
        (0, "TZ=UTC", "report usage --by account --format parquet"),
        (0, "TZ=UTC", "status --imports"),
        (0, "TZ=UTC", "quarantine list"),
    ] {
        let (name, value) = variable.split_once('=').unwrap();
        let [expected, found] =
            [&alone, &served].map(|ledger| ledger.command(line).env(name, value).output().unwrap());

        assert_eq!(expected.status.code(), Some(status), "{line}: {:?}", Ran::from(expected));
        assert!(
            found == expected,
            "{line}: {:?} and not {:?}",
            Ran::from(found),
            Ran::from(expected)
        );
    }
    assert_has(&served.ok("status"), "Server: 0 events");
    server.stop();
    assert_eq!(served.contents(), alone.contents());
}

#[test]
fn a_caller_in_another_folder_closes_a_month() {
    let ledger = Ledger::new();
    ledger.import(&jobs(1..3));
    ledger.write("elsewhere/note", "");
    let _server = serve(&ledger);

    let mut close =
        ledger.command("--data ../ledger close 2025-03 --waive stale,no-prices --reason r");
    let ran = Ran::from(close.current_dir(ledger.path("elsewhere")).output().unwrap());

    assert_has(&ran.out, "Closed 2025-03");
}

#[test]
fn a_replay_stops_no_query_and_loses_no_import() {
    let ledger = Ledger::with(&jobs(1..3001));
    let (_server, imported) = (serve(&ledger), AtomicU32::new(3000));

    thread::scope(|scope| {
        let replays = scope.spawn(|| (0..4).for_each(|_| drop(ledger.ok("replay"))));
        while !replays.is_finished() {
            let id = imported.fetch_add(1, SeqCst) + 1;
            ledger.import(&jobs(id..id + 1));
            assert_eq!(ledger.ok(&format!("sacct -nP -o JobID -j {id}")), format!("{id}\n"));
        }
    });

    assert!(imported.load(SeqCst) > 3001);
    assert_eq!(ledger.seconds("cpu"), i64::from(imported.load(SeqCst)) * 3600);
    ledger.assert_equals_replay();
}

#[test]
fn a_reader_who_stalls_sees_one_state_and_holds_up_no_replay() {
    let ledger = Ledger::with(&jobs(1..9001));
    let _server = serve(&ledger);
    let mut reader = ledger
        .command("sacct -a -n -S 2025-01-01 -o JobID%200")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut pipe, mut listed) = (reader.stdout.take().unwrap(), String::new());
    pipe.read_exact(&mut [0]).unwrap();

    ledger.import(&jobs(9001..9002));
    ledger.ok("replay");
    ledger.import(&jobs(9002..9003));
    pipe.read_to_string(&mut listed).unwrap();

    assert!(reader.wait().unwrap().success());
    assert_eq!(listed.lines().count(), 9000);
    // The old store has only now been closed, and must have left the new one's log alone.
    assert!(ledger.path("ledger/store.duckdb.wal").exists());
    ledger.import(&jobs(9003..9004));
    assert_eq!(ledger.seconds("cpu"), 9003 * 3600);
}

#[test]
fn an_import_that_waits_on_its_source_holds_up_no_one() {
    let ledger = Ledger::with(&jobs(1..2));
    let _server = serve(&ledger);
    let mut slow =
        ledger.command("import -").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut pipe = slow.stdin.take().unwrap();
    // An import starts once it has read 4 MiB, and these rows have more.
    pipe.write_all(jobs(2..3002).replace("|n1|", &format!("|{}|", "n".repeat(1500))).as_bytes())
        .unwrap();
    // An import shows once another change has been made after its start.
    settles_at(true, || {
        ledger.import("JobID\n7\n");
        ledger.ok("status --imports").contains("interrupted")
    });

    ledger.ok("correct refund 1 --reason r");

    drop(pipe);
    assert!(slow.wait().unwrap().success());
    assert_eq!(ledger.seconds("cpu"), 3000 * 3600);
}

#[test]
fn what_a_killed_server_acknowledged_is_there() {
    let ledger = Ledger::new();
    let mut server = serve(&ledger);
    ledger.import(&jobs(1..4));
    assert_has(&ledger.fails(1, "serve --listen 127.0.0.1:0"), "a server has the ledger");

    server.kill();

    assert_eq!(ledger.seconds("cpu"), 3 * 3600);
    let _again = serve(&ledger);
    assert_eq!(ledger.rows("report usage"), ["3,3.0,,0.0,"]);
}

#[test]
fn the_sockets_admit_those_whom_the_folder_would() {
    let ledger = Ledger::with(&jobs(1..2));
    fs::set_permissions(ledger.path("ledger/locks"), fs::Permissions::from_mode(0o750)).unwrap();

    let _server = serve(&ledger);

    let mode = |name| ledger.path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("ledger/read.sock"), mode("ledger/write.sock")], [0o620, 0o600]);
    fs::rename(ledger.path("ledger/read.sock"), ledger.path("ledger/write.sock")).unwrap();
    assert_has(&ledger.fails(4, "correct refund 1 --reason r"), "needs the role operator");
    assert_has(&ledger.pipe("import -", jobs(2..3)).err, "needs the role operator");
}

#[test]
fn monitors_see_findings_and_ages_and_logs_can_be_json() {
    let ledger = Ledger::new();
    ledger.import_fixtures("cases/hashed-gres-name", &["jobs.psv"], "--cluster old");
    ledger.pipe("import - --cluster 'a\"b'", jobs(1..2)).succeeded();
    ledger.write("sledger.toml", "[log]\nformat = 'json'");

    let server = Daemon::server(
        &mut ledger.command("serve --config sledger.toml --now 2025-03-01T01:00:30"),
    );

    assert_eq!(server.get("/healthz"), (200, "ok\n".into()));
    let (_, metrics) = server.get("/metrics");
    assert_has(&metrics, "sledger_newest_event_age_seconds{cluster=\"a\\\"b\"} 30\n");
    assert_has(&metrics, "sledger_findings{cluster=\"old\",kind=\"gres-id-resolved\"} 2\n");
    for line in server.log().lines() {
        assert_eq!(serde_json::from_str::<serde_json::Value>(line).unwrap()["level"], "INFO");
    }
}

//! `sledger sacct`, `sreport`, `sshare` and `report`: what only the binary does.

use std::os::unix::fs::symlink;

use crate::daemon::Daemon;
use crate::support::{HEADER, Ledger, Ran, assert_has, binary, job, with_shares};

#[test]
fn slurms_commands_take_the_global_options_and_end_with_the_status_of_their_fault() {
    let ledger = Ledger::new();
    let dump = format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=1"));
    ledger.pipe("import - --cluster lab --data other", dump).succeeded();

    // The day is in 2025 only by this --now.
    let found = ledger.run("--now 2025-06-01 --data other sacct -anP -S 03/01 -E 03/02 -o JobID");
    assert_eq!(found, Ran { status: 0, out: "1\n".into(), err: String::new() });
    let slip = ledger.run("sacct --data other -n -S 2025-03-01 -u slip");
    assert_has(&slip.err, "matches -u");
    assert_eq!(slip.succeeded(), "");

    let Ran { status, out, err } =
        ledger.run("sreport --data other cluster Utilization start=2025-03-01 end=2025-03-02");
    assert_eq!((status, out.as_str()), (1, ""));
    assert_has(&err, "sacctmgr -P show event");
    for (line, part) in [
        ("sreport --federation cluster Utilization", "--federation"),
        ("sreport user Bottom", "the user reports are TopUsage"),
        ("sacct -u ''", "names nothing"),
    ] {
        assert_has(&ledger.fails(2, &format!("--data other {line}")), part);
    }
}

#[test]
fn sshare_answers_through_a_link_and_reads_the_listing_that_it_is_given() {
    let ledger = with_shares("");
    symlink(binary("sledger"), ledger.path("sshare")).unwrap();
    let listing = "Account|User|RawUsage\nphysics|ana|0\nphysics|ben|5400\nbiology|cleo|7200\n";
    ledger.write("saved", listing);
    let recorded =
        || ledger.rows("status --imports").iter().filter(|it| it.contains(",sshare,")).count();

    let mut link = ledger.program(ledger.path("sshare"));
    link.args(["-aU", "-nP", "-o", "User,RawUsage"]).env("SLEDGER_NOW", "2025-03-01T01:00");
    assert_eq!(Ran::from(link.output().unwrap()).succeeded(), "cleo|0\nana|10800\nben|5400\n");

    let said = ledger.pipe("sshare --compare - --dry-run --now 2025-03-02", listing).succeeded();
    assert_has(&said, "physics/ana: the controller lacks 21600");
    let undated = ledger.command("sshare --compare saved").env_remove("SLEDGER_NOW").output();
    assert_has(&Ran::from(undated.unwrap()).err, "is not recorded");
    assert_has(&ledger.pipe("sshare --compare -", listing.replace("|0", "|1.2E+04")).err, "line 2");
    assert_eq!(recorded(), 0);
    assert_eq!(ledger.ok("sshare --compare saved --now 2025-03-02"), said);
    assert_eq!(recorded(), 1);
}

#[test]
fn the_client_answers_as_sledger_does() {
    let ledger = with_shares("");
    let _server = Daemon::server(&mut ledger.command("serve"));
    let socket = ledger.path("ledger/read.sock");

    for (status, line) in [
        (0, "sacct -a -S 2025-03-01 -o JobID,User,Start,Elapsed"),
        (0, "sacct -n -S 2025-03-01 -u slip"),
        (0, "sacct --now=2025-03-01T00:30 -aP -o JobID,State"),
        (0, "sacct --version"),
        (2, "sacct -o Nonsense"),
        (0, "sreport user TopUsage start=2025-03-01 end=2025-03-02"),
        (1, "sreport cluster Utilization start=2025-03-01 end=2025-03-02"),
        (0, "sshare -al"),
    ] {
        let (name, options) = line.split_once(' ').unwrap();
        let _ = symlink(binary("sledger-client"), ledger.path(name));
        let mut link = ledger.program(ledger.path(name));
        link.args(options.split(' ')).env("SLEDGER_SERVER", &socket);

        let [expected, found] = [ledger.command(line), link]
            .map(|mut command| Ran::from(command.env("TZ", "Asia/Kolkata").output().unwrap()));

        assert_eq!((expected.status, &found), (status, &expected), "{line}");
    }
    let client = |line: &str| {
        let mut client = ledger.program(binary("sledger-client"));
        Ran::from(client.arg("--server").arg(&socket).args(line.split(' ')).output().unwrap())
    };
    assert_has(&client("sacct --help").succeeded(), "--starttime");
    assert_eq!(client("sacct --nonsense").status, 2);
    assert_has(&client("sshare --compare saved --dry-run").err, "Use `sledger sshare`");
}

#[test]
fn links_give_slurms_version_unless_asked_for_their_own() {
    let (ledger, bare) = (Ledger::new(), Ledger::new());
    ledger.import_fixtures("captures/24.11.5", &["scontrol-config.txt"], "--valid-from 2026-01-01");
    let _server = Daemon::server(&mut ledger.command("serve"));

    for (program, name) in ["sledger", "sledger-client"]
        .into_iter()
        .flat_map(|program| ["sacct", "sreport", "sshare"].map(|name| (program, name)))
    {
        std::fs::create_dir_all(ledger.path(program)).unwrap();
        let link = ledger.path(&format!("{program}/{name}"));
        symlink(binary(program), &link).unwrap();
        let version = |of: &Ledger, variable: &str, value: &std::path::Path| {
            let mut command = of.program(&link);
            Ran::from(command.arg("-V").env(variable, value).output().unwrap())
        };

        let served = version(&ledger, "SLEDGER_SERVER", &ledger.path("ledger/read.sock"));
        assert_eq!(served.succeeded(), "slurm 24.11.5\n");
        let alone = version(&bare, "SLEDGER_SERVER", "".as_ref());
        assert_has(&alone.err, "the newest Slurm that sledger knows");
        assert_eq!(alone.succeeded(), "slurm 26.05.0\n");
        let own = version(&bare, "SLEDGER_OWN_VERSION", "1".as_ref()).succeeded();
        assert_eq!(own, format!("sledger-{name} {}\n", env!("CARGO_PKG_VERSION")));
    }
    assert_eq!(ledger.ok("--version"), format!("sledger {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn each_option_of_a_report_reaches_it_and_its_query() {
    let dump = "JobID|Start|End|NCPUS\n1|2025-03-01T00:00:00|2025-03-03T00:00:00|1\n";
    let ledger = Ledger::with(dump);
    ledger.pipe("import - --cluster west --cluster-timezone Europe/Berlin", dump).succeeded();
    assert_has(&ledger.rows("status")[1], ",Europe/Berlin,");
    let line = "report usage --cluster lab --by day --from 2025-03-01T22:00 --to 2025-03-02T03:00";

    let ran = ledger.run(&format!("{line} --format csv"));

    assert_has(&ran.err, "no record has the GPUs of 1 run");
    let rows = ["2025-03-01,1,2.0,,,", "2025-03-02,1,3.0,,,"];
    assert_eq!(ran.succeeded().lines().skip(1).collect::<Vec<_>>(), rows);
    assert_eq!(ledger.sql(&ledger.ok(&format!("{line} --sql"))), rows);
    assert_eq!(ledger.rows("report").len(), 12);
    assert_has(&ledger.fails(2, "report accounts --by account"), "It can be by user, partition");
}

#[test]
fn a_repair_is_printed_as_a_finding_in_its_explanation_and_by_a_replay_without_it() {
    let ledger = Ledger::new();
    for (file, now) in [("jobs.psv", "2026-01-01"), ("sinfo.txt", "2026-02-01")] {
        let options = format!("--cluster site --valid-from 2010-01-01 --now {now}");
        ledger.import_fixtures("cases/wrong-step-gpu", &[file], &options);
    }
    let evidence = "Slurm recorded 4 × gtx1080ti, but gpu510-17 had 8 × rtx2080ti";
    assert_has(&ledger.ok("findings"), evidence);
    assert_has(&ledger.ok("explain 10342997"), evidence);

    let changes = ledger.ok("replay --until 2026-01-15 --into then");

    assert_has(&changes, "Jobs: 0 added, 0 removed, 1 changed.");
    assert_has(&changes, "gres-type-mismatch       0        1");
    assert_has(&ledger.ok("--data then sacct -nP -j 10342997.0 -o AllocTRES"), "gpu:gtx1080ti=4");
}

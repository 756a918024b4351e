//! Collecting from a Slurm that misbehaves. Its stand-in answers from a second ledger; the live
//! tests have the real one.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::daemon::{Daemon, settles_at};
use crate::support::{Ledger, Ran, assert_has, fixture, jobs};

const STAND_IN: &str = r#"#!/bin/bash
[[ ! -e fault ]] || . ./fault
case "${0##*/} $*" in
    'sacct --version') echo slurm 26.05.5 ;;
    'sacct --helpformat') cat fields ;;
    sacct\ *) SLEDGER_DATA=slurmdbd exec ./sledger sacct "$@" ;;
    'scontrol show config') cat config.txt ;;
    scontrol*node) cat node.txt ;;
    'sshare --version') echo slurm 26.05.5 ;;
    sshare*) cat shares ;;
    sdiag*) echo 'DBD Agent queue size: 0' ;;
esac
"#;
const FIELDS: &str =
    "JobID JobIDRaw User Account Partition State Submit Start End Elapsed AllocTRES";

struct Site(Ledger);

impl Site {
    fn new() -> Self {
        let ledger = Ledger::new();
        for name in ["sacct", "scontrol", "sacctmgr", "squeue", "sdiag", "sshare"]
            .map(|name| format!("bin/{name}"))
        {
            ledger.write(&name, STAND_IN);
            fs::set_permissions(ledger.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for name in ["config.txt", "node.txt"] {
            ledger.write(
                name,
                fs::read(fixture(&format!("captures/26.05.5/scontrol-{name}"))).unwrap(),
            );
        }
        symlink(env!("CARGO_BIN_EXE_sledger"), ledger.path("sledger")).unwrap();
        ledger.write("fields", FIELDS);
        ledger.write("shares", "Account|User|Partition|RawUsage|FairShare\nroot|||0|\n");
        ledger.write(
            "sledger.toml",
            format!("[collect]\nslurm_bin = 'bin'\nsince = '{}'\n", Self::at(-7200)),
        );
        Self(ledger)
    }

    /// The collector goes by the real clock.
    fn at(seconds_from_now: i64) -> String {
        let at = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds_from_now);
        at.strftime("%FT%T").to_string()
    }

    /// slurmdbd learns of a job of 10 CPU-seconds, which ended so long ago.
    fn record(&self, id: u32, ago_s: i64, comment: &str) {
        let end = jiff::Timestamp::now().as_second() - ago_s;
        let start = end - 10;
        self.tell(&format!(
            "{id}|ana|physics|main|COMPLETED|{start}|{start}|{end}|10|cpu=1|{comment}"
        ));
    }

    fn tell(&self, row: &str) {
        let header =
            "JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES|Comment";
        self.0
            .pipe("import - --cluster lab --data slurmdbd", format!("{header}\n{row}\n"))
            .succeeded();
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.0.command(line);
        command.env_remove("SLEDGER_NOW").env("SLEDGER_CONFIG", "sledger.toml");
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    fn configure(&self, line: &str) {
        self.0
            .write("sledger.toml", fs::read_to_string(self.0.path("sledger.toml")).unwrap() + line);
    }
}

#[test]
fn a_record_that_comes_late_is_caught_and_nothing_is_sent_twice() {
    let site = Site::new();
    site.record(1, 3600, "");
    assert_has(&site.run("collect").succeeded(), "Collected from lab: 1 job, 0 steps, ");

    site.record(2, 300, "");

    assert_has(&site.run("collect").succeeded(), "1 job, 0 steps; 1 new");
    assert_has(&site.run("collect").succeeded(), "0 jobs, 0 steps; 0 new");
    assert_eq!(site.0.seconds("cpu"), 20);
}

#[test]
fn a_running_job_is_charged_up_to_the_last_poll_that_saw_it() {
    let (site, start) = (Site::new(), jiff::Timestamp::now().as_second() - 1000);
    site.tell(&format!("1|ana|physics|main|RUNNING|{start}|{start}|Unknown|10|cpu=1|"));
    site.run("collect").succeeded();
    let first = site.0.seconds("cpu");
    settles_at(true, || jiff::Timestamp::now().as_second() > start + first + 1);

    assert_has(&site.run("collect").succeeded(), "0 jobs");

    let (second, now) = (site.0.seconds("cpu"), jiff::Timestamp::now().as_second());
    assert!(first >= 1000 && second > first && second <= now - start, "{first}, {second}");
    site.tell(&format!("1|ana|physics|main|COMPLETED|{start}|{start}|{}|50|cpu=1|", start + 50));
    site.run("collect").succeeded();
    assert_eq!(site.0.seconds("cpu"), 50, "its end fell long before the window");
    site.0.assert_equals_replay();
}

#[test]
fn verify_names_and_fetches_what_polling_cannot_see() {
    let site = Site::new();
    site.record(1, 3600, "");
    site.run("collect").succeeded();
    site.record(2, 3600, "");
    site.0
        .pipe("import - --cluster lab", jobs(9..10).replace("2025-03-01", &Site::at(-86_400)[..10]))
        .succeeded();
    let verify = format!("verify --against-slurm {}..now", Site::at(-3 * 86_400));

    let dry = site.run(&format!("{verify} --dry-run"));

    assert_eq!((dry.status, site.0.seconds("cpu")), (1, 3610));
    assert_eq!(
        dry.out,
        "The same in both: 1 job\nOnly in the ledger, as after a purge: 9\nMissing from the ledger: 2\n"
    );
    assert_has(&site.run(&verify).succeeded(), "Fetched them");
    assert_eq!(site.0.seconds("cpu"), 3620);
    assert_has(&site.run(&verify).succeeded(), "The same in both: 2 jobs");
    assert_has(&site.run("verify --against-slurm 2999-03").err, "no part of 2999-03 has passed");
}

#[test]
fn a_command_that_hangs_or_fails_is_tried_again_and_an_upgrade_is_noticed() {
    let site = Site::new();
    site.configure("interval_s = 1\ntimeout_s = 5\n");
    site.record(1, 60, "first");
    site.0.write("fault", "[[ $* != *--allusers* ]] || sleep 600");
    let mut server = Daemon::server(&mut site.command("serve --collect"));

    server.awaits("sacct did not answer in 5 s, and was killed");
    site.0.write("fault", "echo 'slurmdbd is down' >&2; exit 1");
    settles_at(
        (503, "collecting: sacct failed (exit status: 1): slurmdbd is down\n".to_owned()),
        || server.get("/healthz"),
    );
    assert_has(&site.0.ok("status"), "Trouble with collecting: sacct failed");
    site.0.write("fault", "");
    settles_at(10, || site.0.seconds("cpu"));

    site.0.write("fields", format!("{FIELDS} Comment"));
    settles_at(["first"], || site.0.sql("SELECT other_fields['Comment'] FROM jobs"));
    settles_at(200, || server.get("/healthz").0);
    server.stop();
}

#[test]
fn usage_that_the_controller_lacks_is_found_with_no_one_asking() {
    let site = Site::new();
    site.record(1, 60, "");
    site.0.import("Account|User|ParentName|Share\nphysics||root|1\nphysics|ana||1\n");
    site.0.write("shares", "Account|User|Partition|RawUsage|FairShare\nphysics|ana||0|1.0\n");

    site.run("collect").succeeded();

    assert_eq!(site.0.findings(), ["usage-not-charged"]);
    site.0.assert_equals_replay();
}

#[test]
fn free_text_can_be_dropped_on_the_way_in() {
    let site = Site::new();
    site.0.write("fields", format!("{FIELDS} Comment"));
    site.record(1, 60, "private");
    site.configure("drop_fields = ['comment']\n");

    site.run("collect").succeeded();

    assert_eq!(site.0.sql("SELECT job, other_fields['Comment'] FROM jobs"), ["1,"]);
}

#[test]
fn a_sacct_that_is_sledger_is_refused() {
    let site = Site::new();
    fs::remove_file(site.0.path("bin/sacct")).unwrap();
    symlink(env!("CARGO_BIN_EXE_sledger"), site.0.path("bin/sacct")).unwrap();

    assert_has(&site.run("collect").err, "and not Slurm's");
    assert!(!site.0.path("ledger").exists());
    let mut server = Daemon::start(&mut site.command("serve --collect --listen 127.0.0.1:0"));
    assert_eq!(server.wait(), Some(1));
    assert_has(&server.log(), "and not Slurm's");
}

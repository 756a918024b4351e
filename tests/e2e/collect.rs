//! Collecting from a Slurm that misbehaves.

use std::fs;
use std::os::unix::fs::symlink;

use crate::daemon::{Daemon, settles_at};
use crate::stand_in::{FIELDS, Site};
use crate::support::assert_has;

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
    site.0.write("queue", "1 RUNNING\n");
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
fn a_row_that_runs_only_in_slurmdbd_is_charged_to_the_controllers_last_word() {
    let (site, start) = (Site::new(), jiff::Timestamp::now().as_second() - 1000);
    site.tell(&format!("1|ana|physics|main|RUNNING|{start}|{start}|Unknown|10|cpu=1|"));
    site.0.write("queue", "1 RUNNING\n");
    site.run("collect").succeeded();
    let seen_s = jiff::Timestamp::now().as_second() - start;
    site.0.write("queue", "");

    site.0.write("unsent", "1");
    site.run("collect").succeeded();
    assert!(site.0.findings().is_empty(), "its end may still be on the way");
    site.0.write("unsent", "0");
    settles_at(true, || jiff::Timestamp::now().as_second() > start + seen_s + 1);
    site.run("collect").succeeded();

    assert_eq!(site.0.findings(), ["runaway-job 1"]);
    assert!((1000..=seen_s).contains(&site.0.seconds("cpu")));
    site.0.assert_equals_replay();
}

#[test]
fn an_outage_longer_than_a_window_loses_no_job() {
    let site = Site::new();
    site.0.write(
        "sledger.toml",
        format!("[collect]\nslurm_bin = 'bin'\nsince = '{}'\n", Site::at(-5 * 86_400)),
    );
    site.record(1, 4 * 86_400, "");
    site.record(3, 60, "");
    site.0.write("unsent", "7");
    site.run("collect").succeeded();

    site.record(2, 23 * 3600, "");
    site.0.write("unsent", "0");
    // With no proof, which would find it too.
    site.0.write("fault", "[[ $* != *'show config'* || $0 != *sacctmgr ]] || exit 1");
    site.run("collect");

    assert_eq!(site.0.seconds("cpu"), 30);
}

#[test]
fn a_query_that_dies_and_exits_with_0_passes_nothing_over() {
    let site = Site::new();
    site.record(1, 7000, "");
    site.record(2, 3600, "");

    site.0.write("fault", "[[ $* != *--allusers* ]] || exit 0");
    site.run("collect").succeeded();
    site.0.write("fault", "[[ $* != *--allusers* || $* == *' -j '* ]] || exit 0");
    assert_has(&site.run("collect").err, "slurmdbd's query has failed");
    site.0.write("fault", "");
    site.run("collect").succeeded();

    assert_eq!(site.0.seconds("cpu"), 20);
}

#[test]
fn an_answer_that_is_not_whole_rows_costs_the_text_and_not_the_job() {
    let site = Site::new();
    site.0.write("fields", format!("{FIELDS} Comment"));
    site.record(1, 60, "a comment");
    site.0.write("fault", "[[ $* != *Comment* ]] || exec() { \"$@\"; echo torn; }");

    let ran = site.run("collect");

    assert_has(&ran.err, "read without their free text");
    assert_eq!(site.0.sql("SELECT job, elapsed_s, other_fields['Comment'] FROM jobs"), ["1,10,"]);
}

#[test]
fn a_row_that_is_set_aside_is_a_finding_with_its_job() {
    let site = Site::new();
    site.record(1, 60, "");
    site.record(2, 60, "");
    site.0.write("fault", "exec() { \"$@\" | sed '/^2[^0-9]/s/COMPLETED/ASLEEP/'; }");

    assert_eq!(site.run("collect").status, 3);
    assert_eq!(site.run("collect").status, 0, "it is reported once");

    assert_eq!(site.0.findings(), ["row-set-aside 2"]);
    assert_has(
        &site.run(&format!("statement {}", &Site::at(0)[..7])).err,
        "1 finding of row-set-aside, about job 2",
    );
    site.0.assert_equals_replay();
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

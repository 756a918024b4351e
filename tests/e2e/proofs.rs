//! Proving a month complete, and what stops its closing.

use sledger_events::Additions;
use sledger_events::{Body, Event, Heartbeat, Source};
use sledger_ledger::{Progress, Writer};

use crate::daemon::Daemon;
use crate::stand_in::Site;
use crate::support::{HEADER, Ledger, assert_has, job};

const MARCH: i64 = 1_740_787_200;
const DAY_S: i64 = 86_400;
/// No query of a period returns job 2.
const HIDDEN_FROM_PERIODS: &str = r#"[[ $* == *' -j '* ]] || exec() { "$@" | sed '/^2[^0-9]/d'; }"#;
/// Only the proof's queries return job 2.
const NEVER_COLLECTED: &str = r#"[[ $* != *Elapsed* ]] || exec() { "$@" | sed '/^2[^0-9]/d'; }"#;

/// Jobs 1 to 3, of 1, 2 and 3 CPU-hours, on the first three days of 2025-03. The collection began later.
fn site() -> Site {
    let site = Site::new();
    let row = |id: i64| {
        let start = MARCH + (id - 1) * DAY_S;
        format!(
            "{id}|ana|physics|main|COMPLETED|{start}|{start}|{start}|{}|3600|cpu={id}",
            start + 3600
        )
    };
    let header =
        "JobIDRaw|User|Account|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|AllocTRES";
    site.tell_dump(&format!("{header}\n{}\n", [1, 2, 3].map(row).join("\n")));
    site.run("collect").succeeded();
    site.0.ok("rate set cpu=1 --from 2025-01-01 --reason r");
    site
}

fn proved_to(site: &Site) -> String {
    site.0.rows("status")[0].rsplit(',').next().unwrap().replace("+00:00", "")
}

#[test]
fn a_collected_month_closes_once_it_is_proved_and_the_proof_finds_what_no_period_has() {
    let site = site();
    site.0.write("fault", HIDDEN_FROM_PERIODS);
    site.0.import(&[HEADER, &job("9", 0..1, "n1", "cpu=1")].concat());
    assert_has(
        &site.0.fails(1, "close 2025-03"),
        "[unproved] lab: 2025-03 is not proved complete from 2025-03-01T00:00:00 on",
    );

    let dry = site.run("verify --against-slurm 2025-03-01..2025-03-04 --dry-run");
    assert_eq!((dry.status, site.0.seconds("cpu"), proved_to(&site)), (1, 3600, String::new()));
    assert_has(
        &dry.out,
        "The same in both: 0 jobs\nOnly in the ledger, as after a purge: 9\nMissing from the ledger: 1 2 3\n",
    );

    assert_has(&site.run("verify --against-slurm 2025-03").succeeded(), "Fetched them");
    assert_eq!(proved_to(&site), "2025-04-01T00:00:00");
    assert_eq!(
        site.0.ok("close 2025-03"),
        "Closed 2025-03 for lab: 7.000000 in 4 lines for 1 account.\n"
    );
    assert_has(&site.0.ok("statement 2025-03"), "of every day and of the 3 runs that started.");
    assert_has(&site.run("verify --against-slurm 2999-03").err, "no part of 2999-03 has passed");
    site.0.assert_equals_replay();

    site.0.ok("import ledger --data replica");
    assert_eq!(site.0.rows("status --data replica"), site.0.rows("status"));
    let server = Daemon::server(&mut site.0.command("serve"));
    let end = MARCH + 31 * DAY_S;
    assert_has(
        &server.get("/metrics").1,
        &format!("sledger_proved_to_timestamp_seconds{{cluster=\"lab\"}} {end}\n"),
    );
}

#[test]
fn a_job_that_cannot_be_collected_is_named_and_stops_the_close_until_it_arrives() {
    let site = site();
    site.0.write("fault", NEVER_COLLECTED);

    let proof = site.run("verify --against-slurm 2025-03");

    assert_eq!(proof.status, 1);
    assert_has(
        &proof.err,
        "job 2, even after fetching: slurmdbd has a run of job id 2 for physics, with cpu=2",
    );
    assert_eq!(site.0.findings(), ["job-missing 2"]);
    assert_eq!(proved_to(&site), "2025-03-02T00:00:00");
    assert_has(
        &site.0.fails(1, "close 2025-03"),
        "[job-missing] lab: 1 finding of job-missing, about job 2",
    );
    site.0.assert_equals_replay();

    let start = MARCH + DAY_S;
    let dump = |cpus| {
        format!(
            "JobIDRaw|User|Account|Partition|State|Submit|Start|End|AllocTRES\n2|ana|physics|main|COMPLETED|{start}|{start}|{}|cpu={cpus}\n",
            start + 3600
        )
    };
    site.0.import(&dump(1));
    assert_has(&site.0.ok("findings"), "its AllocTRES is cpu=2, and the ledger has cpu=1");
    site.0.ok("correct retract 1 --reason r");
    assert_eq!(site.0.findings(), ["job-missing 2"]);
    site.0.import(&dump(2));
    site.0.ok("correct job 2 --set account=biology --new --reason 'a correction is no difference'");

    assert_has(&site.0.ok("close 2025-03"), "6.000000 in 3 lines");
    site.0.assert_equals_replay();
}

#[test]
fn usage_that_only_the_rollup_has_is_a_doubt_until_the_purged_job_is_imported() {
    let site = site();
    site.0.write("slurmdbd-config", "PurgeJobAfter = 3 months\n");
    site.0.write("rolled-up", "2025-03-01 18000\n");

    let proof = site.run("verify --against-slurm 2025-03-01..2025-03-03");

    assert_has(&proof.out, "5.0000  +4.0000 UNEXPLAINED");
    assert_has(&proof.err, "sreport has usage that no run explains, on 2025-03-01\n");
    assert_has(&proof.err, "and has no total, for 2025-03-02\n");
    assert_has(&site.0.fails(1, "close 2025-03"), "[totals-differ]");

    site.0.import(&[HEADER, &job("9", 0..1, "n1", "cpu=4")].concat());
    assert!(site.0.findings().is_empty());
    assert_eq!(
        site.0.sql("SELECT verdict FROM proofs ORDER BY period_start"),
        ["proved", "purged"]
    );
    site.0.assert_equals_replay();
}

#[test]
fn a_database_that_answers_nothing_proves_nothing() {
    let site = site();
    site.0.write("fault", "[[ $* != *--allusers* ]] || exit 0");

    assert_has(
        &site.run("verify --against-slurm 2025-03").err,
        "cannot be told from a query that failed",
    );
    assert_eq!(proved_to(&site), "");
}

#[test]
fn a_collector_proves_each_day_by_itself_and_fetches_what_it_missed() {
    let site = Site::new();
    site.0.write(
        "sledger.toml",
        format!("[collect]\nslurm_bin = 'bin'\nsince = '{}'\n", Site::at(-4 * DAY_S)),
    );
    (1..=3).for_each(|id| site.record(id, 3 * DAY_S, ""));
    site.0.write("fault", HIDDEN_FROM_PERIODS);

    let collected = site.run("collect");

    assert_has(&collected.err, "1 in all, such as job 2");
    assert_eq!(site.0.seconds("cpu"), 30);
    assert!(proved_to(&site) > Site::at(-2 * DAY_S));
}

#[test]
fn a_clock_that_is_ahead_charges_nothing_for_the_future() {
    let ledger = Ledger::new();
    let running = "JobID|State|Start|End|ElapsedRaw|AllocTRES\n1|RUNNING|2025-03-01T00:00:00|Unknown|3600|cpu=1\n\
        2|RUNNING|2025-03-01T00:00:00|Unknown|136800|gres/gpu=1\n";
    let beat = Event {
        cluster: "lab".into(),
        source: Source::Controller,
        as_of: Some(MARCH + 38 * 3600),
        body: Body::Heartbeat(Heartbeat { job_ids: vec![1] }),
    };
    ledger.pipe("import - --cluster lab --now 2025-03-01T02:00:00", running).succeeded();

    let mut writer =
        Writer::open(&ledger.path("ledger"), MARCH + 7200, &Progress::default()).unwrap();
    writer.add(None, Additions { events: vec![beat], notes: Vec::new() }).unwrap();
    writer.close().unwrap();

    assert_eq!([ledger.seconds("cpu"), ledger.seconds("gres/gpu")], [7200, 7200]);
    ledger.assert_equals_replay();
}

//! What three real controllers told slurmdbd, beside what sacct then printed.

use std::fs;

use itertools::Itertools;
use sledger_events::Additions;
use sledger_events::{Body, Event};
use sledger_ledger::{Progress, Writer};
use sledger_tap::{Budget, Conversation, Decoder};

use crate::support::{Ledger, RELEASES, fixture, on_cluster};

const NAMES: [&str; 3] = ["sacctmgr-tres.txt", "sacctmgr-assoc-ids.txt", "scontrol-config.txt"];
/// As in `slurm_acct_db.sql`.
const QOS_IDS: &str = "Name|ID|UsageFactor\nnormal|1|1\npremium|2|2\n";
/// From 24.11 sacct leaves it blank, though the job has one.
const BLANK_IN_SLURM: &str = "Reservation";
const RESIZED: &str = "40";

fn frames(mut stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        stream.split_off(..4 + u32::from_be_bytes(*stream.first_chunk()?) as usize)
    })
}

fn read(release: &str, name: &str) -> Vec<u8> {
    fs::read(fixture(&format!("captures/{release}/{name}"))).unwrap()
}

fn overheard(release: &str) -> Vec<Event> {
    overheard_with(release, |_| {})
}

/// A frame passes each millisecond.
fn overheard_with(release: &str, after_each: fn(&mut Decoder)) -> Vec<Event> {
    let [requests, replies] =
        ["to", "from"].map(|way| read(release, &format!("dbd-stream.{way}-dbd")));
    let (mut conversation, mut decoder) =
        (Conversation::new(Budget::default()), Decoder::default());
    let mut events = Vec::new();
    let clock_us = (1_798_200_100_000_000..).step_by(1000);
    for ((request, reply), now_us) in frames(&requests).zip(frames(&replies)).zip(clock_us) {
        conversation.hear_client(request).unwrap();
        if let Some(accepted) = conversation.hear_slurmdbd(reply).unwrap() {
            decoder.decode(&accepted, now_us, &mut |event| events.push(event.unwrap()));
            after_each(&mut decoder);
        }
    }
    events
}

fn import(ledger: &Ledger, release: &str, files: &[&str]) {
    crate::captures::import(ledger, release, files);
    ledger.import(QOS_IDS);
}

fn stream(ledger: &Ledger, events: Vec<Event>) {
    let mut writer =
        Writer::create(&ledger.path("ledger"), 1_798_200_200, &Progress::default()).unwrap();
    writer.add(None, Additions { events, notes: Vec::new() }).unwrap();
    writer.close().unwrap();
}

/// Each row of sacct but the resized job's, with each field's name.
fn cells(ledger: &Ledger, fields: &str) -> Vec<String> {
    let ids: Vec<_> = (1..60).map(|id| id.to_string()).filter(|id| id != RESIZED).collect();
    let printed = ledger.printed(&format!(
        "sacct -a -D -p --delimiter ^ --as-recorded -j {} -o JobID,{fields}",
        ids.join(",")
    ));
    let rows: Vec<Vec<&str>> =
        printed.split_terminator("^\n").map(|row| row.split('^').collect()).collect();
    let cells = rows[1..].iter().flat_map(|row| {
        rows[0].iter().zip(row).map(|(name, cell)| format!("{} {name}={cell}", row[0]))
    });
    cells.collect()
}

#[track_caller]
fn assert_same(found: Vec<String>, expected: Vec<String>, release: &str, but: &[&str]) {
    let field = |cell: &str| cell.split([' ', '=']).nth(1).unwrap().to_owned();
    // The database of 22.05 has no room for some characters, which the stream has whole.
    let is_mangled = |cell: &str| cell.contains("größe-??-?");
    let unlike = found
        .iter()
        .zip(&expected)
        .filter(|(a, b)| a != b && !is_mangled(b) && !but.contains(&&*field(a)));
    let examples =
        unlike.into_group_map_by(|(a, _)| field(a)).into_values().map(|all| (all.len(), all[0]));
    assert_eq!((examples.collect_vec(), found.len()), (Vec::new(), expected.len()), "{release}");
    assert!(found.len() > 140);
}

#[test]
fn each_stream_gives_the_runs_and_steps_that_sacct_printed() {
    for release in RELEASES {
        let (tapped, dumped) = (Ledger::new(), Ledger::new());
        // The names come after the ids that need them.
        stream(&tapped, overheard(release));
        import(&tapped, release, &NAMES);
        import(&dumped, release, &[&NAMES[..], &["sacct-by-id.txt"]].concat());

        // The agent asks its host for the group. 22.05 sends most starts before it has their index.
        let untold = ["Group", if release == "22.05.8" { "DBIndex" } else { BLANK_IN_SLURM }];
        assert_same(cells(&tapped, "ALL"), cells(&dumped, "ALL"), release, &untold);
        tapped.assert_equals_replay();
    }
}

#[test]
fn the_later_of_two_messages_counts_though_the_tap_is_restarted_within_their_second() {
    for release in RELEASES {
        let (steady, restarted) = (Ledger::new(), Ledger::new());

        stream(&steady, overheard(release));
        stream(&restarted, overheard_with(release, |decoder| *decoder = Decoder::default()));

        assert_same(cells(&restarted, "ALL"), cells(&steady, "ALL"), release, &[]);
    }
}

#[test]
fn energy_that_comes_with_the_last_step_is_the_jobs() {
    let (ledger, mut events) = (Ledger::new(), overheard("26.05.5"));
    // The lab measures none, so each job's is 0.
    let of_job_1 = events.iter_mut().filter_map(|event| match &mut event.body {
        Body::Job(job) if job.job.job_id == Some(1) => job.execution.usage.energy_joules.as_mut(),
        _ => None,
    });
    *of_job_1.exactly_one().ok().unwrap() = 7200;

    stream(&ledger, events);

    assert_eq!(ledger.printed("sacct -X -nP -j 1 -o ConsumedEnergyRaw"), "7200\n");
    assert!(ledger.printed("sacct -X -nP -j 1 -o AllocTRES").contains(",energy=7200,"));
}

#[test]
fn a_resized_job_had_its_old_size_before_the_resize() {
    for (release, seconds) in RELEASES.into_iter().zip([6, 7, 6]) {
        let ledger = Ledger::new();
        import(&ledger, release, &NAMES);

        stream(&ledger, overheard(release));

        let of_job =
            |what: &str| ledger.sql(&format!("SELECT {what} WHERE job = '{RESIZED}' ORDER BY ALL"));
        assert_eq!(
            of_job("run, state, node_list, gpus FROM jobs")
                .iter()
                .map(|row| &row[2..])
                .collect::<Vec<_>>(),
            ["RESIZING,\"gtx1,rtx1\",4", "COMPLETED,gtx1,2"]
        );
        assert_eq!(of_job("sum(elapsed_s) FROM jobs"), [seconds.to_string()]);
        assert_eq!(of_job("step, elapsed_s FROM steps").len(), 4);
        assert_eq!(of_job("max(elapsed_s) FROM steps"), [seconds.to_string()]);
        assert_eq!(ledger.findings(), [""; 0]);
    }
}

/// slurmdbd 22.05 makes one record of the last two runs, so there the times are those of its steps
/// and of the controller's completion log.
#[test]
fn a_job_that_is_resized_and_then_requeued_has_three_runs() {
    for (release, runs) in [
        ("22.05.8", ["RESIZING,02,7,2,2", "REQUEUED,09,8,1,0", "COMPLETED,24,5,2,3"]),
        ("26.05.5", ["RESIZING,57,7,2,2", "REQUEUED,04,7,1,0", "COMPLETED,19,5,2,3"]),
    ] {
        let (ledger, folder) = (Ledger::new(), format!("{release}/resize-requeue"));

        stream(&ledger, overheard(&folder));

        let steps = "(SELECT count(*) FROM steps WHERE steps.run = jobs.run)";
        let query = format!(
            "SELECT state, strftime(started_at, '%S'), elapsed_s, cpus, {steps} FROM jobs WHERE name = 'wrap' ORDER BY run"
        );
        assert_eq!(ledger.sql(&query), runs);
        assert_eq!(ledger.findings(), [""; 0]);
        let node_seconds = ledger.seconds("node");
        let sacct = format!("{folder}/sacct.txt");
        ledger.import_fixtures("captures", &[&sacct], on_cluster("lab"));
        assert_eq!(ledger.sql("SELECT (SELECT count(*) FROM jobs), count(*) FROM steps"), ["3,5"]);
        assert_eq!(ledger.seconds("node"), node_seconds);
    }
}

#[test]
fn the_stream_and_a_dump_are_one_record_of_each_run_and_step() {
    for release in RELEASES {
        let (both, dumped) = (Ledger::new(), Ledger::new());
        let files =
            [&NAMES[..], &["sacct-by-id.txt", "sacctmgr-event.txt", "sacctmgr-reservation.txt"]]
                .concat();
        import(&dumped, release, &files);
        import(&both, release, &files);

        stream(&both, [overheard(release), overheard(release)].concat());

        assert_same(cells(&both, "ALL"), cells(&dumped, "ALL"), release, &[BLANK_IN_SLURM]);
        let counts = "SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM steps)";
        assert_eq!(both.sql(counts), dumped.sql(counts));
        let disagreement = if release == "26.05.5" { &["sources-disagree 40"][..] } else { &[] };
        assert_eq!(both.findings(), disagreement);
    }
}

#[test]
fn down_time_capacity_and_reservations_are_those_that_sacctmgr_listed() {
    for release in RELEASES {
        let (tapped, listed) = (Ledger::new(), Ledger::new());
        import(
            &listed,
            release,
            &[&NAMES[..], &["sacctmgr-event.txt", "sacctmgr-reservation.txt"]].concat(),
        );
        import(&tapped, release, &NAMES);

        stream(&tapped, overheard(release));

        for (query, count) in [
            (
                "SELECT node, kind, state, reason, tres, started_at, ended_at FROM node_events ORDER BY ALL",
                3,
            ),
            ("SELECT name, tres, started_at, ended_at FROM reservations", 1),
        ] {
            assert_eq!((tapped.sql(query), listed.sql(query).len()), (listed.sql(query), count));
        }
    }
}

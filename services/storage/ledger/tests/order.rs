//! The central invariant: for any order, batching and duplication of the same events, every view
//! has the same rows as after a replay from nothing.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod story;

use std::path::Path;

use arrow::array::AsArray;
use fastrand::Rng;
use sledger_events::{Action, Additions, Body, Event, ImportStarted, Retract};
use sledger_ledger::{Ledger, Progress, Replay, Writer, replay};
use sledger_normalizer::{Corrections, Sites, normalize};
use tempfile::TempDir;

/// After every event of a story.
const NOW: i64 = 1_750_000_000;

/// Every row of every view, and of the table that sacct reads.
fn contents(dir: &Path) -> Vec<String> {
    let views = [
        "jobs",
        "steps",
        "job_tres",
        "step_tres",
        "usage_hourly",
        "usage_daily",
        "usage_monthly",
        "unused_hourly",
        "utilization_hourly",
        "associations",
        "node_events",
        "reservations",
        "findings",
        "internal.runs",
        "internal.holdings",
    ];
    let selects = views.map(|view| format!("SELECT '{view} ' || v::VARCHAR FROM {view} AS v"));
    // A sum's last digits, and the payers' ids, depend on the order.
    let shares =
        "SELECT concat_ws(' ', 'share_days', period, round(usage, 4)) FROM internal.share_days";
    let mut rows = Vec::new();
    let ledger = Ledger::open(dir, &Progress::default()).unwrap();
    let query = format!("{} UNION ALL {shares} ORDER BY ALL", selects.join(" UNION ALL "));
    let mut keep = |batch: arrow::array::RecordBatch| {
        rows.extend(batch.column(0).as_string::<i32>().iter().flatten().map(str::to_owned));
        Ok(())
    };
    ledger.query().run_sql(&query, &[], &mut keep).unwrap();
    rows
}

/// Delivers one batch, and gives the number of its import.
fn deliver(writer: &mut Writer, batch: &[Event], is_streamed: bool) -> u32 {
    let (corrections, others): (Vec<_>, Vec<_>) =
        batch.iter().cloned().partition(|event| matches!(event.body, Body::Correction(_)));
    let file = ImportStarted { file: "-".into(), format: "test".into(), timezone: "UTC".into() };
    let number = writer.start_import(file).unwrap();
    let import = (!is_streamed).then_some(number);
    writer.add(import, Additions { events: others, notes: Vec::new() }).unwrap();
    if !corrections.is_empty() {
        writer.correct(corrections).unwrap();
    }
    number
}

fn shuffled_with_copies(events: &[Event], random: &mut Rng) -> Vec<Event> {
    let mut all = events.to_vec();
    all.extend(events.iter().filter(|_| random.u8(..4) == 0).cloned());
    random.shuffle(&mut all);
    all
}

/// `SLEDGER_SEEDS=1000` runs it for longer.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("SLEDGER_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn any_order_batching_and_duplication_gives_the_store_of_a_replay() {
    let mut kinds_seen = String::new();
    for seed in seeds(12) {
        let mut random = Rng::with_seed(seed);
        let events = story::tell(&mut random);
        let (at_once, piecemeal) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let mut writer = Writer::create(at_once.path(), NOW, &Progress::default()).unwrap();
        deliver(&mut writer, &events, false);
        writer.close().unwrap();
        replay(at_once.path(), &Replay::default(), &Progress::default()).unwrap();

        let mut writer = Writer::create(piecemeal.path(), NOW, &Progress::default()).unwrap();
        // An import of mistakes, which overlaps the truth, is retracted somewhere along the way.
        let mistakes = [story::tell(&mut random), events[..events.len() / 2].to_vec()].concat();
        let mistakes: Vec<Event> = mistakes
            .into_iter()
            .filter(|event| !matches!(event.body, Body::Correction(_)))
            .collect();
        let retraction = story::correction(
            999,
            Action::Retract(Retract { import_number: deliver(&mut writer, &mistakes, false) }),
        );
        let mut rest = shuffled_with_copies(&[&events[..], &[retraction]].concat(), &mut random);
        while !rest.is_empty() {
            let batch = rest.split_off(rest.len().saturating_sub(random.usize(1..30)));
            deliver(&mut writer, &batch, random.bool());
            match random.u8(..8) {
                0 => {}
                // As after a kill: the journal has the batch, and the store does not.
                1 => {
                    drop(writer);
                    writer = Writer::open(piecemeal.path(), NOW, &Progress::default()).unwrap();
                }
                _ => writer.project().unwrap(),
            }
        }
        writer.close().unwrap();

        let (expected, found) = (contents(at_once.path()), contents(piecemeal.path()));
        let only_in = |a: &[String], b: &[String]| {
            a.iter().filter(|row| !b.contains(row)).cloned().collect::<Vec<_>>()
        };
        assert!(
            found == expected,
            "seed {seed}: missing {:#?}, extra {:#?}",
            only_in(&expected, &found),
            only_in(&found, &expected)
        );
        kinds_seen.extend(expected);
    }
    // The stories must reach the rules that they are meant to test.
    for sign in [
        "node-overallocated",
        "gres-type-mismatch",
        "gres-id-resolved",
        "billing-mismatch",
        "usage-not-charged",
        "share_days",
        "corrected",
        "inferred",
        "_[",
    ] {
        assert!(kinds_seen.contains(sign), "no story had {sign}");
    }
}

/// The same for the normalizer alone, which is fast enough for many more stories.
#[test]
fn the_normalizer_is_blind_to_order_and_duplication() {
    for seed in seeds(300) {
        let mut random = Rng::with_seed(seed);
        let events = story::tell(&mut random);
        let others = shuffled_with_copies(&events, &mut random);
        let [sites, other_sites] =
            [&events, &others].map(|events| Sites::new(events, &Corrections::new(events)));

        // All of a story's jobs as one family is a harder test than each by itself.
        let (job, other_job) =
            (normalize(&events, sites.get("lab")), normalize(&others, other_sites.get("lab")));

        assert!(job == other_job, "seed {seed}");
        assert_eq!(sites.get("lab").findings, other_sites.get("lab").findings, "seed {seed}");
    }
}

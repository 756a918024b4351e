//! The central invariant: for any order, batching and duplication of the same events, every view
//! has the same rows as after a replay from nothing.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod story;

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;

use arrow::array::AsArray;
use fastrand::Rng;
use sledger_events::avro::Container;
use sledger_events::{Action, Additions, Body, Event, Heartbeat, ImportStarted, Retract, Source};
use sledger_ledger::{Ledger, Progress, Replay, Writer, replay};
use sledger_normalizer::{Corrections, Job, Seal, Sealing, Site, Sites, Step, normalize};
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
    ledger.query().run_sql(&query, &mut keep).unwrap();
    rows
}

fn assert_same_rows(found: &[String], expected: &[String], seed: u64) {
    let only_in = |a: &[String], b: &[String]| {
        a.iter().filter(|row| b.binary_search(row).is_err()).take(20).cloned().collect::<Vec<_>>()
    };
    assert!(
        found == expected,
        "seed {seed}: missing {:#?}, extra {:#?}",
        only_in(expected, found),
        only_in(found, expected)
    );
}

/// As `sledger verify`, which also compares the tables behind the views.
fn assert_passes_its_audit(dir: &Path, seed: u64) {
    let audit = Replay { dry_run: true, audit: true, ..Replay::default() };
    let comparison = replay(dir, &audit, &Progress::default()).unwrap().unwrap();
    let jobs = comparison.jobs_added + comparison.jobs_removed + comparison.jobs_changed;
    assert_eq!((jobs, comparison.differing), (0, Vec::new()), "seed {seed}");
}

fn count(writer: &Writer, table: &str) -> i64 {
    writer.query().one::<(i64,)>(&format!("SELECT count(*) FROM {table}"), &[]).unwrap().0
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
    let rows_of_seed = |seed| {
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

        let expected = contents(at_once.path());
        assert_same_rows(&contents(piecemeal.path()), &expected, seed);
        assert_passes_its_audit(piecemeal.path(), seed);
        expected.concat()
    };
    let kinds_seen: String = thread::scope(|scope| {
        let lanes = [0, 1].map(|lane| {
            scope.spawn(move || {
                seeds(12).skip(lane).step_by(2).map(rows_of_seed).collect::<String>()
            })
        });
        lanes.map(|lane| lane.join().unwrap()).concat()
    });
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

#[test]
fn long_jobs_that_arrive_a_little_at_a_time_give_the_store_of_a_replay() {
    let mut has_sealed = [false; 2];
    for seed in seeds(2) {
        let mut random = Rng::with_seed(seed);
        let (dir, mut events) = (TempDir::new().unwrap(), story::long::tell(&mut random));
        let mut writer = Writer::create(dir.path(), NOW, &Progress::default()).unwrap();
        deliver(&mut writer, &story::tell(&mut random), false);
        while !events.is_empty() {
            let batch: Vec<Event> =
                events.drain(..events.len().min(random.usize(1..200))).collect();
            deliver(&mut writer, &batch, true);
            writer.project().unwrap();
            let of_an_open_job = |table, id: u32| {
                format!(
                    "internal.final_{table} WHERE job_id = {id} AND EXISTS (FROM internal.open_runs WHERE job_id = {id})"
                )
            };
            has_sealed[0] |= count(&writer, &of_an_open_job("runs", story::long::MANY_RUNS)) > 0;
            has_sealed[1] |= count(&writer, &of_an_open_job("steps", story::long::MANY_STEPS)) > 0;

            let spans = count(&writer, "internal.spans");
            let events = batch.into_iter().filter(|event| !event.is_decision()).collect();
            writer.add(None, Additions { events, notes: Vec::new() }).unwrap();
            assert_eq!(
                count(&writer, "internal.spans"),
                spans,
                "seed {seed}: a copy was journaled"
            );
        }
        writer.close().unwrap();

        assert_passes_its_audit(dir.path(), seed);
    }
    assert_eq!(has_sealed, [true; 2]);
}

#[test]
fn a_heartbeat_takes_room_in_the_journal_only_for_what_has_changed() {
    let dir = TempDir::new().unwrap();
    let mut writer = Writer::create(dir.path(), NOW, &Progress::default()).unwrap();
    let journal_bytes = || dir.path().join("journal/000001.avro").metadata().unwrap().len();
    let mut random = Rng::with_seed(0);
    let mut running: Vec<u32> = (1..100_000).filter(|_| random.u8(..20) == 0).collect();
    let (mut last_listed, mut sizes) = (BTreeMap::new(), vec![journal_bytes()]);

    for minute in 0..5 {
        running.retain(|_| random.u8(..250) > 0);
        running.extend((0..20).map(|number| 100_000 + 20 * minute + number));
        let at = NOW - 600 + 60 * i64::from(minute);
        last_listed.extend(running.iter().map(|&id| (id, at)));
        // As a collector splits a long list.
        let parts = running.chunks(2000).map(|ids| Event {
            cluster: "lab".into(),
            source: Source::Controller,
            as_of: Some(at),
            body: Body::Heartbeat(Heartbeat { job_ids: ids.into() }),
        });
        writer.add(None, Additions { events: parts.collect(), notes: Vec::new() }).unwrap();
        sizes.push(journal_bytes());
    }
    drop(writer);

    // About 40 jobs start or stop each minute, and each takes a byte or two.
    assert!(sizes[1] - sizes[0] > 5000 && sizes[5] - sizes[1] < 4 * 200, "{sizes:?}");
    let mut next_events =
        Ledger::open(dir.path(), &Progress::default()).unwrap().into_events().unwrap();
    let of_the_ledger = std::iter::from_fn(|| next_events().unwrap()).flatten().collect();
    let file = std::fs::File::open(dir.path().join("journal/000001.avro")).unwrap();
    let of_the_file = Container::open(file).unwrap().map(Result::unwrap).collect();
    for events in [of_the_ledger, of_the_file] as [Vec<Event>; 2] {
        let listed = events.iter().flat_map(|event| match &event.body {
            Body::Heartbeat(beat) => beat.job_ids.iter().map(|&id| (id, event.as_of.unwrap())),
            other => panic!("{other:?}"),
        });
        assert!(listed.collect::<BTreeMap<_, _>>() == last_listed);
    }
}

/// The rows of one job, as a store would hold them.
#[derive(Default)]
struct SealedJob<'a> {
    seal: Seal,
    open_events: Vec<&'a Event>,
    final_rows: Vec<String>,
    open_rows: Vec<String>,
}

/// Each of a job's runs, steps, findings and holdings as text.
fn rows_of(job: &Job<'_>) -> [Vec<String>; 4] {
    let step_row = |step: &Step<'_>| {
        let text = format!("{step:?}");
        format!(
            "{:?}{}",
            step.run.map(|run| job.sealed_runs + run),
            &text[text.find(',').unwrap()..]
        )
    };
    [
        (job.sealed_runs..).zip(&job.runs).map(|run| format!("{run:?}")).collect(),
        job.steps.iter().map(step_row).collect(),
        job.findings.iter().map(|it| format!("{it:?}")).collect(),
        job.holdings.iter().map(|it| format!("{it:?}")).collect(),
    ]
}

impl<'a> SealedJob<'a> {
    /// False if the seal refuses the events.
    fn add(&mut self, news: &[&'a Event], site: &'a Site) -> bool {
        self.open_events.extend(news);
        let is_admitted = news.iter().all(|event| event.job().is_none() || self.seal.admits(event));
        let Some(job) = is_admitted.then(|| self.seal.normalize(&self.open_events, site)).flatten()
        else {
            return false;
        };
        let rows = rows_of(&job).into_iter().flatten();
        let Some(Sealing { seal, is_open, rows: sealed }) =
            self.seal.extend(&job, &self.open_events, site)
        else {
            self.open_rows = rows.collect();
            return true;
        };
        let runs = (0..job.runs.len()).map(|run| run < sealed.runs);
        self.open_rows.clear();
        for (row, is_sealed) in
            rows.zip(runs.chain(sealed.steps).chain(sealed.findings).chain(sealed.holdings))
        {
            if is_sealed { &mut self.final_rows } else { &mut self.open_rows }.push(row);
        }
        let mut is_open = is_open.into_iter();
        self.open_events.retain(|event| is_open.next().unwrap() || event.job().is_none());
        self.seal = seal;
        true
    }
}

/// The same for the normalizer alone, and after each batch.
#[test]
fn a_seal_changes_no_row() {
    let (mut refusals, mut sealed_batches) = (0, 0);
    for seed in seeds(8) {
        let mut random = Rng::with_seed(seed);
        let events = [story::tell(&mut random), story::long::tell(&mut random)].concat();
        let sites = Sites::new(&events, &Corrections::new(&events));
        for id in [story::long::MANY_RUNS, story::long::MANY_STEPS] {
            let is_own = |event: &&Event| match event.job() {
                Some(job) => job.job_id == Some(id),
                None => matches!(event.body, Body::Heartbeat(_)),
            };
            let own: Vec<&Event> = events.iter().filter(is_own).collect();
            let (mut job, mut arrived, site) = (SealedJob::default(), 0, sites.get("lab"));
            while arrived < own.len() {
                let from = arrived;
                arrived = own.len().min(from + random.usize(1..=own.len() / 12));
                sealed_batches += usize::from(!job.seal.is_empty());
                if !job.add(&own[from..arrived], site) {
                    (job, refusals) = (SealedJob::default(), refusals + 1);
                    assert!(job.add(&own[..arrived], site));
                }

                let mut found = [&job.final_rows[..], &job.open_rows].concat();
                let mut expected =
                    rows_of(&normalize(own[..arrived].iter().copied(), site)).concat();
                found.sort();
                expected.sort();
                assert_same_rows(&found, &expected, seed);
            }
        }
    }
    // The stories must reach both ways, and mostly the quick one.
    assert!(refusals > 0 && sealed_batches > 2 * refusals, "{refusals} of {sealed_batches}");
}

/// The central invariant for the normalizer alone, which is fast enough for many more stories.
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

//! Seeded faults against the real binaries. Each must end with nothing acknowledged lost and
//! nothing doubled, or with an error that says what to do, after doing which the same holds.
//!
//! `SLEDGER_SEEDS` says how many to run, and `SLEDGER_SEED` the first. A seed fixes the jobs, the
//! fault and its place. Where in a command a kill falls also depends on the machine.

mod model;
mod trial;

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::sleep;

use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use trial::{Change, Trial, outcome};

use crate::daemon::{Daemon, settles_at};
use crate::kafka::Kafka;
use crate::pipeline::Host;
use crate::support::assert_has;

const STORE: &str = "ledger/store.duckdb";
const JOURNAL: &str = "ledger/journal/000001.avro";
const MANIFEST: &str = "ledger/journal/manifest.json";

/// Makes up the next change of some kind.
type Next = fn(&mut Trial) -> Change;

/// Takes a trial and the command that consumes a topic, and says how it ended.
type Fault = fn(&mut Trial, &Change) -> &'static str;

const FAULTS: [(&str, Fault); 13] = [
    ("kill -9 in an import", |trial, _| kill(trial, Trial::import)),
    ("kill -9 in a correction", |trial, _| kill(trial, Trial::correction)),
    ("kill -9 in a replay", |trial, _| kill(trial, Trial::replay)),
    ("kill -9 in an erasure", |trial, _| in_an_erasure(trial, kill)),
    ("a full disk in an erasure", |trial, _| in_an_erasure(trial, fill_disk)),
    ("kill -9 in consumption", kill_server),
    ("a full disk", |trial, _| fill_disk(trial, Trial::any_change)),
    ("a full disk in consumption", fill_servers_disk),
    ("a truncated journal", |trial, _| damage_journal(trial, JOURNAL, truncate)),
    ("a flipped bit in the journal", |trial, _| damage_journal(trial, JOURNAL, flip)),
    ("a flipped bit in the manifest", |trial, _| damage_journal(trial, MANIFEST, flip)),
    ("a deleted or damaged store", |trial, _| damage_store(trial)),
    ("commands at once", |trial, _| race(trial)),
];

#[test]
fn no_fault_loses_or_doubles_anything() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (number("SLEDGER_SEED", 0), number("SLEDGER_SEEDS", FAULTS.len()));
    let kafka = Kafka::start(1);
    let (dump, sets) = model::make_up(1_000_000..1_003_000, &mut Rng::with_seed(0));
    Host::new(&kafka.brokers(), "").publish("lab", &dump);
    let line = format!("serve --listen 127.0.0.1:0 --kafka {}", kafka.brokers());
    let stream = Change { line, sets, is_atomic: false };

    let run = |seed: usize| {
        let (name, fault) = FAULTS[seed % FAULTS.len()];
        let ending = catch_unwind(AssertUnwindSafe(|| {
            let mut trial = Trial::new(seed as u64);
            let ending = fault(&mut trial, &stream);
            assert_eq!(trial.is_exact(), Ok(true));
            ending
        }));
        ending.map(|ending| (name, ending)).map_err(|_| (seed, name))
    };
    let endings: Vec<_> = (first..first + count).into_par_iter().map(run).collect();

    for (count, (name, ending)) in endings.iter().flatten().sorted().dedup_with_count() {
        println!("{count:5} × {name}: {ending}");
    }
    assert_eq!(endings.iter().filter_map(|ending| ending.err()).collect_vec(), []);
}

/// Tries ever earlier moments, until a command is still running at one.
fn kill(trial: &mut Trial, next: Next) -> &'static str {
    let mut span = trial.pace.mul_f64(1.2);
    loop {
        let change = next(trial);
        let mut child = trial.start(&change);
        sleep(span.mul_f64(trial.random.f64()));
        child.kill().unwrap();
        let ran = outcome(child);
        if ran.status == -1 {
            if trial.random.bool() {
                // And again, in whatever mends that.
                let mut reader = trial
                    .ledger
                    .command("status")
                    .stdout(std::process::Stdio::null())
                    .spawn()
                    .unwrap();
                sleep(span.mul_f64(trial.random.f64() / 2.0));
                reader.kill().and_then(|()| reader.wait()).unwrap();
            }
            trial.finish(&change);
            trial.ledger.assert_equals_replay();
            return "recovered";
        }
        ran.succeeded();
        trial.acknowledge(&change);
        span /= 2;
    }
}

fn in_an_erasure(trial: &mut Trial, fault: fn(&mut Trial, Next) -> &'static str) -> &'static str {
    // It asks the ledger before it begins, and builds a second store.
    trial.pace *= 2;
    let ending = fault(trial, Trial::erasure);
    trial.assert_erasures_are_whole();
    ending
}

fn consume_the_rest(trial: &mut Trial, stream: &Change) {
    let mut server = Daemon::start(&mut trial.ledger.command(&stream.line));
    server.awaits("/metrics on http");
    trial.acknowledge(stream);
    settles_at(Ok::<_, String>(true), || trial.is_exact());
    server.stop();
}

fn kill_server(trial: &mut Trial, stream: &Change) -> &'static str {
    for _ in 0..2 {
        let mut server = Daemon::start(&mut trial.ledger.command(&stream.line));
        if trial.random.u8(..3) == 0 {
            server.awaits("/metrics on http");
            let correction = trial.correction();
            trial.apply(&correction);
        }
        sleep(trial.pace.mul_f64(2.0 * trial.random.f64()));
        server.kill();
    }
    let has_all = trial.assert_between(stream);
    consume_the_rest(trial, stream);
    if has_all { "had consumed it all" } else { "consumed the rest" }
}

fn fill_disk(trial: &mut Trial, next: Next) -> &'static str {
    let change = next(trial);
    let free_bytes = 2_f64.powf(10.0 + 12.0 * trial.random.f64());
    trial.fill_disk(free_bytes as u64);
    let ran = outcome(trial.start(&change));
    trial.free_disk();
    if ran.status == 0 {
        trial.acknowledge(&change);
        return "had room enough";
    }
    assert_eq!(ran.status, 1, "{ran:?}");
    assert_has(&ran.err, "Free some space");
    trial.finish(&change);
    trial.ledger.assert_equals_replay();
    "said to free some space, and recovered"
}

fn fill_servers_disk(trial: &mut Trial, stream: &Change) -> &'static str {
    // The topic's events take more than this.
    let free_bytes = trial.random.u64(..150_000);
    trial.fill_disk(free_bytes);
    let mut server = Daemon::start(&mut trial.ledger.command(&stream.line));
    assert_eq!(server.wait(), Some(1));
    assert_has(&server.log(), "Free some space");
    trial.free_disk();
    trial.assert_between(stream);
    consume_the_rest(trial, stream);
    "said to free some space, and recovered"
}

fn truncate(bytes: &mut Vec<u8>, random: &mut Rng) {
    bytes.truncate(random.usize(..bytes.len()));
}

#[expect(clippy::ptr_arg, reason = "it stands in for `truncate`")]
fn flip(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..bytes.len());
    bytes[at] ^= 1 << random.u8(..8);
}

fn damage_journal(
    trial: &mut Trial,
    file: &str,
    damage: fn(&mut Vec<u8>, &mut Rng),
) -> &'static str {
    trial.ledger.ok("backup backup");
    trial.edit(file, damage);
    let assert_says_what_to_do = |message: &str| {
        assert_has(message, "ledger/journal/");
        assert!(message.contains("from a backup") || message.contains("Use a newer"), "{message}");
    };
    match trial.is_exact() {
        Ok(is_exact) => assert!(is_exact),
        Err(message) => assert_says_what_to_do(&message),
    }
    let verified = trial.ledger.run("verify");
    if verified.status == 0 {
        return "changed no entry";
    }
    assert_says_what_to_do(&verified.err);
    fs::remove_dir_all(trial.ledger.path("ledger/journal")).unwrap();
    trial.ledger.ok("--data backup backup ledger");
    "was refused, and restored from a backup"
}

fn damage_store(trial: &mut Trial) -> &'static str {
    match trial.random.u8(..4) {
        0 => fs::remove_file(trial.ledger.path(STORE)).unwrap(),
        1 => trial.edit(STORE, truncate),
        _ => trial.edit(STORE, flip),
    }
    assert_eq!(trial.is_exact(), Ok(true));
    let change = trial.any_change();
    let ran = outcome(trial.start(&change));
    if ran.status == 0 {
        trial.acknowledge(&change);
        return "went on";
    }
    assert_has(&ran.err, "run it again");
    trial.finish(&change);
    "said to run the command again"
}

fn race(trial: &mut Trial) -> &'static str {
    let (first, second) = (trial.any_change(), trial.import());
    // The same files twice over must count once.
    let changes = [&first, &second, &second];
    let children = changes.map(|change| {
        sleep(trial.pace.mul_f64(trial.random.f64() / 4.0));
        trial.start(change)
    });
    let sets = first.sets.clone().into_iter().chain(second.sets.clone()).collect();
    trial.assert_between(&Change { line: String::new(), sets, is_atomic: false });
    for (change, child) in changes.into_iter().zip(children) {
        outcome(child).succeeded();
        trial.acknowledge(change);
    }
    "took turns"
}

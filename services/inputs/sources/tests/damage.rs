//! The fuzzer's seeds, damaged at random: a quick sample of what `tests/fuzz/run` does at length.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

#[path = "../../../../tests/fuzz/src/parsers.rs"]
mod parsers;

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use itertools::Itertools;

const SEED_BYTES: usize = 6000;
const DAMAGES_PER_PARSER: usize = 300;
const AWKWARD: [&str; 14] = [
    "|",
    ",",
    "\n",
    "\r",
    " ",
    "\"",
    "=",
    "+",
    "[",
    "é",
    "-1",
    "0",
    "4294967295",
    "18446744073709551615",
];

fn within(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).sorted().collect()
}

fn damaged(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed[..seed.len().min(SEED_BYTES)].to_vec();
    for _ in 0..random.u8(1..6) {
        let from = random.usize(..=bytes.len());
        let part = from..bytes.len().min(from + random.usize(..12));
        let new = match random.u8(..4) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => bytes[part.clone()].repeat(2),
            _ => AWKWARD[random.usize(..AWKWARD.len())].into(),
        };
        bytes.splice(part, new);
    }
    bytes
}

#[test]
fn damaged_input_gives_events_that_can_be_kept_and_normalized_or_an_error() {
    for dir in within(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/fuzz/seeds")) {
        let parser = dir.file_name().unwrap().to_str().unwrap();
        let seeds = within(&dir).into_iter().map(|file| fs::read(file).unwrap()).collect_vec();
        let mut random = Rng::with_seed(1);

        let whole = seeds.iter().filter(|seed| parsers::exercise(parser, seed)).count();
        let inputs = seeds.iter().cycle().take(DAMAGES_PER_PARSER);
        let reached =
            inputs.filter(|seed| parsers::exercise(parser, &damaged(seed, &mut random))).count();

        assert_eq!(whole, seeds.len(), "{parser}");
        assert!(reached > DAMAGES_PER_PARSER / 50, "only {reached} reached {parser}");
    }
}

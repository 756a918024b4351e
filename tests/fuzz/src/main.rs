//! Fuzzes the parser that the environment variable PARSER names.

#![no_main]

mod parsers;

use std::sync::LazyLock;

use libfuzzer_sys::{Corpus, fuzz_target};

static PARSER: LazyLock<String> =
    LazyLock::new(|| std::env::var("PARSER").expect("PARSER names a folder of seeds"));

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if parsers::exercise(&PARSER, bytes) { Corpus::Keep } else { Corpus::Reject }
});

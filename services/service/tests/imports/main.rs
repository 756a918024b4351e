//! Reading users' files: nothing is lost, doubled or invented.
//!
//! Expected values come from real Slurm's captured output, or from arithmetic on the input.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod asking;
mod files;
mod formats;
mod import;
#[allow(dead_code, reason = "each program of tests uses a part of it")]
#[path = "../support/mod.rs"]
mod support;

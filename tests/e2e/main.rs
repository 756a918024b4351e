//! Tests of the `sledger` binary: files in, a command, the exact answer out.
//!
//! Expected values come from real Slurm's captured output, or from arithmetic on the input.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod captured_commands;
mod captures;
mod cases;
mod collect;
mod corrections;
mod daemon;
mod docs;
mod feed;
mod formats;
mod import;
mod records;
mod recovery;
mod reports;
mod rollups;
mod serve;
mod site;
mod sshare;
mod support;
mod tap;

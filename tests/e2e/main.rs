//! Tests of the `sledger` binary: files in, a command, the exact answer out.
//!
//! Expected values come from real Slurm's captured output, or from arithmetic on the input.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod backup;
mod bills;
mod captured_commands;
mod captures;
mod cases;
mod collect;
mod corrections;
mod crowds;
mod daemon;
mod docs;
mod export;
mod feed;
mod files;
mod formats;
mod import;
mod named_reports;
mod privacy;
mod proofs;
mod records;
mod recovery;
mod released;
mod reports;
mod rollups;
mod sacct;
mod sandbox;
mod serve;
mod site;
mod sshare;
mod stand_in;
mod statements;
mod support;
mod tap;

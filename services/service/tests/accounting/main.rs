//! What is made of the records: usage, findings, reports, fair-share, and Slurm's commands.
//!
//! Expected values come from real Slurm's captured output, or from arithmetic on the input.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod asking;
mod captures;
mod cases;
mod json_layouts;
mod named_reports;
mod records;
mod rollups;
mod sacct;
mod site;
mod sshare;
#[allow(dead_code, reason = "each program of tests uses a part of it")]
#[path = "../support/mod.rs"]
mod support;
mod tap;
mod version;

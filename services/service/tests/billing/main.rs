//! Prices, corrections, statements and closings.
//!
//! Expected values come from real Slurm's captured output, or from arithmetic on the input.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod bills;
mod budgets;
mod centre;
mod corrections;
mod pure_rules;
mod released;
mod requests;
mod settled;
mod statements;
#[allow(dead_code, reason = "each program of tests uses a part of it")]
#[path = "../support/mod.rs"]
mod support;

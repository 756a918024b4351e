//! Tests of what only the `sledger` binary does: arguments, processes, sockets and terminals. The
//! accounting rules are tested in `services/service/tests`.
//!
//! Expected values come from real Slurm's captured output, or from arithmetic on the input.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

mod access;
mod api;
mod attribute_files;
mod backup;
mod billing_commands;
mod captured_commands;
mod collect;
mod crowds;
mod daemon;
mod docs;
mod export;
mod feed;
mod forget;
mod import_command;
mod layout;
mod openapi;
mod privacy;
mod proofs;
mod recovery;
mod reports;
mod sandbox;
mod serve;
mod slurm_commands;
mod stand_in;
mod support;

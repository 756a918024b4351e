//! Each use case, once: who may ask, what it reads or records, and what it warns of.
//!
//! A program makes a `Call`, which says who is asking and where the ledger is, and gives it to
//! `ask` with a request from `sledger_api`. `catalog.rs` lists every request, with its role and the
//! function that answers it. Nothing here knows of a terminal or a socket.
//!
//! The use cases in `local` read the caller's own files or Slurm. They run in the caller's process
//! even if the ledger has a server, which must not do that with its own rights.

mod access;
mod billing;
mod budgets;
mod call;
mod catalog;
mod clusters;
mod corrections;
mod doubts;
pub mod erasure;
mod failure;
mod findings;
mod freshness;
pub mod host;
pub mod intake;
mod jobs;
pub mod local;
pub mod logins;
mod organisation;
mod quarantine;
mod replay;
mod reports;
mod runs;
mod shares;
pub mod slurm;
pub mod sql;
mod status;

pub use budgets::notices::Outbox;
pub use call::{Call, Caller};
pub use catalog::{UseCase, ask, ask_by_name};
pub use failure::classify;

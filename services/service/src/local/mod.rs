//! The use cases that read or write the caller's own files, or ask the caller's Slurm.
//!
//! They run in the caller's process. If the ledger has a server, they reach it through
//! `host::Servers`, and the server checks the caller's role.

pub mod collect;
pub mod copies;
pub mod enforce;
pub mod export;
pub mod feed;
pub mod import;
pub mod invoices;
pub mod prove;

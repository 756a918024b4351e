//! Talking to a server: through its ledger's folder, its socket or its URL.
//!
//! This crate links no DuckDB. The server uses its `frames` and `protocol` for the other end.

mod answers;
pub mod caller;
mod connection;
pub mod frames;
pub mod munge;
pub mod protocol;
mod remote;

pub use answers::read_answer;
pub use connection::{Connection, socket_name, with_short_path};
pub use remote::{Remote, RemoteIntake};

//! The server: one process that takes events from Kafka or Slurm, and answers requests meanwhile.
//!
//! Its sockets, HTTP and PostgreSQL's protocol only translate, to and from `sledger_service`.

mod accept;
mod access;
mod backlog;
mod calls;
mod collect;
mod http;
mod ingest;
mod limits;
mod links;
mod listeners;
mod logins;
mod notices;
mod postgres;
mod proxy;
mod retention;
mod run;
mod server;
mod sockets;
mod sql;
mod threads;
mod throughput;

pub use access::{digest, new_token};
pub use http::openapi::document as openapi_document;
pub use links::Invitation;
pub use run::serve;
pub use sql::worker;

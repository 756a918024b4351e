//! What can be asked of a ledger, and what comes back, as types.
//!
//! A `Request` and an `Identity` go in. An answer or an `Error` comes out, and meanwhile a
//! `Listener` gets the warnings, and any rows or bytes that are too many to hold. Nothing here does
//! any work: `sledger-service` answers, and the programs translate.

mod clock;
mod error;
mod hint;
mod identity;
pub mod intake;
mod moment;
mod problem;
mod request;
pub mod requests;
mod role;
pub mod rows;
mod warning;

pub use clock::{Clock, TimeRange};
pub use error::{Candidate, Error, ErrorClass, ProofFault, Result, ServerFeature};
pub use identity::{Identity, KnownBy};
pub use moment::{Moment, Zone};
pub use problem::Problem;
pub use request::{Bytes, Listener, Request, Rows};
pub use role::Role;
pub use warning::{ClusterDoubt, FeedObstacle, QosEffect, Severity, StatementBasis, Warning};

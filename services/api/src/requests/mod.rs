//! Each thing that can be asked, with its answer.
//!
//! Imports, and whatever else reads the caller's own files or Slurm, cannot be sent to a server.
//! They run in the caller's process, and reach the ledger through `crate::intake`.

mod access;
mod billing;
mod budgets;
mod corrections;
mod erasure;
mod findings;
mod organisation;
mod reports;
mod slurm;
mod upkeep;

pub use access::*;
pub use billing::*;
pub use budgets::*;
pub use corrections::*;
pub use erasure::*;
pub use findings::*;
pub use organisation::*;
pub use reports::*;
pub use slurm::*;
pub use upkeep::*;

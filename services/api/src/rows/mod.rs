//! The rows of each table, as JSON has them. OpenAPI's schemas are made from these types.
//!
//! The rows themselves come from SQL, as Arrow. A test reads every route's answer into its type, so
//! the two cannot drift apart. `None` stands for a value that is unknown or does not apply.

mod billing;
mod budgets;
mod ledger;
mod reports;
mod values;

pub use billing::*;
pub use budgets::*;
pub use ledger::*;
pub use reports::*;
pub use values::*;

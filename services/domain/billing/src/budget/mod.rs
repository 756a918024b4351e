//! Budgets: grants, and the balances that usage leaves of them. docs/budgets.md has the rules.
//!
//! A `Meter` turns usage into amounts of each grant's unit, and sorts them by the grants that may
//! pay. A `Book` then draws them from those grants in order of time. No balance is ever stored.

mod balance;
mod book;
mod curve;
mod draft;
mod grant;
pub mod limits;
mod links;
mod meter;
pub mod notices;
mod reach;
mod statement;
mod tariff;
#[cfg(test)]
mod tests;
mod unit;

pub use balance::{Balance, Standing, balances};
pub use book::Book;
pub use draft::{BadGrant, Draft, Renewal, check_terms};
pub use grant::{Grant, grants_in_force};
pub use meter::{Meter, Payer, PayerId, Reading, Site};
pub use reach::Reach;
pub use statement::{StatementLine, statement};
pub use tariff::Tariffs;
pub use unit::{Amount, Unit};

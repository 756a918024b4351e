//! Budgets. A grant is a correction, so it is listed with the others and can be undone.

pub mod balances;
pub mod grants;
pub mod limits;
pub mod notices;
pub mod transfers;

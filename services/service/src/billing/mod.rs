//! Prices, statements, and closing a month.

pub mod closing;
pub mod rates;
pub mod statement;

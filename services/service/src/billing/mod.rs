//! Prices, statements, and closing a month.

pub mod adjustments;
pub mod closing;
pub mod invoices;
pub mod rates;
pub mod reopening;
pub mod statement;

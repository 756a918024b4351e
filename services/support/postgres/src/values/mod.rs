//! Values as they are on the wire, as text or in binary.

mod numeric;
pub mod reading;
pub mod rows;
mod writing;

/// PostgreSQL counts from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROSECONDS: i64 = EPOCH_DAYS as i64 * 86_400 * 1_000_000;

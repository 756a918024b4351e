//! The rules by which a month may be closed. They are pure: they see no store and no clock.

mod coverage;
mod doubt;
mod totals;
mod waivers;

pub use coverage::{Coverage, ProvedPeriod, Verdict};
pub use doubt::{Code, Doubt, UnknownCode};
pub use totals::Reconciliation;
pub use waivers::waived_by;

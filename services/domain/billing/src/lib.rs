//! The rules by which prices hold, and a month may be closed. They are pure: they see no store and no clock.

mod closing;
mod coverage;
mod doubt;
pub mod prices;
mod totals;
mod waivers;

pub use closing::ClosingPart;
pub use coverage::{Coverage, ProvedPeriod, Verdict};
pub use doubt::{Code, Doubt, UnknownCode};
pub use totals::Reconciliation;
pub use waivers::waived_by;

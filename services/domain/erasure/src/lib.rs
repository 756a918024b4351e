//! What is personal in an event, and how it is removed. docs/erasing.md has the rules.
//!
//! The same rules rewrite the journal and are applied to all that arrives later. So a record that
//! comes again is the very event that the journal has, and is known as a copy.

mod attributes;
mod decisions;
mod eraser;
mod facts;
mod footprint;
mod identifiers;
mod jobs;
mod people;
pub mod raw;
mod records;
#[cfg(test)]
mod tests;

pub use attributes::{Attributes, PERSONAL_KEYS};
pub use eraser::{Eraser, Rules};
pub use facts::{Place, Tenure};
pub use footprint::Footprint;
pub use identifiers::{Identifiers, mentions, mentions_part};
pub use jobs::OwnedJobs;
pub use people::{People, Person};

/// It stands where free text was, since some accounting rules ask whether a record had any.
pub const ERASED: &str = "(erased)";
/// Each pseudonym begins with it.
pub const PSEUDONYM_PREFIX: &str = "erased-";

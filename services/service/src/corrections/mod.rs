//! Corrections. Each is an event with an author, a time and a reason.

pub mod decision;
pub mod history;
pub mod names;
pub mod renames;
pub mod rules;
pub mod runs;
mod trial;

//! A centre's organisation over time: the attributes of its accounts and users, and what an account
//! inherits from those above it. Pure, with no store and no clock.

mod centre;
mod history;
pub mod key;
mod since;
mod stated;
mod tree;

pub use centre::{BadDetail, Centre};
pub use history::{Spell, Statements};
pub use since::Since;
pub use tree::Tree;

/// The top of every tree of accounts.
pub const ROOT: &str = "root";

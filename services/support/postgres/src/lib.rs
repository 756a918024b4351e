//! What makes DuckDB answer as PostgreSQL does. docs/postgresql.md has the rules.
//!
//! `statement` tells a session's own statements from queries. DuckDB parses a query, `dialect`
//! rewrites its tree, and DuckDB runs the result with the macros and views of `library`. `values`
//! then encodes the rows. Nothing here runs SQL itself.

pub mod catalog;
pub mod dialect;
pub mod library;
pub mod statement;
pub mod types;
pub mod values;

pub use postgres_types::Type;

/// Why something cannot be answered as PostgreSQL would answer it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{class}: {0}", class = Self::CLASS)]
pub struct Unsupported(pub String);

impl Unsupported {
    /// It begins the message, as DuckDB's classes of errors begin theirs.
    pub const CLASS: &str = "Not supported";

    pub(crate) fn because<T>(reason: impl Into<String>) -> Result<T> {
        Err(Self(reason.into()))
    }

    pub fn zone(name: &str) -> Self {
        Self(format!("the time zone {name}. Name a place, such as Europe/Berlin"))
    }
}

pub type Result<T> = std::result::Result<T, Unsupported>;

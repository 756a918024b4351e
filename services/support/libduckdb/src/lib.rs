//! All of this crate is in `build.rs`: depending on it puts DuckDB's library on the link path.

//! Callers' own SQL. DuckDB's switches do not contain it, so each query gets a process of its own,
//! over a snapshot, and the server only passes on what that prints.

pub mod postgres_rows;
mod sandbox;
pub mod worker;
pub mod workers;

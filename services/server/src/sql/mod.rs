//! Callers' own SQL. DuckDB's switches do not contain it, so each query runs in another process,
//! over a snapshot, and the server only passes on what that prints.

pub mod postgres_answer;
mod sandbox;
pub mod worker;
pub mod workers;

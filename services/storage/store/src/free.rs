//! Users' own SQL. It runs in their process, or in one that a server has confined.

use std::path::Path;

use duckdb::types::{Decimal, Value};
use duckdb::{AccessMode, Config, Connection, ToSql};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Result, Sink, Store, StoreError, half_the_cores, sql};

/// The value of `$1` or its kin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Parameter {
    Null,
    Flag(bool),
    Integer(i64),
    /// As its bits, since JSON has no infinity.
    Float(u64),
    /// Its digits, and how many of them follow the point.
    Decimal(i128, u8),
    Text(String),
}

impl Store {
    /// Opens a store that is only read, and that spills to no file.
    pub fn open_within(path: &Path, memory_mib: u64) -> Result<Self> {
        let config = Config::default()
            .enable_autoload_extension(false)?
            .access_mode(AccessMode::ReadOnly)?
            .threads(half_the_cores() as i64)?
            .max_memory(&format!("{memory_mib}MiB"))?
            .with("temp_directory", "")?;
        Ok(Self::on(Connection::open_with_flags(path, config)?, false))
    }

    /// From now on no query can touch a file but the store, as far as DuckDB sees to that.
    pub fn confine(&self) -> Result<()> {
        self.run_script(include_str!("../../../../queries/confine.sql"))
    }

    pub fn query(&self, query: &str, parameters: &[Parameter], sink: Sink<'_>) -> Result<()> {
        let values = parameters.iter().map(|parameter| {
            Result::Ok(match parameter {
                Parameter::Null => Value::Null,
                Parameter::Flag(flag) => Value::Boolean(*flag),
                Parameter::Integer(number) => Value::BigInt(*number),
                Parameter::Float(bits) => Value::Double(f64::from_bits(*bits)),
                Parameter::Decimal(digits, scale) => Value::Decimal(
                    Decimal::new(38, *scale, *digits)
                        .map_err(|error| StoreError::Query(error.to_string()))?,
                ),
                Parameter::Text(text) => Value::Text(text.clone()),
            })
        });
        let values: Vec<Value> = values.try_collect()?;
        let values = values.iter().map(|value| value as &dyn ToSql).collect_vec();
        sql::stream(&mut self.connection.prepare(query)?, &values, sink)
    }

    /// Gives `sink` a query's columns and no row, and says how many parameters it has.
    pub fn describe(&self, query: &str, sink: Sink<'_>) -> Result<usize> {
        let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let count = self.connection.prepare(query)?.parameter_count();
        self.query(&format!("FROM ({query}\n) LIMIT 0"), &vec![Parameter::Null; count], sink)?;
        Ok(count)
    }
}

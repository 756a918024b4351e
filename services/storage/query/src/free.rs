//! Users' own SQL. It runs in their process, or in one that a server has confined.

use duckdb::ToSql;
use duckdb::types::{Decimal, Value};
use itertools::Itertools;
use sledger_tables::Parameter;

use sledger_store::{Sink, StoreError, sql};

use crate::{Query, Result};

impl Query<'_> {
    /// Tells DuckDB to refuse access to any file but the store from now on.
    pub fn confine(&self) -> Result<()> {
        self.run_script(include_str!("../../../../queries/confine.sql"))
    }

    pub fn run_sql(&self, query: &str, parameters: &[Parameter], sink: Sink<'_>) -> Result<()> {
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
        sql::stream(&mut self.connection().prepare(query)?, &values, sink)
    }

    /// Sends a query's columns, without rows, to `sink`. Returns the number of its parameters.
    pub fn describe(&self, query: &str, sink: Sink<'_>) -> Result<usize> {
        let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let count = self.connection().prepare(query)?.parameter_count();
        self.run_sql(&format!("FROM ({query}\n) LIMIT 0"), &vec![Parameter::Null; count], sink)?;
        Ok(count)
    }
}

//! Users' own SQL. It runs in their process, or in one that a server has confined.

use sledger_store::{Sink, sql};

use crate::{Query, Result};

impl Query<'_> {
    /// Tells DuckDB to refuse access to any file but the store from now on.
    pub fn confine(&self, zone: &str) -> Result<()> {
        self.run_script(
            &include_str!("../../../../queries/confine.sql").replace("{zone}", &sql::literal(zone)),
        )
    }

    /// Each column's name, and its type in DuckDB.
    pub(crate) fn describe(&self, query: &str) -> Result<Vec<(String, String)>> {
        let mut describing = self.connection().prepare(&format!("DESCRIBE {query}"))?;
        Ok(describing
            .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<duckdb::Result<_>>()?)
    }

    pub fn run_sql(&self, query: &str, sink: Sink<'_>) -> Result<()> {
        sql::stream(&mut self.connection().prepare(query)?, &[], sink)
    }
}

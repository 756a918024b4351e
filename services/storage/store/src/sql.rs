//! Running the statements in `queries/`.

use std::fmt::Display;

use arrow::array::RecordBatch;
use duckdb::{Row, Statement, ToSql};
use itertools::Itertools;
use sledger_events::JobKey;
pub use sledger_slurm::section as statement;

use crate::columns::Columns;
use crate::{Result, Store, index};

/// Receives an answer batch by batch. It is called at least once, so it always sees the columns.
pub type Sink<'a> = &'a mut dyn FnMut(RecordBatch) -> std::io::Result<()>;

/// Named parameters. A statement uses those for which it has a `$name`, and ignores the rest.
pub type Params<'a> = [(&'a str, &'a dyn ToSql)];

#[macro_export]
macro_rules! params {
    ($($name:literal => $value:expr),* $(,)?) => { [$(($name, &$value as &dyn duckdb::ToSql)),*] };
}
pub use params;

/// A list as `internal.items` reads it.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().join("\x1f")
}

/// Quotes text as an SQL literal, for places where a statement cannot take a parameter.
pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Numbers as the inside of `IN (...)`.
pub fn numbers<T: Into<u64>>(numbers: impl IntoIterator<Item = T>) -> String {
    let list = numbers.into_iter().map(Into::into).join(", ");
    if list.is_empty() { "NULL".into() } else { list }
}

/// A filter: NULL if there is nothing to filter by.
pub fn list_or_null(items: &[impl Display]) -> Option<String> {
    (!items.is_empty()).then(|| list(items))
}

/// A set of job keys of one cluster. The keys stay in the temporary table `wanted` until the next
/// set is made. The smallest and largest key let DuckDB skip nearly all of a table.
pub struct KeySet<'a> {
    cluster: &'a str,
    least: u64,
    greatest: u64,
}

impl<'a> KeySet<'a> {
    pub fn new(store: &Store, cluster: &'a str, keys: &[JobKey]) -> Result<Self> {
        store.run_script(statement(index::SQL, "want"))?;
        store
            .append_to_temporary("wanted", Columns::of(keys).ulong("key", |key| key.0).finish())?;
        let (least, greatest) =
            keys.iter().map(|key| key.0).minmax().into_option().unwrap_or_default();
        Ok(Self { cluster, least, greatest })
    }

    pub fn params(&self) -> [(&str, &dyn ToSql); 3] {
        params!["cluster" => self.cluster, "least" => self.least, "greatest" => self.greatest]
    }
}

pub fn stream(statement: &mut Statement<'_>, values: &[&dyn ToSql], sink: Sink<'_>) -> Result<()> {
    let batches = statement.stream_arrow(values)?;
    let mut if_empty = Some(RecordBatch::new_empty(batches.get_schema()));
    for batch in batches {
        if_empty = None;
        sink(batch?)?;
    }
    Ok(if_empty.map_or(Ok(()), sink)?)
}

impl Store {
    /// Runs statements that have no parameters.
    pub fn run_script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn with_statement<T>(
        &self,
        sql: &str,
        params: &Params<'_>,
        run: impl FnOnce(&mut Statement<'_>, &[&dyn ToSql]) -> Result<T>,
    ) -> Result<T> {
        let (mut cached, mut own);
        let statement = if self.keeps_statements {
            cached = self.connection.prepare_cached(sql)?;
            &mut *cached
        } else {
            own = self.connection.prepare(sql)?;
            &mut own
        };
        let mut values = Vec::new();
        for index in 1..=statement.parameter_count() {
            let name = statement.parameter_name(index)?;
            let found = params.iter().find(|(given, _)| *given == name);
            values.push(found.ok_or(duckdb::Error::InvalidParameterName(name))?.1);
        }
        run(statement, &values)
    }

    pub fn execute(&self, sql: &str, params: &Params<'_>) -> Result<usize> {
        self.with_statement(sql, params, |statement, values| Ok(statement.execute(values)?))
    }

    pub fn map_rows<T>(
        &self,
        sql: &str,
        params: &Params<'_>,
        read: impl FnMut(&Row<'_>) -> duckdb::Result<T>,
    ) -> Result<Vec<T>> {
        self.with_statement(sql, params, |statement, values| {
            Ok(statement.query_map(values, read)?.try_collect()?)
        })
    }

    pub fn rows<T>(&self, sql: &str, params: &Params<'_>) -> Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = duckdb::Error>,
    {
        self.map_rows(sql, params, |row| row.try_into())
    }

    pub fn one<T>(&self, sql: &str, params: &Params<'_>) -> Result<T>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = duckdb::Error>,
    {
        Ok(self.rows(sql, params)?.pop().ok_or(duckdb::Error::QueryReturnedNoRows)?)
    }

    pub fn stream(&self, sql: &str, params: &Params<'_>, sink: Sink<'_>) -> Result<()> {
        self.with_statement(sql, params, |statement, values| stream(statement, values, sink))
    }

    /// Returns at least one batch. This is quicker than streaming, in which DuckDB's threads wait
    /// for the reader.
    pub fn batches(&self, sql: &str, params: &Params<'_>) -> Result<Vec<RecordBatch>> {
        self.with_statement(sql, params, |statement, values| {
            statement.execute(values)?;
            let mut batches = Vec::new();
            while let Some(columns) = statement.step()? {
                batches.push(columns.into());
            }
            batches.extend(batches.is_empty().then(|| RecordBatch::new_empty(statement.schema())));
            Ok(batches)
        })
    }

    /// A small answer, in one piece.
    pub fn table(&self, sql: &str, params: &Params<'_>) -> Result<RecordBatch> {
        let batches = self.batches(sql, params)?;
        Ok(arrow::compute::concat_batches(batches[0].schema_ref(), &batches)?)
    }

    /// Appends a batch that has all of a temporary table's columns, in their order.
    pub fn append_to_temporary(&self, table: &str, batch: RecordBatch) -> Result<()> {
        let mut appender = self.connection.appender(table)?;
        appender.append_record_batch(batch)?;
        Ok(appender.flush()?)
    }

    /// Appends a batch's columns by name.
    pub(crate) fn append(&self, table: &str, batch: &RecordBatch) -> Result<()> {
        // Most dumps leave many columns empty, and those are much cheaper left out.
        let used = batch
            .columns()
            .iter()
            .positions(|column| column.null_count() < column.len())
            .collect_vec();
        if used.is_empty() {
            return Ok(());
        }
        let names =
            used.iter().map(|&at| batch.schema_ref().field(at).name().as_str()).collect_vec();
        let mut appender =
            self.connection.appender_with_columns_to_db(table, "internal", &names)?;
        appender.append_record_batch(batch.project(&used)?)?;
        Ok(appender.flush()?)
    }
}

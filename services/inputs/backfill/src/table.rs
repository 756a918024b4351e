//! Reading a table whose columns differ between releases.

use std::borrow::Cow;
use std::marker::PhantomData;

use itertools::Itertools;
use mysql::prelude::Queryable;
use mysql::{Conn, Params, Value};
use sledger_slurm::NO_VAL;
use sledger_slurm::time::{LATEST, UnixSeconds};

use crate::{BackfillError, Result};

const SQL: &str = include_str!("../../../../queries/backfill.sql");

/// What follows `-- name: NAME` in `queries/backfill.sql`.
pub fn sql(name: &str) -> &'static str {
    sledger_slurm::section(SQL, name)
}

fn table_name(cluster: &str, table: &str) -> String {
    format!("`{}_{table}_table`", cluster.replace('`', "``"))
}

pub fn of_cluster(name: &str, cluster: &str, table: &str) -> String {
    sql(name).replace("{table}", &table_name(cluster, table))
}

/// Queries the table itself, so that a missing permission is an error. `information_schema` would
/// just leave the table out.
pub fn exists(connection: &mut Conn, cluster: &str, table: &str) -> Result<bool> {
    const NO_SUCH_TABLE: u16 = 1146;
    match connection.query_drop(of_cluster("columns", cluster, table)) {
        Err(mysql::Error::MySqlError(error)) if error.code == NO_SUCH_TABLE => Ok(false),
        outcome => Ok(outcome.map(|()| true)?),
    }
}

/// Declares a table's columns, each under the names that it has had, the latest first. One that
/// every release has begins with `!`.
macro_rules! columns {
    ($($variant:ident $names:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Column { $($variant,)* }

        impl Column {
            pub const NAMES: [&str; [$($names),*].len()] = [$($names),*];
        }

        impl From<Column> for usize {
            fn from(column: Column) -> Self {
                column as Self
            }
        }
    };
}
pub(crate) use columns;

pub struct Query {
    sql: String,
    present: Vec<bool>,
}

impl Query {
    /// A column that the table lacks is read as NULL.
    pub fn new(
        connection: &mut Conn,
        name: &str,
        cluster: &str,
        table: &str,
        columns: &[&'static str],
    ) -> Result<Self> {
        let rows: Vec<mysql::Row> = connection.query(of_cluster("columns", cluster, table))?;
        let known: Vec<String> = rows.iter().filter_map(|row| row.get_opt(0)?.ok()).collect();
        let mut found = Vec::new();
        for &names in columns {
            let column = names
                .trim_start_matches('!')
                .split(' ')
                .find(|name| known.iter().any(|other| other == name));
            if let (None, Some(column)) = (column, names.strip_prefix('!')) {
                return Err(BackfillError::MissingColumn {
                    table: table_name(cluster, table),
                    column,
                });
            }
            found.push(column);
        }
        let list = found
            .iter()
            .map(|column| column.map_or("NULL".into(), |name| format!("`{name}`")))
            .join(", ");
        let component =
            if known.iter().any(|name| name == "step_het_comp") { "step_het_comp" } else { "'0'" };
        let sql = of_cluster(name, cluster, table)
            .replace("{columns}", &list)
            .replace("{component}", component);
        Ok(Self { sql, present: found.iter().map(Option::is_some).collect() })
    }

    pub fn has(&self, column: impl Into<usize>) -> bool {
        self.present[column.into()]
    }

    pub fn rows<C>(&self, connection: &mut Conn, params: impl Into<Params>) -> Result<Vec<Row<C>>> {
        Ok(connection.exec_map(&self.sql, params, |row| Row(row, PhantomData))?)
    }
}

pub struct Row<C>(mysql::Row, PhantomData<C>);

impl<C: Into<usize>> Row<C> {
    pub fn last(&self) -> Option<Cow<'_, str>> {
        text(self.0.as_ref(self.0.len() - 1)?)
    }

    /// `None` if NULL or empty.
    pub fn text(&self, column: C) -> Option<Cow<'_, str>> {
        text(self.0.as_ref(column.into())?)
    }

    /// A negative number is given in its 32 bits, as Slurm meant it.
    pub fn number(&self, column: C) -> Option<u64> {
        match *self.0.as_ref(column.into())? {
            Value::UInt(number) => Some(number),
            Value::Int(number) => Some(number.try_into().unwrap_or(u64::from(number as u32))),
            Value::Double(number) => Some(number.round() as u64),
            _ => None,
        }
    }

    /// A 32-bit number. `None` also for Slurm's NO_VAL and INFINITE.
    pub fn u32_value(&self, column: C) -> Option<u32> {
        self.number(column)?.try_into().ok().filter(|&number| number < NO_VAL)
    }

    /// A number for which zero means none.
    pub fn id(&self, column: C) -> Option<u32> {
        self.u32_value(column).filter(|&id| id != 0)
    }

    pub fn time(&self, column: C) -> Option<UnixSeconds> {
        self.id(column).map(UnixSeconds::from).filter(|&at| at <= LATEST)
    }
}

fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Bytes(bytes) if !bytes.is_empty() => {
            Some(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0)
        }
        _ => None,
    }
}

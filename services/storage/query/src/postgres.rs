//! A connection that reads queries as PostgreSQL does.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use sledger_postgres::dialect::{self, Columns};
use sledger_postgres::{Type, Unsupported, catalog, library, statement as statements, types};
use sledger_store::StoreError;
use sledger_store::sql::{params, statement};
use sledger_tables::Parameter;

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/postgres/connection.sql");
const BUDGETS: &str = "budgets";

pub struct AsPostgres<'a> {
    query: Query<'a>,
    views: Vec<String>,
    /// The views and the parts of the library that this connection has been given.
    provided: HashSet<String>,
    columns: HashMap<String, Columns>,
}

/// A query in DuckDB's SQL, whose columns have the types that the encoder expects.
pub struct Prepared {
    pub sql: String,
    /// `None` for one that cannot be described without running it, such as EXPLAIN.
    pub columns: Option<Vec<(String, Type)>>,
    pub parameter_types: Vec<Type>,
    /// Whether the connection is as it was once this has run.
    pub only_reads: bool,
}

fn refusal(why: Unsupported) -> StoreError {
    StoreError::Query(why.to_string())
}

/// On this connection, each of the ledger's times has its zone.
fn as_shown(of: Type) -> Type {
    if of == Type::TIMESTAMP { Type::TIMESTAMPTZ } else { of }
}

impl<'a> AsPostgres<'a> {
    /// The connection must not be confined yet, since that locks its settings.
    pub fn new(query: Query<'a>) -> Result<Self> {
        query.run_script(statement(SQL, "begin"))?;
        let views = query.map_rows(statement(SQL, "views"), &[], |row| row.get(0))?;
        Ok(Self { query, views, provided: HashSet::new(), columns: HashMap::new() })
    }

    /// Of several statements, it runs all but the last.
    pub fn prepare(&mut self, sql: &str, parameters: &[Parameter]) -> Result<Prepared> {
        let parts = statements::parts(sql).map_err(refusal)?;
        let (mut last, mut parameter_types, mut only_reads) =
            (String::new(), Vec::new(), parts.len() == 1);
        for (prefix, query) in parts {
            self.query.run_script(&last)?;
            let translated = self.translate(query, parameters)?;
            only_reads &= prefix.is_empty() && translated.is_some();
            (last, parameter_types) = translated.unwrap_or_else(|| (query.into(), Vec::new()));
            last.insert_str(0, prefix);
        }
        let described = match self.query.describe(&last) {
            Ok(described) => described,
            Err(error) if only_reads && !last.contains("(SHOW") => return Err(error),
            Err(_) => {
                return Ok(Prepared { sql: last, columns: None, parameter_types, only_reads });
            }
        };
        let conversions = described
            .iter()
            .zip(1..)
            .map(|((_, of), place)| conversion(of, &format!("#{place}")))
            .collect_vec();
        if conversions.iter().any(|it| !it.starts_with('#')) {
            self.provide("pg.in_parts")?;
            last = format!("SELECT {} FROM ({last}\n)", conversions.join(", "));
        }
        let columns = described.into_iter().map(|(name, of)| (name, types::nearest(&of))).collect();
        Ok(Prepared { sql: last, columns: Some(columns), parameter_types, only_reads })
    }

    /// `None` for what only DuckDB has, such as PRAGMA, and for what it cannot parse.
    fn translate(
        &mut self,
        sql: &str,
        parameters: &[Parameter],
    ) -> Result<Option<(String, Vec<Type>)>> {
        let (tree,): (String,) = self.query.one(statement(SQL, "parse"), &params!["sql" => sql])?;
        let mut failure = None;
        let mut columns_of =
            |name: &str| self.columns_of(name).map_err(|error| failure = Some(error)).ok()?;
        let translation = dialect::translate((sql, &tree), parameters, &mut columns_of);
        failure.map_or(Ok(()), Err)?;
        let Some(translation) = translation.map_err(refusal)? else { return Ok(None) };
        translation.needs.iter().try_for_each(|name| self.provide(name))?;
        let (sql,) =
            self.query.one(statement(SQL, "print"), &params!["tree" => translation.tree])?;
        Ok(Some((sql, translation.parameter_types)))
    }

    fn columns_in(&self, table: &str) -> Result<Columns> {
        let described = self.query.describe(&format!("FROM {table}"))?.into_iter();
        Ok(described.map(|(name, of)| (name, types::nearest(&of))).collect())
    }

    /// Of a view or a table function, which is ready for use afterwards.
    fn columns_of(&mut self, name: &str) -> Result<Option<Columns>> {
        if !self.columns.contains_key(name) {
            let columns = match library::definition(name) {
                Some((sql, _)) => {
                    self.provide(name)?;
                    let is_function = sql.contains("CREATE TEMP MACRO");
                    let nulls = match name {
                        "pg.pg_get_keywords" => "()",
                        "pg.tariffs_during" => "('', [])",
                        _ => "([])",
                    };
                    self.columns_in(&format!("\"{name}\"{}", if is_function { nulls } else { "" }))?
                }
                None if self.views.iter().any(|it| it == name) => self.stand_in_for(name)?,
                None => return Ok(None),
            };
            self.columns.insert(name.into(), columns);
        }
        Ok(self.columns.get(name).cloned())
    }

    fn stand_in_for(&mut self, view: &str) -> Result<Columns> {
        self.provide("pg.instant")?;
        let columns = self.columns_in(&format!("store.main.{view}"))?;
        let mut each = columns.iter().map(|(name, of)| match *of {
            Type::TIMESTAMP => format!("\"pg.instant\"(\"{name}\") AS \"{name}\""),
            _ => format!("\"{name}\""),
        });
        let sql = statement(SQL, if view == BUDGETS { "stand_in_for_budgets" } else { "stand_in" });
        self.query
            .run_script(&sql.replace("{view}", view).replace("{columns}", &each.join(", ")))?;
        Ok(columns.into_iter().map(|(name, of)| (name, as_shown(of))).collect())
    }

    fn provide(&mut self, name: &str) -> Result<()> {
        if self.provided.contains(name) {
            return Ok(());
        }
        let sql = match library::definition(name) {
            Some((sql, mut needs)) => {
                needs.try_for_each(|it| self.provide(it)).map(|()| sql.into())?
            }
            None if name == catalog::TYPES => catalog::create_types(),
            None if name == catalog::SETTINGS => catalog::create_settings(),
            None => catalog::create_columns(&self.every_view()?),
        };
        self.query.run_script(&sql)?;
        self.provided.insert(name.into());
        Ok(())
    }

    fn every_view(&self) -> Result<Vec<(String, Columns)>> {
        let with_columns = |view: &String| {
            let columns = self.columns_in(&format!("store.main.{view}"))?.into_iter();
            Ok((view.clone(), columns.map(|(name, of)| (name, as_shown(of))).collect()))
        };
        self.views.iter().map(with_columns).collect()
    }
}

/// What brings a column of one of DuckDB's types into the form that its encoder takes.
fn conversion(of: &str, column: &str) -> String {
    match types::nearest(of) {
        Type::INTERVAL => format!("\"pg.in_parts\"({column})"),
        Type::INTERVAL_ARRAY => format!("[\"pg.in_parts\"(span) FOR span IN {column}]"),
        Type::JSON if of != "JSON" => format!("to_json({column})"),
        Type::TEXT if of != "VARCHAR" => format!("{column}::VARCHAR"),
        Type::NUMERIC if of.ends_with("HUGEINT") => format!("{column}::DECIMAL(38, 0)"),
        array => match types::element_of(&array) {
            Some(&Type::TEXT) if of != "VARCHAR[]" => format!("{column}::VARCHAR[]"),
            Some(_) if !of.ends_with("[]") => format!("{column}[:]"),
            _ => column.into(),
        },
    }
}

#[cfg(test)]
mod tests {
    use sledger_store::{Access, Store};

    use super::*;

    #[test]
    fn all_of_the_library_can_be_created_and_each_column_has_a_description() {
        let dir = tempfile::tempdir().unwrap();
        let store =
            Store::create(&dir.path().join("store.duckdb"), "journal", Access::Write).unwrap();
        let mut connection = AsPostgres::new(Query::of(&store)).unwrap();

        library::names().for_each(|name| connection.provide(name).expect(name));

        let views = connection.every_view().unwrap();
        let subjects = views.iter().flat_map(|(view, columns)| {
            columns
                .iter()
                .map(|(name, _)| Some(name.as_str()))
                .chain([None])
                .map(move |column| (view, column))
        });
        let undescribed =
            subjects.filter(|(view, column)| catalog::description(view, *column).is_none());
        assert_eq!((undescribed.collect_vec(), views.len()), (Vec::new(), 32));
    }
}

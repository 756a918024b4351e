//! The three tables that the views of `pg_catalog` and `information_schema` are made from.

use itertools::Itertools;
use postgres_types::Type;

use crate::types;

pub const TYPES: &str = "pg.types";
pub const SETTINGS: &str = "pg.settings";
pub const COLUMNS: &str = "pg.columns";

/// The release of PostgreSQL that answers are held to.
pub const VERSION: &str = "15.0";

/// The one setting that a session can change. DuckDB has it under the same name.
const ZONE: &str = "TimeZone";

/// The other settings.
const PARAMETERS: [(&str, &str); 16] = [
    ("server_version", VERSION),
    ("server_version_num", "150000"),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("search_path", "public"),
    ("transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("default_transaction_read_only", "on"),
    ("max_identifier_length", "63"),
    ("max_index_keys", "32"),
    ("jit", "off"),
    ("lc_collate", "C"),
];

/// Each with its value, unless the connection must be asked for that.
fn parameters() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    PARAMETERS.into_iter().map(|(name, value)| (name, Some(value))).chain([(ZONE, None)])
}

/// With its name as PostgreSQL spells it.
pub fn parameter(wanted: &str) -> Option<(&'static str, Option<&'static str>)> {
    parameters().find(|(name, _)| name.eq_ignore_ascii_case(wanted))
}

const DESCRIPTIONS: &str = include_str!("../../../../queries/postgres/descriptions.txt");

/// A view's, or else one of its columns'.
pub fn description(view: &str, column: Option<&str>) -> Option<&'static str> {
    let described = |wanted: String| {
        let mut entries = DESCRIPTIONS.lines().filter_map(|line| line.split_once(": "));
        entries.find(|(names, _)| names.split(' ').contains(&&*wanted)).map(|(_, text)| text)
    };
    match column {
        Some(column) => {
            described(format!("{view}.{column}")).or_else(|| described(format!("*.{column}")))
        }
        None => described(view.into()),
    }
}

fn quoted(text: Option<&str>) -> String {
    text.map_or("NULL".into(), |text| format!("'{}'", text.replace('\'', "''")))
}

fn table(name: &str, columns: &str, rows: impl Iterator<Item = String>) -> String {
    format!(
        "CREATE TEMP TABLE \"{name}\" AS FROM (VALUES ({})) AS listed({columns})",
        rows.format("), (")
    )
}

pub fn create_types() -> String {
    let rows = types::ALL.into_iter().map(|(own, array, in_sql, in_duckdb)| {
        format!("{}, '{}', {}, '{in_sql}', '{in_duckdb}'", own.oid(), own.name(), array.oid())
    });
    table(TYPES, "oid, name, array_oid, in_sql, in_duckdb", rows)
}

pub fn create_settings() -> String {
    let rows = parameters().map(|(name, value)| match value {
        Some(value) => format!("'{name}', '{value}'"),
        None => format!("'{name}', current_setting('{name}')"),
    });
    table(SETTINGS, "name, setting", rows)
}

/// Takes each view with its columns.
pub fn create_columns(views: &[(String, Vec<(String, Type)>)]) -> String {
    /// PostgreSQL numbers its users' own objects from here.
    const FIRST_OID: u32 = 16_384;
    let rows = views.iter().zip(FIRST_OID..).flat_map(|((view, columns), oid)| {
        columns.iter().zip(1..).map(move |((column, of), position)| {
            let [about_view, about] =
                [None, Some(&**column)].map(|it| quoted(description(view, it)));
            format!("{oid}, '{view}', {about_view}, {position}, '{column}', {}, {about}", of.oid())
        })
    });
    table(
        COLUMNS,
        "view_oid, view_name, view_description, position, name, type_oid, description",
        rows,
    )
}

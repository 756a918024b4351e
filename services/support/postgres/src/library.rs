//! The macros and views that rewritten queries use. Each is created when it is first needed.

use std::collections::BTreeMap;
use std::sync::LazyLock;

const FILES: [&str; 3] = [
    include_str!("../../../../queries/postgres/functions.sql"),
    include_str!("../../../../queries/postgres/catalog_functions.sql"),
    include_str!("../../../../queries/postgres/catalog.sql"),
];

/// Each statement, by the name of what it creates.
static DEFINITIONS: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let statements = FILES.into_iter().flat_map(|file| file.split_inclusive(";\n"));
    statements
        .filter_map(|sql| Some((sql.split_once("CREATE TEMP ")?.1.split('"').nth(1)?, sql)))
        .collect()
});

/// As the library spells it, if it has it.
pub fn find(name: &str) -> Option<&'static str> {
    DEFINITIONS.get_key_value(name).map(|(name, _)| *name)
}

/// The statement that creates it, and the names of all that must exist first.
pub fn definition(name: &str) -> Option<(&'static str, impl Iterator<Item = &'static str>)> {
    let (own, sql) = DEFINITIONS.get_key_value(name)?;
    let quoted = sql.split('"').filter(move |it| it.starts_with("pg.") && it != own);
    Some((*sql, quoted))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    DEFINITIONS.keys().copied()
}

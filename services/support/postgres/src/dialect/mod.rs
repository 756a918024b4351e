//! Rewriting a query's tree, so that DuckDB gives what PostgreSQL would.
//!
//! The walk works out the type that PostgreSQL would give each expression, as far as it can, since
//! that decides what some of them mean. Where it cannot tell, the rewritten query fails rather
//! than guess. What is only DuckDB's syntax passes through unchanged.

mod casts;
mod comparisons;
mod constants;
mod decimals;
mod expressions;
mod functions;
mod inference;
mod names;
mod patterns;
mod pictures;
mod queries;
mod relations;
mod tree;

use std::collections::BTreeSet;

use postgres_types::Type;
use serde::Deserialize;
use serde_json::Value;
use sledger_tables::Parameter;
use tree::{Node, function_name, word};

use crate::{Result, Unsupported, library};

/// In lower case, each with its type.
pub type Columns = Vec<(String, Type)>;

/// Gives the columns of one of the ledger's views or table functions.
pub type ColumnsOf<'a> = &'a mut dyn FnMut(&str) -> Option<Columns>;

pub struct Translation {
    /// For `json_deserialize_sql`.
    pub tree: String,
    /// What it uses of the library.
    pub needs: BTreeSet<&'static str>,
    pub parameter_types: Vec<Type>,
}

struct Walk<'a> {
    sql: &'a str,
    columns_of: ColumnsOf<'a>,
    parameters: &'a [Parameter],
    /// `UNKNOWN` until a parameter has been met.
    parameter_types: Vec<Type>,
    /// What names can mean, with the innermost last. Each has its table's name.
    scopes: Vec<(String, Columns)>,
    common_tables: Vec<(String, Columns)>,
    /// Until a float has been met, a number of unknown type cannot be one.
    has_met_float: bool,
    /// Until a quotient has been met, every numeric is exact.
    has_met_quotient: bool,
    /// How many queries the walk is in.
    depth: usize,
}

/// `tree` is what `json_serialize_sql` makes of `sql`. It gives `None` if that is no plain query.
/// A parameter that is not given is NULL.
pub fn translate(
    (sql, tree): (&str, &str),
    parameters: &[Parameter],
    columns_of: ColumnsOf<'_>,
) -> Result<Option<Translation>> {
    let mut reader = serde_json::Deserializer::from_str(tree);
    reader.disable_recursion_limit();
    let mut tree =
        Value::deserialize(&mut reader).map_err(|error| Unsupported(error.to_string()))?;
    let [statement] = tree::list_mut(&mut tree, "statements") else { return Ok(None) };

    let (parameter_types, scopes, common_tables) = Default::default();
    let mut walk = Walk {
        sql,
        columns_of,
        parameters,
        parameter_types,
        scopes,
        common_tables,
        has_met_float: false,
        has_met_quotient: false,
        depth: 0,
    };
    walk.query(&mut statement["node"])?;
    statement["named_param_map"] = Value::Array(Vec::new());
    let mut needs = BTreeSet::new();
    collect_needs(statement, &mut needs);
    Ok(Some(Translation { tree: tree.to_string(), needs, parameter_types: walk.parameter_types }))
}

fn collect_needs(node: &Node, needs: &mut BTreeSet<&'static str>) {
    match node {
        Value::Array(items) => items.iter().for_each(|it| collect_needs(it, needs)),
        Value::Object(members) => {
            needs.extend(
                library::find(&function_name(node)).or(library::find(word(node, "table_name"))),
            );
            members.values().for_each(|it| collect_needs(it, needs));
        }
        _ => {}
    }
}

impl Walk<'_> {
    /// Whether a node was written beginning with some word. The parser makes one node of several spellings.
    fn is_spelled(&self, node: &Node, word: &str) -> bool {
        let written = node["query_location"]
            .as_u64()
            .and_then(|at| self.sql.get(usize::try_from(at).ok()?..));
        let mut words =
            written.unwrap_or_default().split(|c: char| !c.is_alphanumeric() && c != '_');
        words
            .find(|it| !it.eq_ignore_ascii_case("pg_catalog"))
            .is_some_and(|it| it.eq_ignore_ascii_case(word))
    }
}

/// False for a node that the parser has made up, or that we have.
fn is_written(node: &Node) -> bool {
    node["query_location"].as_u64().is_some_and(|at| at != u64::MAX)
}

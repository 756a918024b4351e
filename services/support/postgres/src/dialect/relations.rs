//! Walking a FROM clause. The catalog's views and the ledger's table functions get ours in their place.

use postgres_types::Type;
use serde_json::json;

use super::queries::{merged, renamed};
use super::tree::{self, Node, call, function_name, list_mut, set_name, type_of, word, words};
use super::{Columns, Walk};
use crate::{Result, Unsupported, library, types};

/// PostgreSQL takes any function for a table of one row.
const OF_ONE_VALUE: [&str; 3] = ["string_to_array", "current_schema", "parse_ident"];

impl Walk<'_> {
    /// Brings its tables into scope.
    pub(super) fn relation(&mut self, node: &mut Node) -> Result<()> {
        let columns = match word(node, "type") {
            "JOIN" => {
                self.relation(&mut node["left"])?;
                self.relation(&mut node["right"])?;
                return self.all_within(&mut node["condition"], &Type::UNKNOWN);
            }
            "PIVOT" => {
                self.relation(&mut node["source"])?;
                return self.all_within(&mut node["aggregates"], &Type::UNKNOWN);
            }
            "BASE_TABLE" => self.table(node)?,
            "TABLE_FUNCTION" => self.table_function(node)?,
            "SUBQUERY" => self.query(&mut node["subquery"]["node"])?,
            "EXPRESSION_LIST" => {
                self.all_within(&mut node["values"], &Type::UNKNOWN)?;
                tree::parts_of(&mut node["values"]).into_iter().for_each(super::decimals::narrow);
                let columns_of = |row: &Node| {
                    row.as_array()
                        .into_iter()
                        .flatten()
                        .map(|it| (String::new(), type_of(it)))
                        .collect()
                };
                tree::list(node, "values").iter().map(columns_of).reduce(merged).unwrap_or_default()
            }
            "SHOW_REF" if node["query"].is_object() => {
                self.query(&mut node["query"]).map(|_| Columns::new())?
            }
            _ => Columns::new(),
        };
        let name = ["alias", "table_name"]
            .map(|key| word(node, key))
            .into_iter()
            .find(|it| !it.is_empty());
        self.scopes.push((
            name.unwrap_or_default().to_lowercase(),
            renamed(columns, words(node, "column_name_alias")),
        ));
        Ok(())
    }

    fn table(&mut self, node: &mut Node) -> Result<Columns> {
        let [schema, name] =
            ["schema_name", "table_name"].map(|key| word(node, key).to_lowercase());
        if let Some((_, columns)) =
            self.common_tables.iter().rfind(|(own, _)| schema.is_empty() && *own == name)
        {
            return Ok(columns.clone());
        }
        let (ours, columns) = match schema.as_str() {
            "information_schema" => (library::find(&format!("pg.information_schema.{name}")), None),
            "" | "pg_catalog" if name.starts_with("pg_") => {
                (library::find(&format!("pg.{name}")), None)
            }
            "" | "public" | "main" => match (self.columns_of)(&name) {
                Some(columns) => (Some(name.as_str()), Some(columns)),
                None => return Ok(Columns::new()),
            },
            _ => return Ok(Columns::new()),
        };
        // DuckDB's own catalog would describe its internal tables, with other types.
        let ours = ours.ok_or_else(|| Unsupported(format!("the catalog has no {name}")))?;
        if word(node, "alias").is_empty() {
            node["alias"] = name.as_str().into();
        }
        (node["table_name"], node["schema_name"], node["catalog_name"]) =
            (ours.into(), "".into(), "".into());
        node["qualified_name"] = json!({"path": [ours]});
        Ok(columns.or_else(|| (self.columns_of)(ours)).unwrap_or_default())
    }

    fn table_function(&mut self, node: &mut Node) -> Result<Columns> {
        let name = function_name(&node["function"]);
        if word(node, "alias").is_empty() {
            node["alias"] = name.as_str().into();
        }
        let alias = word(node, "alias").to_lowercase();
        if OF_ONE_VALUE.contains(&name.as_str()) {
            node["function"] = call("unnest", [call("list_value", [node["function"].take()])]);
            node["column_name_alias"] = json!([alias]);
            return self
                .all_within(&mut node["function"]["arguments"], &Type::UNKNOWN)
                .map(|()| Columns::new());
        }
        let function = &mut node["function"];
        for argument in list_mut(function, "arguments") {
            self.expression(&mut argument["expression"], &Type::UNKNOWN)?;
        }
        let ours = library::find(&format!("pg.{name}"));
        set_name(function, "function_name", ours.unwrap_or(&name));
        let mut arguments = tree::arguments(function);
        let first = arguments.first().map_or(Type::UNKNOWN, type_of);
        Ok(match name.as_str() {
            "generate_series" => {
                let of = super::functions::type_series(&mut arguments);
                *function = tree::with_arguments(function.take(), arguments);
                if words(node, "column_name_alias").is_empty() && alias != name {
                    node["column_name_alias"] = json!([alias]);
                }
                vec![(alias, of)]
            }
            "unnest" => vec![(alias, types::element_of(&first).cloned().unwrap_or(Type::UNKNOWN))],
            _ => ours.and_then(|it| (self.columns_of)(it)).unwrap_or_default(),
        })
    }
}

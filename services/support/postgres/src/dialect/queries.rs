//! Walking a query's clauses, in the order in which they give names their meaning.

use postgres_types::Type;

use super::inference::common_type;
use super::tree::{self, Node, function_name, is, list_mut, type_of, word, words};
use super::{Columns, Walk, decimals};
use crate::{Result, Unsupported};

/// Gives the first columns the names that a list such as `AS t(a, b)` has.
pub(super) fn renamed(mut columns: Columns, names: Vec<String>) -> Columns {
    columns.resize(columns.len().max(names.len()), (String::new(), Type::UNKNOWN));
    columns.iter_mut().zip(names).for_each(|(column, name)| column.0 = name);
    columns
}

/// Of a UNION's parts, or of the rows of VALUES.
pub(super) fn merged(first: Columns, next: Columns) -> Columns {
    let pairs = first.into_iter().zip(next);
    pairs.map(|((name, own), (_, other))| (name, common_type([own, other]))).collect()
}

impl Walk<'_> {
    pub(super) fn query(&mut self, node: &mut Node) -> Result<Columns> {
        let (outer_scopes, outer_tables) = (self.scopes.len(), self.common_tables.len());
        self.depth += 1;
        for table in list_mut(&mut node["cte_map"], "map") {
            let columns = self.query(&mut table["value"]["query_node"])?;
            let columns = renamed(columns, words(&table["value"], "aliases"));
            self.common_tables.push((word(table, "key").to_lowercase(), columns));
        }
        let columns = match word(node, "type") {
            "SELECT_NODE" => self.select(node)?,
            "SET_OPERATION_NODE" => {
                let each: Vec<_> = list_mut(node, "children")
                    .iter_mut()
                    .map(|it| self.query(it))
                    .collect::<Result<_>>()?;
                each.into_iter().reduce(merged).unwrap_or_default()
            }
            "RECURSIVE_CTE_NODE" => {
                let first = renamed(self.query(&mut node["left"])?, words(node, "aliases"));
                if first.iter().any(|(_, of)| *of == Type::NUMERIC) {
                    let items = list_mut(&mut node["left"], "select_list");
                    if items.len() != first.len() || items.iter().any(|it| is(it, "STAR")) {
                        return Unsupported::because(
                            "a recursive query of numerics whose first part does not list its columns",
                        );
                    }
                    items.iter_mut().for_each(decimals::widen);
                }
                self.common_tables.push((word(node, "cte_name").to_lowercase(), first.clone()));
                merged(first, self.query(&mut node["right"])?)
            }
            _ => return Unsupported::because("the ledger is read-only"),
        };
        self.scopes.push((String::new(), columns.clone()));
        for modifier in list_mut(node, "modifiers") {
            let expected = if word(modifier, "type").starts_with("LIMIT") {
                Type::INT8
            } else {
                Type::UNKNOWN
            };
            self.all_within(modifier, &expected)?;
        }
        self.scopes.truncate(outer_scopes);
        self.common_tables.truncate(outer_tables);
        self.depth -= 1;
        Ok(columns)
    }

    /// It leaves its tables in scope.
    fn select(&mut self, node: &mut Node) -> Result<Columns> {
        let first_own = self.scopes.len();
        self.relation(&mut node["from_table"])?;
        let mut columns = Columns::new();
        for item in list_mut(node, "select_list") {
            if function_name(item) == "regexp_matches" && self.is_spelled(item, "regexp_matches") {
                return Unsupported::because(
                    "regexp_matches gives rows in PostgreSQL, and true or false in DuckDB. Use ~, or substring(text from pattern)",
                );
            }
            let name = Some(word(item, "alias").to_owned())
                .filter(|it| !it.is_empty())
                .or_else(|| self.usual_name(item));
            self.expression(item, &Type::UNKNOWN)?;
            if is(item, "STAR") {
                let table = word(item, "relation_name").to_lowercase();
                let meant = self.scopes[first_own..]
                    .iter()
                    .filter(|(own, _)| table.is_empty() || *own == table);
                columns.extend(meant.flat_map(|(_, columns)| columns.clone()));
            } else {
                let own_name = words(item, "column_names").pop();
                columns.push((
                    name.as_ref()
                        .or(own_name.as_ref())
                        .map(|it| it.to_lowercase())
                        .unwrap_or_default(),
                    type_of(item),
                ));
                // As its own alias, a column would hide another of that name.
                item["alias"] =
                    name.filter(|it| own_name.as_ref() != Some(it)).unwrap_or_default().into();
                if self.depth > 1 {
                    decimals::narrow(item);
                }
            }
        }
        self.scopes.insert(first_own, (String::new(), columns.clone()));
        for clause in ["where_clause", "group_expressions", "having", "qualify"] {
            self.all_within(&mut node[clause], &Type::UNKNOWN)?;
        }
        Ok(columns)
    }

    /// Rewrites an expression, or all that a clause has.
    pub(super) fn all_within(&mut self, node: &mut Node, expected: &Type) -> Result<()> {
        if node.get("class").is_some() {
            return self.expression(node, expected);
        }
        tree::parts_of(node).into_iter().try_for_each(|part| match tree::is_query(part) {
            true => self.query(part).map(drop),
            false => self.expression(part, expected),
        })
    }
}

//! Walking an expression: its parts first, and then itself.

use postgres_types::Type;

use super::tree::{
    self, Node, call, function_name, is, list_mut, text, type_of, typed, word, words,
};
use super::{Walk, casts, comparisons, constants, decimals, inference};
use crate::{Result, Unsupported, types};

/// Words that are written as a column's name is.
const KEYWORDS: [(&str, &str); 6] = [
    ("user", "sledger"),
    ("current_user", "sledger"),
    ("session_user", "sledger"),
    ("current_role", "sledger"),
    ("current_catalog", "sledger"),
    ("current_schema", "public"),
];

impl Walk<'_> {
    /// `expected` is the type that its place calls for, which is what a parameter then has.
    pub(super) fn expression(&mut self, node: &mut Node, expected: &Type) -> Result<()> {
        let alias = node["alias"].clone();
        let mut own = node.take();
        own["alias"] = "".into();
        *node = match word(&own, "class") {
            "PARAMETER" => self.parameter(&own, expected)?,
            "CONSTANT"
                if self.is_spelled(&own, "e")
                    && tree::text_in(&own).is_some_and(|it| it.contains(['u', 'U']))
                    && self.sql.to_lowercase().contains("\\u") =>
            {
                return Unsupported::because("\\u in a string. Write the character itself");
            }
            "CONSTANT" => constants::constant(own, expected)?,
            "COLUMN_REF" => self.column(own),
            "SUBQUERY" => self.subquery(own)?,
            _ => self.compound(own, expected)?,
        };
        node["alias"] = alias;
        self.has_met_float |= types::is_float(&type_of(node));
        Ok(())
    }

    fn column(&self, mut node: Node) -> Node {
        let mut path = words(&node, "column_names");
        let (name, table) = (path.pop().unwrap_or_default(), path.pop());
        // The view has become one of this connection's own, which is in no such schema.
        if path.last().is_some_and(|schema| {
            ["public", "pg_catalog", "information_schema"].contains(&schema.as_str())
        }) {
            node["column_names"] = serde_json::json!([table, name]);
        }
        let scopes =
            self.scopes.iter().rev().filter(|(own, _)| table.as_ref().is_none_or(|it| it == own));
        let found = scopes.flat_map(|(_, columns)| columns).find(|(own, _)| *own == name);
        match (found, KEYWORDS.iter().find(|(keyword, _)| *keyword == name && table.is_none())) {
            (Some((_, of)), _) => typed(node, of),
            (None, Some((_, value))) => typed(text(value), &Type::TEXT),
            (None, None)
                if table.is_none()
                    && self
                        .scopes
                        .iter()
                        .any(|(own, columns)| *own == name && !columns.is_empty()) =>
            {
                typed(node, &Type::RECORD)
            }
            (None, None) => typed(node, &inference::of_keyword(&name)),
        }
    }

    fn subquery(&mut self, mut node: Node) -> Result<Node> {
        if node["child"].is_object() {
            self.expression(&mut node["child"], &Type::UNKNOWN)?;
            decimals::narrow(&mut node["child"]);
        }
        // `x = ANY(list)` is read as a query that unnests the list.
        let array = types::array_of(&type_of(&node["child"])).unwrap_or(Type::TEXT_ARRAY);
        if let [item] = list_mut(&mut node["subquery"]["node"], "select_list")
            && function_name(item) == "unnest"
            && !super::is_written(item)
            && let [argument] = list_mut(item, "arguments")
        {
            let list = &mut argument["expression"];
            self.expression(list, &array)?;
            *list = call("pg.or_unknown", [list.take()]);
            return Ok(typed(node, &Type::BOOL));
        }
        let columns = self.query(&mut node["subquery"]["node"])?;
        let first = columns.into_iter().next().map_or(Type::UNKNOWN, |(_, of)| of);
        let of = if node["subquery_type"] == "SCALAR" { first } else { Type::BOOL };
        Ok(typed(node, &of))
    }

    fn compound(&mut self, mut node: Node, expected: &Type) -> Result<Node> {
        let (name, target) =
            (function_name(&node), is(&node, "CAST").then(|| casts::source(&node)));
        // The parts that have a type of their own come first, and say what the others are to be.
        let takes_a_list = ["unnest", "len"].contains(&name.as_str()) || name.starts_with("list_");
        let has_one_type = ["COMPARISON", "BETWEEN"].contains(&word(&node, "class"))
            || ["COMPARE_IN", "COMPARE_NOT_IN", "OPERATOR_COALESCE"].contains(&word(&node, "type"))
            || ["+", "-", "*", "/", "nullif", "greatest", "least"].contains(&name.as_str())
            || ["@>", "<@", "&&"].contains(&name.as_str());
        let (mut known, mut open) = (Vec::new(), Vec::new());
        for (position, part) in tree::parts_of(&mut node).into_iter().enumerate() {
            let is_quoted = is(part, "CONSTANT") && tree::text_in(part).is_some();
            if is(part, "PARAMETER") || is_quoted && (target.is_some() || has_one_type) {
                open.push((position, part));
            } else {
                self.expression(part, if takes_a_list { &Type::ANYARRAY } else { &Type::UNKNOWN })?;
                known.push(type_of(part));
            }
        }
        for (position, part) in open {
            self.expression(
                part,
                &target.clone().unwrap_or_else(|| inference::of_parameter(&name, position, &known)),
            )?;
        }

        decimals::unify(&mut node)?;
        let is_on_a_row = tree::parts_of(&mut node).iter().any(|it| type_of(it) == Type::RECORD);
        if is_on_a_row && (name == "count" || word(&node, "type").ends_with("_NULL")) {
            return Unsupported::because(
                "counting a whole row, or asking whether it is NULL. Name one of its columns",
            );
        }
        let of = inference::of_compound(&node, self.is_spelled(&node, "extract"));
        let node = match word(&node, "class") {
            "CAST" => self.cast(node)?,
            "FUNCTION" | "WINDOW" => self.function(node, expected)?,
            "COLLATE" => collated(node)?,
            "COMPARISON" | "BETWEEN" => comparisons::compared(node),
            "OPERATOR" => operated(node)?,
            _ => node,
        };
        self.has_met_quotient |= of == Type::NUMERIC && ["/", "avg"].contains(&name.as_str());
        Ok(typed(node, &of))
    }
}

/// Text is compared by its bytes, whatever is asked for.
fn collated(mut node: Node) -> Result<Node> {
    match word(&node, "collation").trim_start_matches("pg_catalog.") {
        "default" | "C" | "POSIX" | "ucs_basic" => Ok(node["child"].take()),
        _ => Ok(node),
    }
}

fn operated(node: Node) -> Result<Node> {
    match (word(&node, "type"), tree::list(&node, "children")) {
        ("OPERATOR_IS_NULL" | "OPERATOR_IS_NOT_NULL", [row]) if function_name(row) == "row" => {
            Unsupported::because("IS NULL on a row. Ask it of each value")
        }
        ("ARRAY_EXTRACT" | "ARRAY_SLICE", [list, ..])
            if types::element_of(&type_of(list)).is_some() =>
        {
            subscripted(node)
        }
        _ => Ok(comparisons::among_rows(&node).unwrap_or(node)),
    }
}

fn subscripted(mut node: Node) -> Result<Node> {
    for place in list_mut(&mut node, "children").iter_mut().skip(1).take(2) {
        if tree::integer_in(place).is_some_and(|it| it < 0) {
            return Unsupported::because(
                "a negative subscript is before an array's start in PostgreSQL, and counts from its end in DuckDB. Use list_extract or list_slice",
            );
        }
        // A bound that is left out is read as an empty list.
        if !is(place, "CONSTANT") && function_name(place) != "list_value" {
            *place = call("pg.subscript", [place.take()]);
        }
    }
    Ok(node)
}

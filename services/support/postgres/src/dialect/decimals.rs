//! Keeping a numeric's decimals where values of several types stand in one place.

use postgres_types::Type;

use super::constants::constant;
use super::tree::{self, Node, call, cast_as, function_name, is, type_of, typed, word};
use crate::Result;

const CHOOSERS: [&str; 8] =
    ["greatest", "least", "nullif", "ifnull", "if", "lag", "lead", "list_value"];

/// A column has been through this in the query that made it.
pub(super) fn narrow(node: &mut Node) {
    if type_of(node) == Type::NUMERIC
        && !["CONSTANT", "COLUMN_REF", "CAST"].contains(&word(node, "class"))
    {
        wrap(node, |value| call("pg.narrow", [value]));
    }
}

/// Each later row of a recursive query gets the type of its first.
pub(super) fn widen(node: &mut Node) {
    if type_of(node) == Type::NUMERIC {
        wrap(node, |value| cast_as(call("pg.digits", [value]), tree::decimal(16)));
    }
}

fn wrap(node: &mut Node, around: impl Fn(Node) -> Node) {
    let alias = std::mem::replace(&mut node["alias"], "".into());
    let own_name = tree::list(node, "column_names").last().filter(|_| alias == "").cloned();
    *node = typed(around(node.take()), &Type::NUMERIC);
    node["alias"] = own_name.unwrap_or(alias);
}

/// For a node whose parts have their types.
pub(super) fn unify(node: &mut Node) -> Result<()> {
    let is_choice = is(node, "CASE")
        || CHOOSERS.contains(&function_name(node).as_str())
        || ["OPERATOR_COALESCE", "ARRAY_CONSTRUCTOR", "COMPARE_IN", "COMPARE_NOT_IN"]
            .contains(&word(node, "type"));
    let parts = match node.get("arguments") {
        _ if !is_choice => Vec::new(),
        // A window's order is none of its values.
        Some(_) => tree::parts_of(&mut node["arguments"]),
        None => tree::parts_of(node),
    };
    if parts.iter().any(|it| type_of(it) == Type::NUMERIC)
        && parts.iter().all(|it| type_of(it) != Type::TEXT)
    {
        for part in parts {
            match tree::text_in(part).is_some_and(|it| it.trim().parse::<f64>().is_ok()) {
                true => *part = constant(part.take(), &Type::NUMERIC)?,
                false => narrow(part),
            }
        }
    }
    Ok(())
}

//! Comparisons that DuckDB would decide another way.

use postgres_types::Type;
use serde_json::json;

use super::tree::{self, Node, call, function_name, text, type_of, word, words};

pub(super) fn compared(mut node: Node) -> Node {
    if let Some(by_parts) = of_rows(&node) {
        return by_parts;
    }
    for part in tree::parts_of(&mut node) {
        // Arithmetic on a quotient may be off in its last bit, as 0.29 * 100 is.
        if type_of(part) == Type::NUMERIC
            && ["*", "+"].contains(&function_name(part).as_str())
            && has_quotient(part)
        {
            *part = call("pg.snapped", [part.take()]);
        }
    }
    // The catalog has functions' names where PostgreSQL has their numbers, and prints 0 as a dash.
    let is_function = words(&node["left"], "column_names")
        .last()
        .is_some_and(|it| ["typreceive", "typsend"].contains(&it.as_str()));
    if is_function && tree::integer_in(&node["right"]) == Some(0) {
        node["right"] = text("-");
    }
    node
}

fn has_quotient(node: &mut Node) -> bool {
    ["/", "pg.quotient", "avg"].contains(&function_name(node).as_str())
        || tree::parts_of(node).into_iter().any(has_quotient)
}

/// Rows are compared value by value, so that a NULL in one equals nothing.
fn of_rows(node: &Node) -> Option<Node> {
    let [left, right] = ["left", "right"]
        .map(|side| (function_name(&node[side]) == "row").then(|| tree::arguments(&node[side])));
    let (left, right, kind) = (left?, right?, word(node, "type"));
    if left.len() != right.len() || kind.ends_with("DISTINCT_FROM") {
        return None;
    }
    let mut pairs = left.iter().zip(&right).rev();
    let last = compare(kind, pairs.next()?);
    Some(pairs.fold(last, |rest, pair| match kind {
        "COMPARE_EQUAL" => join("AND", [compare(kind, pair), rest]),
        "COMPARE_NOTEQUAL" => join("OR", [compare(kind, pair), rest]),
        _ => {
            let if_tied = join("AND", [compare("COMPARE_EQUAL", pair), rest]);
            join("OR", [compare(kind.trim_end_matches("OREQUALTO"), pair), if_tied])
        }
    }))
}

/// `row IN (row, ...)`, or `NOT IN`.
pub(super) fn among_rows(node: &Node) -> Option<Node> {
    let (row, others) = tree::list(node, "children")
        .split_first()
        .filter(|(row, _)| function_name(row) == "row")?;
    let (by, kind) = match word(node, "type") {
        "COMPARE_IN" => ("OR", "COMPARE_EQUAL"),
        "COMPARE_NOT_IN" => ("AND", "COMPARE_NOTEQUAL"),
        _ => return None,
    };
    Some(join(by, others.iter().map(|other| compare(kind, (row, other))).collect::<Vec<_>>()))
}

fn compare(kind: &str, (left, right): (&Node, &Node)) -> Node {
    compared(
        json!({"class": "COMPARISON", "type": kind, "alias": "", "left": left, "right": right}),
    )
}

fn join(by: &str, children: impl Into<Vec<Node>>) -> Node {
    json!({"class": "CONJUNCTION", "type": format!("CONJUNCTION_{by}"), "alias": "", "children": children.into()})
}

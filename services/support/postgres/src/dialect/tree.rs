//! Reading and making the nodes of a tree, as DuckDB's `json_serialize_sql` gives them.

use postgres_types::Type;
use serde_json::{Value, json};

use crate::types;

pub type Node = Value;

/// Our own member of an expression's node, which DuckDB ignores.
const TYPE: &str = "postgres_type";

pub fn word<'a>(node: &'a Node, key: &str) -> &'a str {
    node[key].as_str().unwrap_or_default()
}

pub fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node[key].as_array().map_or(&[], Vec::as_slice)
}

pub fn list_mut<'a>(node: &'a mut Node, key: &str) -> &'a mut [Node] {
    node.get_mut(key).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

pub fn words(node: &Node, key: &str) -> Vec<String> {
    list(node, key).iter().filter_map(Value::as_str).map(str::to_lowercase).collect()
}

pub fn is(node: &Node, class: &str) -> bool {
    node["class"] == class
}

pub fn is_query(node: &Node) -> bool {
    word(node, "type").ends_with("_NODE")
}

/// The type that PostgreSQL would give it, or `UNKNOWN`.
pub fn type_of(node: &Node) -> Type {
    node[TYPE].as_u64().and_then(|oid| Type::from_oid(oid as u32)).unwrap_or(Type::UNKNOWN)
}

pub fn typed(mut node: Node, of: &Type) -> Node {
    node[TYPE] = of.oid().into();
    node
}

/// The expressions and the queries that are directly within a node.
pub fn parts_of(node: &mut Node) -> Vec<&mut Node> {
    let members: Vec<&mut Node> = match node {
        Value::Object(object) => {
            object.iter_mut().filter(|(key, _)| *key != "type_expr").map(|it| it.1).collect()
        }
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    let own = members.into_iter().flat_map(|it| {
        if it.get("class").is_some() || is_query(it) { vec![it] } else { parts_of(it) }
    });
    own.collect()
}

/// In lower case. It is empty for any other node than a function's.
pub fn function_name(node: &Node) -> String {
    word(node, "function_name").to_lowercase()
}

pub fn arguments(node: &Node) -> Vec<Node> {
    list(node, "arguments").iter().map(|it| it["expression"].clone()).collect()
}

/// The same call with other arguments, and its DISTINCT, FILTER, ORDER BY or window.
pub fn with_arguments(mut call: Node, arguments: Vec<Node>) -> Node {
    call["arguments"] =
        arguments.into_iter().map(|it| json!({"name": "", "expression": it})).collect();
    call
}

/// The same call, with its filter, order and window, of another function.
pub fn call_like(call: &Node, name: &str) -> Node {
    let mut other = call.clone();
    set_name(&mut other, "function_name", name);
    other
}

/// Of a function or a type.
pub fn set_name(node: &mut Node, key: &str, name: &str) {
    (node[key], node["schema"], node["catalog"]) = (name.into(), "".into(), "".into());
    node["qualified_name"] = json!({"path": [name]});
}

pub fn call(name: &str, arguments: impl Into<Vec<Node>>) -> Node {
    let mut call = json!({
        "class": "FUNCTION", "type": "FUNCTION", "alias": "", "filter": null, "order_bys": {"type": "ORDER_MODIFIER", "orders": []},
        "distinct": false, "is_operator": !name.starts_with(char::is_alphabetic), "export_state": false,
    });
    set_name(&mut call, "function_name", name);
    with_arguments(call, arguments.into())
}

fn constant(kind: &str, text: &str) -> Node {
    json!({"class": "CONSTANT", "type": "VALUE_CONSTANT", "alias": "", "literal": {"kind": kind, "text": text}})
}

pub fn text(text: &str) -> Node {
    constant("STRING", text)
}

pub fn integer(number: impl ToString) -> Node {
    constant("INTEGER", &number.to_string())
}

pub fn null() -> Node {
    constant("NULL_LITERAL", "")
}

fn literal<'a>(node: &'a Node, kind: &str) -> Option<&'a str> {
    let node = if is(node, "CAST") { &node["child"] } else { node };
    node["literal"]["text"].as_str().filter(|_| node["literal"]["kind"] == kind)
}

/// Of a constant, or of a parameter.
pub fn text_in(node: &Node) -> Option<&str> {
    literal(node, "STRING").filter(|_| [Type::TEXT, Type::UNKNOWN].contains(&type_of(node)))
}

pub fn integer_in(node: &Node) -> Option<i64> {
    literal(node, "INTEGER").or(literal(node, "STRING"))?.parse().ok()
}

pub fn is_null(node: &Node) -> bool {
    literal(node, "NULL_LITERAL").is_some()
}

pub fn type_named(name: &str, modifiers: impl Into<Vec<Node>>) -> Node {
    let mut node =
        json!({"class": "TYPE", "type": "TYPE", "alias": "", "children": modifiers.into()});
    set_name(&mut node, "type_name", name);
    node
}

/// It has 22 whole digits, as `pg.narrow` explains.
pub fn decimal(scale: usize) -> Node {
    type_named("DECIMAL", [integer((22 + scale).min(38)), integer(scale)])
}

pub fn type_for(of: &Type) -> Node {
    match types::element_of(of) {
        Some(element) => type_named("list", [type_for(element)]),
        None if *of == Type::TIMESTAMPTZ => type_named("timestamptz", []),
        None if *of == Type::NUMERIC => decimal(0),
        None => type_named(types::in_duckdb(of).unwrap_or("VARCHAR"), []),
    }
}

pub fn cast_as(child: Node, to: Node) -> Node {
    json!({"class": "CAST", "type": "OPERATOR_CAST", "alias": "", "child": child, "try_cast": false, "type_expr": to})
}

pub fn cast(child: Node, to: &Type) -> Node {
    typed(cast_as(child, type_for(to)), to)
}

//! Casts, where DuckDB's type of the same name is another, or rounds another way.

use postgres_types::Type;

use super::Walk;
use super::tree::{self, Node, call, cast, cast_as, integer_in, type_of, word};
use crate::{Result, Unsupported, types};

/// The type that a cast is to.
pub(super) fn target(node: &Node) -> Type {
    fn spelled(of: &Node) -> String {
        match word(of, "type_name").to_uppercase().as_str() {
            "LIST" | "ARRAY" => spelled(&of["children"][0]) + "[]",
            "OID" | "REGCLASS" | "REGTYPE" => "BIGINT".into(),
            "FLOAT" => "DOUBLE".into(),
            other => other.into(),
        }
    }
    types::nearest(&spelled(&node["type_expr"]))
}

/// The type of a constant or a parameter that is cast. An object of the catalog may be given by its name.
pub(super) fn source(node: &Node) -> Type {
    let is_named = word(&node["type_expr"], "type_name").to_lowercase().starts_with("reg");
    match word(&node["type_expr"]["children"][0], "type_name") {
        _ if is_named => Type::UNKNOWN,
        // asyncpg knows this one, and sends it to ask about all other arrays.
        "oid" => Type::OID_ARRAY,
        _ => target(node),
    }
}

/// A value as PostgreSQL writes it.
pub(super) fn as_text(value: Node) -> Node {
    let of = type_of(&value);
    let is_plain = types::is_integer(&of)
        || types::is_moment(&of)
        || of == Type::TEXT
        || tree::is(&value, "CONSTANT");
    if is_plain { value } else { call("pg.text", [value]) }
}

impl Walk<'_> {
    pub(super) fn cast(&self, mut node: Node) -> Result<Node> {
        if !super::is_written(&node["type_expr"]) && word(&node["type_expr"], "type_name") != "list"
        {
            return Ok(node);
        }
        let (to, child, written) = (target(&node), node["child"].take(), node["type_expr"].clone());
        let (name, modifiers) =
            (word(&written, "type_name").to_lowercase(), tree::list(&written, "children"));
        let first_modifier = modifiers.first().and_then(integer_in);
        let is_name = tree::text_in(&child).is_some_and(|it| it.parse::<u32>().is_err())
            || type_of(&child) == Type::TEXT;
        node["child"] = match name.as_str() {
            "regclass" if is_name => return Ok(call("pg.to_regclass/1", [child])),
            "regclass" => return Ok(call("pg.name_of_class", [child])),
            "regtype" if is_name => return Ok(call("pg.to_regtype/1", [child])),
            "regtype" => return Ok(call("pg.format_type/2", [child, tree::null()])),
            "oid" => return Ok(cast(child, &to)),
            "name" | "regproc" | "regnamespace" | "char" => return Ok(cast(child, &Type::TEXT)),
            "jsonb" => return Ok(cast(child, &to)),
            "list" if type_of(&child) == to => return Ok(child),
            "list" if ["oid", "name"].contains(&word(&written["children"][0], "type_name")) => {
                return Ok(cast(child, &to));
            }
            "float"
                if self.is_spelled(&written, "float")
                    && first_modifier.is_none_or(|bits| bits > 24) =>
            {
                node["type_expr"] = tree::type_for(&Type::FLOAT8);
                child
            }
            "decimal" | "numeric" if modifiers.is_empty() => return Ok(unconstrained(child)),
            "decimal" | "numeric" => call("pg.digits", [child]),
            "timestamp" if first_modifier.is_some_and(|digits| ![0, 3, 6].contains(&digits)) => {
                return Unsupported::because("a timestamp with other than 0, 3 or 6 decimals");
            }
            "time" if type_of(&child) == Type::TIMESTAMPTZ => cast(child, &Type::TIMESTAMP),
            _ if types::is_integer(&to) && is_name => call("pg.whole_text", [child]),
            _ if types::is_integer(&to)
                && !types::is_integer(&type_of(&child))
                && !types::is_float(&type_of(&child))
                && !tree::is_null(&child) =>
            {
                self.rounded(child)
            }
            _ if ["char", "character", "bpchar"].iter().any(|it| self.is_spelled(&written, it))
                && !self.is_varying(&written) =>
            {
                return Unsupported::because(
                    "char(n), which pads with spaces. Cast to text or varchar(n)",
                );
            }
            "varchar" if let Some(length) = first_modifier => {
                return Ok(call(
                    "left",
                    [cast(as_text(child), &Type::TEXT), tree::integer(length)],
                ));
            }
            "varchar" | "text" => {
                node["type_expr"] = tree::type_for(&Type::TEXT);
                as_text(child)
            }
            _ => child,
        };
        if word(&node["type_expr"], "schema") == "pg_catalog" {
            tree::set_name(&mut node["type_expr"], "type_name", &name);
        }
        Ok(node)
    }

    fn is_varying(&self, written: &Node) -> bool {
        let rest = written["query_location"].as_u64().and_then(|at| self.sql.get(at as usize..));
        rest.and_then(|it| it.split_whitespace().nth(1))
            .is_some_and(|it| it.to_lowercase().starts_with("varying"))
    }

    /// To a whole number, if it is a double that stands for a numeric. A float's half goes to the
    /// even neighbour, and a numeric's away from zero.
    pub(super) fn rounded(&self, value: Node) -> Node {
        let may_be_float = type_of(&value) == Type::UNKNOWN && self.has_met_float;
        call(if may_be_float { "pg.whole_unless_half" } else { "pg.whole" }, [value])
    }
}

/// DuckDB's `numeric` would have three decimals. A number keeps all that it has.
fn unconstrained(value: Node) -> Node {
    match type_of(&value) {
        Type::NUMERIC => value,
        _ if tree::is_null(&value) => cast(value, &Type::NUMERIC),
        Type::TEXT | Type::JSON => cast(value, &Type::FLOAT8),
        of if types::is_integer(&of) => cast_as(value, tree::decimal(0)),
        _ => call("pg.numeric", [value]),
    }
}

//! The types that PostgreSQL gives to expressions. `UNKNOWN` is always a safe answer.

use postgres_types::Type;

use super::casts;
use super::tree::{self, Node, function_name, type_of, word};
use crate::types::{array_of, element_of, is_float, is_integer, is_moment};

/// From the narrowest to the widest.
const NUMBERS: [Type; 6] =
    [Type::INT2, Type::INT4, Type::INT8, Type::NUMERIC, Type::FLOAT4, Type::FLOAT8];
const MOMENTS: [Type; 3] = [Type::DATE, Type::TIMESTAMP, Type::TIMESTAMPTZ];

/// Of values that stand in one place, as the results of a CASE do.
pub(super) fn common_type(all: impl IntoIterator<Item = Type>) -> Type {
    let all: Vec<Type> = all.into_iter().collect();
    let widest = NUMBERS.iter().chain(&MOMENTS).rfind(|it| all.contains(it));
    match widest {
        Some(widest) if is_float(widest) || !all.contains(&Type::UNKNOWN) => widest.clone(),
        Some(_) => Type::UNKNOWN,
        None => all.into_iter().find(|it| *it != Type::UNKNOWN).unwrap_or(Type::UNKNOWN),
    }
}

/// A NULL or a quoted constant takes the type of those beside it.
fn common_to<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Type {
    common_type(
        nodes
            .into_iter()
            .filter(|it| !tree::is(it, "CONSTANT") || type_of(it) != Type::UNKNOWN)
            .map(type_of),
    )
}

pub(super) fn of_keyword(name: &str) -> Type {
    match name {
        "current_date" => Type::DATE,
        "current_timestamp" => Type::TIMESTAMPTZ,
        "localtimestamp" => Type::TIMESTAMP,
        _ => Type::UNKNOWN,
    }
}

/// `function` is empty for a comparison and the like. `beside` has the types of the other parts.
pub(super) fn of_parameter(function: &str, position: usize, beside: &[Type]) -> Type {
    let other =
        beside.iter().find(|it| ![Type::UNKNOWN, Type::BOOL].contains(it)).or(beside.first());
    let other = other.cloned().unwrap_or(Type::UNKNOWN);
    match (function, position) {
        ("+" | "-", _) if other == Type::DATE => Type::INT4,
        ("+" | "-", _) if is_moment(&other) => Type::INTERVAL,
        ("*" | "/", _) if other == Type::INTERVAL => Type::FLOAT8,
        ("" | "+" | "-" | "*" | "/" | "%" | "nullif" | "greatest" | "least", _) => other,
        ("@>" | "<@" | "&&", _) => other,
        ("round" | "trunc" | "left" | "right" | "lag" | "lead" | "substr" | "substring", 1..)
        | ("ntile", _) => Type::INT4,
        ("quantile_cont" | "quantile_disc" | "to_timestamp", _) => Type::FLOAT8,
        _ => Type::UNKNOWN,
    }
}

/// Of a node whose parts have their types.
pub(super) fn of_compound(node: &Node, is_extract: bool) -> Type {
    let children = tree::list(node, "children");
    match (word(node, "class"), word(node, "type")) {
        ("CAST", _) => casts::target(node),
        ("FUNCTION", _) if is_extract => Type::NUMERIC,
        ("FUNCTION" | "WINDOW", _) => of_call(node),
        ("CASE", _) => common_to(
            tree::list(node, "case_checks")
                .iter()
                .map(|it| &it["then_expr"])
                .chain([&node["else_expr"]]),
        ),
        ("COLLATE", _) => Type::TEXT,
        ("COMPARISON" | "CONJUNCTION" | "BETWEEN", _) => Type::BOOL,
        (_, "OPERATOR_COALESCE") => common_to(children),
        (_, "ARRAY_CONSTRUCTOR") => array_of(&common_to(children)).unwrap_or(Type::TEXT_ARRAY),
        (_, "ARRAY_EXTRACT") => children
            .first()
            .and_then(|it| element_of(&type_of(it)).cloned())
            .unwrap_or(Type::UNKNOWN),
        (
            _,
            "OPERATOR_NOT"
            | "OPERATOR_IS_NULL"
            | "OPERATOR_IS_NOT_NULL"
            | "COMPARE_IN"
            | "COMPARE_NOT_IN",
        ) => Type::BOOL,
        _ => Type::UNKNOWN,
    }
}

fn of_call(node: &Node) -> Type {
    let arguments =
        tree::list(node, "arguments").iter().map(|it| &it["expression"]).collect::<Vec<_>>();
    let [first, second] =
        [0, 1].map(|at| arguments.get(at).map_or(Type::UNKNOWN, |it| type_of(it)));
    let ordered = type_of(&node["order_bys"]["orders"][0]["expression"]);
    let as_fraction = |of: Type| if is_integer(&of) { Type::NUMERIC } else { of };
    match function_name(node).as_str() {
        "-" if first == Type::DATE && second == Type::DATE => Type::INT4,
        "-" if is_moment(&first) && is_moment(&second) => Type::INTERVAL,
        "+" | "-" if is_moment(&first) && is_integer(&second) => first,
        "+" | "-" if is_moment(&first) && second == Type::INTERVAL => {
            common_type([first, Type::TIMESTAMP])
        }
        "+" | "-" if is_moment(&first) || is_moment(&second) => Type::UNKNOWN,
        "+" | "-" | "*" | "/" if first == Type::INTERVAL || second == Type::INTERVAL => {
            Type::INTERVAL
        }
        "/" | "avg" | "stddev" | "stddev_samp" | "stddev_pop" | "variance" | "var_samp"
        | "var_pop" | "median" => as_fraction(common_to(arguments)),
        "+" | "-" | "*" | "%" | "//" | "mod" | "greatest" | "least" => common_to(arguments),
        "round" | "trunc" if arguments.len() == 2 => Type::NUMERIC,
        "sum" | "min" | "max" | "abs" | "round" | "trunc" | "floor" | "ceil" | "ceiling"
        | "nullif" | "sign" | "lag" | "lead" | "first_value" | "last_value" | "nth_value"
        | "any_value" | "generate_series" => first,
        "sqrt" | "ln" | "log" | "log10" | "exp" | "power" | "pow" | "^"
            if common_to(arguments.clone()) == Type::NUMERIC =>
        {
            Type::NUMERIC
        }
        "quantile_disc" | "mode" => ordered,
        "sqrt" | "ln" | "log" | "log10" | "exp" | "power" | "pow" | "^" | "date_part"
        | "random" | "pi" | "quantile_cont" | "percent_rank" | "cume_dist" | "corr"
        | "covar_pop" | "covar_samp" | "regr_slope" | "regr_intercept" => Type::FLOAT8,
        "count" | "count_star" | "row_number" | "rank" | "dense_rank" | "ntile" | "length"
        | "char_length" | "position" | "strpos" | "cardinality" | "array_length"
        | "width_bucket" => Type::INT8,
        "lower" | "upper" | "concat" | "concat_ws" | "to_char" | "substr" | "substring"
        | "left" | "right" | "trim" | "replace" | "split_part" | "string_agg" | "->>" => Type::TEXT,
        "||" if element_of(&first).is_none()
            && element_of(&second).is_none()
            && common_to(arguments.clone()) != Type::UNKNOWN =>
        {
            Type::TEXT
        }
        "now" | "to_timestamp" | "make_timestamptz" => Type::TIMESTAMPTZ,
        "make_date" | "to_date" | "date" => Type::DATE,
        "date_trunc" if second == Type::DATE || arguments.len() == 3 => Type::TIMESTAMPTZ,
        "date_trunc" | "date_bin" => second,
        "timezone" if second == Type::TIMESTAMPTZ => Type::TIMESTAMP,
        "timezone" if second == Type::TIMESTAMP => Type::TIMESTAMPTZ,
        "age" | "make_interval" | "justify_hours" | "to_years" | "to_months" | "to_weeks"
        | "to_days" | "to_hours" | "to_minutes" | "to_seconds" => Type::INTERVAL,
        "array_agg" => array_of(&first).unwrap_or(Type::UNKNOWN),
        "string_to_array" | "regexp_match" | "regexp_split_to_array" => Type::TEXT_ARRAY,
        "unnest" => element_of(&first).cloned().unwrap_or(Type::UNKNOWN),
        _ => Type::UNKNOWN,
    }
}

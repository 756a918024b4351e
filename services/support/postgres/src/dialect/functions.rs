//! Functions and operators that DuckDB lacks, or gives another meaning.
//!
//! Those that a macro is enough for are in queries/postgres/, under their name and their number of arguments.

use postgres_types::Type;

use super::casts::as_text;
use super::tree::{
    self, Node, call, call_like, cast, cast_as, integer_in, text, text_in, type_of, with_arguments,
};
use super::{Walk, patterns, pictures};
use crate::{Result, Unsupported, catalog, library, types};

/// The same function under DuckDB's name.
const RENAMED: [(&str, &str); 5] = [
    ("every", "bool_and"),
    ("json_build_object", "json_object"),
    ("jsonb_build_object", "json_object"),
    ("json_build_array", "json_array"),
    ("to_jsonb", "to_json"),
];

impl Walk<'_> {
    pub(super) fn function(&self, mut node: Node, expected: &Type) -> Result<Node> {
        let name = tree::function_name(&node);
        if ["pg_catalog", "information_schema"]
            .contains(&&*tree::word(&node, "schema").to_lowercase())
        {
            tree::set_name(&mut node, "function_name", &name);
        }
        let is_positional =
            tree::list(&node, "arguments").iter().all(|it| tree::word(it, "name").is_empty());
        if name == "make_interval" {
            tree::set_name(&mut node, "function_name", "pg.make_interval");
        }
        if !is_positional || !super::is_written(&node) && name == "trunc" {
            return Ok(node);
        }
        if name == "quantile_cont"
            && type_of(&node["order_bys"]["orders"][0]["expression"]) == Type::INTERVAL
        {
            return Unsupported::because(
                "percentile_cont of intervals. Order by extract(epoch FROM ...)",
            );
        }
        if name.starts_with("json") || name.starts_with("to_json") {
            let moments =
                tree::list_mut(&mut node, "arguments").iter_mut().map(|it| &mut it["expression"]);
            for moment in moments.filter(|it| types::is_moment(&type_of(it))) {
                *moment = call("pg.in_json", [moment.take()]);
            }
        }
        let arguments = tree::arguments(&node);
        let rewritten = self
            .of_numbers(&name, &arguments)
            .or(self.of_text(&name, &node, &arguments)?)
            .or(of_times(&name, &arguments)?)
            .or(aggregate(&name, &node, &arguments));
        Ok(match (rewritten, name.as_str()) {
            (Some(rewritten), _) => rewritten,
            (None, "generate_series") if *expected != Type::ANYARRAY => {
                let mut arguments = arguments;
                type_series(&mut arguments);
                call("unnest", [with_arguments(node, arguments)])
            }
            (None, _) => {
                let renamed =
                    RENAMED.into_iter().find(|(own, _)| *own == name).map(|(_, other)| other);
                if let Some(other) =
                    renamed.or(library::find(&format!("pg.{name}/{}", arguments.len())))
                {
                    tree::set_name(&mut node, "function_name", other);
                }
                node
            }
        })
    }

    fn of_numbers(&self, name: &str, arguments: &[Node]) -> Option<Node> {
        let first = arguments.first().map(type_of)?;
        let are_numerics = |other: &Node| {
            super::inference::common_type([first.clone(), type_of(other)]) == Type::NUMERIC
        };
        Some(match (name, arguments) {
            // Only a decimal divisor or dividend is inexact as a double.
            ("/", [_, divisor])
                if types::is_exact(&first) && types::is_exact(&type_of(divisor)) =>
            {
                let has_decimal = first == Type::NUMERIC || type_of(divisor) == Type::NUMERIC;
                has_decimal.then(|| call("pg.quotient", arguments))?
            }
            ("-", [_, other]) if self.has_met_quotient && are_numerics(other) => {
                call("pg.difference", arguments)
            }
            ("%" | "mod", [_, other]) if are_numerics(other) => call("pg.remainder", arguments),
            ("power" | "pow" | "^", [_, _]) | ("exp", [_]) => {
                call("pg.finite", [call(name, arguments)])
            }
            ("round", [value]) if types::is_float(&first) => {
                call("round_even", [value.clone(), tree::integer(0)])
            }
            ("round", [value]) => call("round", [self.rounded(value.clone())]),
            ("floor" | "ceil" | "ceiling" | "trunc", [value])
                if !types::is_float(&first) && !types::is_integer(&first) =>
            {
                call(name, [call("pg.snapped", [value.clone()])])
            }
            ("round" | "trunc", [value, places]) => {
                let scale = integer_in(places).and_then(|it| usize::try_from(it).ok());
                let digits = call("pg.digits", [value.clone()]);
                match scale.filter(|_| name == "round") {
                    Some(scale) => cast_as(digits, tree::decimal(scale)),
                    None if tree::is_null(places) => cast(tree::null(), &Type::NUMERIC),
                    None => call(
                        name,
                        [cast_as(digits, tree::decimal(16)), cast(places.clone(), &Type::INT4)],
                    ),
                }
            }
            _ => return None,
        })
    }

    fn of_text(&self, name: &str, node: &Node, arguments: &[Node]) -> Result<Option<Node>> {
        let is_text = |it: &Node| type_of(it) == Type::TEXT || text_in(it).is_some();
        let is_list = |it: &Node| types::element_of(&type_of(it)).is_some();
        Ok(Some(match (name, arguments) {
            ("~~" | "!~~" | "~~*" | "!~~*", [value, pattern])
                if text_in(pattern).is_none_or(|it| it.contains('\\')) =>
            {
                let negation = if name.starts_with('!') { "not_" } else { "" };
                let like = if name.ends_with('*') { "ilike" } else { "like" };
                call(
                    &format!("{negation}{like}_escape"),
                    [value.clone(), pattern.clone(), text("\\")],
                )
            }
            ("regexp_full_match", [value, pattern])
                if !self.is_spelled(node, name) && !tree::is_null(pattern) =>
            {
                let pattern = text_in(pattern).ok_or_else(|| {
                    Unsupported("SIMILAR TO a pattern that is not a constant. Use ~".into())
                })?;
                call(name, [value.clone(), text(&patterns::similar(pattern))])
            }
            ("substring", [value, pattern])
                if text_in(pattern).is_some() && integer_in(pattern).is_none() =>
            {
                let group = text_in(pattern).map_or(0, patterns::groups_in).min(1);
                call(
                    "pg.extracted",
                    [value.clone(), patterns::for_extracting(pattern)?, tree::integer(group)],
                )
            }
            ("regexp_match", [value, pattern]) => patterns::matched(value, pattern)?,
            ("regexp_matches", [value, pattern, rest @ ..]) => {
                call(name, [&[value.clone(), patterns::regex(pattern)?], rest].concat())
            }
            (
                "regexp_replace" | "regexp_split_to_array" | "regexp_split_to_table",
                [value, pattern, rest @ ..],
            ) => call(name, [&[value.clone(), patterns::for_extracting(pattern)?], rest].concat()),
            // With a start and a length that are not negative, the two agree.
            ("substring" | "substr", [_, bounds @ ..])
                if bounds.iter().any(|it| integer_in(it).is_none_or(|it| it < 0)) =>
            {
                call(
                    &format!("pg.substring_{}", if bounds.len() == 1 { "from" } else { "for" }),
                    arguments,
                )
            }
            ("||", _) if arguments.iter().any(is_text) && !arguments.iter().any(is_list) => {
                call(name, arguments.iter().cloned().map(as_text).collect::<Vec<_>>())
            }
            ("||", [list, item]) if is_list(list) && types::is_exact(&type_of(item)) => {
                call("list_append", arguments)
            }
            ("||", _) if arguments.iter().all(is_list) => call("pg.array_cat/2", arguments),
            ("@>", [items, wanted]) | ("<@", [wanted, items]) => {
                call("pg.has_all", [items.clone(), wanted.clone()])
            }
            ("concat" | "concat_ws", _) if !arguments.iter().any(is_list) => {
                let written = |it: &Node| {
                    if type_of(it) == Type::BOOL {
                        call("pg.letter", [it.clone()])
                    } else {
                        as_text(it.clone())
                    }
                };
                call(name, arguments.iter().map(written).collect::<Vec<_>>())
            }
            ("format", [template, values @ ..])
                if text_in(template).is_none_or(|it| {
                    it.contains('%') && !it.contains("{}") && !it.contains("{:")
                }) =>
            {
                patterns::formatted(template, values)?
            }
            ("set_config", [name, value, _])
                if text_in(name).is_some_and(|it| crate::statement::HARMLESS.contains(&it)) =>
            {
                value.clone()
            }
            // The macro is a subquery, which a table function does not take.
            ("current_setting", [wanted])
                if let Some((known, value)) = text_in(wanted).and_then(catalog::parameter) =>
            {
                value.map_or_else(|| call(name, [text(known)]), text)
            }
            ("to_char", [value, picture]) => pictures::written(value, picture)?,
            _ => return Ok(None),
        }))
    }
}

fn of_times(name: &str, arguments: &[Node]) -> Result<Option<Node>> {
    Ok(Some(match (name, arguments) {
        ("date_part", [unit, value]) => {
            let microseconds = || call("date_part", [text("microsecond"), value.clone()]);
            match text_in(unit).map(|it| it.to_lowercase()).as_deref() {
                Some("second" | "seconds" | "sec" | "secs" | "s") => {
                    call("/", [microseconds(), tree::integer(1_000_000)])
                }
                Some("millisecond" | "milliseconds" | "msec" | "ms") => {
                    call("/", [microseconds(), tree::integer(1000)])
                }
                _ => return Ok(None),
            }
        }
        ("date_trunc", [unit, ..])
            if text_in(unit)
                .is_some_and(|it| ["century", "millennium"].contains(&&*it.to_lowercase())) =>
        {
            return Unsupported::because("date_trunc to a century or a millennium");
        }
        ("date_trunc", [unit, day]) if type_of(day) == Type::DATE => {
            cast(call(name, [unit.clone(), day.clone()]), &Type::TIMESTAMPTZ)
        }
        ("date_trunc", [_, _, zone]) => return check_zone(zone).map(|()| None),
        ("timezone", [zone, value]) => {
            check_zone(zone)?;
            if tree::function_name(value) == "timezone"
                && type_of(value) == Type::TIMESTAMP
                && text_in(&tree::arguments(value)[0]) == Some("UTC")
            {
                return Unsupported::because(
                    "this time has a zone already, so AT TIME ZONE 'UTC' would take it away. Write only the second AT TIME ZONE",
                );
            }
            // PostgreSQL takes a date for midnight in the session's zone.
            match type_of(value) {
                Type::DATE => call(name, [zone.clone(), cast(value.clone(), &Type::TIMESTAMPTZ)]),
                _ => return Ok(None),
            }
        }
        ("to_date", [value, picture]) => cast(pictures::read(value, picture)?, &Type::DATE),
        ("to_timestamp", [value, picture]) => {
            cast(pictures::read(value, picture)?, &Type::TIMESTAMPTZ)
        }
        _ => return Ok(None),
    }))
}

fn check_zone(zone: &Node) -> Result<()> {
    match text_in(zone) {
        Some(name) if !crate::statement::is_plain_zone(name) => Err(Unsupported::zone(name)),
        _ => Ok(()),
    }
}

fn aggregate(name: &str, node: &Node, arguments: &[Node]) -> Option<Node> {
    Some(match (name, arguments) {
        ("sum", [span]) if type_of(span) == Type::INTERVAL && node["distinct"] != true => {
            let sum_of =
                |part: &str| with_arguments(node.clone(), vec![call(part, [span.clone()])]);
            call("pg.interval", ["pg.months_of", "pg.days_of", "pg.microseconds_of"].map(sum_of))
        }
        ("avg", [span]) if type_of(span) == Type::INTERVAL && node["distinct"] != true => {
            let [sum, count] = ["sum", "count"].map(|name| call_like(node, name));
            call(
                "/",
                [aggregate("sum", &sum, arguments)?, call("nullif", [count, tree::integer(0)])],
            )
        }
        // DuckDB would cut the result to the decimals that its values have.
        ("quantile_cont", [_]) => {
            let mut node = node.clone();
            let value = node.pointer_mut("/order_bys/orders/0/expression")?;
            if !types::is_moment(&type_of(value)) {
                *value = cast(value.take(), &Type::FLOAT8);
            }
            node
        }
        ("quantile_disc", [fraction]) => {
            let value = node.pointer("/order_bys/orders/0/expression")?;
            let [mut sorted, mut count] = ["array_agg", "count"]
                .map(|name| with_arguments(call_like(node, name), vec![value.clone()]));
            sorted["order_bys"]["orders"][0]["null_order"] = "NULLS LAST".into();
            count["order_bys"]["orders"] = serde_json::json!([]);
            let are_several = types::element_of(&type_of(fraction)).is_some();
            let pick = if are_several { "pg.percentiles" } else { "pg.percentile" };
            call(pick, [sorted, count, fraction.clone()])
        }
        // DuckDB would give the default the value's type.
        ("lag" | "lead", [value, offset, default]) => {
            let either =
                call("if", [cast(text("true"), &Type::BOOL), value.clone(), default.clone()]);
            with_arguments(node.clone(), vec![either, offset.clone(), default.clone()])
        }
        // PostgreSQL sorts the values to find the distinct ones.
        ("string_agg" | "array_agg", [value, ..])
            if node["distinct"] == true
                && node["order_bys"]["orders"].as_array().is_some_and(Vec::is_empty) =>
        {
            let mut sorted = node.clone();
            sorted["order_bys"]["orders"] = serde_json::json!([{"type": "ASCENDING", "null_order": "NULLS LAST", "expression": value}]);
            sorted
        }
        ("json_agg" | "jsonb_agg", [_]) => call("to_json", [call_like(node, "array_agg")]),
        ("corr" | "regr_slope" | "regr_intercept", [_, _]) => {
            call("nullif", [node.clone(), cast(text("nan"), &Type::FLOAT8)])
        }
        _ => return None,
    })
}

/// Gives the bounds and the step of a series of times their types, and says what it is a series of.
pub(super) fn type_series(arguments: &mut [Node]) -> Type {
    let [first, last, step] = arguments else { return Type::INT8 };
    if types::is_exact(&type_of(step)) {
        return type_of(first);
    }
    let of = if type_of(first) == Type::TIMESTAMP { Type::TIMESTAMP } else { Type::TIMESTAMPTZ };
    (*first, *last, *step) =
        (cast(first.take(), &of), cast(last.take(), &of), cast(step.take(), &Type::INTERVAL));
    of
}

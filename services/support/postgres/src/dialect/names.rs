//! What PostgreSQL calls a column that has no alias.

use super::tree::{self, Node, function_name, is, word, words};
use super::{Walk, casts};

const NAMELESS: &str = "?column?";
/// The parser gives these the names of DuckDB's own functions.
const RESPELLED: [&str; 4] = ["count", "extract", "percentile_cont", "percentile_disc"];

impl Walk<'_> {
    /// `None` if DuckDB's name is to stay.
    pub(super) fn usual_name(&self, item: &Node) -> Option<String> {
        if has_star(&mut item.clone()) {
            return None;
        }
        let of_kind = || match word(item, "class") {
            "CAST" if self.is_spelled(&item["type_expr"], "varchar") => "varchar".into(),
            "CAST" => casts::target(item).name().trim_start_matches('_').into(),
            "CASE" => "case".into(),
            _ => NAMELESS.into(),
        };
        Some(self.own_name(item).unwrap_or_else(of_kind))
    }

    /// The name of a column or a function, which shows through a cast.
    fn own_name(&self, item: &Node) -> Option<String> {
        match (word(item, "class"), word(item, "type")) {
            ("COLUMN_REF", _) => words(item, "column_names").pop(),
            ("FUNCTION" | "WINDOW", _) if item["is_operator"] != true => {
                let respelled = RESPELLED.into_iter().find(|it| self.is_spelled(item, it));
                Some(match respelled.unwrap_or(&function_name(item)) {
                    "count_star" => "count".into(),
                    "trim" => "btrim".into(),
                    name => name.into(),
                })
            }
            ("CAST", _)
                if !super::is_written(&item["type_expr"]) && self.is_spelled(item, "date") =>
            {
                Some("date".into())
            }
            ("CAST", _) => self.own_name(&item["child"]),
            ("CASE", _) => self.own_name(&item["else_expr"]),
            (_, "OPERATOR_COALESCE") => Some("coalesce".into()),
            (_, "ARRAY_CONSTRUCTOR") => Some("array".into()),
            (_, "ARRAY_EXTRACT" | "ARRAY_SLICE") => self.own_name(&item["children"][0]),
            ("SUBQUERY", _) if item["subquery_type"] == "EXISTS" => Some("exists".into()),
            ("SUBQUERY", _) if item["subquery_type"] == "SCALAR" => {
                let only = &item["subquery"]["node"]["select_list"][0];
                let alias = Some(word(only, "alias").to_owned()).filter(|it| !it.is_empty());
                alias.or_else(|| self.usual_name(only))
            }
            _ => None,
        }
    }
}

/// Whether it stands for several columns, as `COLUMNS('_s$')` does.
fn has_star(node: &mut Node) -> bool {
    let is_counted = function_name(node) == "count";
    is(node, "STAR")
        || !is_counted && !tree::is_query(node) && tree::parts_of(node).into_iter().any(has_star)
}

//! A report beside the same report for an earlier period.

use itertools::Itertools;
use sledger_store::sql::statement;

use super::SQL;
use super::source::fill;

/// Whether a figure is 0, and not unknown, for a period in which its row has no run.
fn is_a_sum(figure: &str) -> bool {
    ["jobs", "users", "accounts", "cost", "_hours", "_seconds", "_kwh"]
        .iter()
        .any(|end| figure.ends_with(end))
        && figure != "capacity_hours"
}

/// The two queries have the same `columns`, of which `keys` say what a row is about.
pub(super) fn sql([now, before]: [&str; 2], keys: &[String], columns: &[String]) -> String {
    let mut figures = columns.iter().filter(|it| !keys.contains(it)).map(|name| {
        let on = |side| {
            statement(SQL, if is_a_sum(name) { "sum_if" } else { "value_if" })
                .trim()
                .replace("{side}", side)
        };
        let figure = statement(SQL, "figure").trim().replace("{now}", &on("is_now"));
        figure.replace("{before}", &on("NOT is_now")).replace("{name}", name)
    });
    let keys: String = keys.iter().map(|key| format!("\"{key}\",")).collect();
    let [now, before] = [now, before].map(|sql| sql.trim_end_matches(';'));
    let values = [
        ("{now}", now),
        ("{before}", before),
        ("{keys}", &keys),
        ("{figures}", &figures.join(",\n    ")),
    ];
    fill(statement(SQL, "comparison").trim(), &values)
}

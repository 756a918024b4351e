//! The API's description, made from its routes.

use axum::http::header;
use axum::response::IntoResponse;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use sledger_store::{Dimension, REPORTS};

use super::routes::{FORMATS, ROUTES, Route, TEXT, WARNINGS};

pub async fn document() -> impl IntoResponse {
    let paths: Map<_, _> =
        ROUTES.iter().map(|route| (route.path.to_owned(), path(route))).collect();
    let document = json!({
        "openapi": "3.1.0",
        "info": {
            "title": "sledger",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Slurm accounting. A caller with the role `user` sees their own jobs, and the accounts that they coordinate.",
        },
        "paths": paths,
        "security": [{"bearer": []}, {"basic": []}, {}],
        "components": {"securitySchemes": {
            "bearer": {"type": "http", "scheme": "bearer", "description": "A token, or what `munge -s sledger` prints."},
            "basic": {"type": "http", "scheme": "basic", "description": "Any name, with a token as the password."},
        }},
    });
    ([(header::CONTENT_TYPE, FORMATS[0].1)], format!("{document:#}\n"))
}

fn path(route: &Route) -> Value {
    let text = json!({TEXT: {"schema": {"type": "string"}}});
    let rows = |(name, media_type): (&str, &str)| {
        let content = if name == "json" {
            json!({"schema": {"type": "array", "items": {"type": "object"}}})
        } else {
            json!({})
        };
        (media_type.to_owned(), content)
    };
    let options =
        route.options.iter().copied().chain(route.format_option.map(|_| "format")).chain(["tz"]);
    let parameters = route
        .subject()
        .map(|name| parameter(name, "path"))
        .into_iter()
        .chain(options.map(|name| parameter(name, "query")));
    let failure = |description: &str| json!({"description": description, "content": text});
    let mut operation = json!({
        "operationId": route.path.split(['/', '{', '}']).skip(2).filter(|word| !word.is_empty()).join("_"),
        "summary": route.summary,
        "description": format!("As `sledger {}`. It needs the role `{}`.", route.command, route.role.name()),
        "parameters": parameters.collect_vec(),
        "responses": {
            "200": {
                "description": "The answer. If it fails part of the way, the connection is broken.",
                "headers": {WARNINGS: {
                    "description": "What the figures leave out or rest on, as percent-encoded lines.",
                    "schema": {"type": "string"},
                }},
                "content": if route.format_option.is_some() { Value::Object(FORMATS.into_iter().map(rows).collect()) } else { text.clone() },
            },
            "400": failure("A parameter is wrong."),
            "401": failure("The caller is not known."),
            "403": failure("The caller's role is not enough."),
            "422": failure("The command failed, as for a job or a cluster that the ledger lacks."),
            "429": failure("A user has too many requests going."),
        },
    });
    if !route.is_posted() {
        return json!({"get": operation});
    }
    operation["requestBody"] = json!({"required": true, "content": text});
    json!({"post": operation})
}

fn parameter(name: &str, place: &str) -> Value {
    let (description, choices): (String, Vec<&str>) = match name {
        "name" => ("The report".into(), REPORTS.iter().map(|report| report.name).collect()),
        "format" => (
            "By default, as the Accept header says, or else json".into(),
            FORMATS.map(|it| it.0).into(),
        ),
        "by" => (
            format!(
                "Any of {}, with commas between them",
                Dimension::ALL.map(Dimension::name).join(", ")
            ),
            Vec::new(),
        ),
        "month" => ("Such as 2025-03, by each cluster's own clocks".into(), Vec::new()),
        "job" => ("As sacct prints it, or its raw id".into(), Vec::new()),
        "from" => ("From this time on, as sacct spells times".into(), Vec::new()),
        "to" => ("Up to this time, and not including it".into(), Vec::new()),
        "now" => ("As it was at this time".into(), Vec::new()),
        "tz" => (
            "The time zone of times, days and months, such as Europe/Berlin. By default UTC".into(),
            Vec::new(),
        ),
        other => (format!("Only this {other}"), Vec::new()),
    };
    let schema = if choices.is_empty() {
        json!({"type": "string"})
    } else {
        json!({"type": "string", "enum": choices})
    };
    json!({"name": name, "in": place, "required": place == "path", "description": description, "schema": schema})
}

//! Each route's rows are what OpenAPI says that they are.

use itertools::Itertools;
use serde_json::Value;
use sledger_events::{Additions, Body, Content, Event, Notice, Offset, Quarantined, Source};
use sledger_ledger::{Progress, Writer};

use crate::daemon::Daemon;
use crate::support::{Ledger, with_capacity};

const JOBS: &str = "\
JobID|JobName|User|Account|Partition|QOS|Submit|Eligible|Start|End|State|NodeList|AllocTRES|TotalCPU|ConsumedEnergyRaw
1|a|ana|physics|main|low|2025-03-01T00:00:00|2025-03-01T00:00:00|2025-03-01T01:00:00|2025-03-01T03:00:00|NODE_FAIL|n1|billing=4,cpu=4,gres/gpu=1,gres/lustre=0,mem=4G,node=1|01:00:00|5000
1.0|b|||||2025-03-01T01:00:00|2025-03-01T01:00:00|2025-03-01T01:00:00|2025-03-01T03:00:00|FAILED|n1|cpu=8,node=1|01:00:00|
2|c|ana|biology|main|low|2025-03-02T00:00:00|2025-03-02T00:00:00|2025-03-02T00:00:00|2025-03-02T01:00:00|COMPLETED|n1|cpu=1||
";

/// One that has something in every table, and some values that are unknown.
fn varied_ledger() -> Ledger {
    let ledger = with_capacity(JOBS);
    ledger.ok("rate set cpu=0.5 --from 2025-01-01 --reason list");
    ledger.ok("account set physics pi=ana --from 2025-01-01 --reason r");
    ledger.ok("user set ana name=Ana --from 2025-01-01 --reason r");
    ledger.ok("centre set name=Centre --reason r");
    ledger.ok("close 2025-03 --waive stale --reason r");
    ledger.ok("correct refund 2 --reason r");
    ledger
        .ok("budget grant physics cpu=5 --from 2025-03-01 --to 2027-03-01 --renew year --reason r");
    let (topic, partition) = (String::from("sledger.lab"), 0);
    let offset = Offset {
        topic: topic.clone(),
        partition,
        topic_id: "a".into(),
        clusters: "lab".into(),
        next: 1,
        leader_epoch: None,
    };
    let message = Quarantined {
        topic,
        partition,
        offset: 0,
        payload: Box::new([0]),
        reason: "it is no event".into(),
    };
    let notes = vec![Content::Offset(offset), Content::Quarantined(message)];
    let mut writer =
        Writer::open(&ledger.path("ledger"), 1_750_000_000, &Progress::default()).unwrap();
    let notice = Notice { destinations: vec![Notice::WEBHOOK.into()], ..Notice::default() };
    let body = Body::Notice(Box::new(notice));
    let events = vec![Event {
        cluster: "".into(),
        source: Source::Operator,
        as_of: Some(1_750_000_000),
        body,
    }];
    writer.add(None, Additions { events, notes }).unwrap();
    writer.close().unwrap();
    ledger
}

fn resolved<'a>(schema: &'a Value, document: &'a Value) -> &'a Value {
    schema["$ref"].as_str().map_or(schema, |path| document.pointer(&path[1..]).unwrap())
}

fn columns<'a>(row: &'a Value, document: &'a Value) -> Vec<(&'a String, &'a Value)> {
    let row = resolved(row, document);
    if let Some(parts) = row["allOf"].as_array() {
        return parts.iter().flat_map(|part| columns(part, document)).collect();
    }
    row["properties"].as_object().unwrap().iter().collect()
}

fn fits(value: &Value, schema: &Value, document: &Value) -> bool {
    let schema = resolved(schema, document);
    if let Some(choices) = schema["oneOf"].as_array() {
        return choices.iter().any(|choice| fits(value, choice, document));
    }
    let kinds = schema["type"].as_array().cloned().unwrap_or(vec![schema["type"].clone()]);
    kinds.iter().any(|kind| match (kind.as_str().unwrap(), schema["format"].as_str(), value) {
        ("string", Some("date-time"), Value::String(text)) => {
            text.parse::<jiff::Timestamp>().is_ok()
        }
        ("string", Some("date"), Value::String(text)) => {
            text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok()
        }
        ("integer", _, Value::Number(number)) => number.is_i64(),
        ("string", _, Value::String(_))
        | ("number", _, Value::Number(_))
        | ("boolean", _, Value::Bool(_))
        | ("null", _, Value::Null) => true,
        _ => false,
    })
}

#[test]
fn every_table_has_the_columns_and_types_that_are_described() {
    let ledger = varied_ledger();
    let server = Daemon::server(&mut ledger.command("serve")).signed_in(&ledger.ok("login"));
    let json = |path: &str| serde_json::from_str::<Value>(&server.get(path).1).unwrap();
    let (document, mut tables) = (json("/openapi.json"), 0);

    for (route, item) in document["paths"].as_object().unwrap() {
        let row =
            &item["get"]["responses"]["200"]["content"]["application/json"]["schema"]["items"];
        if row.is_null() {
            continue;
        }
        let (described, mut path) = (
            columns(row, &document),
            route
                .replace("{month}", "2025-03")
                .replace("{job}", "1")
                .replace("{account}", "physics"),
        );
        if let Some(Ok(report)) = route
            .strip_prefix("/v1/reports/")
            .map(str::parse::<sledger_rollup::reports::ReportName>)
        {
            path +=
                &format!("?{}", report.dimensions().iter().map(|by| format!("by={by}")).join("&"));
        }

        match route.as_str() {
            "/v1/search" => path += "?q=1",
            "/v1/statements/{month}/doubts" => path = path.replace("2025-03", "2025-04"),
            _ => {}
        }

        let answer = json(&path);

        let rows = answer
            .as_array()
            .filter(|rows| !rows.is_empty())
            .unwrap_or_else(|| panic!("{path}: {answer}"));
        for row in rows.iter().map(|row| row.as_object().unwrap()) {
            assert_eq!(
                row.keys().sorted().collect_vec(),
                described.iter().map(|it| it.0).sorted().dedup().collect_vec(),
                "{path}"
            );
            for (name, schema) in &described {
                assert!(
                    fits(&row[*name], schema, &document),
                    "{path}: {name} is {}, and not {schema}",
                    row[*name]
                );
            }
        }
        tables += 1;
    }
    assert_eq!(tables, 41);
}

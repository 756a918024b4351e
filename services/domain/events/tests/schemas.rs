//! Checks the Rust types against the files in `schemas/`, with Apache's own library as the
//! reference.

// A test that cannot go on should stop.
#![allow(clippy::unwrap_used)]

use std::collections::HashMap;

use apache_avro::schema::{Name, ResolvedSchema};
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Codec, Schema};
use sledger_events::avro::{Avro, Container, Decoder, ENTRY_SCHEMA_JSON, EVENT_SCHEMA_JSON};
use sledger_events::{Action, Body, Correction, Event, JournalEntry, Source, Undo, wire};

type Names<'a> = HashMap<Name, &'a Schema>;

/// Values that between them fill every field, and use every union branch and enum symbol.
fn samples(schema: &Schema, names: &Names<'_>, serial: &mut i64) -> Vec<Value> {
    *serial += 1;
    match schema {
        Schema::Null => vec![Value::Null],
        Schema::Boolean => vec![Value::Boolean(true)],
        Schema::Long => vec![Value::Long(*serial)],
        Schema::String => vec![Value::String(format!("text {serial}"))],
        Schema::Bytes => vec![Value::Bytes(vec![0, 255, *serial as u8])],
        Schema::Ref { name } => samples(names[name], names, serial),
        Schema::Array(array) => vec![Value::Array(samples(&array.items, names, serial))],
        Schema::Map(map) => samples(&map.types, names, serial)
            .into_iter()
            .map(|value| Value::Map([("key".to_owned(), value)].into()))
            .collect(),
        Schema::Enum(symbols) => {
            (0..).zip(&symbols.symbols).map(|(at, name)| Value::Enum(at, name.clone())).collect()
        }
        Schema::Union(union) => (0..)
            .zip(union.variants())
            .flat_map(|(at, branch)| {
                let values = samples(branch, names, serial);
                values.into_iter().map(move |value| Value::Union(at, Box::new(value)))
            })
            .collect(),
        Schema::Record(record) => {
            let fields: Vec<_> = record
                .fields
                .iter()
                .map(|field| (&field.name, samples(&field.schema, names, serial)))
                .collect();
            let count = fields.iter().map(|(_, values)| values.len()).max().unwrap_or(1);
            let pick = |at: usize| {
                let values =
                    fields.iter().map(|(name, of)| ((*name).clone(), of[at % of.len()].clone()));
                Value::Record(values.collect())
            };
            (0..count).map(pick).collect()
        }
        other => panic!("no sample for {other:?}"),
    }
}

/// A value under the schema's names, as serde shows a Rust value under its type's.
fn named(value: &Value, schema: &Schema, names: &Names<'_>) -> serde_json::Value {
    match (value, schema) {
        (_, Schema::Ref { name }) => named(value, names[name], names),
        (Value::Record(values), Schema::Record(record)) => {
            let fields = values.iter().zip(&record.fields);
            fields
                .map(|((name, value), field)| (name.clone(), named(value, &field.schema, names)))
                .collect()
        }
        (Value::Array(items), Schema::Array(array)) => {
            items.iter().map(|item| named(item, &array.items, names)).collect()
        }
        (Value::Union(at, value), Schema::Union(union)) => {
            let branch = &union.variants()[*at as usize];
            let value = named(value, branch, names);
            match branch.name().filter(|_| !union.is_nullable()) {
                Some(name) => serde_json::json!({ name.to_string(): value }),
                None => value,
            }
        }
        _ => value.clone().try_into().unwrap(),
    }
}

#[test]
fn every_value_of_the_schemas_survives_the_rust_types() {
    let schema = Schema::parse_str(&ENTRY_SCHEMA_JSON).unwrap();
    let resolved = ResolvedSchema::try_from(&schema).unwrap();
    let values = samples(&schema, resolved.get_names(), &mut 0);
    let writer = GenericDatumWriter::builder(&schema).build().unwrap();
    assert!(values.len() > 20);

    for value in values {
        let bytes = writer.write_value_to_vec(value.clone()).unwrap();
        let mut rest = bytes.as_slice();
        let entry = JournalEntry::decode(&mut rest).unwrap();
        let mut again = Vec::new();
        entry.encode(&mut again);

        assert!(rest.is_empty());
        assert_eq!(again, bytes, "{entry:?}");
        assert_eq!(
            serde_json::to_value(&entry).unwrap(),
            named(&value, &schema, resolved.get_names())
        );
        assert!(
            (0..bytes.len()).all(|length| JournalEntry::decode(&mut &bytes[..length]).is_err())
        );
    }
}

/// Each sample of a schema, encoded by Apache's library.
fn written_with(schema_json: &str) -> Vec<Vec<u8>> {
    let schema = Schema::parse_str(schema_json).unwrap();
    let values = samples(&schema, ResolvedSchema::try_from(&schema).unwrap().get_names(), &mut 0);
    let writer = GenericDatumWriter::builder(&schema).build().unwrap();
    values.into_iter().map(|value| writer.write_value_to_vec(value).unwrap()).collect()
}

#[test]
fn every_released_schema_stays_readable() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../schemas/released");
    let (mut events, mut latest) = (0, HashMap::new());
    for number in 1.. {
        let read = |name| std::fs::read_to_string(format!("{folder}/sledger.{name}.{number}.avsc"));
        let (event, entry) = (read("Event").ok(), read("JournalEntry").ok());
        if let Some(json) = &event {
            let decoder = Decoder::of_events(json).unwrap();
            written_with(json)
                .iter()
                .for_each(|bytes| _ = decoder.decode(&mut &bytes[..]).unwrap());
            assert_eq!(wire::RELEASED_SCHEMAS[events], json);
            events += 1;
            latest.insert(&*EVENT_SCHEMA_JSON, json.clone());
        }
        if let Some(json) = &entry {
            let decoder = Decoder::of_entries(json).unwrap();
            written_with(json)
                .iter()
                .for_each(|bytes| _ = decoder.decode(&mut &bytes[..]).unwrap());
            latest.insert(&*ENTRY_SCHEMA_JSON, json.clone());
        }
        if event.is_none() && entry.is_none() {
            break;
        }
    }

    assert_eq!(latest.len(), 2);
    for (current, released) in latest {
        let form = |json| Schema::parse_str(json).unwrap().canonical_form();
        assert!(form(current) == form(&released), "add this to schemas/released:\n{current}");
    }
}

#[test]
fn an_incompatible_change_is_refused() {
    let released = Schema::parse_str(wire::RELEASED_SCHEMAS[0]).unwrap().canonical_form();
    for (ours, theirs, reason) in [
        (r#"{"name":"cluster","type":"string"},"#, "", "lacks cluster, which has no default"),
        (r#""name":"qos""#, r#""name":"quality""#, "has no field quality"),
        (
            r#""uid","type":["null","long"]"#,
            r#""uid","type":["null","string"]"#,
            "uid: there is no place",
        ),
        (
            r#""cluster","type":"string""#,
            r#""cluster","type":["null","string"]"#,
            "cluster: there is no place",
        ),
        ("SINFO", "SQUEUE", "has no symbol SQUEUE"),
        ("sledger.Heartbeat", "sledger.Pulse", "no place for sledger.Pulse"),
    ] {
        assert!(released.contains(ours));
        let error = Decoder::of_events(&released.replace(ours, theirs)).err().unwrap().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

#[test]
fn an_older_schema_is_resolved_by_name() {
    let older = r#"{"type": "record", "name": "sledger.Event", "fields": [
        {"name": "body", "type": [{"type": "record", "name": "sledger.StepEvent", "fields": [
            {"name": "step", "type": "string"},
            {"name": "tasks", "type": "int"},
            {"name": "phase", "type": {"type": "enum", "name": "sledger.StepPhase", "symbols": ["ENDED"]}},
            {"name": "job", "type": {"type": "record", "name": "sledger.JobRef", "fields": [
                {"name": "job_id", "type": ["long", "null"]}]}},
            {"name": "execution", "type": {"type": "record", "name": "sledger.Execution", "fields": [
                {"name": "usage", "type": {"type": "record", "name": "sledger.MeasuredUsage", "fields": []}}]}}]}]},
        {"name": "source", "type": {"type": "enum", "name": "sledger.Source", "symbols": ["SACCT"]}},
        {"name": "cluster", "type": "string"}]}"#;
    // By the specification: branch 0, "0", 4, symbol 0, branch 0, 7, symbol 0, "lab".
    let bytes = b"\x00\x020\x08\x00\x00\x0e\x00\x06lab";

    let event = Decoder::of_events(older).unwrap().decode(&mut &bytes[..]).unwrap();

    let Body::Step(step) = &event.body else { panic!("{event:?}") };
    assert_eq!((event.cluster.as_str(), event.source, event.as_of), ("lab", Source::Sacct, None));
    assert_eq!((step.step.as_str(), step.tasks, step.job.job_id), ("0", Some(4), Some(7)));
    assert_eq!(step.phase, sledger_events::StepPhase::Ended);
}

const FIRST_ENTRY_SCHEMA: &str =
    include_str!("../../../../schemas/released/sledger.JournalEntry.1.avsc");

/// Whether `ours` has all of `theirs` under the same names, and anything else is empty.
fn has_all_of(ours: &serde_json::Value, theirs: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Object};
    let is_empty = |value: &serde_json::Value| {
        ["null", "false", "0", "\"\"", "[]", "{}"].contains(&value.to_string().as_str())
    };
    match (ours, theirs) {
        (Object(ours), Object(theirs)) => {
            theirs.keys().all(|key| ours.contains_key(key))
                && ours.iter().all(|(key, own)| {
                    theirs.get(key).map_or_else(|| is_empty(own), |other| has_all_of(own, other))
                })
        }
        (Array(ours), Array(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(own, other)| has_all_of(own, other))
        }
        _ => ours == theirs,
    }
}

/// Reverses the symbols of each enum, and the branches of each union of null and a value.
fn reverse_indexes(schema: &mut serde_json::Value) {
    match schema {
        serde_json::Value::Array(items) => {
            if items.first().is_some_and(|first| first == "null") {
                items.reverse();
            }
            items.iter_mut().for_each(reverse_indexes);
        }
        serde_json::Value::Object(keys) => {
            keys.shift_remove("default");
            if let Some(serde_json::Value::Array(symbols)) = keys.get_mut("symbols") {
                symbols.reverse();
            }
            keys.values_mut().for_each(reverse_indexes);
        }
        _ => {}
    }
}

#[test]
fn resolution_keeps_every_value_and_takes_only_its_own_bytes() {
    let mut reversed = serde_json::from_str(FIRST_ENTRY_SCHEMA).unwrap();
    reverse_indexes(&mut reversed);
    for json in [FIRST_ENTRY_SCHEMA, &reversed.to_string()] {
        let (schema, decoder) =
            (Schema::parse_str(json).unwrap(), Decoder::of_entries(json).unwrap());
        let resolved = ResolvedSchema::try_from(&schema).unwrap();
        let values = samples(&schema, resolved.get_names(), &mut 0);
        let bytes = written_with(json).concat();
        let mut rest = &bytes[..];
        assert!(!decoder.is_current());

        for value in values {
            let ours = serde_json::to_value(decoder.decode(&mut rest).unwrap()).unwrap();
            let theirs = named(&value, &schema, resolved.get_names());
            assert!(has_all_of(&ours, &theirs), "{ours}\n{theirs}");
        }
        assert!(rest.is_empty());
    }
}

#[test]
fn resolution_refuses_a_short_record_and_survives_a_damaged_one() {
    let decoder = Decoder::of_entries(FIRST_ENTRY_SCHEMA).unwrap();
    let extremes = [0, 1, -1, i64::MAX, i64::MIN].map(|number| longs(&[number]));
    for bytes in written_with(FIRST_ENTRY_SCHEMA) {
        for at in 0..bytes.len() {
            assert!(decoder.decode(&mut &bytes[..at]).is_err());
            for extreme in &extremes {
                _ = decoder.decode(&mut &[&bytes[..at], extreme, &bytes[at + 1..]].concat()[..]);
            }
        }
    }
}

fn longs(numbers: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|number| number.encode(&mut bytes));
    bytes
}

/// A schema whose events begin with three zeros, and go on with the body's `fields`.
fn schema_with_body(name: &str, fields: &str) -> String {
    format!(
        r#"{{"type": "record", "name": "sledger.Event", "fields": [
        {{"name": "cluster", "type": "string"}},
        {{"name": "source", "type": {{"type": "enum", "name": "sledger.Source", "symbols": ["SACCT"]}}}},
        {{"name": "body", "type": [{{"type": "record", "name": "{name}", "fields": [{fields}]}}]}}]}}"#
    )
}

#[test]
fn an_array_may_come_in_blocks_with_negative_counts() {
    let ids = r#"{"name": "job_ids", "type": {"type": "array", "items": "int"}}"#;
    let decoder = Decoder::of_events(&schema_with_body("sledger.Heartbeat", ids)).unwrap();
    // Two items in two bytes, then one item, and then the end.
    let bytes = longs(&[0, 0, 0, -2, 2, 7, 8, 1, 9, 0]);

    let event = decoder.decode(&mut &bytes[..]).unwrap();

    assert!(matches!(&event.body, Body::Heartbeat(beat) if beat.job_ids == [7, 8, 9]), "{event:?}");
    for count in [i64::MAX, i64::MIN] {
        assert!(decoder.decode(&mut &longs(&[0, 0, 0, count, 2, 7, 8, 0])[..]).is_err());
    }
}

#[test]
fn a_container_is_read_with_any_codec_and_only_if_it_is_whole() {
    let schema = Schema::parse_str(wire::RELEASED_SCHEMAS[0]).unwrap();
    let values = samples(&schema, ResolvedSchema::try_from(&schema).unwrap().get_names(), &mut 0);
    let decoder = Decoder::of_events(wire::RELEASED_SCHEMAS[0]).unwrap();
    let expected: Vec<Event> = (written_with(wire::RELEASED_SCHEMAS[0]).iter())
        .map(|bytes| decoder.decode(&mut &bytes[..]).unwrap())
        .collect();
    let read = |bytes: &[u8]| Container::open(bytes)?.collect::<Result<Vec<_>, _>>();
    for codec in ["null", "deflate", "snappy", "zstandard"] {
        let codec: Codec = codec.parse().unwrap();
        let mut writer = apache_avro::Writer::with_codec(&schema, Vec::new(), codec).unwrap();
        for value in &values {
            writer.append_value_ref(value).unwrap();
            writer.flush().unwrap();
        }
        let file = writer.into_inner().unwrap();

        assert_eq!(read(&file).unwrap(), expected);
        for missing in [1, 16, 20] {
            assert!(read(&file[..file.len() - missing]).is_err());
        }
        assert!(read(&[&file[..], &longs(&[1, i64::MAX])].concat()).is_err());
    }
}

#[test]
fn every_record_and_field_is_documented() {
    let schema = Schema::parse_str(&ENTRY_SCHEMA_JSON).unwrap();
    for named in ResolvedSchema::try_from(&schema).unwrap().get_names().values() {
        if let Schema::Record(record) = named {
            assert!(record.doc.is_some(), "{}", record.name);
            for field in &record.fields {
                assert!(field.doc.is_some(), "{}.{}", record.name, field.name);
            }
        }
    }
}

/// Journals name corrections by id, so the way that ids are made can never change.
#[test]
fn an_id_is_the_hash_of_the_content_as_sorted_json() {
    let undo = Action::Undo(Undo { correction: "c".into() });
    let correction = Correction {
        kept_id: None,
        author: "a".into(),
        reason: "r".into(),
        sequence: 0,
        action: undo,
        recorded_at: None,
    };
    let event = Event {
        cluster: "lab".into(),
        source: Source::Operator,
        as_of: None,
        body: Body::Correction(Box::new(correction)),
    };
    // By sha256sum, of this on one line:
    // {"body":{"sledger.Correction":{"action":{"sledger.Undo":{"correction":"c"}},"author":"a",
    // "reason":"r","sequence":0}},"cluster":"lab","source":"OPERATOR"}
    assert_eq!(event.short_id(), "24fc2b465e");
}

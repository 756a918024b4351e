//! The Avro form of journal entries and events.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::writer::datum::GenericDatumWriter;
use serde_json::Value;

use crate::binary::Avro;
pub use crate::binary::Malformed;
use crate::{Content, Event, JournalEntry};

const FILES: [&str; 8] = [
    include_str!("../../../schemas/sledger.JournalEntry.avsc"),
    include_str!("../../../schemas/sledger.Event.avsc"),
    include_str!("../../../schemas/sledger.JobEvent.avsc"),
    include_str!("../../../schemas/sledger.StepEvent.avsc"),
    include_str!("../../../schemas/sledger.JobRef.avsc"),
    include_str!("../../../schemas/sledger.Execution.avsc"),
    include_str!("../../../schemas/sledger.SiteFact.avsc"),
    include_str!("../../../schemas/sledger.Correction.avsc"),
];

/// The schema of a journal entry in one piece, as a container file's header needs it.
pub static ENTRY_SCHEMA_JSON: LazyLock<String> =
    LazyLock::new(|| schema_json("sledger.JournalEntry"));

fn schema_json(name: &str) -> String {
    let mut definitions = HashMap::new();
    for file in FILES {
        let schema: Value = serde_json::from_str(file).expect("a schema file is JSON");
        definitions.insert(schema["name"].as_str().unwrap_or_default().to_owned(), schema);
    }
    let mut root = Value::from(name);
    define_at_first_use(&mut root, &mut definitions);
    root.to_string()
}

fn define_at_first_use(schema: &mut Value, definitions: &mut HashMap<String, Value>) {
    if let Some(definition) = schema.as_str().and_then(|name| definitions.remove(name)) {
        *schema = definition;
    }
    let inner: Vec<&mut Value> = match schema {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(keys) => keys.values_mut().collect(),
        _ => Vec::new(),
    };
    inner.into_iter().for_each(|schema| define_at_first_use(schema, definitions));
}

fn layout(schema_json: &str) -> Option<String> {
    Schema::parse_str(schema_json).ok().map(|schema| schema.canonical_form())
}

/// Whether entries that were written with `schema_json` are laid out as this version's are.
pub fn is_entry_schema(schema_json: &str) -> bool {
    schema_json == *ENTRY_SCHEMA_JSON || layout(schema_json) == layout(&ENTRY_SCHEMA_JSON)
}

pub fn encode(entry: &JournalEntry, out: &mut Vec<u8>) {
    entry.encode(out);
}

/// Reads the entry at the front of `bytes`, and moves `bytes` past it.
pub fn decode(bytes: &mut &[u8]) -> Result<JournalEntry, Malformed> {
    JournalEntry::decode(bytes)
}

#[derive(Debug, thiserror::Error)]
#[error("this is not a whole Avro file of sledger.Event or sledger.JournalEntry records: {0}")]
pub struct NotEvents(String);

/// The events in a container file, with any codec.
pub struct Container<R> {
    values: apache_avro::Reader<'static, R>,
    is_journal: bool,
}

fn not_events(error: impl ToString) -> NotEvents {
    const QUOTED_CHARS: usize = 300;
    NotEvents(error.to_string().chars().take(QUOTED_CHARS).collect())
}

impl<R: Read> Container<R> {
    pub fn open(bytes: R) -> Result<Self, NotEvents> {
        let values = apache_avro::Reader::new(bytes).map_err(not_events)?;
        let name = values.writer_schema().name().map(ToString::to_string).unwrap_or_default();
        let is_journal = name == "sledger.JournalEntry";
        if !is_journal && name != "sledger.Event" {
            return Err(not_events(format!("it holds {name:?}")));
        }
        // The library resolves a union by shape and not by name, and would read a step as a job.
        if layout(&schema_json(&name)) != Some(values.writer_schema().canonical_form()) {
            return Err(not_events("its schema is not this release's"));
        }
        Ok(Self { values, is_journal })
    }

    fn read(&self, value: apache_avro::types::Value) -> Result<Option<Event>, NotEvents> {
        let writer = GenericDatumWriter::builder(self.values.writer_schema()).build();
        let bytes =
            writer.and_then(|writer| writer.write_value_to_vec(value)).map_err(not_events)?;
        if !self.is_journal {
            return Event::decode(&mut &bytes[..]).map(Some).map_err(not_events);
        }
        Ok(match decode(&mut &bytes[..]).map_err(not_events)?.content {
            Content::Event(event) => Some(event),
            _ => None,
        })
    }
}

impl<R: Read> Iterator for Container<R> {
    type Item = Result<Event, NotEvents>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let value = self.values.next()?.map_err(not_events);
            if let Some(event) = value.and_then(|value| self.read(value)).transpose() {
                return Some(event);
            }
        }
    }
}

//! The Avro form of journal entries.

use std::collections::HashMap;
use std::io::BufRead;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_avro_fast::de::DeserializerState;
use serde_avro_fast::ser::SerializerConfig;
use serde_json::Value;

use crate::JournalEntry;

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
pub static ENTRY_SCHEMA_JSON: LazyLock<String> = LazyLock::new(|| {
    let mut definitions = HashMap::new();
    for file in FILES {
        let schema: Value = serde_json::from_str(file).expect("a schema file is JSON");
        definitions.insert(schema["name"].as_str().unwrap_or_default().to_owned(), schema);
    }
    let mut root = Value::from("sledger.JournalEntry");
    define_at_first_use(&mut root, &mut definitions);
    root.to_string()
});

static ENTRY_SCHEMA: LazyLock<serde_avro_fast::Schema> =
    LazyLock::new(|| ENTRY_SCHEMA_JSON.parse().expect("the schema files are valid"));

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

#[derive(Debug, thiserror::Error)]
pub enum AvroError {
    #[error("cannot encode an entry: {0}")]
    Encode(#[from] serde_avro_fast::ser::SerError),
    #[error("cannot decode an entry: {0}")]
    Decode(#[from] serde_avro_fast::de::DeError),
}

/// Whether entries that were written with `schema_json` are laid out as this version's are.
pub fn is_entry_schema(schema_json: &str) -> bool {
    schema_json == *ENTRY_SCHEMA_JSON
        || schema_json
            .parse::<serde_avro_fast::Schema>()
            .is_ok_and(|schema| schema.rabin_fingerprint() == ENTRY_SCHEMA.rabin_fingerprint())
}

/// Appends one entry to `out`, which must be thrown away on failure.
pub fn encode(entry: &JournalEntry, out: &mut Vec<u8>) -> Result<(), AvroError> {
    serde_avro_fast::to_datum(entry, out, &mut SerializerConfig::new(&ENTRY_SCHEMA))?;
    Ok(())
}

/// Reads the entry at the front of `bytes`, and moves `bytes` past it.
pub fn decode(bytes: &mut &[u8]) -> Result<JournalEntry, AvroError> {
    let mut state = DeserializerState::from_slice(bytes, &ENTRY_SCHEMA);
    let entry = JournalEntry::deserialize(state.deserializer())?;
    let left = state.into_reader().fill_buf().map_or(0, <[u8]>::len);
    *bytes = &bytes[bytes.len() - left..];
    Ok(entry)
}

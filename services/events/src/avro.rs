//! The Avro form of journal entries.

use std::collections::HashMap;
use std::sync::LazyLock;

use apache_avro::Schema;
use serde_json::Value;

use crate::JournalEntry;
use crate::binary::Avro;
pub use crate::binary::Malformed;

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

/// Whether entries that were written with `schema_json` are laid out as this version's are.
pub fn is_entry_schema(schema_json: &str) -> bool {
    let layout = |json| Schema::parse_str(json).ok().map(|schema| schema.canonical_form());
    schema_json == *ENTRY_SCHEMA_JSON || layout(schema_json) == layout(&ENTRY_SCHEMA_JSON)
}

pub fn encode(entry: &JournalEntry, out: &mut Vec<u8>) {
    entry.encode(out);
}

/// Reads the entry at the front of `bytes`, and moves `bytes` past it.
pub fn decode(bytes: &mut &[u8]) -> Result<JournalEntry, Malformed> {
    JournalEntry::decode(bytes)
}

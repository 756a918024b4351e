//! The Avro form of journal entries and events.

mod container;

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::LazyLock;

pub use container::{Container, NotEvents};
use serde_json::Value;

pub use crate::binary::{Avro, Malformed};
pub use crate::resolve::Incompatible;
use crate::resolve::Resolver;
use crate::{Event, JournalEntry};

const FILES: [&str; 19] = [
    include_str!("../../../../schemas/sledger.JournalEntry.avsc"),
    include_str!("../../../../schemas/sledger.Event.avsc"),
    include_str!("../../../../schemas/sledger.JobEvent.avsc"),
    include_str!("../../../../schemas/sledger.StepEvent.avsc"),
    include_str!("../../../../schemas/sledger.JobRef.avsc"),
    include_str!("../../../../schemas/sledger.Execution.avsc"),
    include_str!("../../../../schemas/sledger.SiteFact.avsc"),
    include_str!("../../../../schemas/sledger.Correction.avsc"),
    include_str!("../../../../schemas/sledger.Heartbeat.avsc"),
    include_str!("../../../../schemas/sledger.UsageListing.avsc"),
    include_str!("../../../../schemas/sledger.Closing.avsc"),
    include_str!("../../../../schemas/sledger.Proof.avsc"),
    include_str!("../../../../schemas/sledger.Runaway.avsc"),
    include_str!("../../../../schemas/sledger.SetAside.avsc"),
    include_str!("../../../../schemas/sledger.SetGrants.avsc"),
    include_str!("../../../../schemas/sledger.Notice.avsc"),
    include_str!("../../../../schemas/sledger.Delivery.avsc"),
    include_str!("../../../../schemas/sledger.LimitChanges.avsc"),
    include_str!("../../../../schemas/sledger.Erasure.avsc"),
];

/// The schema of a journal entry in one piece, as a container file's header needs it.
pub static ENTRY_SCHEMA_JSON: LazyLock<String> =
    LazyLock::new(|| schema_json("sledger.JournalEntry"));

pub static EVENT_SCHEMA_JSON: LazyLock<String> = LazyLock::new(|| schema_json("sledger.Event"));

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

/// Reads records that were written with some schema: this release's, an earlier one's, or any
/// other that resolves to ours.
pub struct Decoder<T> {
    /// `None` if they are laid out as ours are.
    resolver: Option<Resolver>,
    record: PhantomData<fn() -> T>,
}

impl Decoder<Event> {
    pub fn of_events(writer_json: &str) -> Result<Self, Incompatible> {
        Self::new(writer_json, &EVENT_SCHEMA_JSON)
    }
}

impl Decoder<JournalEntry> {
    pub fn of_entries(writer_json: &str) -> Result<Self, Incompatible> {
        Self::new(writer_json, &ENTRY_SCHEMA_JSON)
    }
}

impl<T: Avro> Decoder<T> {
    fn new(writer_json: &str, reader_json: &str) -> Result<Self, Incompatible> {
        let resolver =
            (writer_json != reader_json).then(|| Resolver::new(writer_json, reader_json));
        let resolver = resolver.transpose()?.filter(|resolver| !resolver.changes_nothing());
        Ok(Self { resolver, record: PhantomData })
    }

    pub fn is_current(&self) -> bool {
        self.resolver.is_none()
    }

    /// Reads the record at the front of `bytes`, and moves `bytes` past it.
    #[inline]
    pub fn decode(&self, bytes: &mut &[u8]) -> Result<T, Malformed> {
        match &self.resolver {
            None => T::decode(bytes),
            Some(resolver) => T::decode(&mut &resolver.rewrite(bytes)?[..]),
        }
    }
}

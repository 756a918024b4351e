//! The Avro form of journal entries and events.

use std::collections::HashMap;
use std::io::Read;
use std::marker::PhantomData;
use std::sync::LazyLock;

use serde_json::Value;

pub use crate::binary::{Avro, Malformed};
pub use crate::resolve::Incompatible;
use crate::resolve::Resolver;
use crate::{Content, Event, JournalEntry};

const FILES: [&str; 14] = [
    include_str!("../../../schemas/sledger.JournalEntry.avsc"),
    include_str!("../../../schemas/sledger.Event.avsc"),
    include_str!("../../../schemas/sledger.JobEvent.avsc"),
    include_str!("../../../schemas/sledger.StepEvent.avsc"),
    include_str!("../../../schemas/sledger.JobRef.avsc"),
    include_str!("../../../schemas/sledger.Execution.avsc"),
    include_str!("../../../schemas/sledger.SiteFact.avsc"),
    include_str!("../../../schemas/sledger.Correction.avsc"),
    include_str!("../../../schemas/sledger.Heartbeat.avsc"),
    include_str!("../../../schemas/sledger.UsageListing.avsc"),
    include_str!("../../../schemas/sledger.Closing.avsc"),
    include_str!("../../../schemas/sledger.Proof.avsc"),
    include_str!("../../../schemas/sledger.Runaway.avsc"),
    include_str!("../../../schemas/sledger.SetAside.avsc"),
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

#[derive(Debug, thiserror::Error)]
#[error("this is not a whole Avro file of sledger.Event or sledger.JournalEntry records: {0}")]
pub struct NotEvents(String);

/// The events in a container file, with any codec.
pub struct Container<R> {
    values: apache_avro::Reader<'static, R>,
    resolver: Resolver,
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
        let resolver = Resolver::new(&values.writer_schema().canonical_form(), &schema_json(&name));
        Ok(Self { values, resolver: resolver.map_err(not_events)?, is_journal })
    }

    fn read(&self, value: &apache_avro::types::Value) -> Result<Option<Event>, Malformed> {
        let bytes = self.resolver.encode(value)?;
        if !self.is_journal {
            return Event::decode(&mut &bytes[..]).map(Some);
        }
        Ok(match JournalEntry::decode(&mut &bytes[..])?.content {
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
            if let Some(event) =
                value.and_then(|value| self.read(&value).map_err(not_events)).transpose()
            {
                return Some(event);
            }
        }
    }
}

//! Reading the events of an Avro container file, from any producer.
//!
//! apache-avro's reader gives only its own slow values, so the blocks are taken apart here.

use std::io::{BufRead, BufReader, Read};

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::{Codec, Schema};

use super::Decoder;
use crate::{Event, JournalEntry, Roster, Rosters};

const MAGIC: [u8; 4] = *b"Obj\x01";

type SyncMarker = [u8; 16];

#[derive(Debug, thiserror::Error)]
#[error("this is not a whole Avro file of sledger.Event or sledger.JournalEntry records: {0}")]
pub struct NotEvents(String);

fn not_events(error: impl ToString) -> NotEvents {
    const QUOTED_CHARS: usize = 300;
    NotEvents(error.to_string().chars().take(QUOTED_CHARS).collect())
}

/// The events in a container file, with any codec. It ends after its first error.
pub struct Container<R> {
    input: BufReader<R>,
    codec: Codec,
    marker: SyncMarker,
    records: Records,
    /// The present block, decompressed.
    block: Vec<u8>,
    bytes_read: usize,
    records_left: u64,
    has_failed: bool,
    /// A journal's latest heartbeats. They are given when they lapse, or at the end of the file.
    rosters: Rosters,
}

enum Records {
    Events(Decoder<Event>),
    Entries(Decoder<JournalEntry>),
}

impl Records {
    fn of(schema_json: &str) -> Result<Self, NotEvents> {
        let schema = Schema::parse_str(schema_json).map_err(not_events)?;
        match schema.name().map(ToString::to_string).unwrap_or_default().as_str() {
            "sledger.Event" => Decoder::of_events(schema_json).map(Self::Events),
            "sledger.JournalEntry" => Decoder::of_entries(schema_json).map(Self::Entries),
            name => return Err(not_events(format!("it holds {name:?}"))),
        }
        .map_err(not_events)
    }
}

fn read_value(input: &mut impl Read, schema: &Schema) -> Result<Value, NotEvents> {
    let reader = GenericDatumReader::builder(schema).build();
    reader.and_then(|reader| reader.read_value(input)).map_err(not_events)
}

fn read_count(input: &mut impl Read) -> Result<u64, NotEvents> {
    match read_value(input, &Schema::Long)? {
        Value::Long(count @ 0..) => Ok(count.unsigned_abs()),
        _ => Err(not_events("a block has no valid count or size")),
    }
}

fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N], NotEvents> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map_err(not_events)?;
    Ok(bytes)
}

impl<R: Read> Container<R> {
    pub fn open(bytes: R) -> Result<Self, NotEvents> {
        let mut input = BufReader::new(bytes);
        if read_array(&mut input)? != MAGIC {
            return Err(not_events("it does not begin as one"));
        }
        let Value::Map(header) = read_value(&mut input, &Schema::map(Schema::Bytes).build())?
        else {
            return Err(not_events("it has no header"));
        };
        let text = |key| match header.get(key) {
            Some(Value::Bytes(bytes)) => Some(String::from_utf8_lossy(bytes)),
            _ => None,
        };
        let codec = text("avro.codec").unwrap_or("null".into());
        Ok(Self {
            codec: codec.parse().map_err(|_| not_events(format!("its codec is {codec:?}")))?,
            marker: read_array(&mut input)?,
            records: Records::of(&text("avro.schema").unwrap_or_default())?,
            input,
            block: Vec::new(),
            bytes_read: 0,
            records_left: 0,
            has_failed: false,
            rosters: Rosters::default(),
        })
    }

    /// Reads the next block. Returns false at the end of the file.
    fn read_block(&mut self) -> Result<bool, NotEvents> {
        if self.bytes_read < self.block.len() {
            return Err(not_events("a block holds more than it says"));
        }
        if self.input.fill_buf().map_err(not_events)?.is_empty() {
            return Ok(false);
        }
        (self.records_left, self.bytes_read) = (read_count(&mut self.input)?, 0);
        let size = read_count(&mut self.input)?;
        self.block.clear();
        self.input.by_ref().take(size).read_to_end(&mut self.block).map_err(not_events)?;
        if read_array(&mut self.input)? != self.marker {
            return Err(not_events("a block does not end with the file's marker"));
        }
        self.codec.decompress(&mut self.block).map_err(not_events)?;
        Ok(true)
    }

    fn read_event(&mut self) -> Result<Option<Event>, NotEvents> {
        loop {
            while self.records_left == 0 {
                if !self.read_block()? {
                    return Ok(self.rosters.pop().map(Roster::into_event));
                }
            }
            let mut rest = &self.block[self.bytes_read..];
            let event = match &self.records {
                Records::Events(decoder) => decoder.decode(&mut rest).map(Some),
                Records::Entries(decoder) => decoder
                    .decode(&mut rest)
                    .map(|entry| self.rosters.event_in(entry).map(|(event, _)| event)),
            };
            self.bytes_read = self.block.len() - rest.len();
            self.records_left -= 1;
            if let Some(event) = event.map_err(not_events)? {
                return Ok(Some(event));
            }
        }
    }
}

impl<R: Read> Iterator for Container<R> {
    type Item = Result<Event, NotEvents>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let event = self.read_event();
        self.has_failed = event.is_err();
        event.transpose()
    }
}

//! The header of an Avro container file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{AvroResult, Schema};
use sha2::{Digest, Sha256};
use sledger_events::JournalEntry;
use sledger_events::avro::{Decoder, ENTRY_SCHEMA_JSON};

use crate::{Result, damaged, io_error};

/// Random bytes that end the header and each block of one file.
pub(crate) type SyncMarker = [u8; 16];

const MAGIC: &[u8; 4] = b"Obj\x01";
const CODEC: &str = "zstandard";
/// The schema has a checksum, since a corrupted one could pass for another release's, and silently
/// lose a field.
const DIGEST_KEY: &str = "sledger.schema.sha256";

fn digest(schema: &str) -> String {
    format!("{:x}", Sha256::digest(schema))
}

fn metadata_schema() -> Schema {
    Schema::map(Schema::Bytes).build()
}

pub(crate) fn encode(marker: &SyncMarker) -> Vec<u8> {
    let schema = ENTRY_SCHEMA_JSON.as_str();
    let metadata = [("avro.schema", schema), ("avro.codec", CODEC), (DIGEST_KEY, &digest(schema))]
        .map(|(key, value)| (key.to_owned(), Value::Bytes(value.into())));
    let metadata = GenericDatumWriter::builder(&metadata_schema())
        .build()
        .and_then(|writer| writer.write_value_to_vec(Value::Map(metadata.into())))
        .expect("a map of bytes can be encoded");
    [MAGIC.as_slice(), &metadata, marker].concat()
}

/// Checks a file's header. Gives its marker, its decoder, and the offset of its first block.
pub(crate) fn read(file: &File, path: &Path) -> Result<(SyncMarker, Decoder<JournalEntry>, u64)> {
    let mut input = BufReader::new(file);
    let (mut magic, mut marker) = ([0; 4], SyncMarker::default());
    input.read_exact(&mut magic).map_err(|error| damaged(path, 0, error))?;
    let metadata = read_metadata(&mut input).map_err(|error| damaged(path, 0, error))?;
    input.read_exact(&mut marker).map_err(|error| damaged(path, 0, error))?;
    let text = |key| match metadata.get(key) {
        Some(Value::Bytes(bytes)) => str::from_utf8(bytes).unwrap_or_default(),
        _ => "",
    };
    if &magic != MAGIC || text("avro.codec") != CODEC {
        return Err(damaged(path, 0, "the header is not that of a journal file"));
    }
    if text(DIGEST_KEY) != digest(text("avro.schema")) {
        return Err(damaged(path, 0, "the header's schema fails its checksum"));
    }
    let decoder = Decoder::of_entries(text("avro.schema")).map_err(|error| {
        damaged(path, 0, format!("{error}. If a newer sledger wrote this file, it is not damaged: open it with that version"))
    })?;
    Ok((marker, decoder, input.stream_position().map_err(io_error(path))?))
}

fn read_metadata(input: &mut impl Read) -> AvroResult<HashMap<String, Value>> {
    match GenericDatumReader::builder(&metadata_schema()).build()?.read_value(input)? {
        Value::Map(metadata) => Ok(metadata),
        _ => Ok(HashMap::new()),
    }
}

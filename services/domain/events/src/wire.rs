//! One event as one message: Avro's single-object encoding.

use std::collections::HashMap;
use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::rabin::Rabin;

use crate::Event;
use crate::avro::{Avro, Decoder, Malformed};

/// Every schema of an event that a release has written, oldest first. The last is the present one.
pub const RELEASED_SCHEMAS: [&str; 5] = [
    include_str!("../../../../schemas/released/sledger.Event.1.avsc"),
    include_str!("../../../../schemas/released/sledger.Event.2.avsc"),
    include_str!("../../../../schemas/released/sledger.Event.3.avsc"),
    include_str!("../../../../schemas/released/sledger.Event.4.avsc"),
    include_str!("../../../../schemas/released/sledger.Event.5.avsc"),
];

pub const MARKER: [u8; 2] = [0xc3, 0x01];

type Fingerprint = [u8; 8];

fn fingerprint(schema_json: &str) -> Fingerprint {
    let schema = Schema::parse_str(schema_json).expect("a released schema is valid");
    schema.fingerprint::<Rabin>().bytes.try_into().expect("a Rabin fingerprint has 64 bits")
}

static CURRENT: LazyLock<Fingerprint> =
    LazyLock::new(|| fingerprint(RELEASED_SCHEMAS[RELEASED_SCHEMAS.len() - 1]));

static DECODERS: LazyLock<HashMap<Fingerprint, Decoder<Event>>> = LazyLock::new(|| {
    let decoder = |json| Decoder::of_events(json).expect("a released schema stays readable");
    RELEASED_SCHEMAS.into_iter().map(|json| (fingerprint(json), decoder(json))).collect()
});

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error(
        "no schema that this sledger knows has the fingerprint {0:016x}. If a newer agent wrote it, upgrade the server"
    )]
    UnknownSchema(u64),
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

pub fn encode(event: &Event, out: &mut Vec<u8>) {
    out.extend(MARKER);
    out.extend(*CURRENT);
    event.encode(out);
}

/// Reads the message at the front of `bytes`, and moves `bytes` past it.
pub fn decode(bytes: &mut &[u8]) -> Result<Event, WireError> {
    let (fingerprint, datum) =
        bytes.strip_prefix(&MARKER).and_then(<[u8]>::split_first_chunk).ok_or(Malformed)?;
    let unknown = WireError::UnknownSchema(u64::from_le_bytes(*fingerprint));
    *bytes = datum;
    Ok(DECODERS.get(fingerprint).ok_or(unknown)?.decode(bytes)?)
}

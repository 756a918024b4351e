//! Bounding the prepared statements and portals that a session has the server keep.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use pgwire::messages::extendedquery::{TARGET_TYPE_BYTE_PORTAL, TARGET_TYPE_BYTE_STATEMENT};
use pgwire::messages::{Message, PgWireFrontendMessage};

const MOST_BYTES: usize = 64 << 20;
/// What keeping one costs beside its text.
const OVERHEAD_BYTES: usize = 1 << 10;

#[derive(Default)]
pub struct Kept {
    sizes: HashMap<(u8, Option<String>), usize>,
    bytes: usize,
}

impl Kept {
    pub fn note(&mut self, message: &PgWireFrontendMessage) -> Result<()> {
        let (key, size) = match message {
            PgWireFrontendMessage::Parse(it) => {
                ((TARGET_TYPE_BYTE_STATEMENT, it.name.clone()), Some(it.message_length()))
            }
            PgWireFrontendMessage::Bind(it) => {
                // A portal keeps its statement, even once that is closed.
                let statement =
                    self.sizes.get(&(TARGET_TYPE_BYTE_STATEMENT, it.statement_name.clone()));
                (
                    (TARGET_TYPE_BYTE_PORTAL, it.portal_name.clone()),
                    Some(it.message_length() + statement.unwrap_or(&0)),
                )
            }
            PgWireFrontendMessage::Close(it) => ((it.target_type, it.name.clone()), None),
            _ => return Ok(()),
        };
        self.bytes -= self.sizes.remove(&key).unwrap_or(0);
        if let Some(size) = size.map(|size| size + OVERHEAD_BYTES) {
            self.sizes.insert(key, size);
            self.bytes += size;
        }
        ensure!(
            self.bytes <= MOST_BYTES,
            "a session has room for 64 MiB of prepared statements. Connect again, and close those that you are done with"
        );
        Ok(())
    }
}

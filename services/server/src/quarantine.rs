//! Taking messages out of quarantine.

use anyhow::Result;
use sledger_events::Content;
use sledger_kafka::Refusal;
use sledger_ledger::{Additions, Writer};
use sledger_slurm::time::UnixSeconds;

use crate::Server;

const MESSAGES_AT_ONCE: usize = 256;

#[derive(Default)]
pub struct Sifted {
    pub taken: u64,
    pub still_held: u64,
}

impl Server {
    /// Decodes quarantined messages again, with this version and its configuration.
    pub fn retry(&self, topic: Option<&str>, now: UnixSeconds) -> Result<Sifted> {
        let (mut writer, mut sifted) = (self.live.write(now), Sifted::default());
        let mut retry = |places: &[_]| {
            let mut additions = Additions::default();
            for (place, mut message) in writer.quarantined(places)? {
                match self.decoder.decode(&message.topic, &message.payload, self.now()) {
                    Ok(events) => {
                        sifted.taken += 1;
                        additions.events.extend(events);
                    }
                    Err(Refusal::Bad(reason)) => {
                        sifted.still_held += 1;
                        if reason == message.reason {
                            continue;
                        }
                        message.reason = reason;
                        additions.notes.push(Content::Quarantined(message));
                    }
                    Err(Refusal::Outage(error)) => return Err(error.into()),
                }
                additions.notes.push(Content::Released(place));
            }
            writer
                .add(None, self.without_dropped_fields(additions))
                .map(drop)
                .map_err(anyhow::Error::from)
        };
        let places = self.live.read()?.store().quarantined(topic)?;
        let outcome = places.chunks(MESSAGES_AT_ONCE).try_for_each(&mut retry);
        writer.close()?;
        outcome.map(|()| sifted)
    }
}

/// Gives up on quarantined messages, and says how many. They stay in the journal.
pub fn discard(writer: &mut Writer, topic: Option<&str>) -> Result<u64> {
    let notes: Vec<Content> =
        writer.store().quarantined(topic)?.into_iter().map(Content::Released).collect();
    let count = notes.len() as u64;
    writer.add(None, Additions { events: Vec::new(), notes })?;
    Ok(count)
}

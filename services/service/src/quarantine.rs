//! The messages from Kafka that could not be taken.

use anyhow::Result;
use sledger_api::requests::{DiscardQuarantine, ListQuarantine, Retried, RetryQuarantine};
use sledger_api::{Rows, ServerFeature};
use sledger_events::{Additions, Content};

use crate::call::Call;

const MESSAGES_AT_ONCE: usize = 256;

pub fn list(request: &ListQuarantine, call: &Call<'_>) -> Result<Rows> {
    let table = call.read()?.query().quarantine_table(request.topic.as_deref())?;
    call.send_table(table)
}

pub fn retry(request: &RetryQuarantine, call: &Call<'_>) -> Result<Retried> {
    let server = call.server_for(ServerFeature::Kafka)?;
    let (mut writer, mut retried) = (call.write()?, Retried::default());
    let places = call.read()?.query().quarantined(request.topic.as_deref())?;
    let outcome = places.chunks(MESSAGES_AT_ONCE).try_for_each(|places| {
        let mut additions = Additions::default();
        for (place, mut message) in writer.quarantined(places)? {
            match server.decode(&message)? {
                Ok(events) => {
                    retried.taken += 1;
                    additions.events.extend(events);
                }
                Err(reason) => {
                    retried.still_held += 1;
                    if reason == message.reason {
                        continue;
                    }
                    message.reason = reason;
                    additions.notes.push(Content::Quarantined(message));
                }
            }
            additions.notes.push(Content::Released(place));
        }
        writer.add(None, server.without_dropped_fields(additions))?;
        anyhow::Ok(())
    });
    // What was taken before a failure is kept, and must show.
    writer.close()?;
    outcome.map(|()| retried)
}

pub fn discard(request: &DiscardQuarantine, call: &Call<'_>) -> Result<u64> {
    let mut writer = call.write()?;
    let places = writer.query().quarantined(request.topic.as_deref())?;
    let count = places.len() as u64;
    writer.add(
        None,
        Additions {
            events: Vec::new(),
            notes: places.into_iter().map(Content::Released).collect(),
        },
    )?;
    writer.close()?;
    Ok(count)
}

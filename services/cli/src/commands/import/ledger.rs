//! Importing another ledger, whose decisions must mean here what they meant there.

use std::path::Path;

use anyhow::Result;
use sledger_events::{Body, Event, setting};
use sledger_server::Intake;
use sledger_sources::{Batch, Input, SourceError, stated_setting};

use crate::terminal;

pub fn open(dir: &Path) -> Result<Input> {
    let mut next = sledger_server::open_to_read(dir, terminal::show_progress)?.into_events()?;
    Ok(Input::stream("ledger", move || {
        let events = next().map_err(|error| SourceError::Other(error.into()))?;
        Ok(events.map(|events| Batch { events, ..Batch::default() }))
    })?)
}

/// A cluster may have the zone of its first import, which no event says. Its months must not move
/// to `own_zone`, unless this ledger has it already.
pub fn zones(dir: &Path, own_zone: &str, known_clusters: &[String]) -> Result<Vec<Event>> {
    let clusters =
        sledger_server::open_to_read(dir, terminal::show_progress)?.store().clusters()?;
    let moved = clusters
        .into_iter()
        .filter(|it| it.timezone != own_zone && !known_clusters.contains(&it.name));
    Ok(moved
        .map(|it| Event {
            cluster: it.name.into(),
            ..stated_setting(setting::HOST_TIME_ZONE, it.timezone, 0)
        })
        .collect())
}

/// So that a source which has closed a month otherwise is refused before any of it is taken.
pub fn check_closings(input: Input, intake: &mut Intake) -> Result<()> {
    for batch in input {
        let mut events = batch?.events;
        events.retain(|event| matches!(event.body, Body::Closing(_)));
        if !events.is_empty() {
            intake.check_closings(events)?;
        }
    }
    Ok(())
}

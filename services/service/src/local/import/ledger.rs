//! Importing another ledger, whose decisions must mean here what they meant there.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use sledger_api::intake::Intake;
use sledger_events::{Body, Event, Progress, setting};
use sledger_sources::{Batch, Input, SourceError, stated_setting};

use crate::call::Call;

/// Its progress note says which ledger it is, and has a digest of what that has retracted. A later
/// import tells by those which earlier ones are outdated.
pub fn open(dir: &Path, call: &Call<'_>) -> Result<Input> {
    let ledger = call.open(dir)?;
    let retracted = ledger.corrections()?.retracted_imports();
    let mut copy = Some(Progress {
        of: format!("ledger {}", ledger.id()),
        position: crc32fast::hash(retracted.iter().join(",").as_bytes()).into(),
    });
    let mut next = ledger.into_events()?;
    Ok(Input::stream("ledger", move || {
        let events = next().map_err(|error| SourceError::Other(error.into()))?;
        Ok(events.map(|events| Batch { events, progress: copy.take(), ..Batch::default() }))
    })?)
}

/// A cluster may have the zone of its first import, which no event says. Its months must not move
/// to `own_zone`, unless this ledger has it already.
pub fn zones(
    dir: &Path,
    own_zone: &str,
    known_clusters: &[String],
    call: &Call<'_>,
) -> Result<Vec<Event>> {
    let clusters = call.open(dir)?.query().clusters()?;
    let moved = clusters
        .into_iter()
        .filter(|it| it.timezone != own_zone && !known_clusters.contains(&it.name.to_string()));
    Ok(moved
        .map(|it| Event {
            cluster: it.name.as_str().into(),
            ..stated_setting(setting::HOST_TIME_ZONE, it.timezone, 0)
        })
        .collect())
}

pub fn check_closings(input: Input, intake: &mut Intake<'_>) -> Result<()> {
    for batch in input {
        let mut events = batch?.events;
        events.retain(|event| matches!(event.body, Body::Closing(_)));
        if !events.is_empty() {
            intake.check_closings(events)?;
        }
    }
    Ok(())
}

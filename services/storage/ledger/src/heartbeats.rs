//! Journaling each heartbeat as its difference from the one before.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sledger_events::{Body, Content, Event, JournalEntry, Rosters};
use sledger_journal::Position;
use sledger_store::Store;

use crate::Result;

/// Rewrites the heartbeats among `entries`, which are about to be appended to the journal file that
/// begins at `file_start`. Each source's first in a file stays whole, so that a file can be read by
/// itself.
pub fn shorten(entries: &mut Vec<JournalEntry>, store: &Store, file_start: Position) -> Result<()> {
    if entries.iter().all(|entry| entry.content.heartbeat().is_none()) {
        return Ok(());
    }
    join_parts(entries);
    let in_file =
        |all: &mut Rosters| all.iter().filter(|it| it.block >= file_start).cloned().collect();
    let mut rosters: Rosters = store.with_rosters(in_file)?;
    for entry in entries {
        if let Content::Event(Event {
            cluster,
            source,
            as_of: Some(as_of),
            body: Body::Heartbeat(beat),
        }) = &entry.content
            && let Some(last) = rosters.get(cluster, *source)
        {
            let listed: BTreeSet<u32> = beat.job_ids.iter().copied().collect();
            entry.content = Content::HeartbeatChange(last.change_to(&listed, *as_of));
        }
        rosters.follow(entry, file_start);
    }
    Ok(())
}

/// A long list comes as several heartbeats with one time. Each would seem to stop the jobs of the
/// last.
fn join_parts(entries: &mut Vec<JournalEntry>) {
    let mut first_parts = HashMap::default();
    for mut entry in std::mem::take(entries) {
        let key = entry
            .content
            .heartbeat()
            .map(|(cluster, source, as_of)| (cluster.clone(), source, as_of));
        let first = key.map(|key| *first_parts.entry(key).or_insert(entries.len()));
        match first.and_then(|at| entries.get_mut(at)).and_then(job_ids).zip(job_ids(&mut entry)) {
            Some((whole, part)) => whole.append(part),
            None => entries.push(entry),
        }
    }
}

fn job_ids(entry: &mut JournalEntry) -> Option<&mut Vec<u32>> {
    match &mut entry.content {
        Content::Event(Event { body: Body::Heartbeat(beat), .. }) => Some(&mut beat.job_ids),
        _ => None,
    }
}

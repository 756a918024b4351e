//! What arrives without an import: heartbeats, Kafka's offsets, and quarantined messages.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{
    Body, Closing, Content, Event, Extent, Gap, JobKey, JournalEntry, Offset, Quarantined,
};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::drift::Listing;
use crate::index::extent_columns;
use crate::sql::{KeySet, list, params, statement};
use crate::{Result, Store};

pub(crate) const SQL: &str = include_str!("../../../queries/store/streams.sql");

#[derive(Default)]
pub(crate) struct StreamRows<'a> {
    /// The latest time and block, by cluster, job and import.
    heartbeats: HashMap<(&'a str, JobKey, Option<u32>), (UnixSeconds, u64)>,
    listings: Vec<Listing<'a>>,
    closings: Vec<(&'a str, UnixSeconds, &'a Closing)>,
    offsets: BTreeMap<(&'a str, u32), (&'a Offset, UnixSeconds, u64)>,
    gaps: Vec<(&'a Gap, UnixSeconds)>,
    quarantined: Vec<(&'a Quarantined, UnixSeconds, Extent)>,
    released: Vec<Extent>,
}

impl<'a> StreamRows<'a> {
    pub fn add(&mut self, extent: Extent, entry: &'a JournalEntry) {
        let at = entry.received_at;
        match &entry.content {
            Content::Event(event @ Event { as_of: Some(seen_at), .. }) => match &event.body {
                Body::Heartbeat(beat) => {
                    for key in beat.job_ids.iter().copied().map(JobKey::raw).chain([JobKey::SITE]) {
                        let latest =
                            self.heartbeats.entry((&event.cluster, key, entry.import_number));
                        let latest = latest.or_default();
                        *latest = (*seen_at, extent.block).max(*latest);
                    }
                }
                Body::Usage(listing) => self.listings.push(Listing {
                    cluster: &event.cluster,
                    seen_at: *seen_at,
                    import_number: entry.import_number,
                    block: extent.block,
                    rows: &listing.rows,
                }),
                Body::Closing(closing) => self.closings.push((&event.cluster, *seen_at, closing)),
                _ => {}
            },
            Content::Offset(offset) => {
                self.offsets.insert((&offset.topic, offset.partition), (offset, at, extent.block));
            }
            Content::Gap(gap) => self.gaps.push((gap, at)),
            Content::Quarantined(message) => self.quarantined.push((message, at, extent)),
            Content::Released(place) => self.released.push(*place),
            _ => {}
        }
    }
}

impl Store {
    pub(crate) fn add_stream_rows(&self, rows: &StreamRows<'_>) -> Result<()> {
        if !rows.heartbeats.is_empty() {
            let beats = rows.heartbeats.iter().sorted().collect_vec();
            let beats = Columns::of(&beats)
                .text("cluster", |((cluster, ..), _)| *cluster)
                .ulong("key", |((_, key, _), _)| key.0)
                .uint("import_number", |((.., number), _)| *number)
                .int("seen_at", |(_, (seen_at, _))| *seen_at)
                .ulong("block", |(_, (_, block))| *block);
            self.append("heartbeats", &beats.finish())?;
            self.execute(statement(SQL, "drop_old_heartbeats"), &[])?;
        }
        self.add_listings(&rows.listings)?;
        for &(cluster, closed_at, closing) in &rows.closings {
            self.add_closing(cluster, closed_at, closing)?;
        }
        if !rows.offsets.is_empty() {
            let offsets = rows.offsets.values().collect_vec();
            let offsets = Columns::of(&offsets)
                .text("topic", |(offset, ..)| offset.topic.as_str())
                .uint("partition", |(offset, ..)| offset.partition)
                .text("topic_id", |(offset, ..)| offset.topic_id.as_str())
                .text("clusters", |(offset, ..)| offset.clusters.as_str())
                .int("next", |(offset, ..)| offset.next)
                .int("leader_epoch", |(offset, ..)| offset.leader_epoch)
                .int("received_at", |(_, at, _)| *at)
                .ulong("block", |(.., block)| *block);
            self.append("offsets", &offsets.finish())?;
            self.execute(statement(SQL, "drop_old_offsets"), &[])?;
        }
        let gaps = Columns::of(&rows.gaps)
            .text("topic", |(gap, _)| gap.topic.as_str())
            .text("clusters", |(gap, _)| gap.clusters.as_str())
            .text("message", |(gap, _)| gap.message.as_str())
            .int("received_at", |(_, at)| *at);
        self.append("gaps", &gaps.finish())?;
        let quarantined = Columns::of(&rows.quarantined)
            .text("topic", |(message, ..)| message.topic.as_str())
            .uint("partition", |(message, ..)| message.partition)
            .int("offset", |(message, ..)| message.offset)
            .text("reason", |(message, ..)| message.reason.as_str())
            .int("received_at", |(_, at, _)| *at);
        self.append("quarantine", &extent_columns(quarantined, |row| row.2).finish())?;
        if !rows.released.is_empty() {
            let places = rows.released.iter().map(|at| format!("{}:{}", at.block, at.start));
            self.execute(statement(SQL, "release"), &params!["places" => list(places)])?;
        }
        Ok(())
    }

    /// When each of some jobs was last listed as running.
    pub fn heartbeats(
        &self,
        cluster: &str,
        keys: &[JobKey],
        retracted: &BTreeSet<u32>,
    ) -> Result<HashMap<JobKey, UnixSeconds>> {
        let (keys, retracted) = (KeySet::new(self, cluster, keys)?, list(retracted));
        let params = [&keys.params()[..], &params!["retracted" => retracted]].concat();
        let rows = self.rows(statement(SQL, "heartbeats"), &params)?;
        Ok(rows.into_iter().map(|(key, seen_at)| (JobKey(key), seen_at)).collect())
    }

    pub fn offsets(&self) -> Result<Vec<Offset>> {
        self.map_rows(statement(SQL, "offsets"), &[], |row| {
            let (topic, partition, topic_id, clusters, next, leader_epoch) = row.try_into()?;
            Ok(Offset { topic, partition, topic_id, clusters, next, leader_epoch })
        })
    }

    pub fn gap_messages(&self) -> Result<Vec<String>> {
        self.map_rows(statement(SQL, "gap_messages"), &[], |row| row.get(0))
    }

    /// Up to when each cluster has been collected.
    pub fn cursors(&self) -> Result<BTreeMap<String, UnixSeconds>> {
        Ok(self.rows(statement(SQL, "cursors"), &[])?.into_iter().collect())
    }

    /// Where the quarantined messages lie, of one topic or of all.
    pub fn quarantined(&self, topic: Option<&str>) -> Result<Vec<Extent>> {
        self.map_rows(statement(SQL, "quarantined"), &params!["topic" => topic], |row| {
            Ok(Extent { block: row.get(0)?, start: row.get(1)?, end: row.get(2)? })
        })
    }
}

//! Journal entries that are not indexed by job: heartbeats, proofs, sshare listings, closings,
//! budgets' notices and limits, erasures, Kafka's offsets and quarantined messages.

use std::collections::BTreeMap;

use itertools::Itertools;
use sledger_events::{
    Body, Closing, Content, Erasure, Event, Extent, Gap, JournalEntry, Offset, Quarantined,
};
use sledger_normalizer::NameMap;
use sledger_slurm::time::UnixSeconds;

use crate::budgets::BudgetRows;
use crate::columns::Columns;
use crate::drift::Listing;
use crate::index::extent_columns;
use crate::proofs::ProofRows;
use crate::sql::{list, params, statement};
use crate::{Result, Store};

pub(crate) const SQL: &str = include_str!("../../../../queries/store/streams.sql");

#[derive(Default)]
pub(crate) struct StreamRows<'a> {
    heartbeats: Vec<(&'a JournalEntry, u64)>,
    proofs: ProofRows<'a>,
    listings: Vec<Listing<'a>>,
    budgets: BudgetRows<'a>,
    pub closings: Vec<(&'a str, UnixSeconds, &'a Closing)>,
    offsets: BTreeMap<(&'a str, u32), (&'a Offset, UnixSeconds, u64)>,
    gaps: Vec<(&'a Gap, UnixSeconds)>,
    quarantined: Vec<(&'a Quarantined, UnixSeconds, Extent)>,
    released: Vec<Extent>,
    erasures: Vec<(&'a Erasure, UnixSeconds, Extent)>,
}

impl<'a> StreamRows<'a> {
    pub fn add(&mut self, extent: Extent, entry: &'a JournalEntry, renames: &'a NameMap) {
        let at = entry.received_at;
        match &entry.content {
            content if content.heartbeat().is_some() => self.heartbeats.push((entry, extent.block)),
            Content::Event(event @ Event { as_of: Some(seen_at), .. }) => match &event.body {
                Body::Proof(_) | Body::SetAside(_) => self.proofs.add(
                    (renames.of(&event.cluster), event),
                    entry.import_number,
                    extent.block,
                ),
                Body::Usage(listing) => self.listings.push(Listing {
                    cluster: renames.of(&event.cluster),
                    seen_at: *seen_at,
                    import_number: entry.import_number,
                    block: extent.block,
                    rows: &listing.rows,
                }),
                Body::Closing(closing) => self.closings.push((&event.cluster, *seen_at, closing)),
                Body::Erasure(erasure) => self.erasures.push((erasure, *seen_at, extent)),
                _ => self.budgets.add(event, *seen_at, renames),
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
        self.add_heartbeats(&rows.heartbeats)?;
        self.add_proofs(&rows.proofs)?;
        self.add_listings(&rows.listings)?;
        self.add_budget_rows(&rows.budgets)?;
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
        let erasures = Columns::of(&rows.erasures)
            .int("erased_at", |(_, at, _)| *at)
            .text("author", |(erasure, ..)| erasure.author.as_str())
            .text("reason", |(erasure, ..)| erasure.reason.as_str())
            .int("users", |(erasure, ..)| erasure.people.len() as i64)
            .int("text_before", |(erasure, ..)| erasure.text_before);
        self.append("erasures", &extent_columns(erasures, |row| row.2).finish())?;
        if !rows.released.is_empty() {
            let places = rows.released.iter().map(|at| format!("{}:{}", at.block, at.start));
            self.execute(statement(SQL, "release"), &params!["places" => list(places)])?;
        }
        Ok(())
    }

    pub fn offsets(&self) -> Result<Vec<Offset>> {
        self.map_rows(statement(SQL, "offsets"), &[], |row| {
            let (topic, partition, topic_id, clusters, next, leader_epoch) = row.try_into()?;
            Ok(Offset { topic, partition, topic_id, clusters, next, leader_epoch })
        })
    }

    /// Where they lie in the journal.
    pub fn erasures(&self) -> Result<Vec<Extent>> {
        self.extents(statement(SQL, "erasures"), &[])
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
        self.extents(statement(SQL, "quarantined"), &params!["topic" => topic])
    }
}

//! When each job was last listed as running.
//!
//! The jobs in each source's latest heartbeat are kept as one list. A job gets a row of its own
//! only when it is no longer listed.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_events::avro::Avro;
use sledger_events::{Body, Event, Heartbeat, JobKey, JournalEntry, Roster, Rosters, Source};
use sledger_events::{id_steps, ids_from_steps};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sql::{KeySet, list, params, statement};
use crate::{Result, Store, StoreError};

const SQL: &str = include_str!("../../../../queries/store/heartbeats.sql");

/// A heartbeat that lists a job.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LastListed {
    pub job_id: u32,
    pub is_from_controller: bool,
    pub seen_at: UnixSeconds,
}

impl LastListed {
    /// Keeps the latest of each job and source.
    pub fn keep_latest(listings: &mut Vec<Self>) {
        listings.sort_unstable_by(|a, b| b.cmp(a));
        listings.dedup_by_key(|listed| (listed.job_id, listed.is_from_controller));
    }

    /// The heartbeat, reduced to this one job.
    pub fn event(&self, cluster: &str) -> Event {
        Event {
            cluster: cluster.into(),
            source: if self.is_from_controller { Source::Controller } else { Source::Sacct },
            as_of: Some(self.seen_at),
            body: Body::Heartbeat(Heartbeat { job_ids: vec![self.job_id] }),
        }
    }
}

impl Store {
    /// Lets `read` see the latest heartbeats that the index has.
    pub fn with_rosters<T>(&self, read: impl FnOnce(&mut Rosters) -> T) -> Result<T> {
        let mut rosters = self.rosters.take().map_or_else(|| self.read_rosters(), Ok)?;
        let outcome = read(&mut rosters);
        self.rosters.replace(Some(rosters));
        Ok(outcome)
    }

    fn read_rosters(&self) -> Result<Rosters> {
        type Row = (String, Vec<u8>, Option<u32>, UnixSeconds, u64, Vec<u8>);
        let rows: Vec<Row> = self.rows(statement(SQL, "rosters"), &[])?;
        let rosters =
            rows.into_iter().map(|(cluster, source, import_number, seen_at, block, steps)| {
                let source = Avro::decode(&mut &source[..]).map_err(StoreError::damaged)?;
                let steps: Vec<u32> = Avro::decode(&mut &steps[..]).map_err(StoreError::damaged)?;
                let job_ids = ids_from_steps(&steps).collect();
                Ok(Roster {
                    cluster: cluster.into(),
                    source,
                    import_number,
                    seen_at,
                    block,
                    job_ids,
                })
            });
        rosters.collect()
    }

    /// `heartbeats` are in the journal's order, each with its block.
    pub(crate) fn add_heartbeats(&self, heartbeats: &[(&JournalEntry, u64)]) -> Result<()> {
        let clusters =
            heartbeats.iter().filter_map(|(entry, _)| Some(entry.content.heartbeat()?.0));
        let clusters: BTreeSet<_> = clusters.collect();
        if clusters.is_empty() {
            return Ok(());
        }
        let renames = self.cluster_renames()?;
        let (lapsed, heads) = self.with_rosters(|rosters| {
            let lapsed =
                heartbeats.iter().filter_map(|(entry, block)| rosters.follow(entry, *block));
            let lapsed = lapsed.collect_vec();
            let changed = rosters.iter().filter(|roster| clusters.contains(&roster.cluster));
            (lapsed, changed.cloned().collect_vec())
        })?;

        let listings =
            lapsed.iter().flat_map(|it| it.roster.job_ids.iter().map(|id| (id, &it.roster)));
        let listings = listings.collect_vec();
        let listings = Columns::of(&listings)
            .text("cluster", |(_, roster)| renames.of(&roster.cluster))
            .uint("job_id", |(id, _)| **id)
            .uint("import_number", |(_, roster)| roster.import_number)
            .flag("is_from_controller", |(_, roster)| roster.source == Source::Controller)
            .int("seen_at", |(_, roster)| roster.seen_at)
            .ulong("block", |(_, roster)| roster.block);
        self.append("last_listings", &listings.finish())?;

        let ended = lapsed.iter().filter(|it| it.is_whole).map(|it| (&it.roster, None));
        let heads = heads.iter().map(|roster| (roster, Some(id_steps(&roster.job_ids).encoded())));
        let rows = ended.chain(heads).map(|(roster, ids)| (roster, roster.source.encoded(), ids));
        let rows = rows.collect_vec();
        let rows = Columns::of(&rows)
            .text("cluster", |(roster, ..)| renames.of(&roster.cluster))
            .text("recorded_cluster", |(roster, ..)| roster.cluster.as_str())
            .bytes("source", |(_, source, _)| &source[..])
            .uint("import_number", |(roster, ..)| roster.import_number)
            .int("seen_at", |(roster, ..)| roster.seen_at)
            .ulong("block", |(roster, ..)| roster.block)
            .bytes("job_id_steps", |(.., ids)| ids.as_deref());
        self.execute(statement(SQL, "drop_rosters"), &params!["clusters" => list(clusters)])?;
        self.append("heartbeats", &rows.finish())
    }

    /// For each of `keys`, the latest heartbeats that list it. Only those from the journal position
    /// `since` on are sure to be found.
    pub fn listings(
        &self,
        cluster: &str,
        keys: &[JobKey],
        since: u64,
        retracted: &BTreeSet<u32>,
    ) -> Result<HashMap<JobKey, Vec<LastListed>>> {
        let mut found: HashMap<JobKey, Vec<LastListed>> = HashMap::default();
        let mut add =
            |listed: LastListed| found.entry(JobKey::raw(listed.job_id)).or_default().push(listed);
        let renames = self.cluster_renames()?;
        let has_any = self.with_rosters(|rosters| {
            let own = || {
                rosters.iter().filter(|it| renames.of(&it.cluster) == cluster && it.block >= since)
            };
            for roster in
                own().filter(|it| it.import_number.is_none_or(|it| !retracted.contains(&it)))
            {
                let (is_from_controller, seen_at) =
                    (roster.source == Source::Controller, roster.seen_at);
                let ids =
                    keys.iter().filter(|&&key| key == JobKey::raw(key.id())).map(|key| key.id());
                ids.filter(|id| roster.job_ids.contains(id))
                    .for_each(|job_id| add(LastListed { job_id, is_from_controller, seen_at }));
            }
            own().next().is_some()
        })?;
        if has_any && !keys.is_empty() {
            let (keys, retracted) = (KeySet::new(self, cluster, keys)?, list(retracted));
            let own = params!["retracted" => retracted, "position" => since];
            self.map_rows(
                statement(SQL, "last_listings"),
                &[&keys.params()[..], &own].concat(),
                |row| {
                    let (job_id, is_from_controller, seen_at) = row.try_into()?;
                    add(LastListed { job_id, is_from_controller, seen_at });
                    Ok(())
                },
            )?;
        }
        Ok(found)
    }

    /// Calls `found` for each job that a heartbeat lists, from a journal position on.
    pub fn listed_since(&self, position: u64, mut found: impl FnMut(&str, JobKey)) -> Result<()> {
        if self.listed_in_rosters(|roster| roster.block >= position, &mut found)? {
            self.read_keys(
                statement(SQL, "listed_since"),
                &params!["position" => position],
                found,
            )?;
        }
        Ok(())
    }

    pub(crate) fn listed_by_import(
        &self,
        number: u32,
        mut found: impl FnMut(&str, JobKey),
    ) -> Result<()> {
        self.listed_in_rosters(|roster| roster.import_number == Some(number), &mut found)?;
        self.read_keys(statement(SQL, "listed_by_import"), &params!["number" => number], found)
    }

    /// Returns whether any roster is meant.
    fn listed_in_rosters(
        &self,
        is_meant: impl Fn(&Roster) -> bool,
        found: &mut impl FnMut(&str, JobKey),
    ) -> Result<bool> {
        let renames = self.cluster_renames()?;
        self.with_rosters(|rosters| {
            for roster in rosters.iter().filter(|roster| is_meant(roster)) {
                roster
                    .job_ids
                    .iter()
                    .for_each(|&id| found(renames.of(&roster.cluster), JobKey::raw(id)));
            }
            rosters.iter().any(is_meant)
        })
    }
}

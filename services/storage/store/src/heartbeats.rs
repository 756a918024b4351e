//! When each job was last listed as running.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::{Body, Event, Heartbeat, JobKey, JournalEntry, Source};
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sql::{KeySet, list, params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/store/heartbeats.sql");

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct HeartbeatKey<'a> {
    cluster: &'a str,
    key: JobKey,
    import_number: Option<u32>,
    is_from_controller: bool,
}

/// The latest time at which each job was listed, and the journal block with that heartbeat.
#[derive(Default)]
pub(crate) struct HeartbeatRows<'a>(HashMap<HeartbeatKey<'a>, (UnixSeconds, u64)>);

impl<'a> HeartbeatRows<'a> {
    pub fn add(&mut self, event: &'a Event, beat: &Heartbeat, entry: &JournalEntry, block: u64) {
        // Cap the time at its arrival. A heartbeat from a clock that is ahead would charge for the
        // future, and hide all later correct ones.
        let seen_at = event.as_of.unwrap_or_default().min(entry.received_at);
        for key in beat.job_ids.iter().copied().map(JobKey::raw).chain([JobKey::SITE]) {
            let listed = HeartbeatKey {
                cluster: &event.cluster,
                key,
                import_number: entry.import_number,
                is_from_controller: event.source == Source::Controller,
            };
            let latest = self.0.entry(listed).or_default();
            *latest = (seen_at, block).max(*latest);
        }
    }
}

impl Store {
    pub(crate) fn add_heartbeats(&self, rows: &HeartbeatRows<'_>) -> Result<()> {
        if rows.0.is_empty() {
            return Ok(());
        }
        let rows = rows.0.iter().sorted().collect_vec();
        let columns = Columns::of(&rows)
            .text("cluster", |(listed, _)| listed.cluster)
            .ulong("key", |(listed, _)| listed.key.0)
            .uint("import_number", |(listed, _)| listed.import_number)
            .flag("is_from_controller", |(listed, _)| listed.is_from_controller)
            .int("seen_at", |(_, (seen_at, _))| *seen_at)
            .ulong("block", |(_, (_, block))| *block);
        self.append("heartbeats", &columns.finish())?;
        self.execute(statement(SQL, "drop_old"), &[]).map(drop)
    }

    /// The latest heartbeats that list each job in `keys`, each reduced to that one job.
    pub fn heartbeats(
        &self,
        cluster: &str,
        keys: &[JobKey],
        retracted: &BTreeSet<u32>,
    ) -> Result<HashMap<JobKey, Vec<Event>>> {
        let (keys, retracted) = (KeySet::new(self, cluster, keys)?, list(retracted));
        let params = [&keys.params()[..], &params!["retracted" => retracted]].concat();
        let mut heartbeats: HashMap<JobKey, Vec<Event>> = HashMap::default();
        for (key, is_from_controller, seen_at) in self.rows(statement(SQL, "latest"), &params)? {
            let key = JobKey(key);
            heartbeats.entry(key).or_default().push(Event {
                cluster: cluster.into(),
                source: if is_from_controller { Source::Controller } else { Source::Sacct },
                as_of: Some(seen_at),
                body: Body::Heartbeat(Heartbeat { job_ids: vec![key.id()] }),
            });
        }
        Ok(heartbeats)
    }
}

//! How the server is doing, for `status`, /healthz and /metrics alike.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use sledger_store::Store;

use crate::Server;

const MINUTE: Duration = Duration::from_secs(60);

/// Counts the events that stream in.
#[derive(Default)]
pub(crate) struct Rate(Mutex<(u64, VecDeque<(Instant, u64)>)>);

impl Rate {
    pub fn add(&self, events: u64) {
        let (total, recent) = &mut *self.0.lock();
        *total += events;
        recent.push_back((Instant::now(), events));
        while recent.pop_front_if(|(at, _)| at.elapsed() > MINUTE).is_some() {}
    }
}

pub struct Pulse {
    /// Since the server started, with those that were known already.
    pub events: u64,
    pub events_in_last_minute: u64,
    /// Messages not yet in the store, by topic and partition, as of the brokers' last answer.
    pub lag: BTreeMap<(String, u32), i64>,
    pub troubles: Vec<String>,
}

impl Pulse {
    /// A server that keeps up is never this far behind.
    pub const MOST_LAG_MESSAGES: i64 = 10_000;
}

impl Server {
    /// What keeps events from arriving.
    pub fn troubles(&self) -> Vec<String> {
        let troubles = [&self.kafka.brokers, &self.kafka.reading, &self.collecting];
        troubles.into_iter().filter_map(|trouble| trouble.describe()).collect()
    }

    pub fn pulse(&self, store: &Store) -> Result<Pulse> {
        let (offsets, ends) = (store.offsets()?, self.kafka.ends.lock().clone());
        let read: BTreeMap<_, _> =
            offsets.into_iter().map(|it| ((it.topic, it.partition), it.next)).collect();
        let lag = ends.into_iter().map(|(place, end)| {
            let lag = (end - read.get(&place).unwrap_or(&0)).max(0);
            (place, lag)
        });
        let (events, recent) = &*self.rate.0.lock();
        let in_last_minute =
            recent.iter().filter(|(at, _)| at.elapsed() <= MINUTE).map(|(_, count)| count);
        Ok(Pulse {
            events: *events,
            events_in_last_minute: in_last_minute.sum(),
            lag: lag.collect(),
            troubles: self.troubles(),
        })
    }
}

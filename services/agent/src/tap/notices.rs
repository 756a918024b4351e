//! Counts the messages that the tap could not record, until a notice of them is in the spool.

use std::collections::BTreeMap;

use anyhow::Result;
use parking_lot::Mutex;
use sledger_events::{SetAside, Source};
use sledger_slurm::time::UnixSeconds;

use crate::spool::Spool;

/// Misses of one cause.
struct MissSummary {
    count: u64,
    first_at: UnixSeconds,
    last_at: UnixSeconds,
    first_reason: String,
}

#[derive(Default)]
pub struct PendingNotices(Mutex<BTreeMap<&'static str, MissSummary>>);

impl PendingNotices {
    pub fn add(&self, cause: &'static str, reason: &str) {
        let now = jiff::Timestamp::now().as_second();
        let first =
            || MissSummary { count: 0, first_at: now, last_at: now, first_reason: reason.into() };
        let mut by_cause = self.0.lock();
        let missed = by_cause.entry(cause).or_insert_with(first);
        (missed.count, missed.last_at) = (missed.count + 1, now);
    }

    pub fn has_any(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Notices are small, so they are written even if the spool is full. `cluster` is the cluster
    /// of the tap's latest message.
    pub fn spool(&self, spool: &Spool, cluster: Option<&str>) -> Result<()> {
        let clusters = cluster.map_or_else(|| spool.clusters(), |name| Ok(vec![name.into()]))?;
        if clusters.is_empty() {
            return Ok(());
        }
        let taken = std::mem::take(&mut *self.0.lock());
        let notices = taken.iter().flat_map(|(cause, missed)| {
            let MissSummary { count, first_at, last_at, first_reason } = missed;
            let notice = SetAside {
                cause: (*cause).into(),
                job_id: None,
                since: Some(*first_at),
                until: Some(*last_at),
                reason: format!("{first_reason} (messages that the tap missed: {count})"),
            };
            let event = move |name: &String| {
                sledger_collector::set_aside::event(name, Source::Controller, notice.clone())
            };
            clusters.iter().map(event)
        });
        let outcome = spool.push(&notices.collect::<Vec<_>>());
        if outcome.is_err() {
            let mut by_cause = self.0.lock();
            for (cause, mut earlier) in taken {
                if let Some(later) = by_cause.remove(cause) {
                    (earlier.count, earlier.last_at) = (earlier.count + later.count, later.last_at);
                }
                by_cause.insert(cause, earlier);
            }
        }
        outcome
    }
}

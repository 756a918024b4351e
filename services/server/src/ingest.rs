//! From Kafka into the ledger. One thread reads while another writes whatever has gathered, so
//! batches are small when the server keeps up, and large when it is behind.

use std::collections::BTreeMap;
use std::thread;

use anyhow::Result;
use itertools::Itertools;
use parking_lot::{Condvar, Mutex};
use sledger_daemon::Stop;
use sledger_events::{Additions, Content};
use sledger_kafka::{Consumer, Delivery};
use sledger_service::host::Server as _;

use crate::server::Server;

/// These bound a batch's memory.
const EVENTS_PER_BATCH: usize = 1 << 17;
const BYTES_PER_BATCH: usize = 64 << 20;

#[derive(Default)]
struct Inbox {
    /// What has gathered, and whether either thread has ended.
    state: Mutex<(Delivery, bool)>,
    changed: Condvar,
}

impl Inbox {
    fn put(&self, delivery: Delivery) {
        let mut state = self.state.lock();
        state.0.absorb(delivery);
        self.changed.notify_all();
        self.changed.wait_while(&mut state, |(gathered, is_closed)| {
            !*is_closed
                && (gathered.events.len() >= EVENTS_PER_BATCH || gathered.bytes >= BYTES_PER_BATCH)
        });
    }

    /// `None` once it is closed and empty.
    fn take(&self) -> Option<Delivery> {
        let mut state = self.state.lock();
        self.changed
            .wait_while(&mut state, |(gathered, is_closed)| !*is_closed && gathered.is_empty());
        self.changed.notify_all();
        Some(std::mem::take(&mut state.0)).filter(|gathered| !gathered.is_empty())
    }
}

/// Lets the other thread end too, even after a panic.
struct Closer<'a>(&'a Inbox, &'a Stop);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.1.ask();
        self.0.state.lock().1 = true;
        self.0.changed.notify_all();
    }
}

/// After a stop is asked for, it writes what it has read.
pub fn run(server: &Server, mut consumer: Consumer, stop: &Stop) -> Result<()> {
    consumer.recall_gaps(server.live.read()?.query().gap_messages()?);
    let (inbox, committer) = (Inbox::default(), consumer.committer());
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            let _closer = Closer(&inbox, stop);
            while !stop.is_asked() {
                inbox.put(consumer.poll(server.now()));
            }
        });
        let (_closer, mut journaled) = (Closer(&inbox, stop), BTreeMap::new());
        while let Some(delivery) = inbox.take() {
            journaled.extend(delivery.offsets.clone());
            write(server, delivery)?;
            // All of them, so that a commit which was lost is made good.
            committer.commit(journaled.values());
            server.live.checkpoint_if_due();
        }
        Ok(())
    });
    drop(consumer);
    committer.close();
    outcome
}

fn write(server: &Server, delivery: Delivery) -> Result<()> {
    let Delivery { mut events, mut notes, offsets, .. } = delivery;
    report(&notes);
    // A job's events then lie together in the journal, and take one row of the index.
    events.sort_by_cached_key(|event| {
        (event.cluster.clone(), event.job().and_then(|job| job.keys().next()))
    });
    let count = events.len() as u64;
    notes.extend(offsets.into_values().map(Content::Offset));
    let mut turn = server.live.stream(server.now());
    turn.add(None, server.without_dropped_fields(Additions { events, notes }))?;
    turn.close()?;
    server.throughput.add(count);
    Ok(())
}

fn report(notes: &[Content]) {
    let mut quarantined = Vec::new();
    for note in notes {
        match note {
            Content::Gap(gap) => {
                tracing::error!("{} See `sledger findings --kind stream-gap`", gap.message)
            }
            Content::Quarantined(message) => quarantined.push(message),
            _ => {}
        }
    }
    for (topic, messages) in quarantined.into_iter().into_group_map_by(|message| &message.topic) {
        let (count, first) = (messages.len(), messages[0]);
        tracing::warn!(
            topic,
            count,
            first.partition,
            first.offset,
            first.reason,
            "quarantined messages"
        );
    }
}

//! Decodes and spools messages on a separate thread, so that no connection is blocked for long.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use sledger_collector::Host;
use sledger_daemon::Outage;
use sledger_events::{Body, Event, Text, set_aside, wire};
use sledger_slurm::digits;
use sledger_slurm::field::Field;
use sledger_sources::DroppedFields;
use sledger_tap::{Accepted, Decoder, Miss};

use super::SpoolSlot;
use super::metrics::Metrics;
use super::notices::PendingNotices;

/// How long slurmdbd's answer is held back while its events are written to disk. A controller waits
/// minutes for an answer.
const MAX_DISK_WAIT: Duration = Duration::from_secs(2);
const MAX_QUEUED_MESSAGES: usize = 64;
const ROOM_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Misses are reported to the ledger at most this often, so that a flood of them makes few events.
const NOTICE_INTERVAL: Duration = Duration::from_secs(60);

pub struct Recorder {
    /// Each message comes with a sender, which is dropped to signal that the message is on disk.
    queue: SyncSender<(Accepted, mpsc::Sender<()>)>,
    /// Set while the thread is stuck, so that only the first answer waits for it.
    is_late: Arc<AtomicBool>,
    misses: Arc<Misses>,
}

struct Misses {
    metrics: Metrics,
    outage: Outage,
    notices: PendingNotices,
}

impl Misses {
    fn note(&self, reason: &'static str, why: impl std::fmt::Display) {
        self.metrics.count_miss(reason);
        match reason {
            // Anything may connect to a port, so this is no sign that a record was lost.
            "protocol" => {}
            "spool" => self.notices.add(set_aside::NOT_SPOOLED, &why.to_string()),
            _ => self.notices.add(set_aside::UNREADABLE_MESSAGE, &why.to_string()),
        }
        self.outage
            .raise(format!("{why}. Slurm's accounting is not affected. With --poll, the tap recovers the jobs that it misses"));
    }

    fn note_miss(&self, miss: &Miss) {
        let reason = match miss {
            Miss::Foreign => "protocol",
            Miss::Version(_) => "version",
            Miss::Oversized(_) => "oversized",
            Miss::Undecodable { .. } => "undecodable",
        };
        self.note(reason, miss);
    }
}

impl Recorder {
    pub fn start(spool: SpoolSlot, drop_fields: &[String], metrics: Metrics) -> Result<Self> {
        let misses = Arc::new(Misses {
            metrics,
            outage: Outage::new("recording"),
            notices: PendingNotices::default(),
        });
        let mut writer = EventWriter {
            spool,
            dropped: DroppedFields::new(drop_fields)?,
            misses: misses.clone(),
            decoder: Decoder::default(),
            host: Host::default(),
            room: None,
            cluster: None,
            noticed_at: None,
        };
        let ((queue, messages), is_late) =
            (mpsc::sync_channel(MAX_QUEUED_MESSAGES), Arc::<AtomicBool>::default());
        let recorder = Self { queue, is_late: is_late.clone(), misses };
        thread::Builder::new().name("recorder".into()).spawn(move || {
            loop {
                match messages.recv_timeout(ROOM_CHECK_INTERVAL) {
                    Ok((accepted, _done)) => {
                        if let Err(error) = writer.write(&accepted) {
                            writer.misses.note("spool", format!("{error:#}"));
                        }
                        is_late.store(false, SeqCst);
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                }
                writer.spool_notices();
            }
        })?;
        Ok(recorder)
    }

    pub fn miss(&self, miss: &Miss) {
        self.misses.note_miss(miss);
    }

    /// Returns once the events are on the disk, or that has taken too long.
    pub fn record(&self, accepted: Accepted) {
        let (done, is_done) = mpsc::channel();
        if self.queue.try_send((accepted, done)).is_err() {
            self.misses.note("spool", "messages arrive faster than the spool can write them");
        } else if !self.is_late.load(SeqCst)
            && is_done.recv_timeout(MAX_DISK_WAIT) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            self.is_late.store(true, SeqCst);
            tracing::warn!(
                "writing to the spool is slow, so slurmdbd's answers are now forwarded before their events are on disk. Check the spool's disk"
            );
        }
    }
}

struct EventWriter {
    spool: SpoolSlot,
    dropped: DroppedFields,
    misses: Arc<Misses>,
    decoder: Decoder,
    host: Host,
    /// Whether the spool had room, and when.
    room: Option<(bool, Instant)>,
    /// The cluster of the last message.
    cluster: Option<Text>,
    /// When notices of misses were last due.
    noticed_at: Option<Instant>,
}

impl EventWriter {
    fn spool_notices(&mut self) {
        let is_due = self.noticed_at.is_none_or(|at| at.elapsed() > NOTICE_INTERVAL);
        if let Some(spool) = self.spool.get().filter(|_| is_due && self.misses.notices.has_any()) {
            self.noticed_at = Some(Instant::now());
            // If this fails, the notices are kept for the next attempt. Each miss has already been
            // logged.
            let _ = self.misses.notices.spool(spool, self.cluster.as_deref());
        }
    }

    fn write(&mut self, accepted: &Accepted) -> Result<()> {
        self.cluster = Some(accepted.cluster().into());
        let spool = self.spool.get().context("the spool cannot be opened")?;
        if self.room.is_none_or(|(_, at)| at.elapsed() > ROOM_CHECK_INTERVAL) {
            self.room = Some((spool.has_room()?, Instant::now()));
        }
        anyhow::ensure!(matches!(self.room, Some((true, _))), "the spool is full");
        spool.check_topic(accepted.cluster())?;
        let (mut bytes, mut count) = (Vec::new(), 0);
        self.decoder.decode(accepted, jiff::Timestamp::now().as_microsecond(), &mut |event| {
            match event {
                Ok(mut event) => {
                    self.dropped.apply_to_event(&mut event);
                    add_names(&mut event, &mut self.host);
                    wire::encode(&event, &mut bytes);
                    count += 1;
                }
                Err(miss) => self.misses.note_miss(&miss),
            }
        });
        if count > 0 {
            spool.append(&bytes, count)?;
            self.misses.metrics.count_events(count);
        }
        Ok(())
    }
}

/// Looks up user and group names on this host, as sacct does. The controller sends only ids.
fn add_names(event: &mut Event, host: &mut Host) {
    let Body::Job(job) = &mut event.body else { return };
    let id = |field: Field| digits::<u32>(job.execution.other_fields.get(field.name())?);
    job.group_name = id(Field::Gid).and_then(|gid| host.group(gid));
    job.user_name =
        job.uid.filter(|_| id(Field::AssocId) == Some(0)).and_then(|uid| host.user(uid));
}

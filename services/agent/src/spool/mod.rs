//! Events on disk, until Kafka has acknowledged them.
//!
//! Each file is written whole, and holds messages one after another, compressed with a checksum.
//! A message names its schema, so a later release can send what an earlier one spooled.

mod log;
mod sent;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use log::GrowingFile;
use parking_lot::Mutex;
pub use sent::never_spooled;
use sledger_daemon::{Config, Outage, Stop};
use sledger_events::{Event, wire};
use tokio::sync::Notify;

const EVENTS_PER_FILE: usize = 16_384;
const EXTENSION: &str = "events";
const STATE_SUFFIX: &str = ".json";

#[derive(Clone)]
pub struct Spool(Arc<Inner>);

struct Inner {
    dir: PathBuf,
    topic_prefix: String,
    limit_bytes: u64,
    next_number: AtomicU64,
    pushed: Notify,
    fullness: Outage,
    /// Where `append` writes. There is none before its first call.
    log: Mutex<Option<GrowingFile>>,
    _lock: File,
}

/// Oldest first.
fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    Ok(paths)
}

impl Spool {
    pub fn open(dir: &Path, config: &Config) -> Result<Self> {
        let open = || {
            fs::create_dir_all(dir)?;
            let lock = File::create(dir.join("lock"))?;
            lock.try_lock().map_err(|_| anyhow!("another agent is using this spool. Stop it, or name another folder with --spool"))?;
            log::recover(dir)?;
            let last =
                files_in(dir)?.last().and_then(|path| path.file_stem()?.to_str()?.parse().ok());
            anyhow::Ok(Inner {
                dir: dir.to_owned(),
                topic_prefix: config.kafka.topic_prefix.clone(),
                limit_bytes: u64::from(config.agent.spool_limit_kib.get()) << 10,
                next_number: AtomicU64::new(last.map_or(0, |last: u64| last + 1)),
                pushed: Notify::new(),
                fullness: Outage::new("the spool"),
                log: Mutex::default(),
                _lock: lock,
            })
        };
        Ok(Self(Arc::new(open().with_context(|| dir.display().to_string())?)))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.dir.join(name)
    }

    pub fn dir(&self) -> &Path {
        &self.0.dir
    }

    /// Where the collector of a cluster keeps its state.
    pub fn state_file(&self, cluster: &str) -> PathBuf {
        self.path(&format!("{cluster}{STATE_SUFFIX}"))
    }

    /// The clusters that have been collected into it.
    pub fn clusters(&self) -> Result<Vec<String>> {
        let names =
            fs::read_dir(&self.0.dir)?.filter_map(|file| file.ok()?.file_name().into_string().ok());
        Ok(names.filter_map(|name| Some(name.strip_suffix(STATE_SUFFIX)?.to_owned())).collect())
    }

    pub fn files(&self) -> Result<Vec<PathBuf>> {
        files_in(&self.0.dir).with_context(|| self.0.dir.display().to_string())
    }

    /// In bytes.
    pub fn size(&self) -> Result<u64> {
        let sizes = self.files()?.into_iter().filter_map(|path| Some(path.metadata().ok()?.len()));
        let logged = self.0.log.lock().as_ref().map_or(0, GrowingFile::size);
        Ok(sizes.sum::<u64>() + logged)
    }

    pub fn has_room(&self) -> Result<bool> {
        Ok(self.size()? < self.0.limit_bytes)
    }

    /// Fails if the cluster's name cannot form a Kafka topic. Its events could never be sent, and
    /// would block all later ones.
    pub fn check_topic(&self, cluster: &str) -> Result<()> {
        sledger_kafka::topic_of(&self.0.topic_prefix, cluster).map(drop).map_err(|why| anyhow!(why))
    }

    fn next_path(&self) -> PathBuf {
        self.path(&format!("{:016}.{EXTENSION}", self.0.next_number.fetch_add(1, SeqCst)))
    }

    /// Takes `count` encoded messages. Durable on return, and several times quicker than `push`.
    pub fn append(&self, messages: &[u8], count: usize) -> Result<()> {
        let mut slot = self.0.log.lock();
        let mut log = slot.take().map_or_else(|| GrowingFile::create(self.next_path()), Ok)?;
        let outcome = log.append(messages, count);
        // Nothing may follow a failed write, which may be torn.
        if outcome.is_err() || log.is_full() {
            log.close()?;
        } else {
            *slot = Some(log);
        }
        self.0.pushed.notify_one();
        Ok(outcome?)
    }

    pub fn has_appended_events(&self) -> bool {
        self.0.log.lock().as_ref().is_some_and(|log| log.size() > 0)
    }

    /// Closes the growing file so that it can be sent, unless other files are still waiting to be
    /// sent.
    pub fn close_log_if_idle(&self) -> Result<()> {
        if self.has_appended_events() && self.files()?.is_empty() {
            // The next file is created before the lock is taken, so that no append waits for it.
            let next = GrowingFile::create(self.next_path())?;
            let last = self.0.log.lock().replace(next);
            last.map_or(Ok(()), GrowingFile::close)?;
        }
        Ok(())
    }

    /// Fails if a stop is asked for first.
    pub fn wait_for_room(&self, stop: &Stop) -> Result<()> {
        loop {
            ensure!(!stop.is_asked(), "stopped before all events had been read");
            if self.has_room()? {
                self.0.fullness.clear();
                return Ok(());
            }
            self.0.fullness.raise(
                "it is full, so collecting is paused until Kafka has taken some of its events. Nothing is dropped. Check the connection to Kafka, or raise agent.spool_limit_kib",
            );
            stop.sleep(Duration::from_millis(500));
        }
    }

    /// Durable on return.
    pub fn push(&self, events: &[Event]) -> Result<()> {
        for events in events.chunk_by(|a, b| a.cluster == b.cluster) {
            self.check_topic(&events[0].cluster)?;
        }
        for events in events.chunks(EVENTS_PER_FILE) {
            let path = self.next_path();
            self.write(events, &path).with_context(|| path.display().to_string())?;
            self.0.pushed.notify_one();
        }
        Ok(())
    }

    fn write(&self, events: &[Event], path: &Path) -> io::Result<()> {
        // Each file has its own draft, since the collector, the tap and the sender may all be
        // writing at once.
        let (mut bytes, draft) = (Vec::new(), path.with_extension("draft"));
        events.iter().for_each(|event| wire::encode(event, &mut bytes));
        let mut encoder = zstd::Encoder::new(File::create(&draft)?, 1)?;
        encoder.include_checksum(true)?;
        encoder.write_all(&bytes)?;
        encoder.finish()?.sync_all()?;
        fs::rename(draft, path)?;
        File::open(&self.0.dir)?.sync_all()
    }

    pub async fn pushed(&self) {
        self.0.pushed.notified().await;
    }

    pub fn read(path: &Path) -> Result<Vec<Event>> {
        let bytes = zstd::decode_all(File::open(path)?)?;
        let (mut rest, mut events) = (&bytes[..], Vec::new());
        while !rest.is_empty() {
            events.push(wire::decode(&mut rest)?);
        }
        Ok(events)
    }

    /// Keeps what cannot be sent, for a person to look at.
    pub fn set_aside(&self, records: impl Iterator<Item = impl AsRef<str>>) -> Result<()> {
        let path = self.path("set-aside.txt");
        for record in records {
            let mut file = File::options().create(true).append(true).open(&path)?;
            writeln!(file, "{}", record.as_ref()).and_then(|()| file.sync_data())?;
        }
        Ok(())
    }
}

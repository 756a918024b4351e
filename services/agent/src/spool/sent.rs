//! Which starts and ends of jobs Kafka has acknowledged.
//!
//! An agent cannot see the ledger, so its proofs use this list to find the runs that it never
//! collected. The files are not synced: if an entry is lost, its run is merely sent again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result};
use sledger_collector::RunId;
use sledger_events::{Body, Event, JobPhase, Proof, ProvedRun};
use sledger_slurm::time::UnixSeconds;

use super::{Spool, files_in};

const FOLDER: &str = "sent";
/// Each file has the starts or the ends of this much time.
const SPAN_S: i64 = 1 << 21;
/// Long enough for a month's last proof, which is made just after the month ends.
const KEPT_FOR: Duration = Duration::from_secs(100 * 86_400);

/// A raw id and a time, as they are stored.
type Record = [u8; 8];

/// The start or the end of a run, and the file in which it belongs.
fn sent_record(cluster: &str, is_end: bool, id: u32, at: UnixSeconds) -> (String, Record) {
    let file = format!("{cluster}.{}.{}", at / SPAN_S, if is_end { "ends" } else { "starts" });
    (file, (u64::from(id) << 32 | u64::from(at as u32)).to_be_bytes())
}

fn sent_records(event: &Event) -> impl Iterator<Item = (String, Record)> {
    let job = if let Body::Job(job) = &event.body { Some(job) } else { None };
    job.into_iter().flat_map(|job| {
        let start = job.execution.started_at.filter(|_| job.phase != JobPhase::Submitted);
        let end = job.execution.ended_at.filter(|_| job.phase == JobPhase::Ended);
        let record_of = |(is_end, at): (bool, Option<_>)| {
            Some(sent_record(&event.cluster, is_end, job.job.raw_id()?, at?))
        };
        [(false, start), (true, end)].into_iter().filter_map(record_of)
    })
}

impl Spool {
    /// Records these events as sent. Call it before their spool file is removed.
    pub fn note_sent<'a>(&self, events: impl Iterator<Item = &'a Event>) -> io::Result<()> {
        let mut by_file: HashMap<String, Vec<u8>> = HashMap::new();
        for (file, record) in events.flat_map(sent_records) {
            by_file.entry(file).or_default().extend(record);
        }
        let folder = self.path(FOLDER);
        for (name, records) in by_file {
            let path = folder.join(name);
            if !path.exists() {
                fs::create_dir_all(&folder)?;
                remove_old_files(&folder)?;
            }
            let mut file = File::options().create(true).append(true).open(path)?;
            // A record that a crash cut short would shift all after it.
            let length = file.metadata()?.len();
            file.set_len(length - length % size_of::<Record>() as u64)?;
            file.write_all(&records)?;
        }
        Ok(())
    }
}

fn remove_old_files(folder: &Path) -> io::Result<()> {
    for file in fs::read_dir(folder)? {
        let file = file?;
        if file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(())
}

/// The runs in `proofs` that the spool in `dir` has not sent, and is not waiting to send. It only
/// reads, so another agent may be using the spool.
pub fn never_spooled(
    dir: Option<&Path>,
    cluster: &str,
    proofs: &[Proof],
) -> Result<BTreeSet<RunId>> {
    let mut spooled: HashMap<String, HashSet<Record>> = HashMap::new();
    // Waiting files are read before the list of sent runs. A file that is sent meanwhile is added
    // to that list before it is removed, so it cannot be missed.
    let waiting: Vec<PathBuf> = match dir {
        Some(dir) => files_in(dir).with_context(|| dir.display().to_string())?,
        None => Vec::new(),
    };
    for events in waiting.iter().filter_map(|path| Spool::read(path).ok()) {
        for (file, record) in events.iter().flat_map(sent_records) {
            spooled.entry(file).or_default().insert(record);
        }
    }
    let mut files_read = HashSet::new();
    let mut is_spooled = |run: &ProvedRun, id: u32| {
        let at = run.ended_at.or(run.started_at).unwrap_or(0);
        let (file, record) = sent_record(cluster, run.ended_at.is_some(), id, at);
        let records = spooled.entry(file.clone()).or_default();
        if let Some(dir) = dir.filter(|_| files_read.insert(file.clone())) {
            records.extend(fs::read(dir.join(FOLDER).join(file)).unwrap_or_default().as_chunks().0);
        }
        records.contains(&record)
    };
    let runs = proofs.iter().flat_map(|proof| &proof.runs);
    let lacking = runs.filter_map(|run| {
        let (id, submitted_at) = run.job.job_id.zip(run.job.submitted_at)?;
        (!is_spooled(run, id)).then_some((id, submitted_at))
    });
    Ok(lacking.collect())
}

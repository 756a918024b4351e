//! Slurm's JSON: `sacct --json`, slurmrestd's jobs and associations, and job completion records.

mod jobcomp;
mod object;
mod scan;
mod slurmdb;

use std::io::BufRead;

use object::Object;
use rayon::prelude::*;
use scan::Scanner;
use serde_json::Value;
use sledger_events::Event;

use crate::{Batch, Options, Result, SourceError, with_checked_times};

const BYTES_PER_BATCH: usize = 8 << 20;
/// As much of a rejected record as is kept. A whole one could hold the job's script.
const QUOTED_CHARS: usize = 200;

pub struct Reader<R> {
    scanner: Scanner<R>,
    options: Options,
    /// What stopped the scanner, to be returned after the records before it.
    failure: Option<SourceError>,
}

pub fn recognises(start: &[u8]) -> bool {
    matches!(start.trim_ascii_start(), [b'{', ..])
        || start
            .trim_ascii_start()
            .strip_prefix(b"[")
            .is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'{' | b']', ..]))
}

impl<R: BufRead> Reader<R> {
    pub fn new(bytes: R, options: Options) -> Self {
        Self { scanner: Scanner::new(bytes), options, failure: None }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_PER_BATCH && self.failure.is_none() {
            match self.scanner.next() {
                Ok(None) => break,
                Ok(Some(piece)) if piece.is_error => self.failure = failure_in(&piece.text),
                Ok(Some(piece)) => {
                    bytes += piece.text.len();
                    pieces.push(piece);
                }
                Err(error) => self.failure = Some(error),
            }
        }
        if pieces.is_empty() {
            return self.failure.take().map_or(Ok(None), Err);
        }
        let options = &self.options;
        let read = pieces.par_iter().map(|piece| {
            let events = read_record(&String::from_utf8_lossy(&piece.text), options)?;
            events.into_iter().map(|event| with_checked_times(event, options)).collect()
        });
        let mut batch = Batch::default();
        for (outcome, piece) in
            read.collect::<Vec<std::result::Result<Vec<_>, String>>>().into_iter().zip(&pieces)
        {
            match outcome {
                Ok(events) => batch.events.extend(events),
                Err(reason) => {
                    let text = String::from_utf8_lossy(&piece.text);
                    let before_script = text.split("\"script\"").next().unwrap_or_default();
                    batch.reject(
                        piece.line,
                        &before_script.chars().take(QUOTED_CHARS).collect::<String>(),
                        reason,
                    );
                }
            }
        }
        Ok(Some(batch))
    }
}

/// What an entry of a document's `errors` says, unless it is only that no job matched.
fn failure_in(entry: &[u8]) -> Option<SourceError> {
    const ESLURM_REST_EMPTY_RESULT: u64 = 9003;
    let entry: Value = serde_json::from_slice(entry).unwrap_or_default();
    let number = ["error_number", "error_code", "errno"].iter().find_map(|key| entry[key].as_u64());
    let words = ["error", "description"].iter().filter_map(|key| entry[key].as_str());
    (!matches!(number, Some(0 | ESLURM_REST_EMPTY_RESULT)))
        .then(|| SourceError::QueryFailed(format!("{:?}", words.collect::<Vec<_>>().join(": "))))
}

/// The events of one JSON object.
pub fn read_record(text: &str, options: &Options) -> std::result::Result<Vec<Event>, String> {
    let parse = |text: &str| {
        serde_json::from_str::<Value>(text).map_err(|error| format!("it is not JSON: {error}"))
    };
    let mut value = parse(text)?;
    // Elasticsearch and kcat each wrap what Slurm sent.
    match value
        .get_mut("_source")
        .map(Value::take)
        .or_else(|| value.get_mut("payload").map(Value::take))
    {
        Some(Value::String(inner)) => value = parse(&inner)?,
        Some(inner) => value = inner,
        None => {}
    }
    let record = Object(&value);
    if record.has("jobid") {
        Ok(vec![jobcomp::read(record)?])
    } else if record.has("job_id") && record.has("time") {
        slurmdb::job(record)
    } else if record.has("parent_account") {
        Ok(vec![slurmdb::association(record, options)?])
    } else if record.has("job_state") {
        Err("it is the controller's view of a job. Ask slurmrestd for /slurmdb/…/jobs, or use `sacct --json`".into())
    } else {
        Err("it is not a job of `sacct --json`, an association or a job completion record".into())
    }
}

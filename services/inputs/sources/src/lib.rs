//! Slurm's outputs turned into events.
//!
//! A file is recognised by its content. A record that cannot be read is handed on as a rejected
//! row, with its line and the reason, and the rest of the file still loads.

pub mod attributes;
mod avro;
mod clock;
pub mod codes;
mod dropped;
pub mod grants;
mod jobcomp;
mod json;
mod listing;
mod record;
mod requeues;
mod sacct;
mod sacctmgr;
mod scontrol;
mod sheet;
pub mod site;
pub mod sshare;
mod text;

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

pub use avro::check_foreign;
use deko::read::AnyDecoder;
pub use dropped::DroppedFields;
use itertools::Itertools;
use jiff::tz::TimeZone;
pub use json::read_record as read_json_record;
pub use record::Record;
pub use requeues::Requeues;
pub use sacct::marked;
pub use sheet::Faults;
pub use site::{Facts, stated_setting};
use sledger_events::{Body, Event, Progress, RejectedRow, gate};
use sledger_slurm::time::{UnixSeconds, format_utc};
use text::Text;

/// What the user supplies about a file, since the file itself may not say.
#[derive(Clone, Debug)]
pub struct Options {
    /// The zone of local times.
    pub zone: TimeZone,
    /// The columns of a dump that has no header.
    pub fields: Vec<String>,
    pub delimiter: Option<String>,
    /// How times are spelled, in strftime's notation, if not as Slurm spells them.
    pub time_format: Option<String>,
    /// The time from which the file's site facts are valid.
    pub valid_from: UnixSeconds,
    pub now: UnixSeconds,
}

impl Options {
    /// For what Slurm has just printed.
    pub fn at(zone: TimeZone, now: UnixSeconds) -> Self {
        Self { zone, fields: Vec::new(), delimiter: None, time_format: None, valid_from: now, now }
    }
}

/// Part of a file, read. Events whose file names no cluster have an empty one.
#[derive(Debug, Default)]
pub struct Batch {
    pub events: Vec<Event>,
    pub rejected: Vec<RejectedRow>,
    /// The last line has no line break, which Slurm always prints.
    pub may_be_cut_short: bool,
    /// Where to go on from, if the import is interrupted after this batch.
    pub progress: Option<Progress>,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.rejected.is_empty()
    }

    pub fn absorb(&mut self, more: Self) {
        self.events.extend(more.events);
        self.rejected.extend(more.rejected);
    }

    pub fn reject(&mut self, line: u64, text: &str, reason: impl ToString) {
        self.rejected.push(RejectedRow { line, text: text.to_owned(), reason: reason.to_string() });
    }

    /// Rejects the events whose times are impossible. It is for sources that have no line numbers.
    pub fn without_the_impossible(mut self, now: UnixSeconds) -> Self {
        self.events.retain(|event| {
            let Err(reason) = gate::check_times(event, now) else { return true };
            self.rejected.push(RejectedRow { line: 0, text: describe(event), reason });
            false
        });
        self
    }
}

/// A record's id and times, as a row of sacct has them.
fn describe(event: &Event) -> String {
    let (job, step, execution) = match &event.body {
        Body::Job(job) => (&job.job, None, &job.execution),
        Body::Step(step) => (&step.job, Some(&step.step), &step.execution),
        _ => return "a node event or a reservation".into(),
    };
    let id = job.raw_id().map_or_else(|| job.label(), |id| id.to_string());
    let id = step.map_or(id.clone(), |step| format!("{id}.{step}"));
    let times = [job.submitted_at, execution.started_at, execution.ended_at];
    [id].into_iter().chain(times.into_iter().flatten().map(format_utc)).join("|")
}

/// A decision with no cluster is for all of them, and is never given one.
pub fn lacks_cluster(event: &Event) -> bool {
    event.cluster.is_empty() && !event.is_decision()
}

/// The event, unless its times cannot be true.
fn with_checked_times(event: Event, options: &Options) -> std::result::Result<Event, String> {
    gate::check_times(&event, options.now).map(|()| event)
}

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Avro(#[from] sledger_events::avro::NotEvents),
    /// From a source that is not a file.
    #[error(transparent)]
    Other(Box<dyn std::error::Error + Send + Sync>),
    #[error(
        "this is not a file that sledger reads. It reads sacct's text (give --fields if there is no \
         header) and JSON, job completion logs, Avro events, slurm.conf, gres.conf, `sinfo -o %n,%G`, \
         `scontrol show job|node|partition|reservation|config`, \
         `sacctmgr show assoc|qos|event|reservation|tres` and `sacctmgr dump`"
    )]
    Unrecognised,
    #[error(
        "this is not text, Avro, gzip or zstd. Save a spreadsheet as CSV, unpack an archive, and load \
         slurmdbd's archive files into a scratch slurmdbd"
    )]
    Binary,
    #[error(
        "this is sacct's fixed-width output, without the dashes below its header that give the widths. Keep that line, or dump the jobs again with `sacct -P`"
    )]
    FixedWidth,
    #[error(
        "the file's rows have {found} columns of fixed width, and --fields names {named}. Give each column's width, as in JobID%20"
    )]
    ColumnsDiffer { found: usize, named: usize },
    #[error(
        "this JSON reports that Slurm's query failed, so it may lack jobs: {0}. Run the query again, and import the new output"
    )]
    QueryFailed(String),
    #[error("this is a dump of a database. Load it into MariaDB, and import that as mysql://...")]
    SqlDump,
    #[error(
        "there is no JobID or JobIDRaw column, so the rows name no job. Dump the jobs again with one of those columns"
    )]
    NoJobId,
    #[error("there is no {column} column. List it again with `{command}`")]
    MissingColumn { column: &'static str, command: &'static str },
    #[error("--fields names {0:?}, which is not a column of sacct. `sacct -e` lists them")]
    UnknownField(String),
    #[error(
        "none of the first {rows} rows can be read. Line {line}: {reason}. Without a header, check --fields and --delimiter"
    )]
    NothingFits { rows: usize, line: u64, reason: String },
    #[error("line {line} is longer than {} MiB, so it cannot be a record. Check that this is the right file", text::MAX_LINE_BYTES >> 20)]
    LineTooLong { line: u64 },
    #[error("line {line}: the JSON is broken: {reason}")]
    BrokenJson { line: u64, reason: String },
    #[error(
        "this is sshare's output. It cannot be imported. Compare it with the ledger using `sledger sshare --compare FILE`"
    )]
    Shares,
    #[error(
        "this is not sshare's output, or its header is missing. Save the output of `sshare -a -m -P`"
    )]
    NoShares,
    #[error("line {line}: {reason}")]
    BrokenListing { line: u64, reason: String },
    #[error("the file lists account {0} twice. Give a single sshare listing, of one cluster")]
    ListedTwice(String),
    #[error("{0} is larger than {limit} MiB, which none is", limit = text::MAX_WHOLE_BYTES >> 20)]
    TooLarge(&'static str),
}

pub type Result<T> = std::result::Result<T, SourceError>;

/// A source that has been recognised, and yields its records in batches.
pub struct Input {
    kind: &'static str,
    first: Option<Batch>,
    rest: Box<dyn FnMut() -> Result<Option<Batch>> + Send>,
}

impl Input {
    /// Recognises a file and reads its first batch. `path` is where its `Include` lines start from.
    pub fn open(
        bytes: impl Read + Send + Sync + 'static,
        path: &Path,
        options: &Options,
    ) -> Result<Self> {
        let (start, bytes) = text::peek(AnyDecoder::new(bytes))?;
        if start.starts_with(avro::MAGIC) {
            return Self::stream("Avro", avro::batches(bytes, options.now)?);
        }
        let (start, bytes) = text::peek(text::decoded(bytes))?;
        if start.contains(&0) && !start.starts_with(b"JobId=") {
            Err(SourceError::Binary)
        } else if json::recognises(&start) {
            let mut reader =
                json::Reader::new(BufReader::with_capacity(1 << 16, bytes), options.clone());
            Self::stream("JSON", move || reader.next_batch())
        } else {
            Self::open_text(Text::new(bytes), path, options)
        }
    }

    fn open_text(mut text: Text, path: &Path, options: &Options) -> Result<Self> {
        let head = text.peek()?;
        let whole =
            |kind, first| Ok(Self { kind, first: Some(first), rest: Box::new(|| Ok(None)) });
        let listing = |kind, text: Text, read: &dyn Fn(&str) -> Result<Batch>| {
            let text = text.whole("a listing")?;
            let batch = read(&text)?.without_the_impossible(options.now);
            whole(kind, Batch { may_be_cut_short: !text.ends_with('\n'), ..batch })
        };
        if head.trim().is_empty() {
            whole("empty", Batch::default())
        } else if let Some(layout) = sacct::fixed::Layout::find(head, options) {
            let mut reader = sacct::fixed::Reader::new(text, layout, options);
            Self::stream("sacct", move || reader.next_batch())
        } else if let Some(layout) = sacct::Layout::from_any_header(head, options) {
            Self::dump(text, layout, options)
        } else if jobcomp::recognises(head) {
            let options = options.clone();
            Self::stream("jobcomp", move || jobcomp::next_batch(&mut text, &options))
        } else if scontrol::recognises(head) {
            listing("scontrol", text, &|text| Ok(scontrol::read(text, options)))
        } else if sshare::recognises(head) {
            Err(SourceError::Shares)
        } else if let Some(kind) = sacctmgr::Kind::of(head) {
            listing(kind.name(), text, &|text| sacctmgr::read(text, options))
        } else if sacctmgr::dump::recognises(head) {
            listing("sacctmgr dump", text, &|text| Ok(sacctmgr::dump::read(text, options)))
        } else if site::tables::recognises_tres(head) {
            listing("sacctmgr show tres", text, &|text| Ok(site::tables::read_tres(text, options)))
        } else if site::tables::recognises_sinfo(head) {
            listing("sinfo", text, &|text| Ok(site::tables::read_sinfo(text, options)))
        } else if site::conf::recognises(head) {
            let dir = path.parent().map_or_else(PathBuf::new, Path::to_owned);
            whole("configuration", site::conf::read(&text.whole("a configuration")?, &dir, options))
        } else if let Some(layout) = sacct::fixed::Layout::from_gutters(head, options)? {
            let mut reader = sacct::fixed::Reader::new(text, layout, options);
            Self::stream("sacct", move || reader.next_batch())
        } else {
            let layout = sacct::Layout::from_fields(head, options)?;
            Self::dump(text, layout, options)
        }
    }

    fn dump(text: Text, layout: sacct::Layout, options: &Options) -> Result<Self> {
        let mut reader = sacct::Reader::new(text, layout, options.clone());
        Self::stream("sacct", move || reader.next_batch())
    }

    /// A source of any kind, of which the first batch is read now.
    pub fn stream(
        kind: &'static str,
        mut next: impl FnMut() -> Result<Option<Batch>> + Send + 'static,
    ) -> Result<Self> {
        // A few bad rows are rejected one by one. This many, and no good one, is a wrong option.
        const MAX_REJECTED_WITHOUT_A_GOOD_ROW: usize = 20;
        let first = next()?;
        if let Some(Batch { events, rejected, .. }) = &first
            && events.is_empty()
            && rejected.len() >= MAX_REJECTED_WITHOUT_A_GOOD_ROW
        {
            let RejectedRow { line, reason, .. } = rejected[0].clone();
            return Err(SourceError::NothingFits { rows: rejected.len(), line, reason });
        }
        Ok(Self { kind, first, rest: Box::new(next) })
    }

    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether the start of the file has records that name no cluster.
    pub fn needs_cluster(&self) -> bool {
        self.first.iter().flat_map(|batch| &batch.events).any(lacks_cluster)
    }

    /// The clusters that the start of the file names, each once.
    pub fn named_clusters(&self) -> Vec<String> {
        let events = self.first.iter().flat_map(|batch| &batch.events);
        events
            .map(|event| &event.cluster)
            .filter(|name| !name.is_empty())
            .unique()
            .map(ToString::to_string)
            .collect()
    }
}

impl Iterator for Input {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.first.take().map(Ok).or_else(|| (self.rest)().transpose())
    }
}

//! Slurm's outputs turned into events.
//!
//! A file is recognised by its content. A record that cannot be read is handed on as a rejected
//! row, with its line and the reason, and the rest of the file still loads.

mod clock;
mod sacct;
mod scontrol;
mod site;
mod text;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::tz::TimeZone;
pub use site::release_fact;
use sledger_events::{Event, RejectedRow};
use sledger_slurm::time::UnixSeconds;
use text::Text;

/// What a file may not say about itself.
#[derive(Clone, Debug)]
pub struct Options {
    /// The zone of local times.
    pub zone: TimeZone,
    /// The columns of a dump that has no header.
    pub fields: Vec<String>,
    pub delimiter: Option<String>,
    /// The moment from which site facts hold.
    pub valid_from: UnixSeconds,
}

/// Part of a file, read. Events whose file names no cluster have an empty one.
#[derive(Debug, Default)]
pub struct Batch {
    pub events: Vec<Event>,
    pub rejected: Vec<RejectedRow>,
    /// The dump's last line has no line break, which sacct always prints.
    pub may_be_cut_short: bool,
}

impl Batch {
    fn reject(&mut self, line: u64, text: &str, reason: impl ToString) {
        self.rejected.push(RejectedRow { line, text: text.to_owned(), reason: reason.to_string() });
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(
        "this is not a file that sledger reads. It reads `sacct -P` and `-p` text (give --fields if \
         there is no header), slurm.conf, gres.conf, `scontrol show job|node|partition|config`, \
         `sinfo -o %n,%G` and `sacctmgr show tres`"
    )]
    Unrecognised,
    #[error("this is not text. If it is compressed, pipe it in: `zcat FILE | sledger import -`")]
    Binary,
    #[error(
        "this is sacct's fixed-width output, which cuts values short. Dump it again with `sacct -P`"
    )]
    FixedWidth,
    #[error(
        "there is no JobID or JobIDRaw column, so the rows name no job. Dump it again with one"
    )]
    NoJobId,
    #[error("--fields names {0:?}, which is not a column of sacct. `sacct -e` lists them")]
    UnknownField(String),
    #[error(
        "none of the first {rows} rows can be read. Check --fields and --delimiter. Line {line}: {reason}"
    )]
    NothingFits { rows: usize, line: u64, reason: String },
    #[error("line {line} is longer than {} MiB, which no record is", text::MAX_LINE_BYTES >> 20)]
    LineTooLong { line: u64 },
    #[error("{0} is larger than {limit} MiB, which none is", limit = text::MAX_WHOLE_BYTES >> 20)]
    TooLarge(&'static str),
}

pub type Result<T> = std::result::Result<T, SourceError>;

/// A file that has been recognised, and yields its records in batches.
pub struct Input {
    kind: &'static str,
    first: Option<Batch>,
    rest: Option<sacct::Reader>,
}

impl Input {
    /// Recognises a file and reads its first batch. `path` is where its `Include` lines start from.
    pub fn open(
        bytes: impl Read + Send + Sync + 'static,
        path: &Path,
        options: &Options,
    ) -> Result<Self> {
        let mut text = Text::new(bytes);
        let head = text.peek()?;
        let whole = |kind, first| Ok(Self { kind, first: Some(first), rest: None });
        if head.trim().is_empty() {
            whole("empty", Batch::default())
        } else if head.bytes().take(512).any(|byte| byte == 0) {
            Err(SourceError::Binary)
        } else if let Some(layout) = sacct::Layout::from_any_header(head, options) {
            Self::dump(sacct::Reader::new(text, layout, options.clone()))
        } else if scontrol::recognises(head) {
            whole("scontrol", scontrol::read(&text.whole("scontrol's output")?, options))
        } else if site::tables::recognises_tres(head) {
            whole(
                "sacctmgr show tres",
                site::tables::read_tres(&text.whole("a TRES list")?, options),
            )
        } else if site::tables::recognises_sinfo(head) {
            whole("sinfo", site::tables::read_sinfo(&text.whole("sinfo's output")?, options))
        } else if site::conf::recognises(head) {
            let dir = path.parent().map_or_else(PathBuf::new, Path::to_owned);
            whole("configuration", site::conf::read(&text.whole("a configuration")?, &dir, options))
        } else {
            let layout = sacct::Layout::from_fields(head, options)?;
            Self::dump(sacct::Reader::new(text, layout, options.clone()))
        }
    }

    fn dump(mut reader: sacct::Reader) -> Result<Self> {
        // A few bad rows are rejected one by one. This many, and no good one, is a wrong option.
        const HOPELESS_ROWS: usize = 20;
        let first = reader.next_batch()?;
        if let Some(Batch { events, rejected, .. }) = &first
            && events.is_empty()
            && rejected.len() >= HOPELESS_ROWS
        {
            let RejectedRow { line, reason, .. } = rejected[0].clone();
            return Err(SourceError::NothingFits { rows: rejected.len(), line, reason });
        }
        Ok(Self { kind: "sacct", first, rest: Some(reader) })
    }

    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether the start of the file has records that name no cluster.
    pub fn needs_cluster(&self) -> bool {
        self.first.iter().flat_map(|batch| &batch.events).any(|event| event.cluster.is_empty())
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
        self.first.take().map(Ok).or_else(|| self.rest.as_mut()?.next_batch().transpose())
    }
}

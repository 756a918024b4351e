//! `sacct -P` and `-p` text.
//!
//! Nearly every line is one row, so all lines of a chunk are first read as rows, on all cores. A
//! second pass, in order, puts together the records that the remaining lines are part of.

mod align;
pub mod fixed;
mod layout;
pub mod marked;
mod respell;
pub(crate) mod row;

pub use layout::Layout;
use layout::{Column, Unquoter};
use rayon::prelude::*;
use sledger_events::{Body, Event};
use sledger_slurm::field::Field;
use sledger_slurm::job_id;
use sledger_slurm::state::State;
use sledger_slurm::time::Stamp;

use crate::text::{MAX_LINE_BYTES, Text};
use crate::{Batch, Options, Result};

/// The most lines that one record may span.
const MAX_RECORD_LINES: usize = 256;

/// The work budget for recovering broken records, in bytes examined: its maximum, and how much each
/// byte of input adds. Without it, junk could take seconds for each line.
const MAX_EFFORT: usize = 8 << 20;
const EFFORT_PER_BYTE: usize = 256;

const STEP_AS_NUMBER: &str =
    "it is a step whose id a spreadsheet took for a number, saving 7.0 as 7. Open JobID as text";

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && !"_.:+-".contains(c)).filter(|it| !it.is_empty())
}

fn has_state_or_time(line: &str) -> bool {
    let is_state = |word| State::find(word).is_some_and(|state| state.name == word);
    let is_time = |word: &str| word.len() > 8 && Stamp::parse(word).is_ok();
    words(line).any(|word| is_state(word) || is_time(word))
}

/// Whether a line above the header is a record, and no title.
fn is_like_a_row(line: &str) -> bool {
    words(line).next().is_some_and(|first| job_id::parse(first).is_ok()) && has_state_or_time(line)
}

/// Slurm begins a job's TRES with its billing and ends them with its nodes. Where most rows are so,
/// one that stops short of the nodes has lost the end of its line.
fn doubt_cut_lists(events: &mut [Event]) {
    let has_nodes = |event: &Event| match &event.body {
        Body::Job(job) => job
            .execution
            .alloc_tres
            .as_ref()
            .filter(|list| list.starts_with("billing="))
            .map(|list| list.contains("node=")),
        _ => None,
    };
    let (whole, cut) =
        events.iter().filter_map(has_nodes).fold((0, 0), |(whole, cut), is_whole| {
            if is_whole { (whole + 1, cut) } else { (whole, cut + 1) }
        });
    if (1..=whole).contains(&cut) {
        for event in events.iter_mut().filter(|event| has_nodes(event) == Some(false)) {
            row::doubt(
                event,
                "its line seems to be cut short, since AllocTRES lacks the nodes".into(),
            );
        }
    }
}

pub struct Reader {
    text: Text,
    layout: Layout,
    options: Options,
    /// True until the header is reached. Up to there, a line that is not a row is taken for a
    /// title, and is not rejected.
    above_header: bool,
    /// Whether the text at hand has been read as far as it can be.
    needs_text: bool,
    /// What is left of `MAX_EFFORT`.
    effort: usize,
    /// How many lines are parsed at once. A new header invalidates the parsed lines below it, so
    /// this is small after a header, and then doubles.
    lines_ahead: usize,
}

/// The lines of one chunk, each with what it gives when read as a row by itself.
struct Chunk<'a> {
    lines: Vec<&'a str>,
    rows: Vec<Option<Event>>,
}

impl Reader {
    pub fn new(text: Text, layout: Layout, options: Options) -> Self {
        let (above_header, effort) = (layout.has_header, MAX_EFFORT);
        Self {
            text,
            above_header,
            layout,
            options,
            needs_text: false,
            effort,
            lines_ahead: usize::MAX,
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.needs_text {
            self.text.read_more()?;
        }
        let (text, first_line) = self.text.lines();
        if text.is_empty() && self.text.at_end() {
            return Ok(None);
        }
        let lines: Vec<&str> = text.lines().take(self.lines_ahead).collect();
        let is_all_at_hand = lines.len() < self.lines_ahead;
        let is_last = is_all_at_hand && self.text.at_end();
        let rows = lines.par_iter().with_min_len(1024).map_init(
            || Unquoter::new(&self.layout),
            |unquoter, line| self.read_plain(line, unquoter).ok(),
        );
        let mut chunk = Chunk { rows: rows.collect(), lines };
        // A record that starts in the last lines may end in the next chunk.
        let held_back = if is_last { 0 } else { MAX_RECORD_LINES };
        let end = chunk.lines.len().saturating_sub(held_back);

        let (mut batch, mut at, mut next_layout) = (Batch::default(), 0, None);
        let (mut unquoter, mut effort) = (Unquoter::new(&self.layout), self.effort);
        while at < end && next_layout.is_none() {
            let line = chunk.lines[at];
            let mut length = 1;
            if chunk.rows[at].is_none() && self.layout.is_blank(line) {
                // Nothing to read.
            } else if chunk.rows[at].is_none()
                && let Some(header) = Layout::from_header(&chunk.lines[at..], &self.options)
            {
                self.above_header = false;
                next_layout = Some(header).filter(|header| *header != self.layout);
            } else if let Some((event, lines)) =
                self.read_record(&mut chunk, at, &mut unquoter, &mut effort)
            {
                match batch.events.last() {
                    Some(above) if self.is_step_as_number(&event, above) => {
                        batch.reject(first_line + at as u64, line, STEP_AS_NUMBER)
                    }
                    _ => batch.events.push(event),
                }
                length = lines;
            } else if let Err(reason) = self.read_plain(line, &mut unquoter)
                && (!self.above_header || is_like_a_row(line))
            {
                batch.reject(first_line + at as u64, line, reason);
            }
            let bytes: usize = chunk.lines[at..at + length].iter().map(|line| line.len() + 1).sum();
            effort = (effort + bytes * EFFORT_PER_BYTE).min(MAX_EFFORT);
            at += length;
        }
        if self.layout.columns.last() == Some(&Column::Known(Field::AllocTres)) {
            doubt_cut_lists(&mut batch.events);
        }
        batch.may_be_cut_short = is_last && at == chunk.lines.len() && !text.ends_with('\n');
        let offset_of = |line: &&str| line.as_ptr().addr() - text.as_ptr().addr();
        let bytes = chunk.lines.get(at).map_or(text.len(), offset_of);
        self.text.consume(at, bytes);
        (self.needs_text, self.effort) = (next_layout.is_none() && is_all_at_hand, effort);
        self.lines_ahead = self.lines_ahead.saturating_mul(2);
        if let Some(layout) = next_layout {
            (self.layout, self.lines_ahead) = (layout, 2 * MAX_RECORD_LINES);
        }
        Ok(Some(batch))
    }

    /// Only a step has no user and no partition, and it follows its job.
    fn is_step_as_number(&self, event: &Event, above: &Event) -> bool {
        let Body::Job(job) = &event.body else { return false };
        let has = |field| self.layout.columns.contains(&Column::Known(field));
        self.layout.quoted
            && (has(Field::User) || has(Field::Partition))
            && (&job.user_name, &job.partition) == (&None, &None)
            && above.job().is_some_and(|above| above.keys().eq(job.job.keys()))
    }

    /// Reads text that has exactly one piece for each column.
    fn read_plain(
        &self,
        text: &str,
        unquoter: &mut Unquoter,
    ) -> std::result::Result<Event, String> {
        let expected = self.layout.columns.len();
        let unquoted = unquoter.cells(text, expected);
        let cells = match &unquoted {
            Some(cells) => cells.iter().map(String::as_str).collect(),
            None if text.contains('\n') => return Err("it spans lines".into()),
            None => self.layout.split(text),
        };
        if cells.len() != expected {
            let plural = if cells.len() == 1 { "" } else { "s" };
            return Err(format!(
                "it has {} field{plural} where {expected} are expected",
                cells.len()
            ));
        }
        row::to_event(&cells, &self.layout, &self.options)
    }

    /// Reads text in which free text may hold delimiters and line breaks.
    fn read_with_recovery(
        &self,
        text: &str,
        unquoter: &mut Unquoter,
        effort: &mut usize,
    ) -> Option<Event> {
        self.read_plain(text, unquoter).ok().or_else(|| {
            let aligned = align::align(text, &self.layout, effort)?;
            let mut event = row::to_event(&aligned.cells, &self.layout, &self.options).ok()?;
            aligned.doubt.into_iter().for_each(|doubt| row::doubt(&mut event, doubt));
            Some(event)
        })
    }

    /// The record that starts at line `at`, and how many lines it has.
    fn read_record(
        &self,
        chunk: &mut Chunk<'_>,
        at: usize,
        unquoter: &mut Unquoter,
        effort: &mut usize,
    ) -> Option<(Event, usize)> {
        let (event, length) = match chunk.rows[at].take() {
            Some(event) => (event, 1),
            None => self.read_shortest(chunk, at, unquoter, effort)?,
        };
        if self.layout.ends_with_prose() {
            let loose = chunk.loose_lines(at).skip(length);
            let more: Vec<&str> = loose.take_while(|line| self.may_be_prose(line)).collect();
            if let Some(last) = more.iter().rposition(|line| !line.is_empty()) {
                let length = length + last + 1;
                let text = chunk.lines[at..at + length].join("\n");
                return self
                    .read_with_recovery(&text, unquoter, effort)
                    .map(|event| (event, length))
                    .or(Some((event, length - last - 1)));
            }
        }
        Some((event, length))
    }

    /// Joins lines until they make a record.
    fn read_shortest(
        &self,
        chunk: &Chunk<'_>,
        at: usize,
        unquoter: &mut Unquoter,
        effort: &mut usize,
    ) -> Option<(Event, usize)> {
        let (mut text, mut pieces) = (String::new(), 1);
        let columns = self.layout.columns.len();
        for (index, line) in chunk.loose_lines(at).enumerate() {
            // In quotation marks, a line break is certainly part of a cell.
            let is_quoted = || self.layout.quoted && text.matches('"').count() % 2 == 1;
            if index > 0 && self.are_two_rows(chunk.lines[at], line) && !is_quoted() {
                break;
            }
            *effort = effort.checked_sub(line.len() + size_of::<&str>())?;
            text.extend([if index == 0 { "" } else { "\n" }, line]);
            pieces += line.matches(&self.layout.delimiter).count();
            if pieces > columns + align::MAX_EXTRA_PIECES || text.len() > MAX_LINE_BYTES {
                break;
            }
            if pieces >= columns {
                *effort = effort.checked_sub(text.len())?;
                if let Some(event) = self.read_with_recovery(&text, unquoter, effort) {
                    return Some((event, index + 1));
                }
                // This line has a whole row's fields and is still no row: it is a bad one, and so
                // is the next if it has them too. Joining them would hide the fault in a name.
                let is_whole =
                    |line: &&str| line.matches(&self.layout.delimiter).count() + 1 >= columns;
                if is_whole(&line) && chunk.lines.get(at + index + 1).is_some_and(is_whole) {
                    break;
                }
            }
        }
        None
    }

    /// Whether two lines look like a record each, as when every row lacks a column. One must then not
    /// pass for the text of the other.
    fn are_two_rows(&self, first: &str, second: &str) -> bool {
        let pieces = [first, second].map(|line| self.layout.split(line));
        pieces.iter().all(|pieces| self.layout.has_id_in_place(pieces))
            && (pieces[0].len() == pieces[1].len()
                || (has_state_or_time(first) && has_state_or_time(second)))
    }

    /// Whether a line can be the rest of a comment, rather than a broken row or a message.
    fn may_be_prose(&self, line: &str) -> bool {
        let pieces = self.layout.split(line);
        (pieces.len() == 1 || pieces.len() * 2 < self.layout.columns.len())
            && !line.starts_with("sacct:")
            && !self.layout.has_id_in_place(&pieces)
    }
}

impl<'a> Chunk<'a> {
    /// The line at `at`, and those after it that are not rows by themselves.
    fn loose_lines(&self, at: usize) -> impl Iterator<Item = &'a str> {
        let lines = self.lines[at..].iter().zip(&self.rows[at..]).take(MAX_RECORD_LINES);
        lines.take_while(|(_, row)| row.is_none()).map(|(line, _)| *line)
    }
}

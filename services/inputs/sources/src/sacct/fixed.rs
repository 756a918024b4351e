//! sacct's default output, in columns of fixed width.
//!
//! A value that fills its column and ends in `+` was cut short. It is kept under its column's name
//! with a `+` added, and its own field stays unknown, so that it never passes for the whole.

use itertools::Itertools;
use sledger_events::{Event, Source};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::state::State;

use super::row::Row;
use super::{MAX_RECORD_LINES, is_like_a_row};
use crate::text::{Text, is_rule, opening_lines};
use crate::{Batch, Options, Result, SourceError, with_checked_times};

#[derive(Clone, PartialEq)]
pub struct Layout(Vec<Column>);

#[derive(Clone, PartialEq)]
struct Column {
    name: String,
    field: Option<Field>,
    width: usize,
}

impl Layout {
    pub fn find(head: &str, options: &Options) -> Option<Self> {
        let headed = opening_lines(head)
            .tuple_windows()
            .find_map(|(line, below)| Self::from_header(line, below));
        headed.or_else(|| Self::from_fields(head, options))
    }

    fn from_header(line: &str, rule: &str) -> Option<Self> {
        let widths = rule.split_whitespace().map(str::len).filter(|_| is_rule(rule)).collect_vec();
        let column = |(name, &width): (&str, &usize)| {
            // A title is cut to its column too.
            let begins_so = |field: &&Field| {
                name.len() == width && sledger_slurm::keyword(name, field.name(), width)
            };
            let candidates = || Field::ALL.iter().filter(begins_so).copied();
            let of_this_width = || {
                candidates()
                    .filter(|field| field.width().unsigned_abs() as usize == width)
                    .exactly_one()
                    .ok()
            };
            let field = Field::find(name)
                .or_else(|| candidates().exactly_one().ok())
                .or_else(of_this_width);
            Column { name: name.to_owned(), field, width }
        };
        Self(cells(line, &widths)?.into_iter().zip(&widths).map(column).collect())
            .if_it_names_jobs()
    }

    /// For `sacct -n`, whose lines have no delimiter and are as long as the widths add up to.
    fn from_fields(head: &str, options: &Options) -> Option<Self> {
        let column = |given: &String| {
            let (name, width) = given
                .split_once('%')
                .map_or((given.as_str(), None), |(name, width)| (name, Some(width)));
            let (name, field) = Field::find_by_prefix(name.trim())?;
            let width = width.map_or(Some(field.width()), |width| width.parse().ok())?;
            Some(Column {
                name: name.into(),
                field: Some(field),
                width: width.unsigned_abs() as usize,
            })
        };
        let layout =
            Self(options.fields.iter().map(column).collect::<Option<_>>()?).if_it_names_jobs()?;
        let fits = |line: &str| line.len() == layout.length() && layout.read(line, options).is_ok();
        (options.delimiter.is_none() && opening_lines(head).any(fits)).then_some(layout)
    }

    /// For `sacct -n` with widths other than those of `--fields`: the columns are what lies between
    /// the positions that are blank in every line. `None` if the lines are not in columns.
    pub fn from_gutters(head: &str, options: &Options) -> Result<Option<Self>> {
        let has_delimiter = |line: &str| {
            let most = ['|', '\x1f', '\t', ';', ','].map(|it| line.matches(it).count());
            most.into_iter().max() >= Some((options.fields.len() / 2).max(1))
                && !line.contains("  ")
        };
        let mut opening = opening_lines(head);
        if options.fields.is_empty() || options.delimiter.is_some() || opening.any(has_delimiter) {
            return Ok(None);
        }
        let mut is_used = Vec::new();
        for line in head.lines().filter(|line| line.is_ascii() && line.contains(' ')) {
            is_used.resize(is_used.len().max(line.len()), false);
            line.bytes().zip(&mut is_used).for_each(|(byte, used)| *used |= byte != b' ');
        }
        let spans = is_used.chunk_by(|a, b| a == b).scan(0, |end, run| {
            *end += run.len();
            Some((run[0], *end - run.len()..*end))
        });
        let spans = spans.filter(|(is_used, _)| *is_used).map(|(_, span)| span).collect_vec();
        let fields =
            options.fields.iter().map(|name| Field::find_by_prefix(name.split('%').next()?.trim()));
        let Some(fields) = fields.collect::<Option<Vec<_>>>().filter(|_| spans.len() > 1) else {
            return Ok(None);
        };
        if spans.len() != fields.len() {
            return Err(SourceError::ColumnsDiffer { found: spans.len(), named: fields.len() });
        }
        let (mut columns, mut start) = (Vec::new(), 0);
        for (at, &(name, field)) in fields.iter().enumerate() {
            // Later values of a column that is aligned left may be longer.
            let next = spans.get(at + 1).filter(|_| field.width() < 0);
            let end = next.map_or(spans[at].end, |next| next.start - 1);
            let end = end.min(spans[at].end.max(start + field.width().unsigned_abs() as usize));
            columns.push(Column { name: name.into(), field: Some(field), width: end - start });
            start = end + 1;
        }
        Ok(Self(columns).if_it_names_jobs())
    }

    fn if_it_names_jobs(self) -> Option<Self> {
        self.0
            .iter()
            .any(|column| column.field.is_some_and(|field| field.shape() == Shape::Id))
            .then_some(self)
    }

    /// Of a whole row, with the space after each cell.
    fn length(&self) -> usize {
        self.0.iter().map(|column| column.width + 1).sum()
    }

    /// The first line, with those after it if a line break in a name has made one row into several.
    fn record(&self, lines: &[&str], options: &Options) -> String {
        let lines =
            || lines.iter().map(|line| line.trim_end_matches(['\r', '\n'])).take(MAX_RECORD_LINES);
        let is_row = |text: &str| self.read(text, options).is_ok();
        let ends = lines().scan(0, |end, line| {
            *end += line.len() + 1;
            Some(*end - 1)
        });
        let ends = ends.zip(1..).skip(1).take_while(|&(end, _)| end <= self.length());
        let long_enough = ends.filter(|&(end, _)| end + 1 >= self.length());
        let mut fitting = long_enough.map(|(_, count)| lines().take(count).join("\n"));
        // The last line must reach the last column, and be no row by itself.
        let is_whole = |text: &String| {
            let last = text.rsplit('\n').next().unwrap_or_default();
            !last.trim().is_empty() && !is_row(last) && is_row(text)
        };
        fitting.find(is_whole).unwrap_or_else(|| lines().take(1).collect())
    }

    fn read(&self, line: &str, options: &Options) -> std::result::Result<Event, String> {
        let widths = self.0.iter().map(|column| column.width).collect_vec();
        let cells = cells(line, &widths).ok_or("it does not fit the header's columns")?;
        let mut values: Vec<(Field, String)> = Vec::new();
        let mut others = Vec::new();
        for (column, cell) in self.0.iter().zip(cells) {
            let is_cut = cell.len() >= column.width
                && (cell.ends_with('+') || cell.bytes().all(|byte| byte == b'#'));
            match (column.field, is_cut) {
                (Some(field), false) => values.push((field, cell.into())),
                (Some(field), true) if let Some(whole) = complete(field, cell)? => {
                    values.push((field, whole))
                }
                (Some(field), true) => {
                    others.push((format!("{}+", field.name()), cell));
                }
                (None, _) => others.extend((!cell.is_empty()).then(|| (column.name.clone(), cell))),
            }
        }
        // The ids say whether the other cells are a job's or a step's.
        values.sort_by_key(|(field, _)| field.shape() != Shape::Id);
        let mut row = Row::with_time_format(options);
        values.iter().try_for_each(|(field, text)| row.set(*field, text))?;
        others.iter().for_each(|(name, text)| row.keep(name, text));
        row.note_missing_columns(|field| self.0.iter().any(|column| column.field == Some(field)));
        with_checked_times(row.finish(Source::Sacct, &options.zone)?, options)
    }
}

/// The full value of a truncated cell, if only one is possible.
fn complete(field: Field, cell: &str) -> std::result::Result<Option<String>, String> {
    let start = cell.strip_suffix('+').unwrap_or(cell);
    match (field.shape(), start.split_once('.')) {
        (Shape::State, _) => Ok(State::beginning_with(start).map(|state| state.name.into())),
        (Shape::Id, _) if start.contains("_[") => Ok(Some(format!("{start}..."))),
        (Shape::Id, Some((job, step)))
            if let Ok(step) = ["batch", "extern", "interactive"]
                .iter()
                .filter(|name| name.starts_with(step))
                .exactly_one() =>
        {
            Ok(Some(format!("{job}.{step}")))
        }
        (Shape::Id, _) => {
            Err(format!("its id, {cell}, is cut short. Dump it again with `sacct -P`"))
        }
        _ => Ok(None),
    }
}

/// A number that is too wide pushes the rest of its line along, and editors drop spaces at the end.
fn cells<'a>(mut line: &'a str, widths: &[usize]) -> Option<Vec<&'a str>> {
    let mut cells = Vec::new();
    for &width in widths {
        let least = line.ceil_char_boundary(width);
        let (cell, rest) =
            line.split_at(line[least..].find(' ').map_or(line.len(), |space| least + space));
        if cell.len() > width && cell.starts_with(' ') {
            return None;
        }
        cells.push(cell.trim_ascii());
        line = rest.strip_prefix(' ').unwrap_or(rest);
    }
    (!widths.is_empty() && line.trim().is_empty()).then_some(cells)
}

pub struct Reader {
    text: Text,
    layout: Layout,
    options: Options,
    /// True until the header is reached. Up to there, a line that is not a row is taken for a
    /// title, and is not rejected.
    above_header: bool,
}

impl Reader {
    pub fn new(text: Text, layout: Layout, options: &Options) -> Self {
        let above_header = opening_lines(text.lines().0).any(is_rule);
        Self { text, layout, options: options.clone(), above_header }
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.text.read_more()?;
        let (text, first_line) = self.text.lines();
        let lines = text.split_inclusive('\n').collect_vec();
        // What the last lines are depends on those that follow.
        let count =
            lines.len().saturating_sub(if self.text.at_end() { 0 } else { MAX_RECORD_LINES });
        let (mut batch, mut at) = (Batch::default(), 0);
        while at < count {
            let (line, mut length) = (lines[at].trim_end_matches(['\r', '\n']), 1);
            if let Some(layout) =
                lines.get(at + 1).and_then(|below| Layout::from_header(line, below.trim_end()))
            {
                (self.layout, self.above_header) = (layout, false);
            } else if (!self.above_header || is_like_a_row(line))
                && !line.trim().is_empty()
                && !is_rule(line)
            {
                let record = self.layout.record(&lines[at..], &self.options);
                length = record.lines().count();
                match self.layout.read(&record, &self.options) {
                    Ok(event) => batch.events.push(event),
                    Err(reason) => batch.reject(first_line + at as u64, line, reason),
                }
            }
            at += length;
        }
        batch.may_be_cut_short =
            self.text.at_end() && lines.last().is_some_and(|line| !line.ends_with('\n'));
        let (is_over, bytes) = (lines.is_empty(), lines[..at].iter().map(|line| line.len()).sum());
        self.text.consume(at, bytes);
        Ok((!is_over).then_some(batch))
    }
}

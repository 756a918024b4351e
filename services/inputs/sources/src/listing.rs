//! A table as sacctmgr or sshare prints it, in columns or delimited, or as a spreadsheet saves that.

use std::ops::Range;

use crate::text::{is_rule, opening_lines};

const DELIMITERS: [char; 4] = ['|', '\t', ';', ','];

/// A header, and how to cut the lines below it.
pub struct Header {
    /// In lower case, without spaces.
    names: Vec<String>,
    cut: Splitter,
}

enum Splitter {
    At(char),
    Columns(Vec<Range<usize>>),
}

pub struct Row<'a> {
    names: &'a [String],
    cells: Vec<String>,
    /// Which cells fill their column and end in `+`.
    cut_short: Vec<bool>,
}

impl Header {
    /// The first header in `text` that `accept` takes, as the value that `accept` returns for it.
    pub fn find<T>(text: &str, accept: impl Fn(&Self) -> Option<T>) -> Option<T> {
        let lines: Vec<&str> = opening_lines(text).collect();
        let below = lines.iter().skip(1).chain([&""]);
        lines.iter().zip(below).find_map(|(line, below)| accept(&Self::read(line, below)?))
    }

    pub fn read(line: &str, below: &str) -> Option<Self> {
        let cut = match DELIMITERS.into_iter().find(|&delimiter| line.contains(delimiter)) {
            Some(delimiter) => Splitter::At(delimiter),
            None if is_rule(below) => {
                let offset = |dashes: &str| dashes.as_ptr().addr() - below.as_ptr().addr();
                let spans = below.split_whitespace();
                Splitter::Columns(
                    spans.map(|span| offset(span)..offset(span) + span.len()).collect(),
                )
            }
            None => return None,
        };
        let name = |cell: &String| cell.to_lowercase().split_whitespace().collect();
        Some(Self { names: cut.cells(line).iter().map(name).collect(), cut })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|other| other == name)
    }

    pub fn row(&self, line: &str) -> Result<Row<'_>, String> {
        let mut cells = self.cut.cells(line);
        let mut cut_short = Vec::new();
        match &self.cut {
            Splitter::Columns(spans) => {
                let is_full = |(cell, span): (&String, &Range<usize>)| {
                    cell.ends_with('+') && cell.len() == span.len()
                };
                cut_short = cells.iter().zip(spans).map(is_full).collect();
            }
            // Nothing is escaped, and a reason is the only text that people type.
            Splitter::At(delimiter) => {
                let surplus = cells.len().saturating_sub(self.names.len());
                if let Some(at) = self.names.iter().position(|name| name == "reason")
                    && surplus > 0
                {
                    let reason = cells[at..=at + surplus].join(&delimiter.to_string());
                    cells.splice(at..=at + surplus, [reason]);
                }
            }
        }
        match (cells.len(), self.names.len()) {
            (found, expected) if found == expected => {
                Ok(Row { names: &self.names, cells, cut_short })
            }
            (found, expected) => {
                Err(format!("it has {found} fields where {expected} are expected"))
            }
        }
    }
}

impl Splitter {
    fn cells(&self, line: &str) -> Vec<String> {
        match self {
            Self::Columns(spans) => {
                let bytes = line.as_bytes();
                let cell = |span: &Range<usize>| {
                    &bytes[span.start.min(bytes.len())..span.end.min(bytes.len())]
                };
                spans.iter().map(|span| String::from_utf8_lossy(cell(span)).into()).collect()
            }
            // sacctmgr never quotes, so a quotation mark inside its lines is text.
            Self::At('|') if !line.starts_with('"') => line.split('|').map(Into::into).collect(),
            Self::At(delimiter) => {
                let mut reader = csv::ReaderBuilder::new()
                    .has_headers(false)
                    .delimiter(*delimiter as u8)
                    .from_reader(line.as_bytes());
                reader.deserialize().next().and_then(Result::ok).unwrap_or_default()
            }
        }
    }
}

impl Row<'_> {
    fn position(&self, names: &[&str]) -> Option<usize> {
        self.names.iter().position(|name| names.contains(&name.as_str()))
    }

    /// The cell of the first column that has one of `names`. `None` if there is no such column.
    pub fn cell(&self, names: &[&str]) -> Result<Option<&str>, String> {
        let Some(at) = self.position(names) else { return Ok(None) };
        let cell = self.cells[at].trim();
        match self.cut_short.get(at) {
            Some(true) => Err(format!("{cell:?} is cut short. List it again with -P")),
            _ => Ok(Some(cell)),
        }
    }

    /// As `cell`, but an empty one is `None` too.
    pub fn value(&self, names: &[&str]) -> Result<Option<&str>, String> {
        Ok(self.cell(names)?.filter(|cell| !cell.is_empty()))
    }

    /// The cell as it stands, with its spaces and even if cut short.
    pub fn raw(&self, name: &str) -> &str {
        self.position(&[name]).map_or("", |at| &self.cells[at])
    }
}

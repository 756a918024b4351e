//! The rows of a small table that someone has typed, or saved from a spreadsheet.

use std::io::Read;

use itertools::Itertools;

/// What is wrong with a file, by line. Line 0 is the whole file.
pub type Faults = Vec<(u64, String)>;

const MOST_BYTES: u64 = 16 << 20;
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A title may stand above the table.
const MOST_ROWS_ABOVE: usize = 30;

#[derive(Clone)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    has_open_quote: bool,
}

impl Row {
    /// `None` if it is empty.
    pub fn cell(&self, at: usize) -> Option<&str> {
        self.cells.get(at).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    pub fn filled(&self) -> impl Iterator<Item = &str> {
        (0..self.cells.len()).filter_map(|at| self.cell(at))
    }

    pub fn has_only(&self, is_a_column: impl Fn(usize) -> bool) -> Result<(), String> {
        match (0..self.cells.len()).filter(|&at| !is_a_column(at)).find_map(|at| self.cell(at)) {
            Some(cell) => Err(format!(
                "{cell:.40?} is in a column with no heading. Put quotes around a value that has the separator in it"
            )),
            None => Ok(()),
        }
    }

    /// Such a quote would take all later rows for a part of one value.
    pub fn check_quotes(&self) -> Result<(), String> {
        if self.has_open_quote { Err("it has a quote that is never closed".into()) } else { Ok(()) }
    }
}

pub fn text_of(bytes: impl Read) -> Result<String, Faults> {
    let mut text = Vec::new();
    let read = crate::text::decoded(bytes).take(MOST_BYTES + 1).read_to_end(&mut text);
    match read.map_err(|error| vec![(0, error.to_string())])? as u64 {
        0..=MOST_BYTES => {
            Ok(String::from_utf8_lossy(&text).replace("\r\n", "\n").replace('\r', "\n"))
        }
        _ => Err(vec![(0, format!("it has over {} MiB. Split it", MOST_BYTES >> 20))]),
    }
}

/// The first row that is wanted, and those below it. The separator is the one that gives that row
/// the most cells.
pub fn from_first(text: &str, is_wanted: impl Fn(&Row) -> bool) -> Option<(Row, Vec<Row>)> {
    let tables = SEPARATORS.into_iter().rev().filter_map(|separator| {
        let mut rows = rows(text, separator);
        Some((rows.by_ref().take(MOST_ROWS_ABOVE).find(&is_wanted)?, rows))
    });
    tables.max_by_key(|(first, _)| first.cells.len()).map(|(first, rest)| (first, rest.collect()))
}

/// Empty rows are left out.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    let rows = std::iter::from_fn(move || {
        let mut record = csv::StringRecord::new();
        reader.read_record(&mut record).ok()?.then_some(())?;
        let (start, end) = (record.position()?, reader.position().byte() as usize);
        let raw = &text[start.byte() as usize..end];
        let empty_lines = raw.len() - raw.trim_start_matches('\n').len();
        let has_open_quote = raw.matches('"').count() % 2 == 1 && raw.trim().contains('\n');
        let cells = record.iter().map(|cell| cell.trim().to_owned()).collect_vec();
        Some(Row { line: start.line() + empty_lines as u64, cells, has_open_quote })
    });
    rows.filter(|row| row.filled().next().is_some())
}

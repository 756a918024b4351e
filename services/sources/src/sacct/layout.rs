//! A dump's columns and delimiter, and the splitting of its rows.

use sledger_slurm::field::{Field, Shape};

use crate::text::opening_lines;
use crate::{Options, Result, SourceError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Known(Field),
    /// Kept under its own name.
    Unknown(String),
    /// After the delimiter that ends each row of `sacct -p`.
    Trailing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub columns: Vec<Column>,
    pub delimiter: String,
    /// Whether cells may be quoted as a spreadsheet quotes them. sacct itself never does.
    pub quoted: bool,
    /// Whether there are spaces around each cell that are not part of it.
    pub padded: bool,
    pub has_header: bool,
}

const SPREADSHEET_DELIMITERS: [&str; 3] = [",", ";", "\t"];

impl Layout {
    pub fn from_any_header(head: &str, options: &Options) -> Option<Self> {
        opening_lines(head).find_map(|line| Self::from_header(line, options))
    }

    pub fn from_header(line: &str, options: &Options) -> Option<Self> {
        let delimiter =
            options.delimiter.as_deref().or_else(|| delimiter_after_first_name(line))?;
        let cells: Vec<&str> = line.split(delimiter).collect();
        let mut columns: Vec<Column> = cells
            .iter()
            .map(|cell| cell.trim().trim_matches('"'))
            .map(|name| {
                Field::find(name).map_or_else(|| Column::Unknown(name.into()), Column::Known)
            })
            .collect();
        // Neither a command line such as `sacct -o User,JobID` nor scontrol's `JobId=7` is a header.
        let is_no_name =
            |name: &str| name.contains(" -") || name.starts_with(|c: char| c.is_ascii_digit());
        if columns.iter().any(|column| matches!(column, Column::Unknown(name) if is_no_name(name)))
        {
            return None;
        }
        let unnamed = |column: &&mut Column| **column == Column::Unknown(String::new());
        columns.iter_mut().rev().take_while(unnamed).for_each(|column| *column = Column::Trailing);
        let layout = Self {
            columns,
            delimiter: delimiter.to_owned(),
            quoted: line.contains('"') || SPREADSHEET_DELIMITERS.contains(&delimiter),
            padded: cells.iter().any(|cell| cell.starts_with(' ') || cell.ends_with(' ')),
            has_header: true,
        };
        layout.names_jobs().then_some(layout)
    }

    /// For a file with no header. Without `--fields`, the error says what the file seems to be.
    pub fn from_fields(head: &str, options: &Options) -> Result<Self> {
        if options.fields.is_empty() {
            return Err(diagnose(head));
        }
        let mut columns = Vec::new();
        for name in &options.fields {
            let without_width = name.split('%').next().unwrap_or(name).trim();
            let (_, field) = Field::find_by_prefix(without_width)
                .ok_or_else(|| SourceError::UnknownField(name.clone()))?;
            columns.push(Column::Known(field));
        }
        let fits = |delimiter: &&str| {
            opening_lines(head).any(|line| line.split(*delimiter).count() >= columns.len())
        };
        let usual = ["|", "\x1f", "\t", ";", ","].into_iter().find(fits);
        let delimiter = options.delimiter.as_deref().or(usual).unwrap_or("|");
        let rows_with = |count: usize| {
            let rows = opening_lines(head).filter(|line| line.split(delimiter).count() == count);
            rows.filter(|line| count == columns.len() || line.ends_with(delimiter)).count()
        };
        if rows_with(columns.len() + 1) > rows_with(columns.len()) {
            columns.push(Column::Trailing);
        }
        let quoted = SPREADSHEET_DELIMITERS.contains(&delimiter);
        let layout =
            Self { columns, delimiter: delimiter.into(), quoted, padded: false, has_header: false };
        if layout.names_jobs() { Ok(layout) } else { Err(SourceError::NoJobId) }
    }

    fn names_jobs(&self) -> bool {
        self.columns
            .iter()
            .any(|column| matches!(column, Column::Known(field) if field.shape() == Shape::Id))
    }

    /// Whether a line has nothing in it, as an empty row of a spreadsheet has.
    pub fn is_blank(&self, line: &str) -> bool {
        line.chars().all(|c| c.is_whitespace() || c == '"' || self.delimiter.contains(c))
    }

    /// Whether the last column is one whose text often runs over several lines.
    pub fn ends_with_prose(&self) -> bool {
        use Field::{AdminComment, Comment, Extra, SubmitLine, SystemComment};
        matches!(
            self.columns.last(),
            Some(Column::Known(SubmitLine | Comment | AdminComment | SystemComment | Extra))
        )
    }

    pub fn split<'a>(&self, row: &'a str) -> Vec<&'a str> {
        let mut cells = Vec::with_capacity(self.columns.len());
        if let [delimiter] = *self.delimiter.as_bytes() {
            let mut start = 0;
            for end in memchr::memchr_iter(delimiter, row.as_bytes()).chain([row.len()]) {
                cells.push(&row[start..end]);
                start = end + 1;
            }
        } else {
            cells.extend(row.split(&self.delimiter));
        }
        cells
    }
}

/// Reads rows that a spreadsheet has quoted. It is costly to make, so each thread keeps one.
pub struct Unquoter(Option<csv_core::Reader>);

impl Unquoter {
    pub fn new(layout: &Layout) -> Self {
        Self(match *layout.delimiter.as_bytes() {
            [delimiter] if layout.quoted => {
                Some(csv_core::ReaderBuilder::new().delimiter(delimiter).build())
            }
            _ => None,
        })
    }

    /// The cells of `row`, if it is one quoted record with `count` of them.
    pub fn cells(&mut self, row: &str, count: usize) -> Option<Vec<String>> {
        let reader = self.0.as_mut().filter(|_| row.contains('"'))?;
        reader.reset();
        let input = [row.as_bytes(), b"\n"].concat();
        let (mut text, mut ends) = (vec![0; input.len()], vec![0; count + 1]);
        let (result, read, _, found) = reader.read_record(&input, &mut text, &mut ends[1..]);
        let cell =
            |range: &[usize]| String::from_utf8_lossy(&text[range[0]..range[1]]).into_owned();
        (result == csv_core::ReadRecordResult::Record && read == input.len() && found == count)
            .then(|| ends.windows(2).map(cell).collect())
    }
}

fn delimiter_after_first_name(line: &str) -> Option<&str> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    let rest = line.trim_start_matches([' ', '"']).trim_start_matches(in_name);
    match rest[..rest.find(in_name).unwrap_or(rest.len())].trim_matches([' ', '"']) {
        "" => rest.trim().is_empty().then_some("|"),
        delimiter => Some(delimiter),
    }
}

fn diagnose(head: &str) -> SourceError {
    let is_header = |line: &str, between: fn(char) -> bool| {
        let names: Vec<&str> = line.split(between).filter(|name| !name.is_empty()).collect();
        names.len() > 1
            && names.iter().filter_map(|name| Field::find(name)).count() * 4 > names.len() * 3
    };
    if head.contains("CREATE TABLE `") {
        SourceError::SqlDump
    } else if opening_lines(head)
        .any(|line| is_header(line, |c| c == ' ') && line.to_lowercase().contains("jobid"))
    {
        SourceError::FixedWidth
    } else if opening_lines(head).any(|line| is_header(line, |c| !c.is_alphanumeric())) {
        SourceError::NoJobId
    } else {
        SourceError::Unrecognised
    }
}

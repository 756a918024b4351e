//! A dump's columns and delimiter, and the splitting of its rows.

use itertools::Itertools;
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::job_id;

use crate::text::opening_lines;
use crate::{Options, Result, SourceError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Known(Field),
    /// Kept under its own name.
    Unknown(String),
    /// The row's number, which pandas or R has added.
    Index,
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
    pub vocabulary: Vocabulary,
    /// Whether job 501 may be written `501.0`, as pandas does when every id is a number.
    pub has_float_ids: bool,
}

/// Which tool's names the columns have. Users also make tables from completion logs and scontrol's
/// output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vocabulary {
    Sacct,
    CompletionLog,
    Scontrol,
}

impl Vocabulary {
    fn of(names: &[&str]) -> Self {
        let has_any = |wanted: &[&str]| {
            names.iter().any(|name| wanted.iter().any(|it| it.eq_ignore_ascii_case(name)))
        };
        if !has_any(&["JobState"]) || !has_any(&["StartTime", "EndTime"]) {
            Self::Sacct
        } else if has_any(&["RunTime", "NumCPUs", "NumNodes"]) {
            Self::Scontrol
        } else {
            Self::CompletionLog
        }
    }
}

const SPREADSHEET_DELIMITERS: [&str; 3] = [",", ";", "\t"];

impl Layout {
    pub fn from_any_header(head: &str, options: &Options) -> Option<Self> {
        let lines = opening_lines(head).collect_vec();
        (0..lines.len()).find_map(|at| Self::from_header(&lines[at..], options))
    }

    /// The layout, if the first of `lines` is a header. The lines below it show how the rows are
    /// written.
    pub fn from_header(lines: &[&str], options: &Options) -> Option<Self> {
        let (header, rows) = lines.split_first()?;
        Some(Self::from_names(header, options)?.with_row_names(rows).with_style_of_ids(rows))
    }

    /// R's `write.table` begins each row with its number, and has no name for that in the header.
    fn with_row_names(mut self, rows: &[&str]) -> Self {
        let first = rows.first().filter(|row| row.starts_with("\"1\""));
        if first
            .is_some_and(|row| Unquoter::new(&self).cells(row, self.columns.len() + 1).is_some())
        {
            self.columns.insert(0, Column::Index);
        }
        self
    }

    fn with_style_of_ids(mut self, rows: &[&str]) -> Self {
        const ROWS_SAMPLED: usize = 30;
        let place = self.position(Field::JobId).or(self.position(Field::JobIdRaw)).unwrap_or(0);
        let id = |row: &&str| {
            job_id::parse(self.split(row).get(place)?.trim_matches([' ', '"']))
                .ok()
                .map(|id| id.step.is_some())
        };
        let has_only_fractions =
            rows.iter().take(ROWS_SAMPLED).filter_map(id).all(|has_fraction| has_fraction);
        self.has_float_ids = has_only_fractions;
        self
    }

    fn from_names(line: &str, options: &Options) -> Option<Self> {
        match options.delimiter.as_deref() {
            Some(given) => Self::with_delimiter(line, given),
            // This is what pandas calls an index that it has written and read back.
            None => {
                let named = line.trim_start_matches('"').strip_prefix("Unnamed: ").unwrap_or(line);
                Self::with_delimiter(line, delimiter_after_first_name(named)?)
            }
        }
    }

    fn with_delimiter(line: &str, delimiter: &str) -> Option<Self> {
        let cells: Vec<&str> = line.split(delimiter).collect();
        let names: Vec<&str> = cells.iter().map(|cell| cell.trim().trim_matches('"')).collect();
        let vocabulary = Vocabulary::of(&names);
        let column = |(at, name): (usize, &&str)| match Field::find(name) {
            Some(field) if vocabulary == Vocabulary::Sacct || field == Field::JobId => {
                Column::Known(field)
            }
            _ if name.starts_with("Unnamed: ") || (at == 0 && name.is_empty()) => Column::Index,
            _ => Column::Unknown((*name).into()),
        };
        let mut columns: Vec<Column> = names.iter().enumerate().map(column).collect();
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
            vocabulary,
            has_float_ids: false,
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
        let layout = Self {
            columns,
            delimiter: delimiter.into(),
            quoted,
            padded: false,
            has_header: false,
            vocabulary: Vocabulary::Sacct,
            has_float_ids: false,
        };
        let layout = layout.with_style_of_ids(&opening_lines(head).collect_vec());
        if layout.names_jobs() { Ok(layout) } else { Err(SourceError::NoJobId) }
    }

    fn names_jobs(&self) -> bool {
        self.columns
            .iter()
            .any(|column| matches!(column, Column::Known(field) if field.shape() == Shape::Id))
    }

    pub fn position(&self, field: Field) -> Option<usize> {
        self.columns.iter().position(|column| matches!(column, Column::Known(it) if *it == field))
    }

    /// Whether a line has a job's id where a row would, even if a column before that were missing.
    pub fn has_id_in_place(&self, pieces: &[&str]) -> bool {
        let is_id =
            |column: &Column| matches!(column, Column::Known(it) if it.shape() == Shape::Id);
        let place = self.columns.iter().position(is_id).unwrap_or(0);
        let nearby = pieces.iter().take(place + 1).skip(place.saturating_sub(1));
        nearby.into_iter().any(|piece| job_id::parse(piece.trim_matches([' ', '"'])).is_ok())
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

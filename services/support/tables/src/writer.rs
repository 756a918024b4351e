//! Arrow batches as an aligned table, CSV, JSON, Parquet or an Arrow stream.

use std::io::{self, Write};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Float64Type;
use arrow::ipc::writer::StreamWriter;
use arrow::json::writer::{JsonArray, Writer as JsonWriter, WriterBuilder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use jiff::tz::TimeZone;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sledger_words::printable;
use unicode_width::UnicodeWidthStr;

use crate::Format;
use crate::times::{as_text, marked_as_utc};

type Output<'a> = Box<dyn Write + Send + 'a>;

/// Prints one table, a batch at a time.
pub struct TableWriter<'a> {
    state: State<'a>,
    zone: TimeZone,
}

enum State<'a> {
    /// Waiting to learn the columns.
    New(Format, Option<Output<'a>>),
    Table(Aligned<'a>),
    Csv(Box<csv::Writer<Output<'a>>>),
    Json(JsonWriter<Output<'a>, JsonArray>),
    Parquet(Box<ArrowWriter<Output<'a>>>),
    Arrow(Box<StreamWriter<Output<'a>>>),
}

impl<'a> TableWriter<'a> {
    /// Times that have a zone are shown in `zone`.
    pub fn new(
        format: Format,
        zone: &TimeZone,
        is_at_terminal: bool,
        out: impl Write + Send + 'a,
    ) -> Self {
        let out: Output<'a> = match is_at_terminal {
            true => Box::new(Printable { out: Box::new(out), line: Vec::new() }),
            false => Box::new(out),
        };
        Self { state: State::New(format, Some(out)), zone: zone.clone() }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        if let State::New(format, out) = &mut self.state
            && let Some(out) = out.take()
        {
            self.state = State::start(*format, &marked_as_utc(batch)?, out)?;
        }
        let is_elsewhere = !matches!(self.zone.iana_name(), Some("UTC" | "Etc/UTC"));
        match &mut self.state {
            State::New(..) => Ok(()),
            State::Table(table) => cells(
                &as_text(batch, &self.zone, "%Y-%m-%dT%H:%M:%S", is_elsewhere)?,
                true,
                |row| table.push(row),
            ),
            State::Csv(csv) => {
                cells(&as_text(batch, &self.zone, WITH_OFFSET, is_elsewhere)?, false, |row| {
                    csv.write_record(row).map_err(csv_error)
                })
            }
            State::Json(json) => {
                json.write(&as_text(batch, &self.zone, WITH_OFFSET, true)?).map_err(arrow_error)
            }
            State::Parquet(parquet) => Ok(parquet.write(&marked_as_utc(batch)?)?),
            State::Arrow(stream) => stream.write(&marked_as_utc(batch)?).map_err(arrow_error),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self.state {
            State::New(..) => Ok(()),
            State::Table(mut table) => table.flush().and_then(|()| table.out.flush()),
            State::Csv(mut csv) => csv.flush(),
            State::Json(mut json) => {
                json.finish().map_err(arrow_error)?;
                let mut out = json.into_inner();
                writeln!(out).and_then(|()| out.flush())
            }
            State::Parquet(parquet) => parquet.into_inner()?.flush(),
            State::Arrow(stream) => stream.into_inner().map_err(arrow_error)?.flush(),
        }
    }
}

/// Writes as one table all that `produce` gives its sink. Times with a zone are shown in `zone`.
pub fn write<T, E: From<io::Error>>(
    format: Format,
    zone: &TimeZone,
    is_at_terminal: bool,
    out: impl Write + Send,
    produce: impl FnOnce(&mut dyn FnMut(RecordBatch) -> io::Result<()>) -> Result<T, E>,
) -> Result<T, E> {
    let mut writer = TableWriter::new(format, zone, is_at_terminal, out);
    let result = produce(&mut |batch| writer.write(&batch))?;
    writer.finish()?;
    Ok(result)
}

/// Lets no control character through but the end of a line. Every text format ends with one.
struct Printable<'a> {
    out: Output<'a>,
    line: Vec<u8>,
}

impl Write for Printable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if self.line.pop_if(|byte| *byte == b'\n').is_some() {
                writeln!(self.out, "{}", printable(&String::from_utf8_lossy(&self.line)))?;
                self.line.clear();
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

const WITH_OFFSET: &str = "%Y-%m-%dT%H:%M:%S%:z";

impl<'a> State<'a> {
    fn start(format: Format, batch: &RecordBatch, out: Output<'a>) -> io::Result<Self> {
        let fields = batch.schema_ref().fields();
        Ok(match format {
            Format::Table => Self::Table(Aligned {
                out,
                is_number: fields.iter().map(|field| field.data_type().is_numeric()).collect(),
                waiting: vec![
                    fields.iter().map(|field| printable(field.name()).into_owned()).collect(),
                ],
                widths: Vec::new(),
            }),
            Format::Csv => {
                let mut csv = csv::Writer::from_writer(out);
                csv.write_record(fields.iter().map(|field| inert(field.name().clone())))
                    .map_err(csv_error)?;
                Self::Csv(Box::new(csv))
            }
            Format::Json => Self::Json(WriterBuilder::new().with_explicit_nulls(true).build(out)),
            Format::Parquet => {
                let properties =
                    WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                Self::Parquet(Box::new(ArrowWriter::try_new(
                    out,
                    batch.schema(),
                    Some(properties),
                )?))
            }
            Format::Arrow => Self::Arrow(Box::new(
                StreamWriter::try_new(out, batch.schema_ref()).map_err(arrow_error)?,
            )),
        })
    }
}

/// A closed pipe must stay recognisable as one.
fn arrow_error(error: arrow::error::ArrowError) -> io::Error {
    match error {
        arrow::error::ArrowError::IoError(_, error) => error,
        other => io::Error::other(other),
    }
}

fn csv_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Text that a spreadsheet will not run as a formula.
fn inert(text: String) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text }
}

/// Whether a column of fractions is one that people read to four places.
fn is_measure(name: &str) -> bool {
    let name = name.strip_suffix("_before").unwrap_or(name);
    [
        "_hours",
        "_kwh",
        "_wait_s",
        "efficiency",
        "utilization",
        "quantity",
        "expansion_factor",
        "_change",
    ]
    .iter()
    .any(|end| name.ends_with(end))
}

/// Gives each row as text that is safe for a terminal, or else for a spreadsheet.
fn cells(
    batch: &RecordBatch,
    for_terminal: bool,
    mut take: impl FnMut(Vec<String>) -> io::Result<()>,
) -> io::Result<()> {
    let options = FormatOptions::default();
    let formatters = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formatters: Vec<_> = formatters.collect::<Result<_, _>>().map_err(arrow_error)?;
    for row in 0..batch.num_rows() {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).zip(&formatters);
        let cells = columns.map(|((field, column), formatter)| {
            let text = formatter.value(row).try_to_string().map_err(arrow_error)?;
            Ok(match column.as_primitive_opt::<Float64Type>() {
                Some(figures)
                    if for_terminal && is_measure(field.name()) && figures.is_valid(row) =>
                {
                    format!("{:.4}", figures.value(row))
                }
                _ if for_terminal => printable(&text).into_owned(),
                _ if column.data_type().is_numeric() => text,
                _ => inert(text),
            })
        });
        take(cells.collect::<io::Result<_>>()?)?;
    }
    Ok(())
}

/// Columns as wide as their first rows need, so that a long answer can stream.
struct Aligned<'a> {
    out: Output<'a>,
    is_number: Vec<bool>,
    waiting: Vec<Vec<String>>,
    widths: Vec<usize>,
}

impl Aligned<'_> {
    const ROWS_MEASURED: usize = 10_000;

    fn push(&mut self, row: Vec<String>) -> io::Result<()> {
        self.waiting.push(row);
        if self.waiting.len() < Self::ROWS_MEASURED { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.widths.is_empty() {
            // One very long value should not push every other row off the screen.
            let widest = |column: usize| {
                self.waiting.iter().map(|row| row[column].width()).max().unwrap_or(0).min(160)
            };
            self.widths = (0..self.is_number.len()).map(widest).collect();
            self.waiting.insert(1, self.widths.iter().map(|&width| "-".repeat(width)).collect());
        }
        for row in self.waiting.drain(..) {
            let mut line = String::new();
            for ((cell, width), &is_number) in row.iter().zip(&self.widths).zip(&self.is_number) {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                line.extend(if is_number {
                    [&padding, cell.as_str(), "  "]
                } else {
                    [cell.as_str(), &padding, "  "]
                });
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{
        ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray,
    };

    use super::*;

    fn rendered(format: Format, is_at_terminal: bool) -> String {
        let columns: [(&str, ArrayRef); 3] = [
            ("name", Arc::new(StringArray::from(vec!["=1+1", "a\x1b[2J,b"]))),
            ("change", Arc::new(Int64Array::from(vec![Some(-5), None]))),
            ("cpu_hours", Arc::new(Float64Array::from(vec![1.0 / 8.0, 10.0]))),
        ];
        let mut out = Vec::new();
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        write(format, &TimeZone::UTC, is_at_terminal, &mut out, |sink| sink(batch)).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_terminal_gets_no_control_characters() {
        let expected = "\
name          change  cpu_hours
------------  ------  ---------
=1+1              -5     0.1250
a\\u{1b}[2J,b            10.0000
";
        assert_eq!(rendered(Format::Table, false), expected);
        assert!(rendered(Format::Csv, true).ends_with("0.125\n\"a\\u{1b}[2J,b\",,10.0\n"));
    }

    #[test]
    fn a_spreadsheet_gets_no_formulas() {
        assert_eq!(
            rendered(Format::Csv, false),
            "name,change,cpu_hours\n'=1+1,-5,0.125\n\"a\x1b[2J,b\",,10.0\n"
        );
    }

    #[test]
    fn a_time_without_a_zone_says_that_it_is_in_utc_wherever_it_could_be_taken_for_another() {
        let shown = |format, zone: &str| {
            let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from(vec![1_500_000]));
            let (batch, mut out) =
                (RecordBatch::try_from_iter([("at", times)]).unwrap(), Vec::new());
            write(format, &TimeZone::get(zone).unwrap(), false, &mut out, |sink| sink(batch))
                .unwrap();
            out
        };

        assert_eq!(shown(Format::Csv, "UTC"), b"at\n1970-01-01T00:00:01.500\n");
        assert_eq!(shown(Format::Csv, "Asia/Tokyo"), b"at\n1970-01-01T00:00:01.5+00:00\n");
        assert_eq!(shown(Format::Json, "UTC"), b"[{\"at\":\"1970-01-01T00:00:01.5+00:00\"}]\n");
        let sent = crate::decode_batch(&shown(Format::Arrow, "UTC")).unwrap();
        assert_eq!(sent.column(0).data_type().to_string(), "Timestamp(µs, \"UTC\")");
    }

    #[test]
    fn json_keeps_text_and_nulls_as_they_are() {
        let expected = r#"[{"name":"=1+1","change":-5,"cpu_hours":0.125},{"name":"a\u001b[2J,b","change":null,"cpu_hours":10.0}]"#;
        assert_eq!(rendered(Format::Json, false).trim_end(), expected);
    }
}

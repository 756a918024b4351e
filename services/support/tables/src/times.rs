//! Making sure that a time is read as the instant that it is. One without a zone is in UTC.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, TimeUnit};
use arrow::error::ArrowError;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// `change` gives `None` for a column that is to stay.
fn with_columns(
    batch: &RecordBatch,
    change: impl Fn(&ArrayRef) -> Option<Result<ArrayRef, ArrowError>>,
) -> io::Result<RecordBatch> {
    let each = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        let column = change(column).unwrap_or_else(|| Ok(column.clone()))?;
        Ok((Field::clone(field).with_data_type(column.data_type().clone()), column))
    });
    let changed = each.collect::<Result<(Vec<_>, Vec<_>), ArrowError>>();
    changed
        .and_then(|(fields, columns)| RecordBatch::try_new(Arc::new(Schema::new(fields)), columns))
        .map_err(io::Error::other)
}

pub fn marked_as_utc(batch: &RecordBatch) -> io::Result<RecordBatch> {
    with_columns(batch, |column| {
        let DataType::Timestamp(unit, None) = column.data_type() else { return None };
        let marked = column
            .to_data()
            .into_builder()
            .data_type(DataType::Timestamp(*unit, Some("UTC".into())));
        Some(marked.build().map(make_array))
    })
}

/// A time that has a zone is shown in `zone`. One that has none keeps its digits, since it may be the
/// start of a day or a month in UTC, and gets its offset if `marks_utc`.
pub fn as_text(
    batch: &RecordBatch,
    zone: &TimeZone,
    format: &str,
    marks_utc: bool,
) -> io::Result<RecordBatch> {
    with_columns(batch, |column| {
        let (zone, format) = match column.data_type() {
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => (zone, format),
            DataType::Timestamp(TimeUnit::Microsecond, None) if marks_utc => {
                (&TimeZone::UTC, "%FT%T%.f+00:00")
            }
            _ => return None,
        };
        let show = |microseconds: Option<i64>| {
            let at = Timestamp::from_microsecond(microseconds?).ok()?;
            Some(at.to_zoned_datetime(zone.clone()).strftime(format).to_string())
        };
        let numbers = cast(column, &DataType::Int64);
        Some(numbers.map(|it| {
            Arc::new(it.as_primitive::<Int64Type>().iter().map(show).collect::<StringArray>())
                as ArrayRef
        }))
    })
}

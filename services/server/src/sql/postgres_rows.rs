//! Arrow's batches as PostgreSQL's rows. A worker encodes them, and the server only cuts them apart.

use std::error::Error;
use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    DataType, Date32Type, Float64Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use pgwire::api::Type;
use pgwire::api::results::{DataRowEncoder, FieldFormat, FieldInfo};
use pgwire::messages::data::DataRow;
use rust_decimal::Decimal;
use sledger_client::frames::{Frame, Replies};

const MOST_COLUMNS: usize = 1664;
const BYTES_PER_FRAME: usize = 64 << 10;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A name, a type's number, and whether it is sent as binary.
pub type Column = (String, u32, bool);

pub fn fields(columns: &[Column]) -> Vec<FieldInfo> {
    let field = |(name, oid, is_binary): &Column| {
        let format = if *is_binary { FieldFormat::Binary } else { FieldFormat::Text };
        FieldInfo::new(name.clone(), None, None, Type::from_oid(*oid).unwrap_or(Type::TEXT), format)
    };
    columns.iter().map(field).collect()
}

/// The rows of a frame, each of which follows its length.
pub fn split(mut frame: &[u8], columns: i16) -> Vec<DataRow> {
    let next = || {
        let (length, rest) = frame.split_first_chunk()?;
        let (row, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        frame = rest;
        Some(DataRow::new(row.into(), columns))
    };
    std::iter::from_fn(next).collect()
}

/// The nearest of PostgreSQL's types, and the one of Arrow's that is read for it, if not any.
fn nearest(kind: &DataType) -> (Type, Option<DataType>) {
    use DataType::*;
    match kind {
        Boolean => (Type::BOOL, None),
        Int8 | Int16 | Int32 | UInt8 | UInt16 => (Type::INT4, Some(Int32)),
        Int64 | UInt32 => (Type::INT8, Some(Int64)),
        Float32 | Float64 => (Type::FLOAT8, Some(Float64)),
        Date32 => (Type::DATE, None),
        Timestamp(_, None) => (Type::TIMESTAMP, Some(Timestamp(TimeUnit::Microsecond, None))),
        Timestamp(_, zone) => {
            (Type::TIMESTAMPTZ, Some(Timestamp(TimeUnit::Microsecond, zone.clone())))
        }
        Binary => (Type::BYTEA, None),
        number if number.is_numeric() => (Type::NUMERIC, None),
        _ => (Type::TEXT, None),
    }
}

/// Sends the columns of the first batch that it is given, and the rows of all.
pub fn sender(
    is_binary: Vec<bool>,
    replies: &Replies,
) -> impl FnMut(RecordBatch) -> io::Result<()> {
    let mut described = None;
    move |batch| {
        let fields = match &described {
            Some(fields) => Arc::clone(fields),
            None => described.insert(Arc::new(describe(&batch, &is_binary, replies)?)).clone(),
        };
        send(&batch, fields, replies).map_err(io::Error::other)
    }
}

fn describe(
    batch: &RecordBatch,
    is_binary: &[bool],
    replies: &Replies,
) -> io::Result<Vec<FieldInfo>> {
    if batch.num_columns() > MOST_COLUMNS {
        return Err(io::Error::other(format!("an answer has room for {MOST_COLUMNS} columns")));
    }
    let columns = batch.schema_ref().fields().iter().enumerate().map(|(index, field)| {
        let is_binary = is_binary.get(index).or(is_binary.first()) == Some(&true);
        (field.name().clone(), nearest(field.data_type()).0.oid(), is_binary)
    });
    let columns: Vec<Column> = columns.collect();
    replies.send_value(Frame::Bytes, &columns).map(|()| fields(&columns))
}

fn send(batch: &RecordBatch, fields: Arc<Vec<FieldInfo>>, replies: &Replies) -> Outcome<()> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |array: &ArrayRef| match nearest(array.data_type()).1 {
        Some(kind) => cast_with_options(array, &kind, &strictly),
        None => Ok(array.clone()),
    };
    let arrays: Vec<ArrayRef> = batch.columns().iter().map(cast).collect::<Result<_, _>>()?;
    let (mut encoder, mut frame) = (DataRowEncoder::new(fields.clone()), Vec::new());
    for row in 0..batch.num_rows() {
        for (array, field) in arrays.iter().zip(fields.iter()) {
            encode(array, row, field, &mut encoder)
                .map_err(|error| format!("{}: {error}", field.name()))?;
        }
        let bytes = encoder.take_row().data;
        frame.extend(u32::try_from(bytes.len())?.to_le_bytes());
        frame.extend(&bytes);
        if frame.len() >= BYTES_PER_FRAME || row + 1 == batch.num_rows() {
            replies.send(Frame::Bytes, &std::mem::take(&mut frame))?;
        }
    }
    Ok(())
}

fn encode(
    array: &ArrayRef,
    row: usize,
    field: &FieldInfo,
    out: &mut DataRowEncoder,
) -> Outcome<()> {
    const OUT_OF_RANGE: &str = "a time is out of range";
    let text =
        || ArrayFormatter::try_new(array, &FormatOptions::default())?.value(row).try_to_string();
    let time = || {
        array.as_primitive::<TimestampMicrosecondType>().value_as_datetime(row).ok_or(OUT_OF_RANGE)
    };
    Ok(match *field.datatype() {
        _ if array.is_null(row) || array.data_type().is_null() => out.encode_field(&None::<&str>),
        Type::BOOL => out.encode_field(&array.as_boolean().value(row)),
        Type::INT4 => out.encode_field(&array.as_primitive::<Int32Type>().value(row)),
        Type::INT8 => out.encode_field(&array.as_primitive::<Int64Type>().value(row)),
        Type::FLOAT8 => out.encode_field(&array.as_primitive::<Float64Type>().value(row)),
        Type::DATE => out.encode_field(
            &array.as_primitive::<Date32Type>().value_as_date(row).ok_or(OUT_OF_RANGE)?,
        ),
        // The library would add a fraction of zeros.
        Type::TIMESTAMP if field.format() == FieldFormat::Text => {
            out.encode_field(&time()?.to_string())
        }
        Type::TIMESTAMPTZ if field.format() == FieldFormat::Text => {
            out.encode_field(&format!("{}+00", time()?))
        }
        Type::TIMESTAMP => out.encode_field(&time()?),
        Type::TIMESTAMPTZ => out.encode_field(&time()?.and_utc()),
        Type::BYTEA => out.encode_field(&array.as_binary::<i32>().value(row)),
        Type::NUMERIC if field.format() == FieldFormat::Binary => {
            out.encode_field(&Decimal::from_str_exact(&text()?)?)
        }
        // PostgreSQL's text has no NUL, and its clients would stop at one.
        _ => out.encode_field(&text()?.replace('\0', "\u{fffd}")),
    }?)
}

//! One column of Arrow's, as PostgreSQL's values.

use std::error::Error;
use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Float32Type, Float64Type, Int16Type, Int32Type,
    Int64Type, Time64MicrosecondType, TimeUnit, TimestampMicrosecondType, UInt32Type,
};
use postgres_types::Type;

use super::{EPOCH_DAYS, EPOCH_MICROSECONDS, numeric};
use crate::types;

pub type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;
/// Appends the value of a row in which the column is not NULL.
pub type Writer = Box<dyn Fn(usize, &mut Vec<u8>) -> Outcome>;

const OUT_OF_RANGE: &str = "a time is out of range";

fn cast(array: &ArrayRef, to: &DataType) -> Outcome<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn each<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    write: impl Fn(T::Native, &mut Vec<u8>) -> Outcome + 'static,
) -> Outcome<Writer> {
    let values = cast(array, &T::DATA_TYPE)?.as_primitive::<T>().values().clone();
    Ok(Box::new(move |row, out| write(values[row], out)))
}

fn put(bytes: impl AsRef<[u8]>, out: &mut Vec<u8>) -> Outcome {
    out.extend_from_slice(bytes.as_ref());
    Ok(())
}

/// Writes a value after its length.
pub fn measured(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Outcome) -> Outcome {
    let at = out.len();
    out.extend([0; 4]);
    write(out)?;
    let length = i32::try_from(out.len() - at - 4)?;
    out[at..at + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// An interval comes as its months, days and microseconds, since Arrow's own holds only 292 years.
pub fn writer(array: &ArrayRef, of: &Type, is_binary: bool) -> Outcome<Writer> {
    if let Some(element) = types::element_of(of) {
        return list(array, element, is_binary);
    }
    match (of.clone(), is_binary) {
        (Type::BOOL, _) => {
            let (flags, codes) = (
                cast(array, &DataType::Boolean)?.as_boolean().clone(),
                if is_binary { [0, 1] } else { *b"ft" },
            );
            Ok(Box::new(move |row, out| put([codes[usize::from(flags.value(row))]], out)))
        }
        (Type::INT2, true) => each::<Int16Type>(array, |it, out| put(it.to_be_bytes(), out)),
        (Type::INT4, true) => each::<Int32Type>(array, |it, out| put(it.to_be_bytes(), out)),
        (Type::INT8, true) => each::<Int64Type>(array, |it, out| put(it.to_be_bytes(), out)),
        (Type::OID, true) => each::<UInt32Type>(array, |it, out| put(it.to_be_bytes(), out)),
        (Type::FLOAT4, true) => each::<Float32Type>(array, |it, out| put(it.to_be_bytes(), out)),
        (Type::FLOAT8, true) => each::<Float64Type>(array, |it, out| put(it.to_be_bytes(), out)),
        (Type::FLOAT4, false) => {
            each::<Float32Type>(array, |it, out| put(float(it, it.into(), 1e6), out))
        }
        (Type::FLOAT8, false) => {
            each::<Float64Type>(array, |it, out| put(float(it, it, 1e15), out))
        }
        (Type::DATE, true) => each::<Date32Type>(array, |it, out| {
            put(it.checked_sub(EPOCH_DAYS).ok_or(OUT_OF_RANGE)?.to_be_bytes(), out)
        }),
        (Type::TIME, true) => {
            each::<Time64MicrosecondType>(array, |it, out| put(it.to_be_bytes(), out))
        }
        (Type::TIME, false) => each::<Time64MicrosecondType>(array, |it, out| put(clock(it), out)),
        (Type::TIMESTAMP | Type::TIMESTAMPTZ, _) => {
            timestamps(array, if *of == Type::TIMESTAMP { "" } else { "+00" }, is_binary)
        }
        (Type::INTERVAL, _) => intervals(array, is_binary),
        (Type::BYTEA, _) => {
            let blobs = cast(array, &DataType::Binary)?.as_binary::<i32>().clone();
            let in_hex = |bytes: &[u8]| {
                bytes.iter().fold(String::from("\\x"), |text, byte| text + &format!("{byte:02x}"))
            };
            Ok(Box::new(move |row, out| {
                if is_binary {
                    put(blobs.value(row), out)
                } else {
                    put(in_hex(blobs.value(row)), out)
                }
            }))
        }
        (of, _) => {
            let (texts, is_packed) = (
                cast(array, &DataType::Utf8)?.as_string::<i32>().clone(),
                is_binary && of == Type::NUMERIC,
            );
            Ok(Box::new(move |row, out| match texts.value(row) {
                number if is_packed => {
                    numeric::encode(number, out);
                    Ok(())
                }
                // PostgreSQL's text has no NUL, and its clients would stop at one.
                text if text.contains('\0') => put(text.replace('\0', "\u{fffd}"), out),
                text => put(text, out),
            }))
        }
    }
}

/// With the fewest digits that tell it from any other.
fn float(
    number: impl std::fmt::Display + std::fmt::LowerExp,
    size: f64,
    plain_below: f64,
) -> String {
    if size.is_infinite() {
        return if size < 0.0 { "-Infinity" } else { "Infinity" }.into();
    }
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .filter(|_| size != 0.0 && !(1e-4..plain_below).contains(&size.abs()))
    {
        Some((digits, exponent)) => {
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        None => number.to_string(),
    }
}

/// Such as 07:05:00.25, or 100:00:00.
fn clock(microseconds: i64) -> String {
    let (sign, size) = (if microseconds < 0 { "-" } else { "" }, microseconds.unsigned_abs());
    let (seconds, fraction) = (size / 1_000_000, format!(".{:06}", size % 1_000_000));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn timestamps(array: &ArrayRef, offset: &'static str, is_binary: bool) -> Outcome<Writer> {
    const DAY: i64 = 86_400_000_000;
    let zone =
        if let DataType::Timestamp(_, zone) = array.data_type() { zone.clone() } else { None };
    let times = cast(array, &DataType::Timestamp(TimeUnit::Microsecond, zone))?;
    let times = times.as_primitive::<TimestampMicrosecondType>().clone();
    Ok(Box::new(move |row, out| {
        let (at, day) = (times.value(row), times.value_as_date(row).ok_or(OUT_OF_RANGE)?);
        match is_binary {
            true => put((at - EPOCH_MICROSECONDS).to_be_bytes(), out),
            false => Ok(write!(out, "{day} {}{offset}", clock(at.rem_euclid(DAY)))?),
        }
    }))
}

fn intervals(array: &ArrayRef, is_binary: bool) -> Outcome<Writer> {
    let parts = array.as_struct_opt().ok_or("an interval has not come in its parts")?.columns();
    let parts: Vec<_> =
        parts.iter().map(|it| it.as_primitive::<Int64Type>().values().clone()).collect();
    Ok(Box::new(move |row, out| {
        let [months, days, microseconds] = [0, 1, 2].map(|part| parts[part][row]);
        if is_binary {
            return put(
                [
                    &microseconds.to_be_bytes()[..],
                    &(days as i32).to_be_bytes(),
                    &(months as i32).to_be_bytes(),
                ]
                .concat(),
                out,
            );
        }
        let (mut words, mut follows_negative) = (Vec::new(), false);
        for (count, unit) in [(months / 12, "year"), (months % 12, "mon"), (days, "day")]
            .into_iter()
            .filter(|it| it.0 != 0)
        {
            let plus = if follows_negative && count > 0 { "+" } else { "" };
            words.push(format!("{plus}{count} {unit}{}", if count == 1 { "" } else { "s" }));
            follows_negative = count < 0;
        }
        if microseconds != 0 || words.is_empty() {
            words.push(format!(
                "{}{}",
                if follows_negative && microseconds > 0 { "+" } else { "" },
                clock(microseconds)
            ));
        }
        put(words.join(" "), out)
    }))
}

fn list(array: &ArrayRef, element: &Type, is_binary: bool) -> Outcome<Writer> {
    let lists = array.as_list_opt::<i32>().ok_or("an array has not come as a list")?.clone();
    let (items, oid) = (lists.values().clone(), element.oid().cast_signed());
    let write = writer(&items, element, is_binary)?;
    Ok(Box::new(move |row, out| {
        let mut own = lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
        if is_binary {
            // Its dimensions, whether it has a NULL, its items' type, and each dimension's length and first subscript.
            let head = [
                i32::from(!own.is_empty()),
                i32::from(own.clone().any(|at| items.is_null(at))),
                oid,
                own.len() as i32,
                1,
            ];
            out.extend(
                head[..if own.is_empty() { 3 } else { 5 }].iter().flat_map(|it| it.to_be_bytes()),
            );
            return own.try_for_each(|at| {
                if items.is_null(at) {
                    put((-1_i32).to_be_bytes(), out)
                } else {
                    measured(out, |out| write(at, out))
                }
            });
        }
        let texts = own.map(|at| {
            let mut text = Vec::new();
            Ok(if items.is_null(at) {
                "NULL".into()
            } else {
                write(at, &mut text).and_then(|()| Ok(quoted(String::from_utf8(text)?)))?
            })
        });
        put(format!("{{{}}}", texts.collect::<Outcome<Vec<String>>>()?.join(",")), out)
    }))
}

fn quoted(item: String) -> String {
    let is_special = |it: char| it.is_ascii_whitespace() || "{},\"\\".contains(it);
    match item.is_empty() || item.eq_ignore_ascii_case("null") || item.contains(is_special) {
        true => format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\"")),
        false => item,
    }
}

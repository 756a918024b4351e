//! Batches as whole messages: a `DataRow`, or a `CopyData`, for each row.

use std::io;

use arrow::array::{Array, RecordBatch};
use postgres_types::Type;
use serde::{Deserialize, Serialize};
use sledger_tables::{CopyFormat, CopyOptions};

use super::writing::{Outcome, Writer, measured, writer};

/// Messages are handed on once they have this many bytes.
const BYTES_AT_ONCE: usize = 64 << 10;
const BINARY_COPY_HEAD: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub type_oid: u32,
    pub is_binary: bool,
}

pub struct Encoder<'a> {
    columns: &'a [Column],
    copy: Option<&'a CopyOptions>,
    /// Clients expect the head of a binary COPY in the message of its first row.
    lead: &'static [u8],
    messages: Vec<u8>,
    send: &'a dyn Fn(&[u8]) -> io::Result<()>,
}

/// How many bytes the first message has, if it is whole.
pub fn message_length(messages: &[u8]) -> Option<usize> {
    let length = 1 + u32::from_be_bytes(*messages.get(1..)?.first_chunk()?) as usize;
    (5..=messages.len()).contains(&length).then_some(length)
}

impl<'a> Encoder<'a> {
    pub fn new(
        columns: &'a [Column],
        copy: Option<&'a CopyOptions>,
        send: &'a dyn Fn(&[u8]) -> io::Result<()>,
    ) -> Outcome<Self> {
        let is_binary_copy = copy.is_some_and(|it| it.format == CopyFormat::Binary);
        let mut encoder = Self {
            columns,
            copy,
            lead: if is_binary_copy { BINARY_COPY_HEAD } else { &[] },
            messages: Vec::new(),
            send,
        };
        if let Some(copy) = copy.filter(|it| it.has_header && !is_binary_copy) {
            encoder.message(|out| {
                line(copy, columns.iter().map(|it| Ok(Some(it.name.clone().into_bytes()))), out)
            })?;
        }
        Ok(encoder)
    }

    fn message(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Outcome) -> Outcome {
        let out = &mut self.messages;
        out.push(if self.copy.is_some() { b'd' } else { b'D' });
        let at = out.len();
        out.extend([0; 4].iter().chain(std::mem::take(&mut self.lead)));
        write(out)?;
        let length = i32::try_from(out.len() - at)?;
        out[at..at + 4].copy_from_slice(&length.to_be_bytes());
        if out.len() >= BYTES_AT_ONCE {
            (self.send)(out)?;
            out.clear();
        }
        Ok(())
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Outcome {
        let writers = batch.columns().iter().zip(self.columns).map(|(array, column)| {
            let of = Type::from_oid(column.type_oid).unwrap_or(Type::TEXT);
            Ok((
                array.logical_nulls(),
                writer(array, &of, column.is_binary)
                    .map_err(|why| format!("{}: {why}", column.name))?,
            ))
        });
        let writers: Vec<(_, Writer)> = writers.collect::<Outcome<_>>()?;
        let as_text = self.copy.filter(|it| it.format != CopyFormat::Binary);
        for row in 0..batch.num_rows() {
            let mut values = writers.iter().map(|(nulls, write)| {
                nulls.as_ref().is_none_or(|it| it.is_valid(row)).then_some(write)
            });
            self.message(|out| {
                if let Some(copy) = as_text {
                    let text_of = |write: &Writer| {
                        let mut text = Vec::new();
                        write(row, &mut text).map(|()| text)
                    };
                    return line(copy, values.map(|it| it.map(text_of).transpose()), out);
                }
                out.extend((writers.len() as i16).to_be_bytes());
                values.try_for_each(|write| match write {
                    Some(write) => measured(out, |out| write(row, out)),
                    None => {
                        out.extend((-1_i32).to_be_bytes());
                        Ok(())
                    }
                })
            })?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Outcome {
        if self.copy.is_some_and(|it| it.format == CopyFormat::Binary) {
            self.message(|out| Ok(io::Write::write_all(out, &(-1_i16).to_be_bytes())?))?;
        }
        Ok((self.send)(&self.messages)?)
    }
}

fn line(
    copy: &CopyOptions,
    values: impl Iterator<Item = Outcome<Option<Vec<u8>>>>,
    out: &mut Vec<u8>,
) -> Outcome {
    for (at, value) in values.enumerate() {
        out.extend((at > 0).then_some(copy.delimiter));
        match value? {
            None => out.extend(copy.null.bytes()),
            Some(text) if copy.format == CopyFormat::Csv => in_csv(&text, copy, out),
            Some(text) => {
                for byte in text {
                    let code = b"\\\x08\x0c\n\r\t\x0b"
                        .iter()
                        .position(|&it| it == byte)
                        .map(|at| b"\\bfnrtv"[at]);
                    let escaped = code.or((byte == copy.delimiter).then_some(byte));
                    out.extend(escaped.map(|_| b'\\').into_iter().chain([escaped.unwrap_or(byte)]));
                }
            }
        }
    }
    out.push(b'\n');
    Ok(())
}

fn in_csv(text: &[u8], copy: &CopyOptions, out: &mut Vec<u8>) {
    let is_special = |byte: &u8| *byte == copy.delimiter || b"\"\r\n".contains(byte);
    let quote = (text == copy.null.as_bytes() || text == b"\\." || text.iter().any(is_special))
        .then_some(b'"');
    let doubled =
        text.iter().flat_map(|&byte| std::iter::repeat_n(byte, if byte == b'"' { 2 } else { 1 }));
    out.extend(quote.into_iter().chain(doubled).chain(quote));
}

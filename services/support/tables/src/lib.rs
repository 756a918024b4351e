//! Arrow tables: printed in each format, and sent between processes.

mod times;
mod transport;
mod writer;

pub use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
pub use transport::{Table, decode_batch, encode_batch};
pub use writer::{TableWriter, write};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive, parse_err_ty = UnknownFormat, parse_err_fn = unknown_format)]
pub enum Format {
    /// Aligned columns, for people.
    #[default]
    Table,
    Csv,
    Json,
    Parquet,
    /// Arrow's IPC stream.
    Arrow,
}

#[derive(Debug, thiserror::Error)]
#[error("the formats are table, csv, json, parquet and arrow")]
pub struct UnknownFormat;

fn unknown_format(_: &str) -> UnknownFormat {
    UnknownFormat
}

#[derive(Debug, thiserror::Error)]
#[error("{0} is not text: send it to a file with `> FILE`")]
pub struct NotText(Format);

impl Format {
    /// Refuses to send a binary format to a terminal.
    pub fn check_printable(self, is_at_terminal: bool) -> Result<(), NotText> {
        match self {
            Self::Parquet | Self::Arrow if is_at_terminal => Err(NotText(self)),
            _ => Ok(()),
        }
    }
}

/// A value for `$1`, `$2` and so on, as a client of PostgreSQL's has sent it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// 0 if the client has left its type open.
    pub type_oid: u32,
    pub is_binary: bool,
    pub value: Option<Vec<u8>>,
}

/// The options of PostgreSQL's `COPY ... TO STDOUT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyOptions {
    pub format: CopyFormat,
    pub has_header: bool,
    pub delimiter: u8,
    pub null: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum CopyFormat {
    Text,
    Csv,
    Binary,
}

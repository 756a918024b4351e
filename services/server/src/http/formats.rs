//! The formats of a table, by their media types.

use axum::http::{HeaderMap, header};
use itertools::Itertools;
use sledger_tables::Format;
use strum::VariantArray;

pub const TEXT: &str = "text/plain; charset=utf-8";

pub fn media_type(format: Format) -> &'static str {
    match format {
        Format::Json => "application/json",
        Format::Csv => "text/csv; charset=utf-8",
        Format::Arrow => "application/vnd.apache.arrow.stream",
        Format::Parquet => "application/vnd.apache.parquet",
        Format::Table => TEXT,
    }
}

/// The one that the Accept header prefers, or else JSON.
pub fn accepted(headers: &HeaderMap) -> Format {
    let essence =
        |media_type: &str| media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    let accepted =
        headers.get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let find = |wanted| {
        Format::VARIANTS.iter().find(|&&format| essence(media_type(format)) == essence(wanted))
    };
    let weight = |wanted: &str| {
        let given = wanted.split(';').find_map(|part| part.trim().strip_prefix("q=")?.parse().ok());
        given.unwrap_or(1.0_f32)
    };
    let wanted = accepted.split(',').filter(|wanted| weight(wanted) > 0.0);
    wanted
        .sorted_by(|a, b| weight(b).total_cmp(&weight(a)))
        .find_map(find)
        .copied()
        .unwrap_or(Format::Json)
}

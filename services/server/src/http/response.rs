//! From what the service answers to an HTTP response.

use std::io::{self, BufWriter};

use axum::body::Body;
use axum::http::{HeaderName, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use sledger_api::{Error, Listener, Result, Severity, Warning};
use sledger_client::frames::{Frame, Replies, from_json};
use sledger_tables::{Format, RecordBatch, TableWriter};
use sledger_words::printable;

use crate::threads::Answers;

/// The headers that hold the warnings' sentences, percent-encoded, their kinds, and each line's level.
pub const WARNINGS: &str = "sledger-warnings";
pub const WARNING_KINDS: &str = "sledger-warning-kinds";
pub const WARNING_LEVELS: &str = "sledger-warning-levels";

/// A request that fails within this much output is answered with its error.
const HELD_BACK_BYTES: usize = 256 << 10;
/// Proxies take no more than about this in a header.
const MOST_WARNING_BYTES: usize = 3000;

/// Turns the rows of one table into the bytes of a body.
pub struct TableBody {
    replies: Replies,
    writer: Mutex<Option<TableWriter<'static>>>,
}

impl TableBody {
    pub fn new(format: Format, zone: &TimeZone, replies: Replies) -> Self {
        let out = BufWriter::with_capacity(1 << 16, replies.writer());
        Self { writer: Mutex::new(Some(TableWriter::new(format, zone, false, out))), replies }
    }
}

impl Listener for TableBody {
    fn warning(&self, warning: Warning) {
        self.replies.warning(warning);
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}

    fn rows(&self, batch: RecordBatch) -> io::Result<()> {
        let mut writer = self.writer.lock();
        writer
            .as_mut()
            .ok_or_else(|| io::Error::other("a route answers with one table"))?
            .write(&batch)
    }

    fn end_of_table(&self) -> io::Result<()> {
        self.writer.lock().take().map_or(Ok(()), TableWriter::finish)
    }

    fn bytes(&self, piece: &[u8]) -> io::Result<()> {
        self.replies.bytes(piece)
    }
}

/// `next_page` gives the address of the page that begins after a cursor.
pub async fn respond(
    mut answers: Answers,
    media_type: &'static str,
    next_page: impl Fn(&str) -> String,
) -> Result<Response> {
    let (mut output, mut warnings, mut headers) = (Vec::new(), Vec::new(), Vec::new());
    let body = loop {
        match answers.recv().await.ok_or(Error::CutOff)? {
            (Frame::Bytes, piece) => output.extend(piece),
            (Frame::Warning, warning) => match from_json(&warning)? {
                Warning::MoreRuns { after } => {
                    headers.push(("link", format!("<{}>; rel=\"next\"", next_page(&after))))
                }
                warning => warnings.push(warning),
            },
            (Frame::Error, error) => return Err(from_json(&error)?),
            (Frame::Value, _) => break Body::from(output),
            _ => {}
        }
        if output.len() >= HELD_BACK_BYTES {
            break Body::from_stream(
                stream::iter([Ok(output)]).chain(stream::try_unfold(answers, next_piece)),
            );
        }
    };
    let mut response = ([(header::CONTENT_TYPE, media_type)], body).into_response();
    if !warnings.is_empty() {
        headers.extend(warning_headers(warnings));
    }
    for (name, value) in headers {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), value.try_into().map_err(Error::failed)?);
    }
    Ok(response)
}

/// A failure breaks the connection, so that no client takes part of an answer for all of it.
async fn next_piece(mut answers: Answers) -> io::Result<Option<(Vec<u8>, Answers)>> {
    loop {
        match answers.recv().await {
            Some((Frame::Bytes, piece)) => return Ok(Some((piece, answers))),
            Some((Frame::Value, _)) => return Ok(None),
            Some((Frame::Error, _)) | None => return Err(io::Error::other("the request failed")),
            Some(_) => {}
        }
    }
}

fn warning_headers(warnings: Vec<Warning>) -> [(&'static str, String); 3] {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    let kinds = warnings.iter().map(Warning::kind).unique().join(",");
    let lines = warnings.iter().flat_map(|warning| {
        let level = if warning.severity() == Severity::Note { "note" } else { "warning" };
        let encoded =
            |line: &str| (utf8_percent_encode(&printable(line), ESCAPED).to_string(), level);
        warning.sentence().lines().map(encoded).collect_vec()
    });
    let (mut lines, mut room) = (lines.peekable(), MOST_WARNING_BYTES);
    let mut kept = lines
        .peeking_take_while(|(line, _)| {
            room.checked_sub(line.len() + 3).inspect(|&left| room = left).is_some()
        })
        .collect_vec();
    kept.extend(
        lines.next().map(|_| ("and more, which the command itself prints".into(), "warning")),
    );
    let (sentences, levels): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
    [(WARNINGS, sentences.join("%0A")), (WARNING_KINDS, kinds), (WARNING_LEVELS, levels.join(","))]
}

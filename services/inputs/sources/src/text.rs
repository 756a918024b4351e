//! A file's text, in chunks of whole lines.

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Result, SourceError};

pub const MAX_LINE_BYTES: usize = 4 << 20;
/// For files that are read in one piece: all but sacct's dumps.
pub const MAX_WHOLE_BYTES: usize = 512 << 20;

/// Text as UTF-8, whichever encoding its byte-order mark names.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Returns the first bytes, and a reader that still yields the whole input.
pub fn peek(mut bytes: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    bytes.by_ref().take(512).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(bytes)))
}

pub struct Text {
    bytes: Box<dyn Read + Send + Sync>,
    /// Whole lines that have been read.
    lines: String,
    consumed_bytes: usize,
    /// The number of the first line that is not yet consumed.
    first_line: u64,
    unfinished_line: Vec<u8>,
    at_end: bool,
    /// Whether a bare carriage return ends each line, as a Mac's spreadsheet saves them. `None` at first.
    ends_lines_with_cr: Option<bool>,
}

impl Text {
    pub fn new(bytes: impl Read + Send + Sync + 'static) -> Self {
        Self {
            bytes: Box::new(bytes),
            lines: String::new(),
            consumed_bytes: 0,
            first_line: 1,
            unfinished_line: Vec::new(),
            at_end: false,
            ends_lines_with_cr: None,
        }
    }

    /// The first lines, which stay unconsumed.
    pub fn peek(&mut self) -> Result<&str> {
        self.read_more()?;
        Ok(&self.lines)
    }

    pub fn read_more(&mut self) -> Result<()> {
        if self.at_end {
            return Ok(());
        }
        self.lines.drain(..std::mem::take(&mut self.consumed_bytes));
        let mut chunk = std::mem::take(&mut self.unfinished_line);
        let room = MAX_LINE_BYTES - chunk.len();
        chunk.reserve(room);
        self.at_end = self.bytes.by_ref().take(room as u64).read_to_end(&mut chunk)? < room;
        let count = |byte| memchr::memchr_iter(byte, &chunk).count();
        if *self.ends_lines_with_cr.get_or_insert_with(|| count(b'\r') > 2 * count(b'\n')) {
            chunk.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        if !self.at_end {
            let line = || self.first_line + self.lines.lines().count() as u64;
            let last_break = memchr::memrchr(b'\n', &chunk)
                .ok_or_else(|| SourceError::LineTooLong { line: line() })?;
            self.unfinished_line = chunk.split_off(last_break + 1);
        }
        self.lines.push_str(&encoding_rs::UTF_8.decode_without_bom_handling(&chunk).0);
        Ok(())
    }

    /// The unconsumed lines, and the number of the first.
    pub fn lines(&self) -> (&str, u64) {
        (&self.lines[self.consumed_bytes..], self.first_line)
    }

    /// Whether the unconsumed lines are the file's last.
    pub fn at_end(&self) -> bool {
        self.at_end
    }

    pub fn consume(&mut self, lines: usize, bytes: usize) {
        self.consumed_bytes += bytes;
        self.first_line += lines as u64;
    }

    pub fn whole(mut self, what: &'static str) -> Result<String> {
        while !self.at_end {
            self.read_more()?;
            if self.lines.len() > MAX_WHOLE_BYTES {
                return Err(SourceError::TooLarge(what));
            }
        }
        Ok(self.lines)
    }
}

/// The lines among which a file's header is sought: a title or a shell prompt may come first.
pub fn opening_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty()).take(30)
}

/// The dashes below a header in columns.
pub fn is_rule(line: &str) -> bool {
    line.starts_with("--") && line.bytes().all(|byte| matches!(byte, b'-' | b' '))
}

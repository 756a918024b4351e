//! Cutting a stream of JSON into records, without holding more than one.
//!
//! A record is an element of a list at the top or under one of `LISTS`, or else an object at the top,
//! as in a file of JSON lines.

use std::io::BufRead;

use crate::{Result, SourceError};

/// A job with 40,000 steps, which is Slurm's default limit, takes about 400 MB.
pub const MAX_RECORD_BYTES: usize = 512 << 20;
pub const MAX_DEPTH: usize = 64;
/// The keys whose lists hold records, as they appear just before the `[`. Elasticsearch has its
/// documents under `hits.hits`.
const LISTS: [&[u8]; 4] = [b"\"jobs\":", b"\"associations\":", b"\"hits\":", ERRORS];
const ERRORS: &[u8] = b"\"errors\":";

pub struct Scanner<R> {
    bytes: R,
    state: State,
}

#[derive(Default)]
struct State {
    line_breaks: u64,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// The depth of the elements of the list that is being read.
    list_depth: Option<usize>,
    /// Whether the value at the top has held such a list, and so is no record itself.
    is_envelope: bool,
    /// Whether the list being read is `errors`, where Slurm reports its own failures.
    is_in_errors: bool,
    /// The text so far, without the white space between its tokens.
    text: Vec<u8>,
    first_line: u64,
}

pub struct Piece {
    pub line: u64,
    pub text: Vec<u8>,
    pub is_error: bool,
}

impl<R: BufRead> Scanner<R> {
    pub fn new(bytes: R) -> Self {
        Self { bytes, state: State::default() }
    }

    pub fn next(&mut self) -> Result<Option<Piece>> {
        let state = &mut self.state;
        loop {
            let chunk = self.bytes.fill_buf()?;
            if chunk.is_empty() {
                return if state.depth == 0 {
                    Ok(None)
                } else {
                    Err(state.broken("it ends too soon"))
                };
            }
            let (mut used, mut piece) = (0, None);
            while piece.is_none() && used < chunk.len() {
                piece = state.take(chunk[used])?;
                used += 1;
            }
            self.bytes.consume(used);
            if state.text.len() > MAX_RECORD_BYTES {
                return Err(state
                    .broken(&format!("a record is larger than {} MiB", MAX_RECORD_BYTES >> 20)));
            } else if piece.is_some() {
                return Ok(piece);
            }
        }
    }
}

impl State {
    fn broken(&self, reason: &str) -> SourceError {
        SourceError::BrokenJson { line: self.line_breaks + 1, reason: reason.into() }
    }

    fn take(&mut self, byte: u8) -> Result<Option<Piece>> {
        let is_between_records = self.depth == self.list_depth.unwrap_or(0);
        match byte {
            // No string holds a line break, so a line that was cut short spoils only itself.
            b'\n' if self.in_string && self.list_depth.is_none() => {
                let cut = self.piece();
                *self = Self { line_breaks: self.line_breaks + 1, ..Self::default() };
                return Ok(Some(cut));
            }
            b'\n' => self.line_breaks += 1,
            _ if self.in_string => {
                self.in_string = self.is_escaped || byte != b'"';
                self.is_escaped = !self.is_escaped && byte == b'\\';
                self.text.push(byte);
            }
            b' ' | b'\t' | b'\r' => {}
            b'[' | b'{' if self.depth == MAX_DEPTH => {
                return Err(self.broken(&format!("it is nested more than {MAX_DEPTH} deep")));
            }
            b'[' if self.begins_list() => {
                self.is_in_errors = self.text.ends_with(ERRORS);
                self.depth += 1;
                (self.list_depth, self.is_envelope) = (Some(self.depth), true);
            }
            b'[' | b'{' => {
                if is_between_records {
                    self.text.clear();
                    self.first_line = self.line_breaks + 1;
                    self.is_envelope &= self.depth > 0;
                }
                self.depth += 1;
                self.text.push(byte);
            }
            b']' | b'}' if self.depth == 0 => return Err(self.broken("a bracket closes nothing")),
            b']' | b'}' if is_between_records => {
                (self.depth, self.list_depth) = (self.depth - 1, None)
            }
            b']' | b'}' => {
                self.depth -= 1;
                self.text.push(byte);
                if self.depth == self.list_depth.unwrap_or(0)
                    && (self.depth > 0 || !self.is_envelope)
                {
                    return Ok(Some(self.piece()));
                }
            }
            b',' if is_between_records => {}
            _ if is_between_records => {
                return Err(self.broken("there is something other than a record"));
            }
            _ => {
                self.in_string = byte == b'"';
                self.text.push(byte);
            }
        }
        Ok(None)
    }

    fn piece(&mut self) -> Piece {
        let is_error = self.is_in_errors && self.list_depth.is_some();
        Piece { line: self.first_line, text: std::mem::take(&mut self.text), is_error }
    }

    fn begins_list(&self) -> bool {
        let is_named = || LISTS.iter().any(|key| self.text.ends_with(key));
        self.list_depth.is_none() && (self.depth == 0 || (self.depth <= 2 && is_named()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(text: &str) -> Result<Vec<(u64, String)>> {
        let mut scanner = Scanner::new(std::io::BufReader::with_capacity(3, text.as_bytes()));
        let pieces = std::iter::from_fn(|| scanner.next().transpose());
        pieces
            .map(|piece| piece.map(|piece| (piece.line, String::from_utf8(piece.text).unwrap())))
            .collect()
    }

    #[test]
    fn records_are_found_in_an_envelope_a_list_or_lines() {
        let (a, b) = (r#"{"name":"] \" [","steps":[{}]}"#, r#"{"id":2}"#);
        for text in [
            format!("{{\"meta\": {{\"x\": [1]}}, \"jobs\": [{a},\n{b}], \"errors\": []}}"),
            format!("{{\"hits\": {{\"total\": 2, \"hits\": [{a},\n{b}]}}}}"),
            format!("[{a},\n{b}]"),
            format!("{{\"jobs\": [{a}]}}\n{{\"jobs\": [{b}]}}"),
            format!("{a}\r\n{b}\n"),
        ] {
            assert_eq!(pieces(&text).unwrap(), [(1, a.into()), (2, b.into())], "{text}");
        }
    }

    #[test]
    fn a_line_that_was_cut_short_costs_only_itself() {
        assert_eq!(
            pieces("{\"a\":\"cu\n{\"b\":1}").unwrap(),
            [(1, "{\"a\":\"cu".into()), (2, "{\"b\":1}".into())]
        );
    }

    #[test]
    fn a_cut_or_bottomless_file_is_refused() {
        assert!(pieces("{\"jobs\": [{}, {").unwrap_err().to_string().contains("ends too soon"));
        assert!(pieces(&"{\"a\":".repeat(100)).unwrap_err().to_string().contains("nested"));
    }
}

//! The layout that all of Slurm's accounting commands share. Widths count bytes, as theirs do.

use std::io::{self, Write};

#[derive(Clone, Debug)]
pub struct Grid {
    pub has_header: bool,
    /// For `-p` and `-P`: the delimiter, and whether it also ends each line.
    pub parsable: Option<(String, bool)>,
}

/// What becomes of a value that is wider than its column.
pub enum Overflow {
    /// It is cut, and ends in `+`.
    Mark,
    Cut,
    Spill,
    Hashes,
}

impl Grid {
    pub fn write_header<'a>(
        &self,
        columns: impl ExactSizeIterator<Item = (&'a str, i32)>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (mut titles, mut rules, count) = (Vec::new(), Vec::new(), columns.len());
        for (index, (title, width)) in columns.enumerate().filter(|_| self.has_header) {
            self.push_cell(&mut titles, title, width, || Overflow::Cut, index + 1 == count);
            if self.parsable.is_none() {
                let rule = "-".repeat(width.unsigned_abs() as usize);
                self.push_cell(&mut rules, &rule, width, || Overflow::Cut, index + 1 == count);
            }
        }
        out.write_all(&[titles, rules].concat())
    }

    /// A negative width aligns left.
    pub fn push_cell(
        &self,
        line: &mut Vec<u8>,
        text: &str,
        width: i32,
        overflow: impl FnOnce() -> Overflow,
        is_last: bool,
    ) {
        let (text, room) = (text.as_bytes(), width.unsigned_abs() as usize);
        if let Some((delimiter, ends_line)) = &self.parsable {
            line.extend_from_slice(text);
            if !is_last || *ends_line {
                line.extend_from_slice(delimiter.as_bytes());
            }
        } else {
            let padded_length = line.len() + room;
            match (text.len() > room).then(overflow) {
                None if width > 0 => {
                    line.resize(padded_length - text.len(), b' ');
                    line.extend_from_slice(text);
                }
                None | Some(Overflow::Spill) => line.extend_from_slice(text),
                Some(Overflow::Cut) => line.extend_from_slice(&text[..room]),
                Some(Overflow::Mark) => {
                    line.extend(text[..room.saturating_sub(1)].iter().chain(b"+"))
                }
                Some(Overflow::Hashes) => line.resize(padded_length, b'#'),
            }
            line.resize(line.len().max(padded_length) + 1, b' ');
        }
        if is_last {
            line.push(b'\n');
        }
    }
}

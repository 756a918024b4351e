//! Printing what arrives before an answer: tables and bytes on standard output, the rest on standard error.

use std::io::{self, BufWriter, IsTerminal, Write};

use jiff::tz::TimeZone;
use parking_lot::Mutex;
use sledger_api::{Listener, Severity, Warning};
use sledger_tables::{Format, RecordBatch, TableWriter};
use sledger_words::printable;

use crate::terminal;

pub struct Printer {
    format: Format,
    zone: TimeZone,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    table: Option<TableWriter<'static>>,
    /// Whether a heading or a table has been printed, from which the next table is set off.
    needs_gap: bool,
}

impl Printer {
    pub fn new(format: Format, zone: &TimeZone) -> Self {
        Self { format, zone: zone.clone(), state: Mutex::default() }
    }
}

/// A line of our own, which may hold users' text.
pub fn print_line(text: impl AsRef<str>) -> io::Result<()> {
    terminal::clear_progress();
    writeln!(io::stdout(), "{}", printable(text.as_ref()))
}

impl Listener for Printer {
    fn warning(&self, warning: Warning) {
        match (&warning, warning.severity()) {
            // For people it is the heading. A failure to print it shows with the first table.
            (Warning::StatementBasis(basis), _) if self.format == Format::Table => {
                let _ = basis.lines().iter().try_for_each(print_line);
                self.state.lock().needs_gap = true;
            }
            (Warning::StatementBasis(basis), _) => {
                basis.lines().iter().for_each(|line| tracing::info!("{line}"))
            }
            (_, Severity::Note) => tracing::info!("{}", warning.sentence()),
            (_, Severity::Warning) => tracing::warn!("{}", warning.sentence()),
        }
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        terminal::show_progress(task, done, total);
    }

    fn rows(&self, batch: RecordBatch) -> io::Result<()> {
        let State { table, needs_gap } = &mut *self.state.lock();
        if table.is_none() && std::mem::replace(needs_gap, true) {
            print_line("")?;
        }
        let start = || {
            let out = BufWriter::with_capacity(1 << 16, io::stdout());
            TableWriter::new(self.format, &self.zone, io::stdout().is_terminal(), out)
        };
        table.get_or_insert_with(start).write(&batch)
    }

    fn end_of_table(&self) -> io::Result<()> {
        self.state.lock().table.take().map_or(Ok(()), TableWriter::finish)
    }

    fn bytes(&self, piece: &[u8]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(piece).and_then(|()| out.flush())
    }
}

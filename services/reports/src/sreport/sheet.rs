//! A finished report, and its printing.

use std::io::{self, Write};

use itertools::Itertools;
use jiff::ZonedDateTime;
use sledger_rollup::{Period, TresSeconds};
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;

use super::columns::{self, Column, Field};
use super::{Report, Request, Result, Unit};
use crate::grid::{Grid, Overflow};
use crate::sacct::TimeFormat;

pub struct Sheet {
    title: String,
    period: Period,
    /// Whether the title ends with the period's length.
    with_length: bool,
    pub(super) notes: Vec<String>,
    pub(super) columns: Vec<Column>,
    rows: Vec<Vec<Cell>>,
    release: Release,
    pub warnings: Vec<String>,
    /// The clusters whose records end more than a day before the period does, and when they end.
    pub stale: Vec<(String, UnixSeconds)>,
}

pub enum Cell {
    Text(String),
    /// Never truncated: its column is widened to fit it.
    Figure(String),
    /// Never truncated: it overflows its column.
    Count(String),
    Time(UnixSeconds),
    /// The full name of this login, which only the reader's host knows.
    ProperName(String),
}

impl Cell {
    pub fn text(text: Option<&str>) -> Self {
        Self::Text(text.unwrap_or_default().to_owned())
    }

    pub fn amount(unit: Unit, seconds: TresSeconds, total: TresSeconds) -> Self {
        Self::Figure(unit.format(seconds, total))
    }
}

pub struct Style<'a> {
    pub grid: Grid,
    pub time_format: TimeFormat,
    pub now: &'a ZonedDateTime,
    pub proper_name: &'a mut dyn FnMut(&str) -> String,
}

impl Sheet {
    pub(super) fn new(request: &Request) -> Result<Self> {
        let title = match request.report {
            Report::Utilization => "Cluster Utilization".into(),
            Report::AccountByUser => "Cluster/Account/User Utilization".into(),
            Report::AccountByQos => "Cluster/Account/QOS Utilization".into(),
            Report::UserByAccount => "Cluster/User/Account Utilization".into(),
            Report::UserByWckey => "Cluster/User/WCKey Utilization".into(),
            Report::WckeyByUser => "Cluster/WCKey/User Utilization".into(),
            Report::TopUsage => format!("Top {} Users", request.top_count()),
            Report::SizesByAccount | Report::SizesByAccountAndWckey => "Job Sizes".into(),
            Report::SizesByWckey => "Job Sizes by Wckey".into(),
            Report::Reservations => "Reservation Utilization".into(),
        };
        let of_what = match request.report {
            _ if request.unit == Unit::PERCENT => "",
            _ if request.tres.is_empty() && request.report != Report::Reservations => "CPU ",
            _ => "TRES ",
        };
        Ok(Self {
            title,
            period: request.period(),
            with_length: !matches!(request.report, Report::Utilization | Report::Reservations),
            notes: vec![format!("Usage reported in {of_what}{}", request.unit.name())],
            columns: columns::of(request)?,
            rows: Vec::new(),
            release: request.release,
            warnings: Vec::new(),
            stale: Vec::new(),
        })
    }

    /// A field that the report has no value for is blank.
    pub(super) fn push(&mut self, cell: impl Fn(Field) -> Option<Cell>) {
        let cells =
            self.columns.iter().map(|column| cell(column.field).unwrap_or(Cell::text(None)));
        self.rows.push(cells.collect());
    }

    /// Slurm widens an amount's column by one for each digit beyond eight in the number of seconds.
    pub(super) fn widen(&mut self, field: Field, seconds: TresSeconds) {
        let beyond = seconds.max(1).ilog10().saturating_sub(7).cast_signed();
        let columns = self.columns.iter_mut().filter(|column| column.field == field);
        columns.for_each(|column| column.width += beyond);
    }

    pub fn write(mut self, style: Style<'_>, out: &mut dyn Write) -> io::Result<()> {
        let Style { grid, time_format, now, proper_name } = style;
        let time = |at| {
            let mut text = String::new();
            time_format.write(&mut text, at, now);
            text
        };
        for (column, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            if let (Cell::Figure(text), width) = (cell, &mut self.columns[column].width) {
                *width = width.signum() * width.abs().max(text.len() as i32);
            }
        }
        if grid.has_header {
            let Period { start, end } = self.period;
            let length =
                if self.with_length { format!(" ({} secs)", end - start) } else { String::new() };
            let title = format!("{} {} - {}{length}", self.title, time(start), time(end - 1));
            let rule = "-".repeat(80);
            writeln!(
                out,
                "{}",
                [&rule, &title].into_iter().chain(&self.notes).chain([&rule]).join("\n")
            )?;
        }
        grid.write_header(
            self.columns.iter().map(|column| (column.title.as_str(), column.width)),
            out,
        )?;
        let mut lines = Vec::new();
        for row in self.rows {
            for (at, (cell, column)) in row.into_iter().zip(&self.columns).enumerate() {
                let (text, overflow) = match cell {
                    Cell::Text(text) => (text, Overflow::Mark),
                    Cell::ProperName(login) => (proper_name(&login), Overflow::Mark),
                    Cell::Figure(text) | Cell::Count(text) => (text, Overflow::Spill),
                    Cell::Time(at) if self.release < Release(23, 11) => (time(at), Overflow::Cut),
                    Cell::Time(at) => (time(at), Overflow::Hashes),
                };
                grid.push_cell(
                    &mut lines,
                    &text,
                    column.width,
                    || overflow,
                    at + 1 == self.columns.len(),
                );
            }
        }
        out.write_all(&lines)
    }
}

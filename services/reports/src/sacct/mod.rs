//! sacct's output, byte for byte. Like Slurm's, it escapes nothing.

mod cell;
pub mod columns;
mod row;
mod time_format;

use std::io::{self, Write};

use arrow::array::RecordBatch;
use columns::Column;
use itertools::Itertools;
use jiff::ZonedDateTime;
use row::{Row, Rows};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::release::Release;
use sledger_slurm::task_set::TaskSet;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::units::Scaling;
pub use time_format::TimeFormat;

use crate::grid::{Grid, Overflow};

pub struct Style {
    /// Whose quirks to follow.
    pub release: Release,
    pub columns: Vec<Column>,
    pub grid: Grid,
    pub scaling: Scaling,
    pub time_format: TimeFormat,
    pub now: ZonedDateTime,
    /// The window that `-T` cuts times to.
    pub truncate_to: Option<(UnixSeconds, UnixSeconds)>,
    /// `--array`: a row for each pending task.
    pub expand_arrays: bool,
    pub as_recorded: bool,
}

impl Style {
    /// The fields whose recorded text the store must give.
    pub fn texts(&self) -> Vec<Field> {
        let fields = self
            .columns
            .iter()
            .map(|column| column.field)
            .filter(|&field| !cell::is_computed(field));
        let with_sources =
            fields.flat_map(|field| cell::sources(field).iter().copied().chain([field]));
        with_sources.chain([Field::JobId, Field::State]).unique().collect()
    }

    pub fn shows_cpu_time(&self) -> bool {
        self.columns.iter().any(|column| {
            matches!(column.field, Field::TotalCpu | Field::UserCpu | Field::SystemCpu)
        })
    }

    pub fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        self.grid.write_header(self.columns.iter().map(|column| (column.title, column.width)), out)
    }

    pub fn write_rows(&self, batch: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
        let rows =
            Rows::of(batch).ok_or_else(|| io::Error::other("the answer lacks sacct's columns"))?;
        let now = self.now.timestamp().as_second();
        let (mut page, mut cell) = (Vec::new(), String::new());
        for index in 0..batch.num_rows() {
            let mut row = rows.get(index);
            row.continue_until(now);
            if let Some((from, to)) = self.truncate_to {
                row.truncate(from, to.min(now));
            }
            match self.pending_tasks(&row) {
                Some((array, tasks)) => tasks.iter().try_for_each(|task| {
                    self.write_row(&row, Some(&format!("{array}_{task}")), &mut cell, &mut page);
                    out.write_all(&std::mem::take(&mut page))
                })?,
                None => self.write_row(&row, None, &mut cell, &mut page),
            }
        }
        out.write_all(&page)
    }

    fn pending_tasks<'a>(&self, row: &Row<'a>) -> Option<(&'a str, TaskSet)> {
        let (array, tasks) =
            row.text(Field::JobId).filter(|_| self.expand_arrays)?.split_once("_[")?;
        Some((array, tasks.strip_suffix(']')?.parse().ok()?))
    }

    fn write_row(&self, row: &Row<'_>, id: Option<&str>, cell: &mut String, page: &mut Vec<u8>) {
        for (index, column) in self.columns.iter().enumerate() {
            cell.clear();
            match id.filter(|_| column.field == Field::JobId) {
                Some(id) => cell.push_str(id),
                None => cell::write(cell, column.field, row, self),
            }
            if self.release < Release(23, 2) && column.field.shape() == Shape::Time {
                // Even under -p and -P.
                cell.truncate(cell.floor_char_boundary(column.width.unsigned_abs() as usize));
            }
            self.grid.push_cell(
                page,
                cell,
                column.width,
                || overflow(column.field, cell, self.release),
                index + 1 == self.columns.len(),
            );
        }
    }

    fn write_time(&self, out: &mut String, at: Option<UnixSeconds>) {
        match at {
            Some(at) => self.time_format.write(out, at, &self.now),
            None => out.push_str("Unknown"),
        }
    }
}

fn overflow(field: Field, text: &str, release: Release) -> Overflow {
    use Field::*;
    match field {
        _ if field.shape() == Shape::Time => {
            if release < Release(23, 11) || ["Unknown", "None"].contains(&text) {
                Overflow::Cut
            } else {
                Overflow::Hashes
            }
        }
        AllocCpus | AssocId | ConsumedEnergyRaw | CpuTime | CpuTimeRaw | DbIndex | Elapsed
        | ElapsedRaw | Gid | MaxDiskReadTask | MaxDiskWriteTask | MaxPagesTask | MaxRssTask
        | MaxVmSizeTask | MinCpuTask | NCpus | NNodes | NTasks | Planned | PlannedCpu
        | PlannedCpuRaw | Priority | QosRaw | ReqCpus | ReservationId | Restarts | SegmentSize
        | Suspended | Uid | WcKeyId => Overflow::Spill,
        _ => Overflow::Mark,
    }
}

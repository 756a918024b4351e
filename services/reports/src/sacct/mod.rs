//! sacct's output, byte for byte. Like Slurm's, it escapes nothing.

mod cell;
pub mod columns;
pub mod json;
mod paths;
mod row;
mod time_format;
mod usage;

use std::io::{self, Write};

use columns::Column;
use itertools::Itertools;
use jiff::ZonedDateTime;
use rayon::prelude::*;
use row::{Jobs, Row};
use sledger_query::{Listing, Page};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::release::Release;
use sledger_slurm::task_set::TaskSet;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::units::Scaling;
pub use time_format::TimeFormat;

use crate::grid::{Grid, Overflow};

pub struct Style {
    /// The release whose output to imitate.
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
    /// `--expand-patterns`: the files that StdIn, StdOut and StdErr stand for.
    pub expand_patterns: bool,
    pub as_recorded: bool,
}

#[derive(Default)]
struct Scratch {
    cell: String,
    /// A cache of printed TRES lists, by their recorded text. Most rows repeat an earlier row's
    /// list.
    tres_lists: foldhash::HashMap<String, String>,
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
        let for_patterns = paths::SOURCES.into_iter().filter(|_| self.expand_patterns);
        with_sources.chain(for_patterns).chain([Field::JobId, Field::State]).unique().collect()
    }

    /// The store's other columns that those fields, and the computed ones, are made from.
    pub fn numbers(&self) -> Vec<&'static str> {
        let for_window =
            ["held_until", "suspensions"].iter().filter(|_| self.truncate_to.is_some());
        let numbers = self.columns.iter().flat_map(|column| cell::numbers(column.field));
        numbers.flat_map(|names| *names).chain(for_window).copied().unique().collect()
    }

    pub fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        self.grid.write_header(self.columns.iter().map(|column| (column.title, column.width)), out)
    }

    pub fn write_page(&self, page: &Page, out: &mut dyn Write) -> io::Result<()> {
        const JOBS_PER_TASK: usize = 500;
        let jobs = Jobs::new(page, self.now.timestamp().as_second(), self.truncate_to);
        if self.expand_arrays {
            // One range of tasks can expand to millions of lines, so write them directly and do not
            // buffer.
            return self.write_jobs(&jobs, &page.jobs, out);
        }
        let texts = page.jobs.par_chunks(JOBS_PER_TASK).map(|listings| {
            let mut text = Vec::new();
            self.write_jobs(&jobs, listings, &mut text).map(|()| text)
        });
        texts.collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|text| out.write_all(text))
    }

    fn write_jobs(
        &self,
        jobs: &Jobs<'_>,
        listings: &[Listing],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (mut line, mut scratch) = (Vec::new(), Scratch::default());
        let mut write = |row: &Row<'_>, run: &Row<'_>, id: Option<&str>| {
            line.clear();
            self.write_row(row, run, id, &mut scratch, &mut line);
            out.write_all(&line)
        };
        for job in listings {
            let run = jobs.run(job);
            for row in run.filter(|_| !job.is_for_steps).into_iter().chain(jobs.steps(job)) {
                let run = run.as_ref().unwrap_or(&row);
                match self.pending_tasks(&row) {
                    Some((array, tasks)) => tasks
                        .iter()
                        .try_for_each(|task| write(&row, run, Some(&format!("{array}_{task}"))))?,
                    None => write(&row, run, None)?,
                }
            }
        }
        Ok(())
    }

    fn pending_tasks<'a>(&self, row: &Row<'a>) -> Option<(&'a str, TaskSet)> {
        let label = row.text(Field::JobId).filter(|_| self.expand_arrays && !row.is_step)?;
        let (array, tasks) = label.split_once("_[")?;
        Some((array, tasks.strip_suffix(']')?.parse().ok()?))
    }

    fn write_row(
        &self,
        row: &Row<'_>,
        run: &Row<'_>,
        id: Option<&str>,
        Scratch { cell, tres_lists }: &mut Scratch,
        page: &mut Vec<u8>,
    ) {
        for (index, column) in self.columns.iter().enumerate() {
            cell.clear();
            match (column.field, id) {
                (Field::JobId, Some(id)) => cell.push_str(id),
                (field @ (Field::JobId | Field::JobIdRaw), _) if let Some(step) = row.step() => {
                    cell.extend(run.text(field).into_iter().flat_map(|job| [job, ".", step]));
                }
                (field @ (Field::StdErr | Field::StdIn | Field::StdOut), _)
                    if self.expand_patterns =>
                {
                    cell.extend(paths::expand(field, row, run));
                }
                (field @ (Field::AssocId | Field::OriginalSluid), _)
                    if row.text(field).is_none() =>
                {
                    cell.extend(run.text(field));
                }
                (field @ (Field::AllocTres | Field::ReqTres), _)
                    if let Some(list) = row.text(field) =>
                {
                    if let Some(known) = tres_lists.get(list) {
                        cell.push_str(known);
                    } else {
                        cell::write(cell, field, row, self);
                        tres_lists.insert(list.into(), cell.clone());
                    }
                }
                (field, _) => cell::write(cell, field, row, self),
            }
            if self.release < Release(23, 2) && column.field.shape() == Shape::Time {
                // Older releases cut times to the column's width, even under -p and -P.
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

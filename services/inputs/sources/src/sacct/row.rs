//! One row of sacct as one event.

use std::cell::RefCell;
use std::error::Error;

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Body, Event, Execution, JobEvent, Source, Text};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::state::{Stage, State};
use sledger_slurm::time::{LATEST, Stamp};
use sledger_slurm::units::{self, MemoryRequest, Unit};
use sledger_slurm::{INFINITE, NO_VAL, NotationError, digits, duration, gres, job_id, tres};

use super::layout::{Column, Layout, Vocabulary};
use super::respell;
use crate::record::Record;
use crate::{Options, clock, jobcomp, scontrol, with_checked_times};

/// A record under construction. Other sources that speak sacct's notations fill one too.
pub struct Row<'a> {
    pub job: JobEvent,
    cluster: Text,
    step: Option<&'a str>,
    tasks: Option<u32>,
    stamps: clock::Times<Stamp>,
    /// The time that was read last. A step's row has the same one three times.
    last_stamp: (&'a str, Stamp),
    stage: Option<Stage>,
    has_eligible: bool,
    has_end_column: bool,
    /// False if sacct may have cut names to their columns' widths.
    has_whole_names: bool,
    time_format: Option<&'a str>,
}

pub fn to_event(cells: &[&str], layout: &Layout, options: &Options) -> Result<Event, String> {
    let respelled = || {
        let cells = respell::row(cells, layout);
        read(&cells.iter().map(AsRef::as_ref).collect_vec(), layout, options)
    };
    let event = match layout.vocabulary {
        Vocabulary::Sacct if layout.quoted => respelled(),
        Vocabulary::Sacct => read(cells, layout, options).or_else(|_| respelled()),
        _ => read_controller_row(cells, layout, options),
    };
    with_checked_times(event?, options)
}

fn read(cells: &[&str], layout: &Layout, options: &Options) -> Result<Event, String> {
    let mut row = Row::with_time_format(options);
    let fields = || {
        layout.columns.iter().zip(cells).filter_map(|(column, &cell)| match column {
            Column::Known(field) if field.shape() != Shape::Text || layout.padded => {
                Some((*field, cell.trim_ascii()))
            }
            Column::Known(field) => Some((*field, cell)),
            _ => None,
        })
    };
    // pandas writes job 501 as 501.0, just like its first step.
    let is_job = || {
        layout.has_float_ids
            && fields()
                .any(|(field, cell)| Field::ONLY_OF_JOBS.contains(&field) && !cell.is_empty())
    };
    // The ids come first, since they say whether the other cells are a job's or a step's.
    for (field, cell) in fields().filter(|(field, _)| field.shape() == Shape::Id) {
        let number = cell.strip_suffix(".0").filter(|id| digits::<u32>(id).is_some() && is_job());
        row.set(field, number.unwrap_or(cell))?;
    }
    for (field, cell) in fields().filter(|(field, _)| field.shape() != Shape::Id) {
        row.set(field, cell)?;
    }
    for (column, &cell) in layout.columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty()) {
        match column {
            Column::Unknown(name) if !name.is_empty() => row.keep(name, cell),
            Column::Trailing => return Err("it has more fields than the header".into()),
            _ => {}
        }
    }
    row.note_missing_columns(|field| layout.position(field).is_some());
    row.finish(Source::Sacct, &options.zone)
}

/// A row whose columns are the keys of a completion log, or of `scontrol show job`.
fn read_controller_row(
    cells: &[&str],
    layout: &Layout,
    options: &Options,
) -> Result<Event, String> {
    let named = layout.columns.iter().zip(cells).filter_map(|(column, cell)| match column {
        Column::Known(_) => Some(("JobId", cell.trim_ascii().trim_end_matches(".0"))),
        Column::Unknown(name) => Some((name.as_str(), cell.trim_ascii())),
        Column::Index | Column::Trailing => None,
    });
    let unread = RefCell::new(named.clone().collect_vec());
    let get = |key: &str| {
        unread.borrow_mut().retain(|(name, _)| !name.eq_ignore_ascii_case(key));
        named.clone().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, cell)| cell)
    };
    let mut event = match layout.vocabulary {
        Vocabulary::Scontrol => scontrol::job_from_values(&get, Vec::new(), options),
        _ => jobcomp::from_values(&get, &options.zone),
    }?;
    if let Body::Job(job) = &mut event.body {
        let others = unread.take().into_iter().filter(|(_, cell)| !cell.is_empty());
        job.execution.other_fields.extend(others.map(|(name, cell)| (name.into(), cell.into())));
    }
    Ok(event)
}

impl<'a> Row<'a> {
    pub fn new() -> Self {
        Self {
            job: JobEvent::default(),
            cluster: Text::default(),
            step: None,
            tasks: None,
            stamps: [Stamp::Unset; 4],
            last_stamp: ("", Stamp::Unset),
            stage: None,
            has_eligible: false,
            has_end_column: false,
            has_whole_names: false,
            time_format: None,
        }
    }

    pub fn with_whole_names() -> Self {
        Self { has_whole_names: true, ..Self::new() }
    }

    pub fn with_time_format(options: &'a Options) -> Self {
        Self { time_format: options.time_format.as_deref(), ..Self::new() }
    }

    pub fn set(&mut self, field: Field, cell: &'a str) -> Result<(), String> {
        match self.take(field, cell) {
            Ok(true) => {}
            Ok(false) => self.keep(field.name(), cell),
            Err(error) => return Err(format!("{}: {error}", field.name())),
        }
        Ok(())
    }

    pub fn keep(&mut self, name: &str, cell: &str) {
        self.job.execution.other_fields.insert(name.into(), cell.into());
    }

    /// Call it once every cell is set. Only a column whose lack could be misread is noted.
    pub fn note_missing_columns(&mut self, has: impl Fn(Field) -> bool) {
        let may_be_part = self.job.job.alias().is_none();
        let may_have_started = self.stage != Some(Stage::Waiting);
        let missing = [(Field::JobId, may_be_part), (Field::Start, may_have_started)];
        let missing = missing.into_iter().filter(|&(field, matters)| matters && !has(field));
        self.job.missing_columns = missing.map(|(field, _)| field.name().into()).collect();
    }

    /// Returns true if the cell was stored in a typed field or was empty, and false if it is to be
    /// kept as text.
    fn take(&mut self, field: Field, cell: &'a str) -> Result<bool, Box<dyn Error>> {
        let text = || Some(cell.into());
        let is_step = self.step.is_some();
        let execution = &mut self.job.execution;
        match field {
            // For these, an empty cell says something that a missing column does not.
            Field::AllocTres => execution.alloc_tres = checked_tres(cell)?,
            Field::AllocGres => execution.alloc_gres = gres::parse(cell).map(|_| text())?,
            Field::End if cell.is_empty() => self.has_end_column = true,
            _ if cell.is_empty() => {}

            // sacct's columns may have been made into a table, with the names as it cut them.
            Field::Account | Field::User | Field::Group | Field::Partition | Field::Qos
                if !self.has_whole_names
                    && cell.ends_with('+')
                    && cell.len() >= field.width().unsigned_abs() as usize =>
            {
                self.keep(&format!("{}+", field.name()), cell)
            }
            Field::JobId | Field::JobIdRaw => self.take_id(cell)?,
            Field::Cluster if cell.bytes().all(|byte| byte.is_ascii_lowercase()) => {
                self.cluster = cell.into()
            }
            Field::Cluster => self.cluster = Text::from_str_to_lowercase(cell),
            Field::DbIndex => self.job.job.db_index = Some(number::<u64>(cell)?.cast_signed()),
            Field::Submit => self.stamps[0] = self.stamp(cell)?,
            Field::Eligible => (self.stamps[1], self.has_eligible) = (self.stamp(cell)?, true),
            Field::Start => self.stamps[2] = self.stamp(cell)?,
            Field::End => (self.stamps[3], self.has_end_column) = (self.stamp(cell)?, true),
            Field::State => {
                let (state, by) = State::parse(cell)?;
                (execution.state, execution.cancelled_by_uid) = (Some(state.name.into()), by);
                self.stage = Some(state.stage);
            }
            // Slurm prints this for a length of time that came out negative.
            _ if cell == "INVALID" && field.shape() != Shape::Text => return Ok(false),
            Field::Elapsed => execution.elapsed_s = Some(seconds(cell)?),
            Field::ElapsedRaw => execution.elapsed_s = Some(number::<u32>(cell)?.into()),
            Field::Suspended => execution.suspended_s = Some(seconds(cell)?),
            Field::JobName => execution.name = text(),
            Field::Account => execution.account = text(),
            Field::ExitCode => execution.exit_code = text(),
            Field::NodeList => execution.node_list = text(),
            Field::NNodes => execution.nodes = Some(count(cell)?),
            Field::NCpus | Field::AllocCpus => execution.cpus = Some(count(cell)?),
            Field::TresUsageInTot => execution.usage.tres_usage_in_tot = text(),
            Field::UserCpu => return Ok(measure(&mut execution.usage.user_cpu_us, cpu_us(cell))),
            Field::SystemCpu => {
                return Ok(measure(&mut execution.usage.system_cpu_us, cpu_us(cell)));
            }
            Field::TotalCpu => return Ok(measure(&mut execution.usage.total_cpu_us, cpu_us(cell))),
            Field::MaxRss => return Ok(measure(&mut execution.usage.max_rss_bytes, amount(cell))),
            Field::ConsumedEnergyRaw => {
                return Ok(measure(&mut execution.usage.energy_joules, digits(cell)));
            }
            Field::NTasks if is_step => self.tasks = Some(count(cell)?),
            _ if is_step => return Ok(false),
            _ => return self.take_job_field(field, cell),
        }
        Ok(true)
    }

    fn stamp(&mut self, cell: &'a str) -> Result<Stamp, NotationError> {
        if cell != self.last_stamp.0 {
            self.last_stamp = (cell, Stamp::parse_as(cell, self.time_format)?);
        }
        Ok(self.last_stamp.1)
    }

    fn take_job_field(&mut self, field: Field, cell: &str) -> Result<bool, Box<dyn Error>> {
        let (job, text) = (&mut self.job, || Some(cell.into()));
        match field {
            Field::User => job.user_name = text(),
            Field::Uid => job.uid = Some(number(cell)?),
            Field::Group => job.group_name = text(),
            Field::Partition => job.partition = text(),
            Field::Qos => job.qos = text(),
            Field::ReqMem => job.req_mem = cell.parse::<MemoryRequest>().map(|_| text())?,
            Field::ReqTres => job.req_tres = checked_tres(cell)?,
            Field::ReqGres => job.req_gres = text(),
            Field::Timelimit | Field::TimelimitRaw => {
                job.time_limit_minutes = Some(match cell {
                    _ if cell.eq_ignore_ascii_case("UNLIMITED") => INFINITE,
                    _ if cell.eq_ignore_ascii_case("Partition_Limit") => NO_VAL,
                    _ if field == Field::TimelimitRaw => number(cell)?,
                    _ => u32::try_from(duration::parse_ms(cell)? / 60_000)?,
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn take_id(&mut self, cell: &'a str) -> Result<(), Box<dyn Error>> {
        let id = job_id::parse(cell)?;
        let job = &mut self.job.job;
        let (is_second, raw_before) = (job.keys().next().is_some(), job.job_id);
        job.learn(id);
        if is_second
            && (self.step != id.step || raw_before.is_some_and(|raw| job.job_id != Some(raw)))
        {
            return Err("JobID and JobIDRaw name different jobs or steps".into());
        }
        self.step = id.step;
        Ok(())
    }

    pub fn finish(self, source: Source, zone: &TimeZone) -> Result<Event, String> {
        let Self {
            mut job, cluster, step, tasks, stamps, stage, has_eligible, has_end_column, ..
        } = self;
        let execution = &mut job.execution;
        let span_s =
            execution.elapsed_s.map(|elapsed| elapsed + execution.suspended_s.unwrap_or(0));
        let clock::Resolved { times: [submit, eligible, start, end], doubt } =
            clock::resolve(stamps, span_s, zone)?;
        // A step's Submit is its start under another name.
        let start = start.or(submit.filter(|_| step.is_some()));
        (execution.started_at, execution.ended_at) = (start, end);
        execution.doubts.extend(doubt);
        job.job.submitted_at = submit.filter(|_| step.is_none());
        job.eligible_at = eligible.or(has_eligible.then_some(0));
        let mut event =
            Record { cluster, job, stage, step: step.map(Into::into), tasks }.finish(source)?;
        if let Body::Job(job) = &mut event.body
            && has_end_column
        {
            job.reopen_if_end_is_lost();
        }
        Ok(event)
    }
}

/// Adds a doubt to a job or step event.
pub fn doubt(event: &mut Event, doubt: String) {
    let execution: &mut Execution = match &mut event.body {
        Body::Job(job) => &mut job.execution,
        Body::Step(step) => &mut step.execution,
        _ => return,
    };
    execution.doubts.push(doubt);
}

fn checked_tres(cell: &str) -> Result<Option<Text>, NotationError> {
    tres::parse(cell).try_for_each(|entry| entry.map(drop))?;
    Ok(Some(cell.into()))
}

/// pandas adds `.0` to the numbers of a column that has empty cells.
fn number<T: std::str::FromStr>(cell: &str) -> Result<T, NotationError> {
    digits(cell.strip_suffix(".0").unwrap_or(cell))
        .ok_or_else(|| NotationError::new(cell, "a whole number"))
}

/// sacct prints 1024 nodes as `1K`. A fraction with no unit is a spreadsheet's thousands mark.
fn count(cell: &str) -> Result<u32, NotationError> {
    let count =
        if cell.ends_with(|c: char| c.is_ascii_digit()) { number(cell).ok() } else { amount(cell) };
    count.and_then(|count| count.try_into().ok()).ok_or_else(|| NotationError::new(cell, "a count"))
}

fn seconds(cell: &str) -> Result<i64, NotationError> {
    // A spreadsheet shortens four hours to 4:00, which Slurm's notation has for four minutes.
    if cell.bytes().filter(|&byte| byte == b':').count() == 1 {
        return Err(NotationError::new(cell, "a length of time with hours, minutes and seconds"));
    }
    Some(duration::parse_ms(cell)? / 1000)
        .filter(|&seconds| seconds <= LATEST)
        .ok_or_else(|| NotationError::new(cell, "a possible length of time"))
}

fn cpu_us(cell: &str) -> Option<i64> {
    duration::parse_ms(cell).ok()?.checked_mul(1000)
}

fn amount(cell: &str) -> Option<i64> {
    units::parse(cell, Unit::One)?.try_into().ok()
}

/// A measurement is never charged, so one that cannot be read costs the row nothing: it is kept as
/// text, and counts as unknown.
fn measure(field: &mut Option<i64>, value: Option<i64>) -> bool {
    *field = value;
    value.is_some()
}

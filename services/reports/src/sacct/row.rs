//! A page of the store's answer to sacct, as jobs with their steps.

use arrow::array::{Array, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray};
use sledger_query::{Listing, Page};
use sledger_rollup::{Held, Period};
use sledger_slurm::field::Field;
use sledger_slurm::job_id::{self, JobId, usual_frequency_request};
use sledger_slurm::state::SUSPENDED;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::{digits, sluid};
use sledger_store::Cells;

macro_rules! rows {
    (flags: $($flag:ident),*; numbers: $($number:ident),*) => {
        /// A batch, with its columns looked up once.
        struct Rows<'a> {
            batch: &'a RecordBatch,
            texts: Vec<Option<&'a StringArray>>,
            step_names: Option<&'a StringArray>,
            usage_lists: Option<&'a StringArray>,
            $($flag: Option<&'a BooleanArray>,)*
            $($number: Option<&'a Int64Array>,)*
        }

        /// A run or a step. What was not asked of the store is `None` or false.
        #[derive(Clone, Copy)]
        pub struct Row<'a> {
            rows: &'a Rows<'a>,
            index: usize,
            pub is_step: bool,
            $(pub $flag: bool,)*
            $(pub $number: Option<i64>,)*
        }

        impl<'a> Rows<'a> {
            fn of(batch: &'a RecordBatch) -> Self {
                let column = |name| batch.column_by_name(name);
                Self {
                    batch,
                    step_names: column("step").map(AsArray::as_string),
                    usage_lists: column("tres_usage").map(AsArray::as_string),
                    texts: Field::ALL.iter().map(|field| column(field.name())?.as_string_opt()).collect(),
                    $($flag: column(stringify!($flag)).map(AsArray::as_boolean),)*
                    $($number: column(stringify!($number)).map(AsArray::as_primitive),)*
                }
            }

            fn get(&'a self, index: usize, is_step: bool) -> Row<'a> {
                Row {
                    rows: self,
                    index,
                    is_step,
                    $($flag: self.$flag.is_some_and(|flags| flags.value(index)),)*
                    $($number: self.$number.filter(|numbers| numbers.is_valid(index)).map(|numbers| numbers.value(index)),)*
                }
            }
        }
    };
}

rows! {
    flags: has_run, has_ended;
    numbers: submitted_at, eligible_at, started_at, ended_at, held_until, elapsed_s, suspended_s, cpus, nodes,
        time_limit_minutes, cancelled_by_uid, user_cpu_us, system_cpu_us, total_cpu_us, max_rss_bytes, energy_joules
}

pub struct Jobs<'a> {
    page: &'a Page,
    runs: Vec<Rows<'a>>,
    steps: Vec<Rows<'a>>,
    now: UnixSeconds,
    truncate_to: Option<(UnixSeconds, UnixSeconds)>,
}

impl<'a> Jobs<'a> {
    pub fn new(
        page: &'a Page,
        now: UnixSeconds,
        truncate_to: Option<(UnixSeconds, UnixSeconds)>,
    ) -> Self {
        let [runs, steps] =
            [&page.runs, &page.steps].map(|batches| batches.iter().map(Rows::of).collect());
        Self { page, runs, steps, now, truncate_to }
    }

    pub fn run(&self, job: &Listing) -> Option<Row<'_>> {
        let (batch, index) = job.run?;
        let mut run = self.runs[batch].get(index, false);
        // A job's CPU time is that of the ended steps which are listed with it.
        if job.has_unlisted_steps || !self.page.has_steps {
            let sum = |time: fn(Row<'_>) -> Option<i64>| {
                Some(
                    self.steps(job)
                        .filter(|step| step.has_ended)
                        .filter_map(time)
                        .fold(0, i64::saturating_add),
                )
            };
            run.user_cpu_us = sum(|step| step.user_cpu_us);
            run.system_cpu_us = sum(|step| step.system_cpu_us);
            run.total_cpu_us = sum(|step| step.total_cpu_us);
        }
        Some(self.as_seen_now(run))
    }

    pub fn steps<'s>(&'s self, job: &'s Listing) -> impl Iterator<Item = Row<'s>> {
        job.steps.iter().map(|&(batch, index)| {
            let step = self.steps[batch].get(index, true);
            self.as_seen_now(Row {
                has_run: true,
                submitted_at: step.started_at,
                eligible_at: step.started_at,
                ..step
            })
        })
    }

    fn as_seen_now<'r>(&self, mut row: Row<'r>) -> Row<'r> {
        // Slurm cuts steps only to a window that has a start.
        let window = self.truncate_to.filter(|&(from, _)| from != 0 || !row.is_step);
        let suspended_in_window_s = window.map(|(from, to)| row.suspended_within(from..to));
        row.continue_until(self.now);
        if let Some(((from, to), suspended_s)) = window.zip(suspended_in_window_s) {
            row.truncate(from, to.min(self.now), suspended_s);
        }
        row
    }
}

impl<'a> Row<'a> {
    /// A field's recorded text. `None` if it was not recorded or not requested. A step's row has
    /// JobID and JobIDRaw only if the step may have no run, so read those from the run's row.
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.text_in(self.rows.texts[field as usize])
    }

    /// JobID or JobIDRaw.
    pub fn id(&self, field: Field) -> Option<JobId<'a>> {
        job_id::parse(self.text(field)?).ok()
    }

    /// What follows the dot in a step's id.
    pub fn step(&self) -> Option<&'a str> {
        self.text_in(self.rows.step_names)
    }

    /// The SLUID, which is the run's DBIndex in another notation.
    pub fn sluid(&self) -> Option<String> {
        let of_index = || Some(sluid::format(digits(self.text(Field::DbIndex)?)?));
        self.text(Field::Sluid).map(str::to_owned).or_else(of_index)
    }

    pub fn has_ended_unstarted(&self) -> bool {
        self.started_at.is_none() && self.has_ended && !self.has_run
    }

    /// A step's usage lists as slurmdbd keeps them, if a source supplied them.
    pub fn usage_lists(&self) -> Option<&'a str> {
        self.text_in(self.rows.usage_lists)
    }

    fn text_in(&self, column: Option<&'a StringArray>) -> Option<&'a str> {
        column.filter(|column| column.is_valid(self.index)).map(|column| column.value(self.index))
    }

    /// ReqCPUFreq, or its Min, Max or Gov. Sources other than sacct's text omit the default value.
    pub fn frequency_request(&self, field: Field) -> &'a str {
        self.text(field).unwrap_or_else(|| usual_frequency_request(self.step()))
    }

    fn suspended_within(&self, window: Period) -> i64 {
        let (Some(start), Some(until), Some(suspended_s @ 1..)) =
            (self.started_at, self.held_until, self.suspended_s)
        else {
            return 0;
        };
        let (paused_at, resumed_at, entries) = Cells::of(self.rows.batch, "suspensions").entries();
        let pause = |at| Some(paused_at.int()(at)?..resumed_at.int()(at)?);
        let suspensions: Vec<Period> = entries(self.index).filter_map(pause).collect();
        let held =
            |suspended_s| Held { period: start..until, suspended_s, suspensions: &suspensions };
        held(0).ran_s(&window) - held(suspended_s).ran_s(&window)
    }

    /// Extends the elapsed or suspended time of an unfinished run or step up to `now`, as sacct
    /// does.
    fn continue_until(&mut self, now: UnixSeconds) {
        let Some(start) = self.started_at.filter(|_| self.has_run && !self.has_ended) else {
            return;
        };
        if self.text(Field::State) == Some(SUSPENDED) {
            self.suspended_s = Some((now - start - self.elapsed_s.unwrap_or(0)).max(0));
        } else {
            self.elapsed_s = Some((now - start - self.suspended_s.unwrap_or(0)).max(0));
        }
    }

    /// `sacct -T`.
    fn truncate(&mut self, from: UnixSeconds, to: UnixSeconds, suspended_s: i64) {
        if self.has_run && self.started_at.is_none() {
            return;
        }
        let end = self.ended_at.map_or(to, |end| end.min(to));
        let start = self.started_at.map_or(end, |start| start.max(from));
        (self.started_at, self.ended_at) = (Some(start), Some(end));
        if self.is_step {
            (self.submitted_at, self.eligible_at) = (Some(start), Some(start));
            if start > end {
                (self.submitted_at, self.eligible_at, self.started_at, self.ended_at) =
                    (None, None, None, None);
            }
        } else {
            self.suspended_s = Some(suspended_s);
        }
        self.elapsed_s = Some((end - start - self.suspended_s.unwrap_or(0)).max(0));
    }
}

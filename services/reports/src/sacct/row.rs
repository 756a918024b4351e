//! One row of the store's answer to sacct.

use arrow::array::{Array, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use sledger_slurm::field::Field;
use sledger_slurm::state::SUSPENDED;
use sledger_slurm::time::UnixSeconds;

macro_rules! rows {
    (flags: $($flag:ident),*; numbers: $($number:ident),*) => {
        /// A batch, with its columns looked up once.
        pub struct Rows<'a> {
            texts: Vec<Option<&'a StringArray>>,
            $($flag: &'a BooleanArray,)*
            $($number: &'a Int64Array,)*
        }

        #[derive(Clone, Copy)]
        pub struct Row<'a> {
            texts: &'a [Option<&'a StringArray>],
            index: usize,
            $(pub $flag: bool,)*
            $(pub $number: Option<i64>,)*
        }

        impl<'a> Rows<'a> {
            /// `None` if the batch is not an answer to sacct.
            pub fn of(batch: &'a RecordBatch) -> Option<Self> {
                let text = |field: &Field| {
                    batch.column_by_name(field.name())?.as_string_opt()
                };
                Some(Self {
                    texts: Field::ALL.iter().map(text).collect(),
                    $($flag: batch.column_by_name(stringify!($flag))?.as_boolean_opt()?,)*
                    $($number: batch.column_by_name(stringify!($number))?.as_primitive_opt::<Int64Type>()?,)*
                })
            }

            pub fn get(&self, index: usize) -> Row<'_> {
                Row {
                    texts: &self.texts,
                    index,
                    $($flag: self.$flag.value(index),)*
                    $($number: self.$number.is_valid(index).then(|| self.$number.value(index)),)*
                }
            }
        }
    };
}

rows! {
    flags: is_step, has_run, has_ended;
    numbers: submitted_at, eligible_at, started_at, ended_at, elapsed_s, suspended_s, suspended_in_window_s,
        cpus, nodes, time_limit_minutes, cancelled_by_uid, user_cpu_ms, system_cpu_ms, total_cpu_ms,
        max_rss_bytes, energy_joules
}

impl<'a> Row<'a> {
    /// A field as it was recorded, if it was, and was asked for.
    pub fn text(&self, field: Field) -> Option<&'a str> {
        self.texts[field as usize]
            .filter(|column| column.is_valid(self.index))
            .map(|column| column.value(self.index))
    }

    /// Lets what has not ended run on until `now`, as sacct does.
    pub fn continue_until(&mut self, now: UnixSeconds) {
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
    pub fn truncate(&mut self, from: UnixSeconds, to: UnixSeconds) {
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
            self.suspended_s = self.suspended_in_window_s.or(Some(0));
        }
        self.elapsed_s = Some((end - start - self.suspended_s.unwrap_or(0)).max(0));
    }
}

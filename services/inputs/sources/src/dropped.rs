//! The free text that a site does not keep, whichever way a record arrives.

use itertools::Itertools;
use sledger_events::{Body, Event, RejectedRow};
use sledger_slurm::field::{Field, Shape};
use sledger_slurm::state::State;
use sledger_slurm::time::{Stamp, is_like_a_date};
use sledger_slurm::{duration, job_id};

use crate::Batch;

#[derive(Clone, Debug, Default)]
pub struct DroppedFields(Vec<Field>);

#[derive(Debug, thiserror::Error)]
#[error(
    "collect.drop_fields: {0} is not a free-text field of sacct, such as SubmitLine, WorkDir or Comment"
)]
pub struct NotFreeText(String);

impl DroppedFields {
    pub fn new(names: &[String]) -> Result<Self, NotFreeText> {
        let read = |name: &String| {
            Field::find(name)
                .filter(|field| field.shape() == Shape::Text)
                .ok_or_else(|| NotFreeText(name.clone()))
        };
        names.iter().map(read).try_collect().map(Self)
    }

    pub fn has(&self, field: Field) -> bool {
        self.0.contains(&field)
    }

    pub fn apply(&self, batch: &mut Batch) {
        batch.events.iter_mut().for_each(|event| self.apply_to_event(event));
        batch.rejected.iter_mut().for_each(|row| self.apply_to_rejected(row));
    }

    pub fn apply_to_event(&self, event: &mut Event) {
        let execution = match &mut event.body {
            _ if self.0.is_empty() => return,
            Body::Job(job) => &mut job.execution,
            Body::Step(step) => &mut step.execution,
            _ => return,
        };
        let field_of = |column: &str| match column.trim_end_matches('+') {
            // scontrol calls the submit line `Command`.
            name if name.eq_ignore_ascii_case("Command") => Some(Field::SubmitLine),
            name => Field::find(name),
        };
        execution
            .other_fields
            .retain(|column, _| !field_of(column).is_some_and(|field| self.has(field)));
        execution.name.take_if(|_| self.has(Field::JobName));
    }

    /// A rejected row cannot be split into fields, so only the words that identify the job and its
    /// times are kept.
    pub fn apply_to_rejected(&self, row: &mut RejectedRow) {
        if self.0.is_empty() {
            return;
        }
        let is_a_clue = |word: &str| {
            let is_numeric = word.starts_with(|c: char| c.is_ascii_digit());
            let is_a_value = job_id::parse(word.trim_end_matches('+')).is_ok()
                || Stamp::parse(word).is_ok()
                || duration::parse_ms(word).is_ok();
            (is_numeric && is_a_value)
                || State::find(word).is_some_and(|state| state.name == word)
                || ["JobId", "JobState", "EndTime"].contains(&word)
        };
        let words = row.text.split_inclusive(SEPARATORS).map(|piece| {
            let word = piece.trim_end_matches(SEPARATORS);
            let separator = &piece[word.len()..];
            match word {
                _ if is_a_clue(word) => piece.to_owned(),
                // A placeholder shows that the row had an unreadable time, so that it may belong to
                // any month.
                _ if is_like_a_date(word) => format!("{UNREADABLE_DATE}{separator}"),
                _ => separator.to_owned(),
            }
        });
        row.text = words.collect();
        // A reason quotes the value that could not be read.
        if let Some((before, quoted)) = row.reason.split_once('"') {
            row.reason = format!(
                "{before}its value{}",
                quoted.rsplit_once('"').map_or("", |(_, after)| after)
            );
        }
    }
}

const UNREADABLE_DATE: &str = "0000-00-00";
const SEPARATORS: [char; 9] = ['|', ',', ';', '\t', '\x1f', '"', '\n', ' ', '='];

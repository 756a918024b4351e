//! The free text that a site does not keep, whichever way a record arrives.

use itertools::Itertools;
use sledger_events::{Body, Event, RejectedRow};
use sledger_slurm::field::{Field, Shape};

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

    /// A rejected row cannot be split into fields, so it loses all its text.
    pub fn apply_to_rejected(&self, row: &mut RejectedRow) {
        if !self.0.is_empty() {
            sledger_erasure::raw::keep_only_clues(row, |_| true);
        }
    }
}

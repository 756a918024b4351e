//! What a collector's own `sacct -n -p` prints, in which a mark ends every cell.
//!
//! The mark is drawn at random for each query, so no text that slurmdbd holds can contain it. A
//! row is then a fixed number of cells whatever they hold, and nothing is guessed.

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Event, RejectedRow, Source};
use sledger_slurm::field::{Field, Shape};

use super::row::Row;
use crate::Batch;

/// As much as slurmdbd's tables hold of most texts. An event has to fit into a Kafka message.
pub const LONGEST_TEXT_BYTES: usize = 64 << 10;

/// Without one of these, a run cannot be charged. Any other cell that cannot be read is kept as text.
const ESSENTIAL: [Field; 7] = {
    use Field::{AllocTres, End, JobId, JobIdRaw, Start, State, Submit};
    [JobIdRaw, JobId, Submit, Start, End, State, AllocTres]
};

#[derive(Debug, thiserror::Error)]
#[error("it is not whole rows of {0} columns")]
pub struct NotRows(usize);

/// Reads rows whose times are in UTC. `columns` are sacct's names, and the first is no free text.
pub fn read(printed: &str, columns: &[String], mark: &str) -> Result<Batch, NotRows> {
    let fields = columns.iter().map(|name| Field::find(name)).collect_vec();
    let (mut batch, mut rest) = (Batch::default(), printed);
    let mut cells = Vec::with_capacity(columns.len());
    while !rest.is_empty() {
        cells.clear();
        for _ in columns {
            let (cell, after) = rest.split_once(mark).ok_or(NotRows(columns.len()))?;
            cells.push(cell);
            rest = after;
        }
        rest = rest.strip_prefix('\n').ok_or(NotRows(columns.len()))?;
        match to_event(&cells, columns, &fields) {
            Ok(event) => batch.events.push(event),
            Err(reason) => batch.reject(0, &essentials(&cells, &fields), reason),
        }
    }
    Ok(batch)
}

/// The raw id of the job that a rejected row is about.
pub fn job_id_of(row: &RejectedRow) -> Option<u32> {
    row.text.split(['.', '|']).next()?.parse().ok()
}

/// The cells that say which run a row is about. They are the same whatever else was asked for.
fn essentials(cells: &[&str], fields: &[Option<Field>]) -> String {
    let cell = |wanted| fields.iter().position(|&field| field == Some(wanted)).map(|at| cells[at]);
    ESSENTIAL.into_iter().filter_map(cell).join("|")
}

fn to_event(cells: &[&str], columns: &[String], fields: &[Option<Field>]) -> Result<Event, String> {
    let is_id = |at: &usize| fields[*at].is_some_and(|field| field.shape() == Shape::Id);
    // The ids come first, since they say whether the other cells are a job's or a step's.
    let order = (0..cells.len()).filter(is_id).chain((0..cells.len()).filter(|at| !is_id(at)));
    let mut row = Row::with_whole_names();
    for at in order {
        let cell = cells[at];
        let text = &cell[..cell.floor_char_boundary(LONGEST_TEXT_BYTES)];
        match fields[at] {
            Some(field) if ESSENTIAL.contains(&field) => row.set(field, cell.trim_ascii())?,
            Some(field) => {
                let value = if field.shape() == Shape::Text { text } else { cell.trim_ascii() };
                if row.set(field, value).is_err() {
                    row.keep(field.name(), text);
                }
            }
            None if text.is_empty() => {}
            None => row.keep(&columns[at], text),
        }
    }
    row.finish(Source::Sacct, &TimeZone::UTC)
}

#[cfg(test)]
mod tests {
    use sledger_events::{Body, JobEvent};

    use super::*;

    const MARK: &str = "\x1fq7";
    const COLUMNS: &str = "JobIDRaw JobName Account Start End State AllocTRES Eligible Comment";

    fn row(name: &str, state: &str, eligible: &str) -> String {
        let (start, end) = ("2025-03-01T00:00:00", "2025-03-01T01:00:00");
        ["7", name, "course-c++", start, end, state, "cpu=4", eligible, name, "\n"].join(MARK)
    }

    fn rows(printed: &str) -> Result<Batch, NotRows> {
        read(printed, &COLUMNS.split(' ').map(String::from).collect_vec(), MARK)
    }

    fn only_job(printed: &str) -> JobEvent {
        let batch = rows(printed).unwrap();
        let [Event { body: Body::Job(job), .. }] = &batch.events[..] else { panic!("{batch:?}") };
        (**job).clone()
    }

    #[test]
    fn no_text_changes_what_is_charged() {
        let forged = row("x", "COMPLETED", "").replace(MARK, "\x1f").replace("cpu=4", "cpu=0");
        for name in ["\n".repeat(300), "\x1f".repeat(600), format!("\n{forged}"), "\x1fq".into()] {
            let job = only_job(&row(&name, "COMPLETED", ""));

            assert_eq!(job.execution.name.as_deref(), Some(&*name));
            assert_eq!(job.execution.alloc_tres.as_deref(), Some("cpu=4"));
            assert_eq!(job.execution.account.as_deref(), Some("course-c++"));
        }
    }

    #[test]
    fn what_is_too_long_or_unreadable_costs_only_itself() {
        let job = only_job(&row(&"é".repeat(LONGEST_TEXT_BYTES), "COMPLETED", "soon"));

        assert_eq!(job.execution.name.unwrap().len(), LONGEST_TEXT_BYTES);
        assert_eq!(job.execution.other_fields["Eligible"], "soon");
        assert_eq!(job.execution.ended_at, Some(1_740_790_800));
    }

    #[test]
    fn a_row_that_cannot_be_charged_is_rejected_with_its_id_and_without_its_text() {
        let batch = rows(&row("private", "ASLEEP", "")).unwrap();

        assert_eq!(job_id_of(&batch.rejected[0]), Some(7));
        assert!(!batch.rejected[0].text.contains("private"));
    }

    #[test]
    fn an_answer_that_was_cut_short_is_refused() {
        let whole = row("name", "COMPLETED", "");
        assert!((1..whole.len()).all(|length| rows(&whole[..length]).is_err()));
    }
}

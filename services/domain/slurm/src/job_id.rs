//! Job and step ids as sacct prints them: `7`, `25_3`, `32_[3-20%2]`, `33+1`, `33+1.batch`.

use crate::task_set::MAX_TASK_ID;
use crate::{NotationError, digits};

/// Which part of an array or a heterogeneous job an id names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Whole,
    Task(u32),
    /// Tasks that share one record because they have not started; the text between the brackets.
    Tasks(&'a str),
    Component(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobId<'a> {
    /// The raw id if `part` is `Whole`; otherwise that of the array or the leading component.
    pub number: u32,
    pub part: Part<'a>,
    pub step: Option<&'a str>,
}

/// Task ids and component offsets are below this. Slurm's own limit is about four million.
pub const PART_LIMIT: u32 = 1 << 30;

pub fn parse(text: &str) -> Result<JobId<'_>, NotationError> {
    let is_too_large =
        |task: &str| !task.is_empty() && digits(task).is_none_or(|id: u32| id > MAX_TASK_ID);
    match read(text) {
        Some(JobId { part: Part::Tasks(tasks), .. })
            if tasks.split(|c: char| !c.is_ascii_digit()).any(is_too_large) =>
        {
            Err(NotationError::new(text, "an array whose tasks are numbered up to 4000000"))
        }
        id => {
            id.ok_or_else(|| NotationError::new(text, "a job id such as 7, 25_3, 33+1 or 7.batch"))
        }
    }
}

fn read(text: &str) -> Option<JobId<'_>> {
    if let Some((array, tasks)) = text.split_once("_[") {
        // After an outage, Slurm 22.05 may keep the list on the record of a task that ran.
        let (tasks, step) = match tasks.split_once("].") {
            Some((tasks, step)) => (tasks, Some(step_order(step).map(|_| step)?)),
            None => (tasks, None),
        };
        // sacct cuts a long list short, with dots or with no closing bracket.
        let tasks = tasks.strip_suffix(']').unwrap_or(tasks);
        let plausible = |c: char| c.is_ascii_digit() || ",-:%.".contains(c);
        return (!tasks.is_empty() && tasks.chars().all(plausible)).then_some(JobId {
            number: job_number(array)?,
            part: Part::Tasks(tasks),
            step,
        });
    }
    let (job, step) = match text.split_once('.') {
        Some((job, step)) => (job, Some(step_order(step).map(|_| step)?)),
        None => (text, None),
    };
    let index = |text| digits(text).filter(|&index| index < PART_LIMIT);
    let (number, part) = if let Some((array, task)) = job.split_once('_') {
        (array, Part::Task(index(task)?))
    } else if let Some((leader, offset)) = job.split_once('+') {
        (leader, Part::Component(index(offset)?))
    } else {
        (job, Part::Whole)
    };
    Some(JobId { number: job_number(number)?, part, step })
}

fn job_number(text: &str) -> Option<u32> {
    digits(text).filter(|&number| number != 0)
}

/// What sacct prints as the CPU frequency that a job or step asked for, if it asked for none.
pub fn usual_frequency_request(step: Option<&str>) -> &'static str {
    if matches!(step, Some("batch" | "extern" | "interactive")) { "0" } else { "Unknown" }
}

/// A step's place in sacct's listing, or `None` if `step` is not a step's id.
///
/// A step that spans components of its own, such as `0+1`, sorts by both numbers.
pub fn step_order(step: &str) -> Option<i64> {
    let (step, component) = match step.split_once('+') {
        Some((step, component)) => (step, digits::<u8>(component)?),
        None => (step, 0),
    };
    let number = match step {
        "interactive" => -6,
        "batch" => -5,
        "extern" => -4,
        "TBD" => -3,
        _ => i64::from(digits::<u32>(step)?),
    };
    Some(number * 256 + i64::from(component))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_name_tasks_components_and_steps() {
        for (text, number, part, step) in [
            ("7", 7, Part::Whole, None),
            ("25_3.extern", 25, Part::Task(3), Some("extern")),
            ("800_[9201-10000%500]", 800, Part::Tasks("9201-10000%500"), None),
            ("9_[1,3,5...]", 9, Part::Tasks("1,3,5..."), None),
            ("21_[3-5%3].batch", 21, Part::Tasks("3-5%3"), Some("batch")),
            ("100+1.0", 100, Part::Component(1), Some("0")),
            ("110.interactive", 110, Part::Whole, Some("interactive")),
            ("7.0+1", 7, Part::Whole, Some("0+1")),
        ] {
            assert_eq!(parse(text), Ok(JobId { number, part, step }));
        }
        for bad in ["", "0", "+7", "7.", "7.bat+", "7_", "7_[]", "1.2E+07", "4294967296"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn named_steps_come_before_numbered_ones() {
        let order = ["interactive", "batch", "extern", "0", "0+1", "2", "10"].map(step_order);
        assert!(order.is_sorted());
    }
}

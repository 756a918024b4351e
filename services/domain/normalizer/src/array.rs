//! Pending array ranges: a second stage, since it needs the array's other jobs.

use std::collections::HashSet;

use sledger_slurm::task_set::TaskSet;

/// The tasks of a range that have no record of their own, or `None` if all have.
///
/// A range that sacct cut short is left as it is.
pub fn still_pending(range: &str, known_tasks: &HashSet<u32>) -> Option<String> {
    match range.parse::<TaskSet>() {
        Ok(mut tasks) if known_tasks.iter().any(|&task| tasks.contains(task)) => {
            tasks.retain(|task| !known_tasks.contains(&task));
            (!tasks.is_empty()).then(|| tasks.to_string())
        }
        _ => Some(range.to_owned()),
    }
}

//! The patterns in the names of a job's output files, such as `slurm-%j.out`.

use sledger_slurm::field::Field;
use sledger_slurm::job_id::Part;
use sledger_slurm::{NO_VAL, hostlist};

use super::row::Row;

/// The fields that a pattern can name.
pub const SOURCES: [Field; 6] =
    [Field::JobId, Field::JobIdRaw, Field::JobName, Field::User, Field::NodeList, Field::WorkDir];

/// Expands the pattern in StdIn, StdOut or StdErr to a path. `job` is the job's row, which for a
/// job is the same as `row`.
pub fn expand(field: Field, row: &Row<'_>, job: &Row<'_>) -> Option<String> {
    let pattern = row.text(field)?;
    let mut path = match job.text(Field::WorkDir).filter(|_| !pattern.starts_with('/')) {
        Some(dir) => format!("{}/", dir.trim_end_matches('/')),
        None => String::new(),
    };
    // A backslash anywhere turns the patterns off.
    if pattern.contains('\\') {
        return Some(path + &pattern.replace('\\', ""));
    }
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('%') {
        let letters = after.trim_start_matches(|c: char| c.is_ascii_digit());
        let width = after[..after.len() - letters.len()].parse().unwrap_or(0_usize).min(10);
        path.push_str(before);
        match letters.chars().next().and_then(|letter| value(letter, width, row, job)) {
            Some(value) => {
                path.push_str(&value);
                rest = &letters[1..];
            }
            None => {
                path.push('%');
                rest = after;
            }
        }
    }
    Some(path + rest)
}

fn value(letter: char, width: usize, row: &Row<'_>, job: &Row<'_>) -> Option<String> {
    let (label, raw) = (job.id(Field::JobId)?, job.id(Field::JobIdRaw)?);
    let (array, task) =
        if let Part::Task(task) = label.part { (label.number, task) } else { (raw.number, NO_VAL) };
    let padded = |number: u32| format!("{number:0width$}");
    Some(match letter {
        '%' => "%".into(),
        'A' => padded(array),
        'a' => padded(task),
        'b' => padded(task % 10),
        'j' => padded(raw.number),
        'J' => [Some(padded(raw.number)), row.step().map(str::to_owned)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("."),
        's' => row.step().unwrap_or("batch").into(),
        'n' | 't' => padded(0),
        'N' => hostlist::expand(row.text(Field::NodeList)?).ok()?.into_iter().next()?,
        'u' => job.text(Field::User)?.into(),
        'x' => job.text(Field::JobName)?.into(),
        _ => return None,
    })
}

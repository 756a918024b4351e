//! Recovers a row whose text holds the delimiter or a line break, neither of which sacct escapes.
//!
//! The row is cut at every delimiter, and the pieces are dealt out to the columns so that each
//! value has its column's shape; only free text may take more than one piece. Of the ways to do
//! that, the most plausible is taken, and the row is doubted if another would matter.

use sledger_slurm::field::{Field, Shape};
use sledger_slurm::state::State;
use sledger_slurm::time::Stamp;
use sledger_slurm::{duration, job_id, tres};

use super::layout::{Column, Layout};

/// The most delimiters that the text in one row may hold.
pub const MAX_EXTRA_PIECES: usize = 512;

pub struct Aligned<'a> {
    pub cells: Vec<&'a str>,
    pub doubt: Option<String>,
}

/// One way to fill one column. `before` and `after` count the extra pieces used up before and after
/// it.
struct Choice<'a> {
    before: usize,
    after: usize,
    cost: u32,
    value: &'a str,
}

const IMPOSSIBLE: u32 = u32::MAX / 2;

pub fn align<'a>(row: &'a str, layout: &Layout, effort: &mut usize) -> Option<Aligned<'a>> {
    let (columns, delimiter) = (&layout.columns, layout.delimiter.as_str());
    let mut starts = vec![0];
    starts.extend(row.match_indices(delimiter).map(|(at, _)| at + delimiter.len()));
    let extra =
        starts.len().checked_sub(columns.len()).filter(|&extra| extra <= MAX_EXTRA_PIECES)?;
    starts.push(row.len() + delimiter.len());

    let value = |index: usize, before: usize, after: usize| {
        &row[starts[index + before]..starts[index + after + 1] - delimiter.len()]
    };
    // The columns that take one piece rule out nearly every way, and cost little to try first.
    *effort = effort.checked_sub(columns.len() * (extra + 1))?;
    let mut may_finish = vec![vec![false; extra + 1]; columns.len() + 1];
    may_finish[columns.len()][extra] = true;
    for (index, column) in columns.iter().enumerate().rev() {
        let (is_text, mut later) = (may_hold(column, delimiter), false);
        for used in (0..=extra).rev() {
            later = may_finish[index + 1][used] || (is_text && later);
            may_finish[index][used] =
                later && (is_text || has_shape(value(index, used, used), column));
        }
    }

    // The least cost of reaching each column with each number of extra pieces used.
    let mut cost_to = vec![vec![IMPOSSIBLE; extra + 1]; columns.len() + 1];
    cost_to[0][0] = 0;
    let mut choices: Vec<Vec<Choice<'a>>> = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let mut found = Vec::new();
        for before in (0..=extra).filter(|&before| cost_to[index][before] < IMPOSSIBLE) {
            let most = if may_hold(column, delimiter) { extra } else { before };
            for after in (before..=most).filter(|&after| may_finish[index + 1][after]) {
                let value = value(index, before, after);
                *effort = effort.checked_sub(value.len() + size_of::<Choice<'_>>())?;
                if has_shape(value, column) {
                    let cost = implausibility(value, after - before, column, delimiter);
                    found.push(Choice { before, after, cost, value });
                }
            }
        }
        for choice in &found {
            let cost = cost_to[index][choice.before] + choice.cost;
            cost_to[index + 1][choice.after] = cost_to[index + 1][choice.after].min(cost);
        }
        choices.push(found);
    }
    let best = Some(cost_to[columns.len()][extra]).filter(|&best| best < IMPOSSIBLE)?;

    // Walking back gives the least cost of finishing, and so the choices that lie on a whole path.
    let mut cost_from = vec![IMPOSSIBLE; extra + 1];
    cost_from[extra] = 0;
    let (mut cells, mut unsure) = (vec![""; columns.len()], Vec::new());
    for (index, column) in columns.iter().enumerate().rev() {
        let possible =
            || choices[index].iter().filter(|choice| cost_from[choice.after] < IMPOSSIBLE);
        let mut likeliest = possible().filter(|choice| {
            cost_to[index][choice.before] + choice.cost + cost_from[choice.after] == best
        });
        let value = likeliest.next()?.value;
        let tied = likeliest.any(|choice| choice.value != value);

        if tied && matches!(shape_of(column), Shape::Id | Shape::Time | Shape::Tres) {
            return None;
        }
        cells[index] = if tied { "" } else { value };
        // Text with a whole row's worth of delimiters may be two rows that ran together.
        let engulfs = columns.len() > 5 && value.matches(delimiter).count() + 1 >= columns.len();
        if tied
            || engulfs
            || (bears_on_charge(column) && possible().any(|choice| choice.value != value))
        {
            unsure.push(name_of(column));
        }
        let mut earlier = vec![IMPOSSIBLE; extra + 1];
        for choice in possible() {
            earlier[choice.before] =
                earlier[choice.before].min(choice.cost + cost_from[choice.after]);
        }
        cost_from = earlier;
    }
    unsure.reverse();
    let doubt = (!unsure.is_empty()).then(|| {
        format!(
            "its text holds the delimiter, which leaves {} uncertain in {row:?}",
            unsure.join(", ")
        )
    });
    Some(Aligned { cells, doubt })
}

fn shape_of(column: &Column) -> Shape {
    match column {
        Column::Known(field) => field.shape(),
        Column::Unknown(_) | Column::Index | Column::Trailing => Shape::Word,
    }
}

fn name_of(column: &Column) -> &str {
    match column {
        Column::Known(field) => field.name(),
        Column::Unknown(name) => name,
        Column::Index | Column::Trailing => "",
    }
}

/// For these columns, even a less plausible reading is worth a doubt.
fn bears_on_charge(column: &Column) -> bool {
    use Field::*;
    let is_charged = |field| {
        matches!(
            field,
            Cluster
                | Account
                | User
                | Partition
                | Qos
                | State
                | NodeList
                | NCpus
                | AllocCpus
                | NNodes
                | AllocGres
                | Elapsed
                | ElapsedRaw
                | Suspended
        )
    };
    matches!(shape_of(column), Shape::Id | Shape::Time | Shape::Tres)
        || matches!(column, Column::Known(field) if is_charged(*field))
}

fn may_hold(column: &Column, delimiter: &str) -> bool {
    match shape_of(column) {
        Shape::Text => true,
        Shape::List | Shape::Tres | Shape::Id => delimiter == ",",
        _ => false,
    }
}

/// Commas are expected in a list. Text seldom holds the delimiter, and hardly ever at either end.
fn implausibility(value: &str, extra_pieces: usize, column: &Column, delimiter: &str) -> u32 {
    let at_an_end = value.starts_with(delimiter) || value.ends_with(delimiter);
    let in_text = if shape_of(column) == Shape::Text { extra_pieces as u32 } else { 0 };
    in_text + 2 * u32::from(at_an_end)
}

fn has_shape(value: &str, column: &Column) -> bool {
    let shape = shape_of(column);
    if shape == Shape::Text {
        return true;
    }
    let (on_one_line, value) = (!value.contains('\n'), value.trim());
    let is_limit = ["INVALID", "UNLIMITED"].contains(&value);
    on_one_line
        && match shape {
            Shape::Id => job_id::parse(value).is_ok(),
            Shape::State => State::parse(value).is_ok(),
            _ if value.is_empty() => true,
            _ if *column == Column::Trailing => false,
            Shape::Number => {
                value.starts_with(|c: char| c.is_ascii_digit()) && !value.contains(':')
            }
            Shape::Time => Stamp::parse(value).is_ok(),
            Shape::Duration => is_limit || duration::parse_ms(value).is_ok(),
            Shape::ExitCode => value.split(':').all(|part| part.parse::<u8>().is_ok()),
            Shape::Tres => tres::parse(value).all(|entry| entry.is_ok()),
            Shape::List if *column == Column::Known(Field::NodeList) => !value.contains('='),
            Shape::Word | Shape::List | Shape::Text => true,
        }
}

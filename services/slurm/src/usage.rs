//! What a step used, as slurmdbd keeps it: sixteen lists such as `1=250,2=4096`, with `|` between.
//!
//! CPU time is in milliseconds and memory in bytes. A site's own TRES go by name.

use crate::{digits, split_at_byte, tres};

/// What was taken in, such as memory and disk reads, or what was written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

/// Over a step's tasks. A node is given by its position in the step's node list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistic {
    Average,
    Max,
    MaxTask,
    MaxNode,
    Min,
    MinTask,
    MinNode,
    Total,
}

pub const LISTS: usize = 16;
pub const SEPARATOR: &str = "|";

pub fn position(direction: Direction, statistic: Statistic) -> usize {
    direction as usize * LISTS / 2 + statistic as usize
}

/// One of the lists, with each TRES by name.
pub fn entries(
    lists: &str,
    direction: Direction,
    statistic: Statistic,
) -> impl Iterator<Item = (&str, u64)> {
    let list = split_at_byte(lists, b'|').nth(position(direction, statistic)).unwrap_or_default();
    tres::parse(list)
        .flatten()
        .map(|(name, count)| (digits(name).and_then(tres::builtin_name).unwrap_or(name), count))
}

pub fn get(lists: &str, direction: Direction, statistic: Statistic, tres: &str) -> Option<u64> {
    let (_, count) = entries(lists, direction, statistic).find(|(name, _)| *name == tres)?;
    i64::try_from(count).is_ok().then_some(count)
}

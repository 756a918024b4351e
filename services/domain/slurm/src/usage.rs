//! What a step used, as slurmdbd keeps it: sixteen lists such as `1=250,2=4096`, with `|` between.
//!
//! CPU time is in milliseconds and memory in bytes. A site's own TRES are given by name, not by id.
//! Most steps have one task, whose average, maximum, minimum and total are the same, so a list that
//! equals an earlier one is stored as the position of that one.

use crate::{digits, split_at_byte, tres};

/// What was taken in, such as memory and disk reads, or what was written out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    In,
    Out,
}

/// A statistic over a step's tasks. A node is given by its position in the step's node list.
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

pub fn position(direction: Direction, statistic: Statistic) -> usize {
    direction as usize * LISTS / 2 + statistic as usize
}

/// The sixteen lists as one text.
pub fn join<'a>(lists: impl IntoIterator<Item = &'a str>) -> String {
    const POSITIONS: [&str; LISTS] =
        ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "15"];
    let (mut earlier, mut parts) = ([""; LISTS], [""; LISTS]);
    for (at, list) in lists.into_iter().take(LISTS).enumerate().filter(|(_, list)| !list.is_empty())
    {
        parts[at] =
            earlier.iter().position(|&other| other == list).map_or(list, |same| POSITIONS[same]);
        earlier[at] = list;
    }
    parts.join("|")
}

/// The lists with the site's own ids replaced by names. An unknown id stays an id.
pub fn named<'a>(lists: String, name_of: impl Fn(u32) -> Option<&'a str>) -> String {
    let is_site_id =
        |text: &[u8]| matches!(text, [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'=']);
    if !lists.as_bytes().windows(5).any(is_site_id) {
        return lists;
    }
    let named = |entry: &str| {
        let (id, rest) = entry.split_once('=').filter(|(id, _)| id.len() > 3)?;
        Some(format!("{}={rest}", name_of(digits(id)?)?))
    };
    let entries = lists.split_inclusive([',', '|']);
    entries.map(|entry| named(entry).unwrap_or_else(|| entry.to_owned())).collect()
}

/// One of the lists, with each TRES by name.
pub fn entries(
    lists: &str,
    direction: Direction,
    statistic: Statistic,
) -> impl Iterator<Item = (&str, u64)> {
    let at = |position| split_at_byte(lists, b'|').nth(position).unwrap_or_default();
    let list = at(position(direction, statistic));
    tres::parse(digits(list).map_or(list, at))
        .flatten()
        .map(|(name, count)| (digits(name).and_then(tres::builtin_name).unwrap_or(name), count))
}

pub fn get(lists: &str, direction: Direction, statistic: Statistic, tres: &str) -> Option<u64> {
    let (_, count) = entries(lists, direction, statistic).find(|(name, _)| *name == tres)?;
    i64::try_from(count).is_ok().then_some(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_comes_again_is_kept_once() {
        let lists = join(["2=5", "2=9", "", "", "2=5", "", "", "2=9"]);

        assert_eq!(lists, "2=5|2=9|||0|||1||||||||");
        assert_eq!(get(&lists, Direction::In, Statistic::Total, "mem"), Some(9));
        assert_eq!(get(&lists, Direction::Out, Statistic::Total, "mem"), None);
    }
}

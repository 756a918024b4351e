//! The unstarted tasks of an array, such as `3-20%2` or `1-9:2`.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use crate::{NotationError, digits};

/// The largest task id that Slurm's MaxArraySize allows.
pub const MAX_TASK_ID: u32 = 4_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaskSet {
    /// Ascending, each once.
    tasks: Vec<u32>,
    throttle: Option<u32>,
}

impl TaskSet {
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.tasks.iter().copied()
    }

    pub fn contains(&self, task: u32) -> bool {
        self.tasks.binary_search(&task).is_ok()
    }

    pub fn retain(&mut self, keep: impl Fn(u32) -> bool) {
        self.tasks.retain(|&task| keep(task));
    }

    /// As slurmdbd keeps it, without the throttle.
    pub fn to_mask(&self) -> String {
        let mut digits = vec![0_u8; self.tasks.last().map_or(1, |last| *last as usize / 4 + 1)];
        self.iter().for_each(|task| digits[task as usize / 4] |= 1 << (task % 4));
        format!("0x{:X}", digits.iter().rev().format(""))
    }

    fn read(text: &str) -> Option<Self> {
        let (list, throttle) = match text.split_once('%') {
            Some((list, throttle)) => (list, Some(digits(throttle)?)),
            None => (text, None),
        };
        let mut tasks = Vec::new();
        for item in list.split(',') {
            let (range, stride) = item.split_once(':').unwrap_or((item, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, stride) = (digits::<u32>(first)?, digits(last)?, digits(stride)?);
            if first > last
                || last > MAX_TASK_ID
                || stride == 0
                || tasks.len() > MAX_TASK_ID as usize
            {
                return None;
            }
            tasks.extend((first..=last).step_by(stride));
        }
        tasks.sort_unstable();
        tasks.dedup();
        Some(Self { tasks, throttle })
    }
}

/// slurmdbd keeps the tasks as a mask such as `0x2A8`, and some of its outputs leave them so.
pub fn from_text_or_mask(text: &str) -> Result<String, NotationError> {
    let Some(mask) = text.strip_prefix("0x") else { return Ok(text.to_owned()) };
    let read = || {
        let mut tasks = Vec::new();
        for (digit, first) in mask.chars().rev().zip((0..).step_by(4)) {
            let bits = digit.to_digit(16).filter(|_| first <= MAX_TASK_ID)?;
            tasks.extend((0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| first + bit));
        }
        Some(TaskSet { tasks, throttle: None }.to_string())
    };
    read().ok_or_else(|| NotationError::new(text, "a mask of at most four million tasks"))
}

impl FromStr for TaskSet {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::read(text).ok_or_else(|| NotationError::new(text, "a list of tasks such as 1-9%2"))
    }
}

impl fmt::Display for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.tasks.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        write!(f, "{}", ranges.format(","))?;
        self.throttle.map_or(Ok(()), |throttle| write!(f, "%{throttle}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_keeps_its_throttle_as_it_shrinks() {
        let mut set: TaskSet = "9201-10000%500".parse().unwrap();
        set.retain(|task| ![9201, 9203].contains(&task));
        assert_eq!(set.to_string(), "9202,9204-10000%500");
        assert_eq!(set.len(), 798);
    }

    #[test]
    fn a_mask_has_a_bit_for_each_task() {
        for (tasks, mask) in [("0", "0x1"), ("3,5,7,9", "0x2A8"), ("3-20", "0x1FFFF8")] {
            assert_eq!(tasks.parse::<TaskSet>().unwrap().to_mask(), mask);
            assert_eq!(from_text_or_mask(mask).unwrap(), tasks);
        }
    }

    #[test]
    fn strides_expand_and_nonsense_is_refused() {
        assert_eq!("1-9:2".parse::<TaskSet>().unwrap().to_string(), "1,3,5,7,9");
        for bad in ["", "1,3...", "5-1", "1-9:0", "0-4000001"] {
            assert!(bad.parse::<TaskSet>().is_err(), "{bad}");
        }
    }
}

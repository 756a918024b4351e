//! Lists of trackable resources: `cpu=4,mem=8G,gres/gpu:a100=2`, or by id, `1=4,2=8192,1002=2`.

use std::cmp::Ordering;

use itertools::Itertools;

use crate::units::{self, Scaling, Unit};
use crate::{INFINITE64, NO_CONSUME64, NotationError, split_at_byte};

pub const CPU: &str = "cpu";
pub const MEM: &str = "mem";
pub const ENERGY: &str = "energy";
pub const NODE: &str = "node";
pub const BILLING: &str = "billing";
pub const GPU: &str = "gres/gpu";
/// Measured, and never allocated.
pub const GPU_UTILIZATION: &str = "gres/gpuutil";

/// Those whose ids, from 1 up, are the same in every database. Ids from 1001 on are the site's own.
const BUILTIN: [&str; 8] = [CPU, MEM, ENERGY, NODE, BILLING, "fs/disk", "vmem", "pages"];

pub fn builtin_name(id: u32) -> Option<&'static str> {
    BUILTIN.get((id as usize).checked_sub(1)?).copied()
}

pub fn builtin_id(name: &str) -> Option<u32> {
    (1..).zip(BUILTIN).find(|(_, other)| *other == name).map(|(id, _)| id)
}

/// Whether a lower-case name is that of a TRES which a job can be allocated.
pub fn is_allocated(name: &str) -> bool {
    let is_of_the_site =
        |(kind, name): (&str, &str)| ["gres", "license", "bb"].contains(&kind) && !name.is_empty();
    [CPU, MEM, NODE, BILLING].contains(&name) || name.split_once('/').is_some_and(is_of_the_site)
}

/// The model in `gres/gpu:MODEL`.
pub fn gpu_model(name: &str) -> Option<&str> {
    name.strip_prefix("gres/gpu:")
}

/// Whether a list may have lost digits: `sacct --units=G` prints 1000M as 0.98G.
pub fn may_be_rounded(list: &str) -> bool {
    list.contains('.')
}

/// The unit that a count of this TRES is kept in.
pub fn base_unit(name: &str) -> Unit {
    if name.eq_ignore_ascii_case(MEM) || name.starts_with("bb/") { Unit::Mega } else { Unit::One }
}

/// The names and counts in a list. Slurm's special values, such as NO_VAL64, are returned as plain
/// counts.
pub fn parse(text: &str) -> impl Iterator<Item = Result<(&str, u64), NotationError>> {
    split_at_byte(text, b',').filter(|entry| !entry.is_empty()).map(|entry| {
        read_entry(entry.trim_ascii())
            .ok_or_else(|| NotationError::new(entry, "a TRES with its count, such as cpu=4"))
    })
}

pub fn count(list: &str, name: &str) -> Option<u64> {
    parse(list).flatten().find(|(other, _)| *other == name).map(|(_, count)| count)
}

fn read_entry(entry: &str) -> Option<(&str, u64)> {
    let equals = entry.bytes().rposition(|byte| byte == b'=').filter(|&at| at > 0)?;
    let (name, count) = (&entry[..equals], &entry[equals + 1..]);
    let count = if count == "NONE" { INFINITE64 } else { units::parse(count, base_unit(name))? };
    Some((name, count))
}

/// sacct sorts entries by their bytes, including the `=`, so `gres/gpu:a100` comes before
/// `gres/gpu`.
pub fn printing_order(a: &str, b: &str) -> Ordering {
    a.bytes().chain(*b"=").cmp(b.bytes().chain(*b"="))
}

/// Prints a list as sacct does.
pub fn format<'a>(entries: impl IntoIterator<Item = (&'a str, u64)>, scaling: Scaling) -> String {
    format_in_order(entries.into_iter().sorted_by(|a, b| printing_order(a.0, b.0)), scaling)
}

pub fn format_in_order<'a>(
    entries: impl IntoIterator<Item = (&'a str, u64)>,
    scaling: Scaling,
) -> String {
    let mut out = String::new();
    for (name, count) in entries {
        out.extend([if out.is_empty() { "" } else { "," }, name, "="]);
        match base_unit(name) {
            _ if count == INFINITE64 => out.push_str("NONE"),
            unit if unit == Unit::One || count >= NO_CONSUME64 => out.push_str(&count.to_string()),
            unit => units::write(&mut out, count, unit, scaling),
        }
    }
    out
}

/// Replaces the ids in a list with names, keeping the order. An unknown id is left as it is.
pub fn named<'a>(
    list: &'a str,
    name_of: impl Fn(u32) -> Option<&'a str>,
) -> Result<String, NotationError> {
    let name = |id| {
        crate::digits(id).and_then(|id| builtin_name(id).or_else(|| name_of(id))).unwrap_or(id)
    };
    let entries: Vec<_> = parse(list).collect::<Result<_, _>>()?;
    Ok(format_in_order(entries.into_iter().map(|(id, count)| (name(id), count)), Scaling::Exact))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_and_prints_back() {
        let text = "cpu=2048,gres/gpu:a100_3g.20gb=1,gres/gpu=1,mem=62.50G";
        let entries: Vec<_> = parse(text).map(Result::unwrap).collect();
        assert_eq!(
            entries,
            [("cpu", 2048), ("gres/gpu:a100_3g.20gb", 1), ("gres/gpu", 1), ("mem", 64_000)]
        );
        assert_eq!(format(entries, Scaling::Exact), text);
    }

    #[test]
    fn an_entry_needs_a_name_and_a_count() {
        for bad in ["cpu", "=4", "cpu=", "cpu=four", "cpu=4,mem=1+"] {
            assert!(parse(bad).any(|entry| entry.is_err()), "{bad}");
        }
    }
}

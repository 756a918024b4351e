//! Host lists such as `cpu[1-2],gtx1` and `r[1-2]n[01-04,07]`.

use crate::{NotationError, digits, split_list};

/// The most names that one list may hold; well above the largest cluster.
pub const MAX_HOSTS: usize = 1 << 18;
/// The longest name that DNS allows.
const MAX_NAME_BYTES: usize = 255;

/// The names in a list, in its order.
pub fn expand(text: &str) -> Result<Vec<String>, NotationError> {
    let mut hosts = Vec::new();
    for pattern in split_list(text) {
        let names = expand_pattern(pattern, MAX_HOSTS - hosts.len());
        hosts.extend(names.ok_or_else(|| not_a_list(text))?);
    }
    Ok(hosts)
}

/// How many names a list has, without making them.
pub fn count(text: &str) -> Result<usize, NotationError> {
    let in_range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(digits::<u32>(last)?.checked_sub(digits(first)?)? as usize + 1)
    };
    let in_pattern = |pattern: &str| {
        pattern.split('[').skip(1).try_fold(1_usize, |product, rest| {
            let ranges = rest.split_once(']')?.0.split(',');
            product.checked_mul(ranges.map(in_range).sum::<Option<usize>>()?)
        })
    };
    let total = split_list(text).try_fold(0_usize, |sum, it| sum.checked_add(in_pattern(it)?));
    total.filter(|&total| total <= MAX_HOSTS).ok_or_else(|| not_a_list(text))
}

fn not_a_list(text: &str) -> NotationError {
    NotationError::new(text, "a list of at most 262144 hosts, such as n[01-04,07]")
}

fn expand_pattern(mut pattern: &str, room: usize) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    while !pattern.is_empty() {
        let (literal, numbers, rest) = match pattern.split_once('[') {
            Some((literal, rest)) => {
                let (ranges, rest) = rest.split_once(']')?;
                (literal, expand_ranges(ranges, room / names.len())?, rest)
            }
            None => (pattern, vec![String::new()], ""),
        };
        if literal.contains([']', ' ']) || names[0].len() + literal.len() > MAX_NAME_BYTES {
            return None;
        }
        names = names
            .iter()
            .flat_map(|name| numbers.iter().map(move |number| [name, literal, number].concat()))
            .collect();
        pattern = rest;
    }
    (names.len() <= room).then_some(names)
}

fn expand_ranges(ranges: &str, room: usize) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = first.len();
        let (first, last) = (digits::<u32>(first)?, digits::<u32>(last)?);
        if width > MAX_NAME_BYTES || numbers.len() + last.checked_sub(first)? as usize >= room {
            return None;
        }
        numbers.extend((first..=last).map(|number| format!("{number:0width$}")));
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding_and_multiply() {
        assert_eq!(expand("cn0[8-9],gtx1").unwrap(), ["cn08", "cn09", "gtx1"]);
        assert_eq!(expand("n[09-10,3]-ib").unwrap(), ["n09-ib", "n10-ib", "n3-ib"]);
        assert_eq!(expand("r[1-2]n[1-2]").unwrap(), ["r1n1", "r1n2", "r2n1", "r2n2"]);
        assert_eq!(count("r[1-2]n[1-2,07],gtx1"), Ok(7));
    }

    #[test]
    fn broken_or_huge_lists_are_refused() {
        for bad in ["n[1-", "n1]", "n[3-1]", "n[a]", "n[1-4000000000]", "a[1-999]b[1-999]"] {
            assert!(expand(bad).is_err(), "{bad}");
        }
        assert!(count("n[1-4000000000]").is_err());
    }
}

//! Lists of generic resources, in each spelling that Slurm has used.

use crate::units::{self, Unit};
use crate::{NotationError, split_list};

/// One entry of a list: `name[:model][:no_consume][:count]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gres {
    pub name: String,
    /// Slurm calls this the type.
    pub model: Option<String>,
    pub count: u64,
    pub no_consume: bool,
}

/// The number that Slurm uses in place of a GRES name or type. Different names can share one.
pub fn hash(name: &str) -> u32 {
    let shifted = name.bytes().zip([0, 8, 16, 24].into_iter().cycle());
    shifted.fold(0, |id, (byte, shift)| id.wrapping_add(u32::from(byte) << shift))
}

/// The two parts of `name` or `name:model`.
pub fn split_model(text: &str) -> (&str, Option<&str>) {
    text.split_once(':').map_or((text, None), |(name, model)| (name, Some(model)))
}

pub fn parse(text: &str) -> Result<Vec<Gres>, NotationError> {
    split_list(text)
        .filter(|entry| !["(null)", "N/A", "none"].iter().any(|no| no.eq_ignore_ascii_case(entry)))
        .map(|entry| {
            read_entry(entry)
                .ok_or_else(|| NotationError::new(entry, "a GRES such as gpu:2 or gpu:a100:2"))
        })
        .collect()
}

fn read_entry(entry: &str) -> Option<Gres> {
    const PREFIXES: [&str; 6] =
        ["PER_JOB:", "PER_NODE:", "PER_SOCKET:", "PER_TASK:", "gres:", "gres/"];
    let entry =
        PREFIXES.iter().fold(entry, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest));
    let entry = entry.replace(":(null)", "");
    let (spec, detail) = match entry.split_once('(') {
        Some((spec, detail)) => (spec, detail.strip_suffix(')')?),
        None => (entry.as_str(), ""),
    };
    let mut words: Vec<&str> = spec.split([':', '=']).collect();
    let no_consume = words.contains(&"no_consume");
    words.retain(|word| *word != "no_consume");
    let count = match words[..] {
        [_, .., last] if let Some(count) = units::parse(last, Unit::One) => {
            words.pop();
            count
        }
        _ => count_in_detail(detail)?,
    };
    let is_word = |word: &&str| !word.is_empty() && !word.contains([' ', '|', ')']);
    (words.len() <= 2 && words.iter().all(is_word)).then_some(Gres {
        name: (*words.first()?).to_owned(),
        model: words.get(1).map(|model| (*model).to_owned()),
        count,
        no_consume,
    })
}

/// Older releases give the count only as device indexes, `IDX:0-1,4`, or as `CNT:5`.
fn count_in_detail(detail: &str) -> Option<u64> {
    match detail.split_once(':') {
        Some(("CNT", count)) => units::parse(count, Unit::One),
        Some(("IDX", "N/A" | "")) => Some(0),
        Some(("IDX", indexes)) => {
            Some(crate::hostlist::expand(&format!("[{indexes}]")).ok()?.len() as u64)
        }
        _ => Some(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_those_that_slurm_records() {
        assert_eq!(hash("gpu"), 7_696_487);
        assert_eq!(hash("shard"), 1_918_986_455);
        assert_eq!(hash("tesla"), 1_819_502_037);
        assert_eq!(hash("fpga1"), hash("gpga0"));
    }

    #[test]
    fn every_spelling_is_read() {
        for (text, name, model, count) in [
            ("gpu", "gpu", None, 1),
            ("gpu:2", "gpu", None, 2),
            ("gpu:tesla", "gpu", Some("tesla"), 1),
            ("gpu:2080ti:2", "gpu", Some("2080ti"), 2),
            ("gpu:2080:2", "gpu", Some("2080"), 2),
            ("gres:gpu:2", "gpu", None, 2),
            ("gres/gpu:2", "gpu", None, 2),
            ("gres/gpu:a100=2", "gpu", Some("a100"), 2),
            ("PER_NODE:gpu:8", "gpu", None, 8),
            ("gpu:a100:4(S:0-1)", "gpu", Some("a100"), 4),
            ("gpu:a100:2(IDX:0,2)", "gpu", Some("a100"), 2),
            ("gpu:(null):0(IDX:N/A)", "gpu", None, 0),
            ("gpu(IDX:0-1,4)", "gpu", None, 3),
            ("lustre(CNT:5)", "lustre", None, 5),
            ("shard:3(3/8,0/8)", "shard", None, 3),
            ("gpu:a100_3g.20gb:2", "gpu", Some("a100_3g.20gb"), 2),
            ("bandwidth:4k", "bandwidth", None, 4096),
            ("7696487:1", "7696487", None, 1),
        ] {
            let expected =
                Gres { name: name.into(), model: model.map(Into::into), count, no_consume: false };
            assert_eq!(parse(text).unwrap(), [expected], "{text}");
        }
    }

    #[test]
    fn no_consume_is_a_flag_and_not_a_type() {
        let list =
            parse("gpu:rtx2080ti:8(S:0,1),gpfs:scratch:no_consume:1,nfs:no_consume").unwrap();
        let flags: Vec<_> =
            list.iter().map(|gres| (gres.model.as_deref(), gres.no_consume)).collect();
        assert_eq!(flags, [(Some("rtx2080ti"), false), (Some("scratch"), true), (None, true)]);
    }

    #[test]
    fn nothing_and_nonsense_differ() {
        assert_eq!(parse("(null)"), Ok(vec![]));
        for bad in ["gpu:", ":2", "gpu:a:b:2", "gpu:a100:4(S:0-"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}

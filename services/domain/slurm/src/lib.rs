//! Slurm's notations, parsed and printed.
//!
//! Nothing here interprets a value: that is the normalizer's work.

pub mod billing;
pub mod duration;
pub mod exit;
pub mod field;
pub mod flags;
pub mod gres;
pub mod hostlist;
pub mod job_id;
pub mod names;
pub mod release;
pub mod sacctmgr;
pub mod sluid;
pub mod state;
pub mod task_set;
pub mod time;
pub mod timeline;
pub mod tres;
pub mod units;
pub mod usage;

/// Slurm's 32-bit marker for "no limit".
pub const INFINITE: u32 = u32::MAX;
/// Slurm's 32-bit marker for "not set".
pub const NO_VAL: u32 = u32::MAX - 1;
/// Slurm's 64-bit marker for "no limit".
pub const INFINITE64: u64 = u64::MAX;
/// Slurm's 64-bit marker for "not set".
pub const NO_VAL64: u64 = u64::MAX - 1;
/// Slurm's count for a GRES that was granted but is not used up.
pub const NO_CONSUME64: u64 = u64::MAX - 2;

/// Text that is not in the notation that was expected of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct NotationError {
    text: String,
    expected: &'static str,
}

impl NotationError {
    pub fn new(text: &str, expected: &'static str) -> Self {
        const QUOTED_CHARS: usize = 80;
        Self { text: text.chars().take(QUOTED_CHARS).collect(), expected }
    }
}

/// Parses decimal digits alone, where `str::parse` would also take a sign.
pub fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.starts_with(|c: char| c.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Whether `word` is the keyword `whole`, or an abbreviation of it with at least `least` letters.
pub fn keyword(word: &str, whole: &str, least: usize) -> bool {
    word.len() >= least.min(whole.len())
        && whole.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// What follows `-- name: NAME` in a file of several SQL statements.
pub fn section(file: &'static str, name: &str) -> &'static str {
    let mut sections =
        file.split("-- name: ").skip(1).filter_map(|section| section.split_once('\n'));
    sections.find(|(title, _)| *title == name).expect("the statement is in its file").1
}

/// The number that `bytes` begins with, if it has at most 18 digits, and what follows it.
#[inline]
fn leading_number(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (number, rest) =
        bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let value = || number.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
    (1..=18).contains(&number.len()).then(|| (value(), rest))
}

/// `str::split` for an ASCII separator. Pieces here are too short for its search to pay off.
#[inline]
pub fn split_at_byte(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let end = text.bytes().position(|byte| byte == separator).unwrap_or(text.len());
        rest = text.get(end + 1..);
        text.get(..end)
    })
}

/// Splits at each comma that is not inside `()` or `[]`.
fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_i32;
    let at_top_level = move |c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        c == ',' && depth == 0
    };
    text.split(at_top_level).map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_parser_panics(
            text in r"([0-9]{1,21}|[-_+.:,=%/()\[\]TKMGPcné ]|gpu|gres|mem|now|days){0,9}"
        ) {
            let now = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
            let _ = text.parse::<billing::Weights>();
            let _ = duration::parse_ms(&text);
            let _ = gres::parse(&text);
            let _ = hostlist::expand(&text);
            let _ = job_id::parse(&text);
            let _ = text.parse::<release::Release>();
            let _ = text.parse::<task_set::TaskSet>();
            let _ = time::Stamp::parse(&text);
            let _ = time::parse_argument(&text, &now);
            let _ = tres::parse(&text).count();
            let _ = text.parse::<units::MemoryRequest>();
        }
    }
}

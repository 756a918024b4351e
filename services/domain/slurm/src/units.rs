//! Quantities with K, M, G, T and P suffixes.

use std::fmt::Write;
use std::str::FromStr;

use crate::{INFINITE64, NotationError, leading_number};

/// A power of 1024 (or of 1000, for energy and frequency).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    One,
    Kilo,
    Mega,
    Giga,
    Tera,
    Peta,
}

impl Unit {
    const ALL: [Self; 6] = [Self::One, Self::Kilo, Self::Mega, Self::Giga, Self::Tera, Self::Peta];

    pub fn from_letter(letter: char) -> Option<Self> {
        ['K', 'M', 'G', 'T', 'P']
            .iter()
            .position(|&other| other == letter.to_ascii_uppercase())
            .map(|index| Self::ALL[index + 1])
    }

    pub fn letter(self) -> &'static str {
        ["", "K", "M", "G", "T", "P"][self as usize]
    }

    fn next(self) -> Option<Self> {
        Self::ALL.get(self as usize + 1).copied()
    }
}

/// Reads `4G`, `62.50G`, `2KiB` or `3kB` as a count of `base`. A bare number is in `base` already.
///
/// A count beyond 64 bits becomes `INFINITE64`, since Slurm's special values are that large once it
/// has scaled and rounded them.
pub fn parse(text: &str, base: Unit) -> Option<u64> {
    // Nearly every count is whole, and in the base unit or a larger one.
    match leading_number(text.as_bytes()) {
        Some((count, [])) => return Some(count),
        Some((count, [letter]))
            if let Some(unit) =
                Unit::from_letter(char::from(*letter)).filter(|&unit| unit >= base) =>
        {
            return Some(count.saturating_mul(1 << (10 * (unit as u32 - base as u32))));
        }
        _ => {}
    }
    let suffix_at = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(suffix_at);
    let mut letters = suffix.chars();
    let scale = match letters.next() {
        None => match number.parse() {
            Ok(count) => return Some(count),
            Err(_) => 1.0,
        },
        Some(letter) => {
            let radix = match letters.as_str() {
                "" | "iB" | "ib" | "IB" => 1024_f64,
                "B" | "b" => 1000_f64,
                _ => return None,
            };
            radix.powi(Unit::from_letter(letter)? as i32) / 1024_f64.powi(base as i32)
        }
    };
    let count = (number.parse::<f64>().ok()? * scale).round();
    Some(if count < INFINITE64 as f64 { count as u64 } else { INFINITE64 })
}

/// How sacct scales what it prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scaling {
    /// To a larger unit while the value is a whole number of halves of it: 1536M is 1.50G.
    #[default]
    Exact,
    /// `--noconvert`.
    Off,
    /// `--units`.
    To(Unit),
}

/// Appends `count` of `base` as sacct prints it.
pub fn write(out: &mut String, count: u64, base: Unit, scaling: Scaling) {
    write_fraction(out, count as f64, base, scaling);
}

pub fn write_fraction(out: &mut String, value: f64, base: Unit, scaling: Scaling) {
    let is_exact = |value: f64| value >= 1024.0 && (value as u64).is_multiple_of(512);
    write_scaled(out, value, base, scaling, 1024.0, is_exact);
}

/// For energy and frequency, which go by thousands, and are scaled even if that loses digits.
pub fn write_decimal(out: &mut String, value: f64, base: Unit, scaling: Scaling) {
    write_scaled(out, value, base, scaling, 1000.0, |value| value >= 1000.0);
}

/// Reads what `write_decimal` prints, as a number of `base`.
pub fn parse_decimal(text: &str, base: Unit) -> Option<f64> {
    let unit = text.chars().last().and_then(Unit::from_letter);
    let number: f64 = text[..text.len() - usize::from(unit.is_some())].parse().ok()?;
    Some((number * 1000_f64.powi(unit.unwrap_or(Unit::One) as i32 - base as i32)).round())
}

fn write_scaled(
    out: &mut String,
    mut value: f64,
    mut unit: Unit,
    scaling: Scaling,
    radix: f64,
    may_scale: impl Fn(f64) -> bool,
) {
    match scaling {
        _ if value < 1.0 => (value, unit) = (0.0, Unit::One),
        Scaling::Off => {}
        Scaling::To(wanted) => {
            let factor = radix.powi((unit as i32 - wanted as i32).abs());
            (value, unit) = (if wanted < unit { value * factor } else { value / factor }, wanted);
        }
        Scaling::Exact => {
            while let Some(next) = unit.next().filter(|_| may_scale(value)) {
                (value, unit) = (value / radix, next);
            }
        }
    }
    let _ = if value.fract() == 0.0 {
        write!(out, "{}", value as u64)
    } else {
        write!(out, "{value:.2}")
    };
    out.push_str(unit.letter());
}

/// sacct's ReqMem: per CPU or per node before 21.08, and a total since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryRequest {
    PerCpuMib(u64),
    PerNodeMib(u64),
    TotalMib(u64),
    /// Zero, which asks for all that the node has, or a value that Slurm could not print.
    Unstated,
}

impl MemoryRequest {
    pub fn total_mib(self, cpus: Option<u64>, nodes: Option<u64>) -> Option<u64> {
        match self {
            Self::PerCpuMib(mib) => mib.checked_mul(cpus?),
            Self::PerNodeMib(mib) => mib.checked_mul(nodes?),
            Self::TotalMib(mib) => Some(mib),
            Self::Unstated => None,
        }
    }
}

impl FromStr for MemoryRequest {
    type Err = NotationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Old databases kept "per CPU" in this bit, and later releases print it as part of the number.
        const OLD_PER_CPU_FLAG: u64 = 1 << 31;
        if text.contains('?') {
            return Ok(Self::Unstated);
        }
        let amount = text.strip_suffix(['c', 'n']).unwrap_or(text);
        let mib = parse(amount, Unit::Mega)
            .ok_or_else(|| NotationError::new(text, "an amount of memory such as 4G or 4Gc"))?;
        Ok(match &text[amount.len()..] {
            _ if mib == 0 || mib == OLD_PER_CPU_FLAG => Self::Unstated,
            "c" => Self::PerCpuMib(mib),
            "n" if mib >> 31 == 1 => Self::PerCpuMib(mib - OLD_PER_CPU_FLAG),
            "n" => Self::PerNodeMib(mib),
            _ => Self::TotalMib(mib),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_scale_to_the_base_unit() {
        assert_eq!(parse("62.50G", Unit::Mega), Some(64_000));
        assert_eq!(parse("168000", Unit::Mega), Some(168_000));
        assert_eq!(parse("2252800K", Unit::Mega), Some(2200));
        assert_eq!(parse("2k", Unit::One), Some(2048));
        assert_eq!(parse("2KiB", Unit::One), Some(2048));
        assert_eq!(parse("2KB", Unit::One), Some(2000));
        assert_eq!(parse("18446744073709551613", Unit::One), Some(crate::NO_CONSUME64));
        assert_eq!(parse("16384P", Unit::One), Some(INFINITE64));
        for bad in ["", "G", "-1", "1X", "1.2.3", "1,5G"] {
            assert_eq!(parse(bad, Unit::One), None, "{bad}");
        }
    }

    #[test]
    fn printing_scales_only_while_nothing_is_lost() {
        for (mib, scaling, text) in [
            (4000, Scaling::Exact, "4000M"),
            (1536, Scaling::Exact, "1.50G"),
            (2048, Scaling::Exact, "2G"),
            (0, Scaling::Exact, "0"),
            (2048, Scaling::Off, "2048M"),
            (1000, Scaling::To(Unit::Giga), "0.98G"),
        ] {
            let mut out = String::new();
            write(&mut out, mib, Unit::Mega, scaling);
            assert_eq!(out, text);
        }
    }

    #[test]
    fn memory_requests_total_over_eight_cpus_on_two_nodes() {
        let total = |text: &str| text.parse::<MemoryRequest>().unwrap().total_mib(Some(8), Some(2));
        assert_eq!(total("4Gc"), Some(32 * 1024));
        assert_eq!(total("4Gn"), Some(8 * 1024));
        assert_eq!(total("4G"), Some(4 * 1024));
        assert_eq!(total("0n"), None);
        assert_eq!(total("2147486648Mn"), Some(8 * 3000));
    }
}

//! Lengths of time: `[D-]HH:MM:SS`, and `MM:SS.mmm` for CPU time.

use std::fmt::Write;

use crate::{NotationError, digits, leading_number};

/// Reads a length of time as sacct prints it, in milliseconds.
pub fn parse_ms(text: &str) -> Result<i64, NotationError> {
    read_ms(text).ok_or_else(|| NotationError::new(text, "a length of time such as 1-02:30:00"))
}

fn read_ms(text: &str) -> Option<i64> {
    let (first, rest) = leading_number(text.as_bytes())?;
    let (days, (mut seconds, mut rest)) = match rest {
        [b'-', clock @ ..] => (Some(first), leading_number(clock)?),
        _ => (None, (first, rest)),
    };
    let mut parts = 1;
    while let [b':', part @ ..] = rest {
        let (value, after) = leading_number(part).filter(|(value, _)| *value < 60)?;
        (seconds, rest, parts) = (seconds.checked_mul(60)?.checked_add(value)?, after, parts + 1);
    }
    let ms = match rest {
        [] => 0,
        [b'.', fraction @ ..] if fraction.len() <= 3 => {
            let (value, _) = leading_number(fraction).filter(|(_, rest)| rest.is_empty())?;
            value * 10_u64.pow(3 - fraction.len() as u32)
        }
        _ => return None,
    };
    let seconds = days.unwrap_or(0).checked_mul(86_400)?.checked_add(seconds)?;
    // After a day count, two parts would be hours and minutes, which sacct never prints.
    (parts == 3 || (parts == 2 && days.is_none()))
        .then(|| seconds.checked_mul(1000)?.checked_add(ms)?.try_into().ok())?
}

/// Reads a time limit as users give it: `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`.
pub fn parse_limit_minutes(text: &str) -> Result<u32, NotationError> {
    let read = || {
        let (days, clock) =
            text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
        let parts: Vec<u64> = clock
            .split(':')
            .map(|part| digits::<u32>(part).map(u64::from))
            .collect::<Option<_>>()?;
        let first_unit_s = if days.is_some() || parts.len() == 3 { 3600 } else { 60 };
        let clock_s: u64 = parts
            .iter()
            .zip([first_unit_s, first_unit_s / 60, 1])
            .map(|(part, unit_s)| part * unit_s)
            .sum();
        let days_s = u64::from(days.map_or(Some(0), digits::<u32>)?) * 86_400;
        u32::try_from((days_s + clock_s).div_ceil(60)).ok().filter(|_| parts.len() <= 3)
    };
    match text.to_ascii_uppercase().as_str() {
        "UNLIMITED" | "INFINITE" => Ok(crate::INFINITE),
        _ => read()
            .ok_or_else(|| NotationError::new(text, "a time limit such as 90, 1:30:00 or 2-0")),
    }
}

/// Appends `[D-]HH:MM:SS`.
pub fn write_seconds(out: &mut String, seconds: i64) {
    let days = seconds / 86_400;
    if days > 0 {
        let _ = write!(out, "{days}-");
    }
    write_pair(out, seconds / 3600 % 24, ":");
    write_pair(out, seconds / 60 % 60, ":");
    write_pair(out, seconds % 60, "");
}

/// Writes two digits directly, since formatting with `{:02}` took a twelfth of the time of a long
/// listing.
fn write_pair(out: &mut String, number: i64, after: &str) {
    match u8::try_from(number) {
        Ok(number @ ..100) => out.extend([b'0' + number / 10, b'0' + number % 10].map(char::from)),
        _ => _ = write!(out, "{number:02}"),
    }
    out.push_str(after);
}

pub fn format_seconds(seconds: i64) -> String {
    let mut text = String::new();
    write_seconds(&mut text, seconds);
    text
}

/// Appends CPU time, which keeps its milliseconds while it is under an hour.
pub fn write_cpu_ms(out: &mut String, ms: i64) {
    if ms < 3_600_000 && ms % 1000 != 0 {
        write_pair(out, ms / 60_000, ":");
        write_pair(out, ms / 1000 % 60, ".");
        let _ = write!(out, "{:03}", ms % 1000);
    } else {
        write_seconds(out, ms / 1000);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_printed_form_reads_back() {
        for (text, ms) in [
            ("00:00:00", 0),
            ("02:53.154", 173_154),
            ("11:06:33", 39_993_000),
            ("10-13:27:06", 912_426_000),
        ] {
            assert_eq!(parse_ms(text), Ok(ms));
            let mut out = String::new();
            write_cpu_ms(&mut out, ms);
            assert_eq!(out, text);
        }
    }

    #[test]
    fn limits_round_up_to_minutes() {
        for (text, minutes) in
            [("90", 90), ("1:01", 2), ("1:30:00", 90), ("2-0", 2880), ("1-2:30", 1590)]
        {
            assert_eq!(parse_limit_minutes(text), Ok(minutes), "{text}");
        }
    }

    #[test]
    fn ambiguous_or_broken_forms_are_refused() {
        for bad in ["", "90", "1-12:00", "00:00:61", "1:2:3:4", "-00:01:00", "00:01.1234"] {
            assert!(parse_ms(bad).is_err(), "{bad}");
        }
    }
}

//! `numeric` in binary: its count of digits in base 10,000, the first one's weight, its sign, its scale and those digits.

use std::fmt::Write;

const NEGATIVE: i16 = 0x4000;

/// Takes a number such as -12.50.
pub fn encode(number: &str, out: &mut Vec<u8>) {
    let (sign, number) = number.strip_prefix('-').map_or((0, number), |rest| (NEGATIVE, rest));
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    let [before, after] = [whole, decimals].map(|it| it.len().next_multiple_of(4));
    let padded = format!("{whole:0>before$}{decimals:0<after$}");
    let groups = padded
        .as_bytes()
        .chunks(4)
        .map(|it| it.iter().fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0')));
    let groups: Vec<i16> = groups.collect();
    let end = groups.iter().rposition(|&it| it != 0).map_or(0, |at| at + 1);
    let first = groups[..end].iter().position(|&it| it != 0).unwrap_or(0);
    let weight = if end == 0 { 0 } else { (before / 4) as i16 - 1 - first as i16 };
    let head = [(end - first) as i16, weight, sign, decimals.len() as i16];
    out.extend(head.iter().chain(&groups[first..end]).flat_map(|it| it.to_be_bytes()));
}

/// `None` for NaN, an infinity, or what is no number.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let words: Vec<i16> = bytes.as_chunks().0.iter().map(|it| i16::from_be_bytes(*it)).collect();
    let (&[_, weight @ -20..=20, sign @ (0 | NEGATIVE), scale @ 0..=80], groups) =
        words.split_first_chunk()?
    else {
        return None;
    };
    let group = |power: i16| {
        usize::try_from(weight - power).ok().and_then(|at| groups.get(at)).copied().unwrap_or(0)
    };
    let mut text = String::from(if sign == NEGATIVE { "-" } else { "" });
    (0..=weight.max(0)).rev().try_for_each(|power| write!(text, "{:04}", group(power))).ok()?;
    let decimals: String =
        (1..=scale / 4 + 1).map(|place| format!("{:04}", group(-place))).collect();
    Some(format!("{text}.{}", &decimals[..scale as usize]).trim_end_matches('.').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are those of PostgreSQL 15's `numeric_send`.
    #[test]
    fn a_number_is_in_groups_of_four_digits_from_its_point() {
        for (number, words, read_back) in [
            ("-12345.50", &[3_i16, 1, NEGATIVE, 2, 1, 2345, 5000][..], "-00012345.50"),
            ("0.00001", &[1, -2, 0, 5, 1000], "0000.00001"),
            ("20000", &[1, 1, 0, 0, 2], "00020000"),
            ("0.00", &[0, 0, 0, 2], "0000.00"),
        ] {
            let mut bytes = Vec::new();
            encode(number, &mut bytes);
            assert_eq!(
                bytes,
                words.iter().flat_map(|it| it.to_be_bytes()).collect::<Vec<_>>(),
                "{number}"
            );
            assert_eq!(decode(&bytes).unwrap(), read_back);
        }
    }
}

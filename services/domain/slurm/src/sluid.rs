//! SLUIDs: a run's DBIndex from 24.11 on, as `s` and 13 digits of Crockford's base 32.

const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

pub fn parse(text: &str) -> Option<u64> {
    let digits = text.strip_prefix('s').filter(|digits| digits.len() == 13)?;
    digits.bytes().try_fold(0_u64, |value, digit| {
        let digit = DIGITS.iter().position(|&other| other == digit.to_ascii_uppercase())?;
        Some(value.checked_mul(32)? + digit as u64)
    })
}

pub fn format(sluid: u64) -> String {
    let digits =
        (0..13).rev().map(|place| char::from(DIGITS[(sluid >> (5 * place)) as usize % 32]));
    ['s'].into_iter().chain(digits).collect()
}

#[cfg(test)]
mod tests {
    /// Job 10 of the 26.05 capture.
    #[test]
    fn a_sluid_is_its_db_index() {
        assert_eq!(super::parse("sCNXMAPH6MR000"), Some(14_625_029_346_927_837_184));
        assert_eq!(super::format(14_625_029_346_927_837_184), "sCNXMAPH6MR000");
        assert_eq!(super::parse("sZZZZZZZZZZZZZ"), None);
    }
}

//! What an attribute's key and value may be, and the keys that sledger gives a meaning.

use sledger_rollup::reports::Dimension;

/// The login of an account's principal investigator, who may see the account.
pub const PI: &str = "pi";
pub const DEPARTMENT: &str = "department";
pub const FUNDER: &str = "funder";
/// The finance system's charge code.
pub const CODE: &str = "code";
pub const ADDRESS: &str = "address";
/// A person's full name, or an account's title.
pub const NAME: &str = "name";
/// The customer's own reference, such as a purchase order.
pub const REFERENCE: &str = "reference";

/// Those that an invoice shows. A report can be by them before any is set.
pub const STANDARD: [&str; 7] = [PI, DEPARTMENT, FUNDER, CODE, ADDRESS, NAME, REFERENCE];

const MOST_KEY_CHARS: usize = 40;
const MOST_VALUE_CHARS: usize = 1000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadAttribute {
    #[error(
        "{0:?} cannot be a key: use up to {MOST_KEY_CHARS} letters, digits and _, beginning with a letter"
    )]
    MalformedKey(String),
    #[error(
        "{0} cannot be a key, since it has a meaning of its own in reports and files. Choose another"
    )]
    ReservedKey(String),
    #[error("the value of {0} has over {MOST_VALUE_CHARS} characters")]
    LongValue(String),
    #[error("the value of {0} has a control character")]
    ControlCharacter(String),
    #[error("the value of {0} is not UTF-8. Save the file as \"CSV UTF-8\"")]
    NotUtf8(String),
}

/// A key or a column's heading as people type it, in the form in which it is kept.
pub fn spelled(text: &str) -> String {
    let key = text.trim().to_lowercase().replace([' ', '-'], "_");
    match key.as_str() {
        "principal_investigator" => PI.into(),
        "dept" => DEPARTMENT.into(),
        "charge_code" => CODE.into(),
        "full_name" => NAME.into(),
        _ => key,
    }
}

pub fn check(key: &str) -> Result<(), BadAttribute> {
    let is_well_formed = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| (c.is_alphanumeric() && !c.is_uppercase()) || c == '_')
        && key.chars().count() <= MOST_KEY_CHARS;
    if !is_well_formed {
        return Err(BadAttribute::MalformedKey(key.into()));
    }
    match Dimension::from(key.to_owned()) {
        Dimension::Attribute(_) if key != "from" => Ok(()),
        _ => Err(BadAttribute::ReservedKey(key.into())),
    }
}

/// A value may have several lines, as an address does.
pub fn check_value(key: &str, value: &str) -> Result<(), BadAttribute> {
    if value.chars().count() > MOST_VALUE_CHARS {
        Err(BadAttribute::LongValue(key.into()))
    } else if value.contains(|c: char| c.is_control() && c != '\n') {
        Err(BadAttribute::ControlCharacter(key.into()))
    } else if value.contains(char::REPLACEMENT_CHARACTER) {
        Err(BadAttribute::NotUtf8(key.into()))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_becomes_a_key_that_no_report_takes_for_something_else() {
        assert_eq!(
            [" Charge Code", "Cost-Centre", "PI"].map(spelled),
            ["code", "cost_centre", "pi"]
        );
        assert_eq!(check("fakultät"), Ok(()));
        for key in ["month", "user", "from", "user.name", "a\"b", "", "2nd"] {
            assert!(check(key).is_err(), "{key}");
        }
    }
}

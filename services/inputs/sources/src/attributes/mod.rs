//! Attributes in bulk: a table with a column for each key, or Open XDMoD's three files.

pub mod xdmod;

use std::collections::HashMap;
use std::io::Read;

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_events::{Attribute, Owner};
use sledger_organisation::{Since, key};

use crate::sheet::{self, Faults, Row};

/// A value, with the line of the file that it is from.
pub type Listed = (u64, Attribute);

/// What a file needs beside its rows.
pub struct Defaults<'a> {
    /// For rows that have no date.
    pub since: Option<Since>,
    pub zone: &'a TimeZone,
}

const FROM_HEADINGS: [&str; 4] = ["from", "valid_from", "effective_from", "since"];
const UNTIL_HEADINGS: [&str; 4] = ["to", "until", "valid_to", "valid_until"];

fn name_headings(owner: Owner) -> &'static [&'static str] {
    match owner {
        Owner::Account => &["account"],
        Owner::User => &["user", "login", "username", "user_name"],
    }
}

/// Reads a table that has a column for the account or user, perhaps one for `from`, and one for each
/// key. An empty cell changes nothing.
pub fn read(
    bytes: impl Read,
    owner: Owner,
    defaults: &Defaults<'_>,
) -> Result<Vec<Listed>, Faults> {
    let is_name = |cell: &str| name_headings(owner).contains(&key::spelled(cell).as_str());
    let is_header = |row: &Row| row.filled().count() > 1 && row.filled().any(is_name);
    let text = sheet::text_of(bytes)?;
    let Some((header, rows)) = sheet::from_first(&text, is_header) else {
        let name = owner.name();
        return Err(vec![(
            0,
            format!(
                "it has no header with the column {name} and some keys, such as `{name},department`"
            ),
        )]);
    };
    let headings = header.cells.iter().map(|cell| key::spelled(cell)).collect_vec();
    let name_at = header.cells.iter().position(|cell| is_name(cell)).unwrap_or_default();
    let from_at = headings.iter().position(|it| FROM_HEADINGS.contains(&it.as_str()));
    let keys = headings
        .iter()
        .enumerate()
        .filter(|&(at, it)| !it.is_empty() && at != name_at && Some(at) != from_at);
    let keys = keys.collect_vec();

    let refused =
        keys.iter().filter_map(|(_, it)| key::check(it).err().map(|error| error.to_string()));
    let repeated =
        keys.iter().map(|(_, it)| it).duplicates().map(|it| format!("it has two columns for {it}"));
    let undated = (from_at.is_none() && defaults.since.is_none())
        .then(|| "it has no column `from`. Add one, or give --from".into());
    let ends = keys.iter().filter(|(_, it)| UNTIL_HEADINGS.contains(&it.as_str())).map(|(_, it)| {
        format!("the column `{it}` would end nothing. A value holds until a row with a later `from`, or until `set KEY=`")
    });
    // Taken for an attribute, such a column would date every row from --from.
    let has_dates = |at: usize| {
        let mut cells = rows.iter().filter_map(|row| row.cell(at));
        cells.any(|cell| Since::is_meant_by(cell, defaults.zone))
    };
    let unnamed = keys.iter().filter(|(at, it)| from_at.is_none() && !key::STANDARD.contains(&it.as_str()) && has_dates(*at)).map(|(_, it)| {
        format!("the column `{it}` has dates. If the rows hold from them, name it `from`. If not, add a column `from`, which may be empty")
    });
    let faults = refused.chain(repeated).chain(ends).chain(unnamed).chain(undated);
    let faults = faults.map(|fault| (header.line, fault)).collect_vec();
    if !faults.is_empty() {
        return Err(faults);
    }
    collect(&rows, |row| {
        row.has_only(|at| headings.get(at).is_some_and(|it| !it.is_empty()))?;
        let since = match from_at.and_then(|at| row.cell(at)) {
            Some(text) => Since::typed(text, defaults.zone).map_err(|error| error.to_string())?,
            None => defaults.since.ok_or("it has no date. Add one, or give --from")?,
        };
        let name = row.cell(name_at).ok_or(format!("it names no {}", owner.name()))?;
        keys.iter()
            .filter_map(|&(at, key)| Some(attribute(owner, name, key, row.cell(at)?, since)))
            .collect()
    })
}

fn attribute(
    owner: Owner,
    name: &str,
    key: &str,
    value: &str,
    since: Since,
) -> Result<Attribute, String> {
    key::check_value(key, value).map_err(|error| error.to_string())?;
    let name = if owner == Owner::Account { name.to_lowercase() } else { name.into() };
    Ok(Attribute {
        name,
        key: key.into(),
        value: Some(value.into()),
        valid_from: since.to_string(),
    })
}

/// The values of all rows, unless any row is at fault or contradicts another.
fn collect(
    rows: &[Row],
    read: impl Fn(&Row) -> Result<Vec<Attribute>, String>,
) -> Result<Vec<Listed>, Faults> {
    let (mut listed, mut faults) = (Vec::new(), Vec::new());
    for row in rows {
        match row.check_quotes().and_then(|()| read(row)) {
            Ok(values) => listed.extend(values.into_iter().map(|value| (row.line, value))),
            Err(fault) => faults.push((row.line, fault)),
        }
    }
    let mut first = HashMap::new();
    for (line, Attribute { name, key, value, valid_from }) in &listed {
        let (first_line, first_value) =
            *first.entry((name, key, valid_from)).or_insert((line, value));
        if first_value != value {
            faults.push((
                *line,
                format!("line {first_line} gives {name} another {key} from the same date"),
            ));
        }
    }
    if listed.is_empty() && faults.is_empty() {
        faults.push((0, "it has no values".into()));
    }
    faults.sort();
    if faults.is_empty() { Ok(listed) } else { Err(faults) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, Faults> {
        let defaults = Defaults { since: "2025-01-01".parse().ok(), zone: &TimeZone::UTC };
        let listed = read(bytes.as_ref(), Owner::Account, &defaults)?.into_iter();
        Ok(listed
            .map(|(_, it)| {
                format!("{} {}={} {}", it.name, it.key, it.value.unwrap(), it.valid_from)
            })
            .collect())
    }

    #[test]
    fn a_file_as_a_spreadsheet_saves_it_gives_the_values_of_a_clean_one() {
        let clean =
            "account,code,address,from\noptics,G-1,\"1 High St,\nÅs\",2025-03-15\nbio,G-2,,\n";
        let saved = "\u{feff}Accounts, 2025;;;;\r\n;;;;\r\n Account;Charge Code;ADDRESS;From;\r\nOptics; G-1 ;\"1 High St,\r\nÅs\";15.03.2025;\r\n;;;;\r\nbio;G-2;;;\r\n";
        let utf16 =
            saved.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect_vec();

        let expected = [
            "optics code=G-1 2025-03-15",
            "optics address=1 High St,\nÅs 2025-03-15",
            "bio code=G-2 2025-01-01",
        ];
        for file in [clean.as_bytes(), saved.as_bytes(), &utf16] {
            assert_eq!(values(file).unwrap(), expected);
        }
    }

    #[test]
    fn a_column_of_dates_is_not_taken_for_an_attribute_unless_the_rows_have_their_own() {
        for (file, words) in [
            ("account;pi;Start date\na;bo;15.02.2025\n", "name it `from`"),
            ("account;pi;Date\na;bo;3/4/2025\n", "name it `from`"),
            ("account,pi,from,to\na,bo,2025-02-01,2025-03-01\n", "would end nothing"),
        ] {
            assert!(values(file).unwrap_err()[0].1.contains(words), "{file}");
        }
        let dated = values("account,review,from\na,2025-06-01,\n").unwrap();
        assert_eq!(dated, ["a review=2025-06-01 2025-01-01"]);
    }

    #[test]
    fn every_bad_row_is_named_by_its_line() {
        let file = b"account,pi,from\n\na,ada,\n,bo,\nb,cy,4/5/2025\na,bo,\nc,di,,extra\nd,\xe5s,\ne,\"open,\nf,ed,\n";

        let faults = values(file).unwrap_err();

        let expected = [
            (4, "no account"),
            (5, "one way"),
            (6, "line 3"),
            (7, "no heading"),
            (8, "UTF-8"),
            (9, "quote"),
        ];
        assert_eq!(faults.len(), expected.len(), "{faults:?}");
        for ((line, fault), (expected_line, words)) in faults.iter().zip(expected) {
            assert!(*line == expected_line && fault.contains(words), "{line}: {fault}");
        }
    }
}

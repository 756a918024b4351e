//! Grants in bulk: a table with a row for each.

use std::collections::HashMap;
use std::io::Read;

use itertools::Itertools;
use jiff::tz::TimeZone;
use sledger_billing::budget::{Amount, Draft};
use sledger_organisation::Since;
use sledger_slurm::names::{AccountName, ClusterName, UserName};

use crate::sheet::{self, Faults, Row};

const NEEDED: [&str; 4] = ["account", "unit", "amount", "from"];
const OTHERS: [&str; 10] = [
    "to",
    "last_day",
    "name",
    "cluster",
    "user",
    "partition",
    "qos",
    "renew",
    "carry_over",
    "note",
];

/// A heading as people type it, in the form of `NEEDED` and `OTHERS`.
fn spelled(heading: &str) -> String {
    let heading = heading.trim().to_lowercase().replace([' ', '-'], "_");
    let usual = match heading.as_str() {
        "tres" => "unit",
        "start" | "start_date" | "first_day" | "valid_from" => "from",
        "until" | "valid_until" => "to",
        "login" | "user_name" | "username" => "user",
        "renews" | "renewal" => "renew",
        "carryover" => "carry_over",
        "notes" | "comment" | "comments" | "remark" | "remarks" => "note",
        other => other,
    };
    usual.into()
}

/// Each grant with its line. A time of day without an offset is in `zone`.
pub fn read(bytes: impl Read, zone: &TimeZone) -> Result<Vec<(u64, Draft)>, Faults> {
    let is_header =
        |row: &Row| row.filled().count() > 1 && row.filled().any(|it| spelled(it) == "account");
    let text = sheet::text_of(bytes)?;
    let Some((header, rows)) = sheet::from_first(&text, is_header) else {
        return Err(vec![(0, "it has no header such as `account,unit,amount,from,to`".into())]);
    };
    let headings = header.cells.iter().map(|cell| spelled(cell)).collect_vec();
    let faults =
        check_headings(&headings).into_iter().map(|fault| (header.line, fault)).collect_vec();
    if !faults.is_empty() {
        return Err(faults);
    }
    let column_of: HashMap<&str, usize> = headings.iter().map(String::as_str).zip(0..).collect();
    let grant_in = |row: &Row| {
        row.check_quotes()?;
        row.has_only(|at| headings.get(at).is_some_and(|it| !it.is_empty()))?;
        draft(&|heading| row.cell(*column_of.get(heading)?), zone)
    };
    let (grants, mut faults): (Vec<_>, Faults) = rows
        .iter()
        .map(|row| grant_in(row).map(|it| (row.line, it)).map_err(|fault| (row.line, fault)))
        .partition_result();
    faults.extend(rows.is_empty().then(|| (0, "it has no grants".into())));
    if faults.is_empty() { Ok(grants) } else { Err(faults) }
}

/// An unknown column is a fault, since a misspelt `user` would widen every grant.
fn check_headings(headings: &[String]) -> Vec<String> {
    let has = |name: &str| headings.iter().any(|it| it == name);
    let named = || headings.iter().filter(|it| !it.is_empty());
    let unknown =
        named().filter(|it| !NEEDED.contains(&it.as_str()) && !OTHERS.contains(&it.as_str()));
    let unknown = unknown.map(|it| match it.as_str() {
        "end" | "end_date" | "expires" | "valid_to" => format!(
            "the column `{it}` could be a grant's last day or the day after. Name it `last_day` or `to`"
        ),
        _ => format!("there is no column `{it}`. The columns are {}", NEEDED.iter().chain(&OTHERS).join(", ")),
    });
    let repeated = named().duplicates().map(|it| format!("it has two columns for {it}"));
    let missing =
        NEEDED.into_iter().filter(|it| !has(it)).map(|it| format!("it has no column `{it}`"));
    let endless = (has("to") == has("last_day"))
        .then(|| "it needs one of the columns `to` and `last_day`".into());
    unknown.chain(repeated).chain(missing).chain(endless).collect()
}

fn draft<'a>(cell: &dyn Fn(&str) -> Option<&'a str>, zone: &TimeZone) -> Result<Draft, String> {
    let needed = |heading: &str| cell(heading).ok_or_else(|| format!("it has no {heading}"));
    let date = |heading: &str| {
        Since::typed(needed(heading)?, zone).map_err(|error| format!("{heading}: {error}"))
    };
    let day_after = |since| match since {
        Since::Day(day) => day.tomorrow().map(Since::Day).map_err(|error| error.to_string()),
        Since::Instant(_) => Err("last_day is a date, with no time of day".to_owned()),
    };
    Ok(Draft {
        account: AccountName::new(needed("account")?),
        name: cell("name").map(String::from),
        unit: needed("unit")?.parse().map_err(|error| format!("{error}"))?,
        amount: amount(needed("amount")?)?,
        from: date("from")?,
        to: if cell("last_day").is_some() { day_after(date("last_day")?)? } else { date("to")? },
        cluster: cell("cluster").map(ClusterName::new),
        user: cell("user").map(UserName::new),
        partition: cell("partition").map(String::from),
        qos: cell("qos").map(String::from),
        renewal: cell("renew").map(str::parse).transpose().map_err(|error| format!("{error}"))?,
        carry_over: cell("carry_over").map_or(Ok(Amount::ZERO), amount)?,
    })
}

/// A number as a spreadsheet shows it, such as `1 500`, `1,500.25`, `1.500,25` or `1,5`.
fn amount(text: &str) -> Result<Amount, String> {
    const SEPARATORS: [char; 6] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\''];
    let groups = |text: &str| text.split(SEPARATORS).map(str::len).collect_vec();
    let is_grouped = |text: &str| matches!(&groups(text)[..], [1..=3, rest @ ..] if !rest.is_empty() && rest.iter().all(|&it| it == 3));
    let marks = text.matches([',', '.']).collect_vec();
    if marks.len() == 1 && groups(text).len() == 2 && is_grouped(text) && !text.starts_with('0') {
        return Err(format!(
            "{text} could be a fraction or a number of thousands. Write it without a separator of thousands, or with a fourth decimal"
        ));
    }
    let point = text.rfind([',', '.']).filter(|_| marks.len() == 1 || !marks.iter().all_equal());
    let (whole, decimals) = point.map_or((text, "0"), |at| (&text[..at], &text[at + 1..]));
    let whole = if is_grouped(whole) { whole.replace(SEPARATORS, "") } else { whole.into() };
    // The message is to quote what the file has.
    format!("{whole}.{decimals}")
        .parse()
        .or_else(|_| text.parse())
        .map_err(|error| format!("{error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grants(text: &str) -> Result<Vec<String>, Faults> {
        let drafts = read(text.as_bytes(), &TimeZone::UTC)?.into_iter();
        Ok(drafts
            .map(|(_, it)| {
                format!("{} {}={} {} {}", it.account, it.unit, it.amount, it.from, it.to)
            })
            .collect())
    }

    #[test]
    fn a_file_as_a_spreadsheet_saves_it_gives_the_grants_of_a_clean_one() {
        let clean = "account,unit,amount,from,to\noptics,cpu,1500.25,2025-01-01,2026-01-01\n";
        let saved = "\u{feff}Call 2025;;;\r\n\r\nAccount;TRES;Amount;Start date;Last day;Notes\r\nOptics ;CPU;1.500,25;01.01.2025;31.12.2025;x\r\n;;;;\r\n";

        assert_eq!(grants(clean).unwrap(), ["optics cpu=1500.25 2025-01-01 2026-01-01"]);
        assert_eq!(grants(saved), grants(clean));
    }

    #[test]
    fn an_amount_is_read_only_if_it_has_one_reading() {
        for (text, number) in [
            ("1,5", "1.5"),
            ("0.125", "0.125"),
            ("1,000,000", "1000000"),
            ("12 500", "12500"),
            ("1,500.5", "1500.5"),
            ("1234.567", "1234.567"),
        ] {
            assert_eq!(amount(text).unwrap().to_string(), number);
        }
        for text in ["1,500", "1.500", "1,5,0", "15 00", "-5", "1e3", "5 EUR"] {
            assert!(amount(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_column_that_could_be_misread_is_refused() {
        for (heading, words) in [
            ("end", "last day or the day after"),
            ("to,usr", "no column `usr`"),
            ("name", "one of the columns"),
        ] {
            let faults = grants(&format!("account,unit,amount,from,{heading}\n")).unwrap_err();
            assert!(faults[0].1.contains(words), "{faults:?}");
        }
    }
}

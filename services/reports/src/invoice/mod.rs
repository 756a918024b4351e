//! Invoices as files: a page and a table for each, and one table of them all.

mod page;
mod tables;

use std::io;

use itertools::Itertools;
use jiff::tz::TimeZone;
pub use page::page;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sledger_billing::Invoice;
use sledger_store::RecordBatch;
use sledger_tables::Format;
pub use tables::{lines, register};

/// The stem of the file that has a row for each invoice.
const REGISTER: &str = "invoices";

/// Each file's name and text.
pub fn files(invoices: &[Invoice]) -> io::Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for (invoice, stem) in invoices.iter().zip(stems(invoices)) {
        files.push((format!("{stem}.html"), page(invoice)?));
        files.push((format!("{stem}.csv"), csv(lines(invoice))?));
    }
    files.push((format!("{REGISTER}.csv"), csv(register(invoices))?));
    Ok(files)
}

fn csv(table: RecordBatch) -> io::Result<String> {
    let mut bytes = Vec::new();
    sledger_tables::write(Format::Csv, &TimeZone::UTC, false, &mut bytes, |sink| sink(table))?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// The names of the invoices' files, without their endings. No two are the same, even on a file
/// system that ignores letter case.
fn stems(invoices: &[Invoice]) -> Vec<String> {
    // File systems allow 255 bytes.
    const MOST_BYTES: usize = 200;
    let counts = invoices.iter().counts_by(|it| it.head.account.as_deref().map(str::to_lowercase));
    let stems = invoices.iter().zip(1..).map(|(invoice, position)| {
        let account = invoice.head.account.as_deref();
        let mut stem = account.filter(|it| !it.is_empty()).map_or("(no account)".into(), encoded);
        if counts[&account.map(str::to_lowercase)] > 1 {
            stem += &format!("@{}", invoice.clusters.iter().map(|it| encoded(it)).format("+"));
        }
        match stem.len() > MOST_BYTES {
            true => format!("{}~{position}", &stem[..MOST_BYTES]),
            false => stem,
        }
    });
    stems.collect()
}

/// A name that cannot leave its folder, hide there, pass for an option, or replace the register.
fn encoded(name: &str) -> String {
    const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let text = utf8_percent_encode(name, UNSAFE).to_string();
    match text.starts_with(['.', '-']) || text.eq_ignore_ascii_case(REGISTER) {
        true => format!("%{:02X}{}", text.as_bytes()[0], &text[1..]),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_accounts_name_stays_a_name_in_its_folder() {
        assert_eq!(
            ["proj-7.b", "../x", "-rf", "invoices", "a b"].map(encoded),
            ["proj-7.b", "%2E.%2Fx", "%2Drf", "%69nvoices", "a%20b"]
        );
    }
}

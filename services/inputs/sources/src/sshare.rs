//! What sshare prints: the usage that a controller has.

use std::io::Read;

use itertools::Itertools;
use sledger_events::{Body, Event, ListedUsage, Source, UsageListing};
use sledger_slurm::digits;
use sledger_slurm::time::UnixSeconds;

use crate::listing::{Header, Row};
use crate::text::{self, Text};
use crate::{Result, SourceError};

pub const ARGUMENTS: [&str; 4] = ["-a", "-P", "-o", "Account,User,Partition,RawUsage,FairShare"];
/// Keeps an event well within Kafka's limit on a message.
const ROWS_PER_EVENT: usize = 2000;

/// A row, and its FairShare as printed.
pub type Listed = (ListedUsage, String);

fn is_header(header: &Header) -> bool {
    header.has("account") && header.has("rawusage")
}

pub(crate) fn recognises(head: &str) -> bool {
    Header::find(head, |header| is_header(header).then_some(())).is_some()
}

/// A listing with a row that cannot be read is refused whole, since the rest would mislead.
pub fn read(bytes: impl Read + Send + Sync + 'static) -> Result<Vec<Listed>> {
    let text = Text::new(text::decoded(bytes)).whole("a listing")?;
    let (mut rows, mut header) = (Vec::<Listed>::new(), None);
    let below = text.lines().skip(1).chain([""]);
    for ((line, text), below) in (1..).zip(text.lines()).zip(below) {
        let broken = |reason| SourceError::BrokenListing { line, reason };
        let may_be_header = header.is_none() || text.to_lowercase().contains("rawusage");
        if let Some(found) =
            may_be_header.then(|| Header::read(text, below)).flatten().filter(is_header)
        {
            if !found.has("user") {
                return Err(broken("there is no User column".into()));
            }
            header = Some(found);
        } else if text.starts_with("CLUSTER: ") && !rows.is_empty() {
            return Err(broken("a second cluster begins".into()));
        } else if let Some(header) =
            header.as_ref().filter(|_| text.contains(char::is_alphanumeric))
        {
            rows.push(header.row(text).and_then(|row| read_row(&row)).map_err(broken)?);
        }
    }
    // Without the Partition column, only a user's rows can be alike.
    let unique = rows.iter().filter(|(row, _)| row.user.is_none() || row.partition.is_some());
    let twice =
        unique.map(|(row, _)| (&row.account, &row.user, &row.partition)).duplicates().next();
    match twice {
        Some((account, ..)) => Err(SourceError::ListedTwice(account.clone())),
        None if rows.is_empty() => Err(SourceError::NoShares),
        None => Ok(merged(rows)),
    }
}

fn read_row(row: &Row<'_>) -> std::result::Result<Listed, String> {
    let usage = row.cell(&["rawusage"])?.unwrap_or_default();
    let raw_usage: i64 = digits(usage)
        .ok_or_else(|| format!("{usage:?} is not a RawUsage, which is a whole number"))?;
    let listed = ListedUsage {
        account: row.value(&["account"])?.ok_or("it names no account")?.to_lowercase(),
        user: row.value(&["user"])?.map(str::to_owned),
        partition: row.cell(&["partition"])?.map(str::to_owned),
        raw_usage: raw_usage.cast_unsigned(),
    };
    Ok((listed, row.raw("fairshare").trim().to_owned()))
}

/// Adds up the rows of a user's partitions, where the listing does not tell them apart.
fn merged(rows: Vec<Listed>) -> Vec<Listed> {
    let key = |(row, _): &Listed| (row.account.clone(), row.user.clone(), row.partition.clone());
    let mut rows = rows.into_iter().sorted_by_key(key).collect_vec();
    rows.dedup_by(|other, (row, factor)| {
        let is_same = (&other.0.account, &other.0.user, &other.0.partition)
            == (&row.account, &row.user, &row.partition);
        if is_same {
            row.raw_usage = (row.raw_usage + other.0.raw_usage).min(i64::MAX.cast_unsigned());
            factor.clear();
        }
        is_same
    });
    rows
}

/// Events with the users' rows only. An account's row also includes the usage of removed users,
/// until the controller restarts.
pub fn events(rows: &[Listed], cluster: &str, at: UnixSeconds) -> Vec<Event> {
    let users = rows.iter().map(|(row, _)| row).filter(|row| row.user.is_some()).cloned();
    let event = |rows: &[ListedUsage]| Event {
        cluster: cluster.into(),
        source: Source::Sshare,
        as_of: Some(at),
        body: Body::Usage(UsageListing { rows: rows.to_vec() }),
    };
    users.collect_vec().chunks(ROWS_PER_EVENT).map(event).collect()
}

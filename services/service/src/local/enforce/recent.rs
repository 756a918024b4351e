//! What has run lately. The ledger may not have it yet, while the controller's counters do.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use sledger_billing::budget::limits::Association;
use sledger_collector::Slurm;
use sledger_events::AssociationRef;
use sledger_slurm::time::{self, UnixSeconds};

const COLUMNS: &str = "Account,User,Partition,Start,End,AllocTRES";

/// Gives each association its runs between two times.
pub fn add(
    slurm: &Slurm,
    associations: &mut [Association],
    [from, now]: [UnixSeconds; 2],
) -> Result<()> {
    let [start, end] = [from, now].map(|at| time::format(at, &TimeZone::UTC).to_string());
    let options = ["-aXDnP", "--noconvert", "-s", "R", "-S", &start, "-E", &end, "-o", COLUMNS];
    assign(&slurm.text_in_zone("UTC", "sacct", &options)?, associations, now)
}

fn assign(listing: &str, associations: &mut [Association], now: UnixSeconds) -> Result<()> {
    let place_of: HashMap<_, _> = associations.iter().map(|it| it.name.clone()).zip(0..).collect();
    let seconds = |text: &str| {
        Some(TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?.as_second())
    };
    for line in listing.lines() {
        let (account, user, partition, start, end, tres) =
            line.split('|').collect_tuple().with_context(|| format!("sacct printed {line:?}"))?;
        let narrowest_first = [(Some(user), Some(partition)), (Some(user), None), (None, None)];
        let place = narrowest_first.into_iter().find_map(|(user, partition)| {
            let (user, partition) = (user.map(String::from), partition.map(String::from));
            place_of.get(&AssociationRef { account: account.into(), user, partition })
        });
        if let Some((&place, start)) = place.zip(seconds(start)) {
            let own: &mut Association = &mut associations[place];
            own.recent_runs.push((start..seconds(end).unwrap_or(now), tres.to_lowercase()));
        }
    }
    Ok(())
}

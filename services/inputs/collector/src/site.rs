//! Following the facts about a cluster, through scontrol and sacctmgr.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use sledger_events::{AssociationFact, Body, Event, Source, Subject, setting};
use sledger_slurm::sacctmgr::{COORDINATORS, EVENTS, PRESENT_ASSOCIATIONS, QOS, RESERVATIONS};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::site::deleted;
use sledger_sources::{Batch, Facts, stated_setting};

use crate::slurm::Slurm;
use crate::{fingerprint, sacct};

/// How the listings in `sledger_slurm::sacctmgr` ask for all of history.
const FROM_THE_START: &str = "Start=1970-01-02";
/// How far each listing of events and reservations overlaps the previous one.
const OVERLAP_S: i64 = 7 * 86_400;

const COMMANDS: [&str; 10] = [
    "scontrol show config",
    // Under FederationParameters=fed_display, these would list the siblings' too.
    "scontrol --local --all show node",
    "scontrol --local --all show partition",
    "scontrol show reservation",
    "sacctmgr -P show tres",
    QOS,
    PRESENT_ASSOCIATIONS,
    COORDINATORS,
    EVENTS,
    RESERVATIONS,
];

/// Account, user and partition.
type AssociationKey = (String, Option<String>, Option<String>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// By command: when it last answered, and the fingerprints of what it said.
    listings: BTreeMap<String, (UnixSeconds, BTreeSet<u64>)>,
    pub(crate) associations: BTreeSet<AssociationKey>,
    zone: Option<String>,
}

/// What has changed. A command that fails does not hold up the others; the first failure is given.
pub fn poll(
    slurm: &Slurm,
    cluster: &str,
    state: &mut State,
    now: UnixSeconds,
) -> (Batch, Option<anyhow::Error>) {
    let (mut news, mut failure) = (Batch::default(), None);
    for command in COMMANDS {
        let (listed_at, before) = state.listings.get(command).cloned().unwrap_or_default();
        let start = format!("Start={}", sacct::stamp((listed_at - OVERLAP_S).max(86_400)));
        let only = format!("Clusters={cluster}");
        let words =
            command.split(' ').map(|word| if word == FROM_THE_START { &start } else { word });
        let is_of_all_clusters = [PRESENT_ASSOCIATIONS, EVENTS, RESERVATIONS].contains(&command);
        let words = words.chain(is_of_all_clusters.then_some(only.as_str())).collect_vec();
        let listing = match command {
            PRESENT_ASSOCIATIONS => all_associations(slurm, &words, now),
            _ => slurm.read(words[0], &words[1..], now),
        };
        let mut listing = match listing {
            Ok(listing) => listing,
            Err(error) => {
                failure.get_or_insert(error);
                continue;
            }
        };
        if command == PRESENT_ASSOCIATIONS && listing.rejected.is_empty() {
            news.absorb(removed_associations(&listing.events, &mut state.associations, now));
        }
        // A floating reservation would be news at every poll.
        listing.events.retain(|event| !is_floating_reservation(event));
        let mut seen = BTreeSet::new();
        let mut is_new = |print| seen.insert(print) && !before.contains(&print);
        listing.events.retain(|event| is_new(fingerprint(&event.body)));
        listing.rejected.retain(|row| is_new(fingerprint(&row.text)));
        state.listings.insert(command.to_owned(), (now, seen));
        news.absorb(listing);
    }
    let zone = TimeZone::system().iana_name().map(str::to_owned);
    if let Some(zone) = zone.filter(|zone| state.zone.as_ref() != Some(zone)) {
        state.zone = Some(zone.clone());
        news.events.push(Event {
            source: Source::Config,
            ..stated_setting(setting::HOST_TIME_ZONE, zone, now)
        });
    }
    (news, failure)
}

fn is_floating_reservation(event: &Event) -> bool {
    let Body::Fact(fact) = &event.body else { return false };
    matches!(&fact.subject, Subject::Reservation(reservation) if reservation.is_floating())
}

/// Lists all associations, including the deleted ones to which old jobs and reservations belong.
/// `words` is the command that lists the present ones.
fn all_associations(slurm: &Slurm, words: &[&str], now: UnixSeconds) -> anyhow::Result<Batch> {
    // In this order, one that is made between the two listings is not taken for deleted.
    let mut all = slurm.read(words[0], &[&words[1..], &["WithDeleted"]].concat(), now)?;
    let mut present = slurm.read(words[0], &words[1..], now)?;
    deleted::mark(&mut all.events, &present.events);
    all.events.retain(|event| deleted::association_in(event).is_some_and(|fact| fact.is_deleted));
    present.absorb(all);
    Ok(present)
}

/// Deletion facts for the associations that have vanished from the listing. One that never ran a
/// job leaves no row when it is deleted.
fn removed_associations(
    listed: &[Event],
    known: &mut BTreeSet<AssociationKey>,
    now: UnixSeconds,
) -> Batch {
    let present = listed.iter().filter_map(deleted::association_in);
    let present =
        present.map(|fact| (fact.account.clone(), fact.user.clone(), fact.partition.clone()));
    let before = std::mem::replace(known, present.collect());
    let mut facts = Facts::new(Source::Sacctmgr, now, now);
    for (account, user, partition) in &before - known {
        let fact = AssociationFact {
            account,
            user,
            partition,
            is_deleted: true,
            ..AssociationFact::default()
        };
        facts.push(Subject::Association(fact));
    }
    facts.finish()
}

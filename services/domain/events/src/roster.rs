//! Heartbeats as the journal keeps them: each as its difference from the one before.
//!
//! A large site's heartbeat lists 20,000 jobs, of which about 170 change in a minute. Written
//! whole, heartbeats would be most of its journal.

use std::collections::{BTreeMap, BTreeSet};

use sledger_slurm::time::UnixSeconds;

use crate::{Body, Content, Event, Heartbeat, JournalEntry, Source, Text, records};

records! {
    pub struct HeartbeatChange {
        pub cluster: Text,
        pub source: Source,
        pub as_of: UnixSeconds,
        pub started_id_steps: Vec<u32>,
        pub stopped_id_steps: Vec<u32>,
    }
}

/// Some jobs that one heartbeat listed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Roster {
    pub cluster: Text,
    pub source: Source,
    pub import_number: Option<u32>,
    /// Never later than the heartbeat's arrival. A clock that is ahead would otherwise charge for
    /// the future, and hide all later correct heartbeats.
    pub seen_at: UnixSeconds,
    /// The journal block that has the heartbeat.
    pub block: u64,
    pub job_ids: BTreeSet<u32>,
}

/// What the next heartbeat does not cover of the one before it.
pub struct Lapsed {
    /// The jobs that it does not list. If `is_whole`, all that the earlier one listed.
    pub roster: Roster,
    /// True if it cannot stand in for the earlier one, since it is dated earlier or is from another
    /// import.
    pub is_whole: bool,
}

/// The latest heartbeat of each cluster and source, as of some place in a journal.
#[derive(Clone, Debug, Default)]
pub struct Rosters(BTreeMap<(Text, Source), Roster>);

/// Ascending ids, as the step from each to the next. Small numbers take less room.
pub fn id_steps<'a>(ids: impl IntoIterator<Item = &'a u32>) -> Vec<u32> {
    let mut last = 0;
    ids.into_iter().map(|&id| id - std::mem::replace(&mut last, id)).collect()
}

pub fn ids_from_steps(steps: &[u32]) -> impl Iterator<Item = u32> {
    steps.iter().scan(0_u32, |id, &step| {
        *id = id.checked_add(step)?;
        Some(*id)
    })
}

impl Roster {
    pub fn into_event(self) -> Event {
        let body = Body::Heartbeat(Heartbeat { job_ids: self.job_ids.into_iter().collect() });
        Event { cluster: self.cluster, source: self.source, as_of: Some(self.seen_at), body }
    }

    /// The change that makes `next` of this roster.
    pub fn change_to(&self, next: &BTreeSet<u32>, as_of: UnixSeconds) -> HeartbeatChange {
        HeartbeatChange {
            cluster: self.cluster.clone(),
            source: self.source,
            as_of,
            started_id_steps: id_steps(next.difference(&self.job_ids)),
            stopped_id_steps: id_steps(self.job_ids.difference(next)),
        }
    }
}

impl Content {
    /// The cluster, source and time of a heartbeat, in either of its forms.
    pub fn heartbeat(&self) -> Option<(&Text, Source, UnixSeconds)> {
        match self {
            Self::HeartbeatChange(change) => Some((&change.cluster, change.source, change.as_of)),
            Self::Event(Event { cluster, source, as_of, body: Body::Heartbeat(_) }) => {
                Some((cluster, *source, (*as_of)?))
            }
            _ => None,
        }
    }
}

impl Rosters {
    pub fn get(&self, cluster: &str, source: Source) -> Option<&Roster> {
        self.0.get(&(cluster.into(), source))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Roster> {
        self.0.values()
    }

    /// Takes out any one, once the journal has been read to its end.
    pub fn pop(&mut self) -> Option<Roster> {
        self.0.pop_first().map(|(_, roster)| roster)
    }

    /// The event that a journal's next entry yields, with the number of its import. A heartbeat
    /// yields only what has lapsed, so that each job is listed about once.
    pub fn event_in(&mut self, entry: JournalEntry) -> Option<(Event, Option<u32>)> {
        if entry.content.heartbeat().is_some() {
            let roster = self.follow(&entry, 0)?.roster;
            let import_number = roster.import_number;
            return Some((roster.into_event(), import_number));
        }
        let Content::Event(event) = entry.content else { return None };
        Some((event, entry.import_number))
    }

    /// Moves on to the journal's next entry, which is in `block`. Between them, what has lapsed and
    /// the rosters that remain give each job's latest heartbeat in each import.
    pub fn follow(&mut self, entry: &JournalEntry, block: u64) -> Option<Lapsed> {
        let (cluster, source, as_of) = entry.content.heartbeat()?;
        let next = Roster {
            cluster: cluster.clone(),
            source,
            import_number: entry.import_number,
            seen_at: as_of.min(entry.received_at),
            block,
            job_ids: BTreeSet::new(),
        };
        let roster = self.0.entry((cluster.clone(), source)).or_insert_with(|| next.clone());
        let mut lapsed = std::mem::replace(roster, next);
        let is_whole =
            lapsed.import_number != roster.import_number || lapsed.seen_at > roster.seen_at;
        roster.job_ids =
            if is_whole { lapsed.job_ids.clone() } else { std::mem::take(&mut lapsed.job_ids) };
        let stopped = match &entry.content {
            Content::HeartbeatChange(change) => {
                roster.job_ids.extend(ids_from_steps(&change.started_id_steps));
                let stopped = ids_from_steps(&change.stopped_id_steps);
                stopped.filter(|id| roster.job_ids.remove(id)).collect()
            }
            Content::Event(Event { body: Body::Heartbeat(beat), .. }) => {
                let listed = beat.job_ids.iter().copied().collect();
                &std::mem::replace(&mut roster.job_ids, listed) - &roster.job_ids
            }
            _ => BTreeSet::new(),
        };
        lapsed.job_ids.extend(stopped);
        (is_whole || !lapsed.job_ids.is_empty()).then_some(Lapsed { roster: lapsed, is_whole })
    }
}

impl FromIterator<Roster> for Rosters {
    fn from_iter<T: IntoIterator<Item = Roster>>(rosters: T) -> Self {
        Self(rosters.into_iter().map(|it| ((it.cluster.clone(), it.source), it)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each job's latest heartbeat in each import.
    type Latest = BTreeMap<(u32, Option<u32>), UnixSeconds>;

    fn note(latest: &mut Latest, roster: &Roster) {
        for &id in &roster.job_ids {
            let known = latest.entry((id, roster.import_number)).or_default();
            *known = roster.seen_at.max(*known);
        }
    }

    #[test]
    fn changes_lose_no_jobs_latest_heartbeat_whatever_the_order_of_times_and_imports() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut rosters, mut expected, mut found) =
                (Rosters::default(), Latest::new(), Latest::new());
            for minute in 0..20 {
                let whole = Roster {
                    cluster: "lab".into(),
                    source: Source::Controller,
                    import_number: (random.u8(..5) == 0).then_some(1),
                    seen_at: 1000 + 60 * (minute - random.i64(0..3)),
                    block: 0,
                    job_ids: (1..12).filter(|_| random.bool()).map(|id| id * 1000).collect(),
                };
                note(&mut expected, &whole);
                let import_number = whole.import_number;
                let content = match rosters.iter().next().filter(|_| random.u8(..4) > 0) {
                    Some(last) => {
                        Content::HeartbeatChange(last.change_to(&whole.job_ids, whole.seen_at))
                    }
                    None => Content::Event(whole.into_event()),
                };
                let entry = JournalEntry { received_at: 9000, import_number, content };
                rosters.follow(&entry, 0).iter().for_each(|it| note(&mut found, &it.roster));
            }
            rosters.iter().for_each(|roster| note(&mut found, roster));

            assert_eq!(found, expected, "seed {seed}");
        }
    }
}

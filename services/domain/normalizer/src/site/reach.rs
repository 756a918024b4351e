//! Which runs a change of site facts or corrections can affect.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_events::JobKey;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::Timeline;

use super::{SETTINGS_AFFECTING_RUNS, Site};

/// A set of runs and steps, which may be larger than needed and is never smaller.
#[derive(Debug, PartialEq, Eq)]
pub enum Reach {
    Jobs(BTreeSet<JobKey>),
    /// The runs that a controller reported, and that have one of these ids in this field.
    Ids(&'static str, Vec<u32>),
    /// The runs that now have one of these accounts, or one of these users.
    Names {
        accounts: BTreeSet<String>,
        users: BTreeSet<String>,
    },
    /// Those that started at or after `since`, or have no start, and meet each condition given.
    Runs {
        since: UnixSeconds,
        /// Only those whose record mentions a GRES or a TRES id.
        with_gres: bool,
        partition: Option<String>,
        nodes: Option<BTreeSet<String>>,
    },
}

fn runs(since: UnixSeconds, with_gres: bool, partition: Option<&String>) -> Reach {
    Reach::Runs { since, with_gres, partition: partition.cloned(), nodes: None }
}

fn differences<'a, K: Ord, T: PartialEq>(
    a: &'a BTreeMap<K, Timeline<T>>,
    b: &'a BTreeMap<K, Timeline<T>>,
) -> impl Iterator<Item = (&'a K, UnixSeconds)> {
    let keys: BTreeSet<&K> = a.keys().chain(b.keys()).collect();
    keys.into_iter().filter_map(|key| {
        let unknown = Timeline::default();
        Some((
            key,
            a.get(key).unwrap_or(&unknown).first_difference(b.get(key).unwrap_or(&unknown))?,
        ))
    })
}

impl Site {
    /// The runs that may be normalized differently under `self` than under `before`.
    pub fn reach_since(&self, before: &Self) -> Vec<Reach> {
        let mut reaches = vec![Reach::Jobs(self.rules.jobs_named_differently(&before.rules))];
        let settings = differences(&self.settings, &before.settings)
            .filter(|(key, _)| SETTINGS_AFFECTING_RUNS.contains(&key.as_str()));
        let tres_table =
            differences(&self.tres_names, &before.tres_names).map(|_| UnixSeconds::MIN);
        reaches.extend(
            settings
                .map(|(_, since)| since)
                .chain(tres_table)
                .min()
                .map(|since| runs(since, false, None)),
        );
        let ids = differences(&self.names_by_id, &before.names_by_id).map(|(key, _)| *key);
        reaches.extend(ids.into_group_map().into_iter().map(|(field, ids)| Reach::Ids(field, ids)));
        if self.renames != before.renames {
            reaches.push(Reach::Names {
                accounts: self.renames.accounts.changed_since(&before.renames.accounts),
                users: self.renames.users.changed_since(&before.renames.users),
            });
        }
        if self.names != before.names {
            reaches.push(runs(UnixSeconds::MIN, true, None));
        }
        let max_times = differences(&self.max_time_minutes, &before.max_time_minutes);
        let partitions = differences(&self.weights, &before.weights).chain(max_times);
        reaches.extend(partitions.map(|(partition, since)| runs(since, false, Some(partition))));
        let (now, then) = (&self.rules.rebills, &before.rules.rebills);
        let same = now.iter().zip(then).take_while(|(a, b)| a == b).count();
        let rebills = now[same..].iter().chain(&then[same..]);
        reaches.extend(
            rebills.map(|rebill| runs(rebill.valid_from, false, rebill.partition.as_ref())),
        );

        let mut by_date: BTreeMap<UnixSeconds, BTreeSet<String>> = BTreeMap::new();
        for (node, since) in self.inventory.differences(&before.inventory) {
            by_date.entry(since).or_default().insert(node.to_owned());
        }
        let on_nodes = |(since, nodes)| Reach::Runs {
            since,
            with_gres: false,
            partition: None,
            nodes: Some(nodes),
        };
        reaches.extend(by_date.into_iter().map(on_nodes));
        reaches
    }
}

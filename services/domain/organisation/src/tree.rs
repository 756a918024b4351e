//! The tree of accounts, over time.

use std::collections::BTreeMap;

use sledger_rollup::{Calendar, Period};
use sledger_slurm::time::UnixSeconds;

use crate::ROOT;

pub(crate) const ALL_TIME: Period = UnixSeconds::MIN..UnixSeconds::MAX;

/// Each account's parents, with the time from which each held.
#[derive(Default)]
pub struct Tree<'a>(BTreeMap<&'a str, Vec<(UnixSeconds, &'a str)>>);

impl<'a> Tree<'a> {
    /// Takes each account's parents in order of time. The first also holds before it was seen. An
    /// hour's usage belongs to the tree as it was when that hour began.
    pub fn new(
        parents: impl IntoIterator<Item = (&'a str, UnixSeconds, Option<&'a str>)>,
        calendar: &Calendar,
    ) -> Self {
        let mut tree = Self::default();
        for (account, seen_at, parent) in parents {
            let (history, parent) = (tree.0.entry(account).or_default(), parent.unwrap_or(ROOT));
            match history.last() {
                None => history.push((ALL_TIME.start, parent)),
                Some(&(_, former)) if former == parent => {}
                Some(_) => history.push((calendar.hour(seen_at - 1).end, parent)),
            }
        }
        tree
    }

    /// Those that it has as a child or as a parent. One may come several times.
    pub fn accounts(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied().chain(self.0.values().flatten().map(|&(_, parent)| parent))
    }

    /// An account's paths, from itself up to the root, in order of time. They cover all time. An
    /// account whose place is not known is right below the root.
    pub fn paths(&self, account: &'a str) -> Vec<(Period, Vec<&'a str>)> {
        let (mut whole, mut unfinished) = (Vec::new(), vec![(ALL_TIME, vec![account])]);
        while let Some((period, path)) = unfinished.pop() {
            let top = path[path.len() - 1];
            if top == ROOT {
                whole.push((period, path));
                continue;
            }
            let history = self.0.get(top).map_or(&[(ALL_TIME.start, ROOT)][..], Vec::as_slice);
            let ends = history.iter().skip(1).map(|&(from, _)| from).chain([ALL_TIME.end]);
            for (&(from, parent), until) in history.iter().zip(ends) {
                let shared = period.start.max(from)..period.end.min(until);
                // Listings from different times can make a circle.
                let parent = if path.contains(&parent) { ROOT } else { parent };
                unfinished.extend(
                    (!shared.is_empty()).then(|| (shared, [&path[..], &[parent]].concat())),
                );
            }
        }
        whole.sort_by_key(|(period, _)| period.start);
        whole
    }
}

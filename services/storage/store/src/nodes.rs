//! Selecting runs by the nodes that they had.

use std::collections::BTreeSet;

use foldhash::HashMap;
use sledger_slurm::hostlist;

/// Tells which host lists include any of some nodes, expanding each list once.
pub struct NodeFilter<'a> {
    nodes: Option<&'a BTreeSet<String>>,
    seen: HashMap<String, bool>,
}

impl<'a> NodeFilter<'a> {
    /// With `None`, everything passes.
    pub fn new(nodes: Option<&'a BTreeSet<String>>) -> Self {
        Self { nodes, seen: HashMap::default() }
    }

    pub fn passes(&mut self, list: Option<&str>) -> bool {
        let (Some(nodes), Some(list)) = (self.nodes, list) else { return self.nodes.is_none() };
        self.seen.get(list).copied().unwrap_or_else(|| {
            let passes = hostlist::expand(list)
                .is_ok_and(|hosts| hosts.iter().any(|host| nodes.contains(host)));
            self.seen.insert(list.to_owned(), passes);
            passes
        })
    }
}

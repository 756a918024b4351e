//! Nodes that had more of a GRES allocated than they have: a second stage, across jobs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_slurm::hostlist;
use sledger_slurm::time::{UnixSeconds, format_utc};

use crate::site::Site;
use crate::{CauseCode, Finding, Kind, Run};

/// How much of a GRES a run provably held on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holding {
    pub node: String,
    pub tres: String,
    pub job: String,
    pub from: UnixSeconds,
    pub until: UnixSeconds,
    pub count: u64,
    /// What the node had when the run started.
    pub capacity: u64,
}

/// Only a dated inventory and certain times can prove an overallocation, so the rest is left out.
pub(crate) fn holdings(run: &Run<'_>, site: &Site) -> Vec<Holding> {
    let mut holdings = Vec::new();
    let is_device =
        |name: &str| name.starts_with("gres/") && !["gres/gpumem", "gres/gpuutil"].contains(&name);
    let mut held = run
        .allocation
        .entries()
        .iter()
        .filter(|entry| entry.count > 0 && is_device(&entry.name))
        .peekable();
    let (Some(from), Some(until), Some(node_list)) =
        (run.timing.started_at, run.timing.held_until, &run.record.execution.node_list)
    else {
        return holdings;
    };
    let is_certain = !run.is_runaway && run.record.execution.doubts.is_empty();
    if held.peek().is_none() || from == until || !is_certain || !site.inventory.is_known() {
        return holdings;
    }
    let names = hostlist::expand(node_list).unwrap_or_default();
    let nodes: Vec<_> = names.iter().map(|name| site.inventory.node(name, Some(from))).collect();
    for entry in held {
        let capacities: Vec<Option<u64>> = nodes
            .iter()
            .map(|node| node.as_ref()?.capacity(&entry.name["gres/".len()..]))
            .collect();
        let in_all =
            capacities.iter().try_fold(0_u64, |sum, capacity| sum.checked_add((*capacity)?));
        for (node, capacity) in names.iter().zip(capacities) {
            let Some(capacity) = capacity else { continue };
            let at_least = in_all.map_or(0, |in_all| entry.count.saturating_sub(in_all - capacity));
            let count = run.node_detail.count(node, &entry.name).unwrap_or(at_least);
            if count > 0 {
                let (node, tres, job) =
                    (node.clone(), entry.name.to_string(), run.record.job.label());
                holdings.push(Holding { node, tres, job, from, until, count, capacity });
            }
        }
    }
    holdings
}

/// An unbroken period in which a node had too much allocated.
#[derive(Debug, PartialEq, Eq)]
pub struct Overallocation {
    pub tres: String,
    pub until: UnixSeconds,
    /// Its `at` is the start of the period, and its `node` the node.
    pub finding: Finding,
}

struct Episode<'a> {
    from: UnixSeconds,
    peak: u128,
    capacity: u64,
    excess_seconds: u128,
    jobs: BTreeSet<(usize, &'a str)>,
}

/// Sweeps once through the holdings of one GRES on one node.
pub fn overallocations(holdings: &[Holding]) -> Vec<Overallocation> {
    let edges = holdings
        .iter()
        .enumerate()
        .flat_map(|(index, holding)| [(holding.from, index), (holding.until, index)]);
    let edges: Vec<(UnixSeconds, usize)> = edges.sorted_unstable().collect();
    let (mut found, mut episode, mut since) = (Vec::new(), None::<Episode<'_>>, 0);
    let (mut active, mut allocated) = (BTreeMap::new(), 0_u128);
    let mut excess = 0;
    for moment in edges.chunk_by(|a, b| a.0 == b.0) {
        let now = moment[0].0;
        if let Some(episode) = &mut episode {
            episode.excess_seconds += excess * u128::from(now.abs_diff(since));
        }
        for &(_, index) in moment {
            let holding = &holdings[index];
            if active.remove(&(holding.capacity, index)).is_some() {
                allocated -= u128::from(holding.count);
            } else {
                active.insert((holding.capacity, index), holding);
                allocated += u128::from(holding.count);
            }
        }
        // Around a change of hardware the runs disagree, and the node gets the benefit of the doubt.
        let capacity = active.last_key_value().map_or(0, |((capacity, _), _)| *capacity);
        (excess, since) = (allocated.saturating_sub(capacity.into()), now);
        if excess == 0 {
            found.extend(episode.take().map(|episode| episode.close(&holdings[0], now)));
            continue;
        }
        let episode = episode.get_or_insert_with(|| {
            let jobs = active.values().map(|holding| label(holding)).collect();
            Episode { from: now, peak: 0, capacity, excess_seconds: 0, jobs }
        });
        let started =
            moment.iter().map(|&(_, index)| &holdings[index]).filter(|holding| holding.from == now);
        episode.jobs.extend(started.map(label));
        if allocated > episode.peak {
            (episode.peak, episode.capacity) = (allocated, capacity);
        }
    }
    found
}

/// A job's id, made to sort as a number.
fn label(holding: &Holding) -> (usize, &str) {
    (holding.job.len(), &holding.job)
}

impl Episode<'_> {
    fn close(self, Holding { node, tres, .. }: &Holding, until: UnixSeconds) -> Overallocation {
        const JOBS_NAMED: usize = 20;
        let Self { from, peak, capacity, excess_seconds, jobs } = self;
        let mut named = jobs.iter().take(JOBS_NAMED).map(|(_, job)| job).join(", ");
        if jobs.len() > JOBS_NAMED {
            named += &format!(" and {} more", jobs.len() - JOBS_NAMED);
        }
        let message = format!(
            "From {} to {}, {node} had more {tres} allocated than it has, with a peak of {peak} of {capacity}: jobs {named}. {excess_seconds} {tres}-seconds of their usage could not have existed.",
            format_utc(from),
            format_utc(until),
        );
        let effect =
            format!("Usage stays as allocated, including those {excess_seconds} {tres}-seconds.");
        let finding = Finding::new(
            Kind::NodeOverallocated,
            CauseCode::Overallocated.of(&[&tres, &node]),
            message,
            effect,
        );
        Overallocation {
            tres: tres.clone(),
            until,
            finding: Finding { at: Some(from), ..finding.on_nodes(node) },
        }
    }
}

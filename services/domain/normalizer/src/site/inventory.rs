//! What each node had, and when.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sledger_events::{DeviceFact, SetNodeGres, Source};
use sledger_slurm::gres::{self, Gres};
use sledger_slurm::hostlist;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::timeline::Timeline;
use sledger_slurm::units::{self, Unit};

use super::names::Names;

const GPU: &str = "gpu";

/// How far a statement about a node can be relied on for some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reliability {
    /// The statement is for another date, incomplete or disputed. It may fill a gap, but never
    /// overrules a job's record.
    Assumed,
    Dated,
    Corrected,
}

impl Reliability {
    /// The reliability of a conclusion that depends on two statements.
    pub fn and(self, other: Self) -> Self {
        [Self::Assumed, Self::Corrected]
            .into_iter()
            .find(|&rare| self == rare || other == rare)
            .unwrap_or(Self::Dated)
    }
}

/// What one source said about some nodes.
pub struct NodeStatement {
    pub valid_from: UnixSeconds,
    pub source: Source,
    pub nodes: String,
    pub gres: Vec<Gres>,
}

#[derive(Clone, Debug, PartialEq)]
struct Equipment {
    gres: Vec<Gres>,
    /// The GPU models are taken from a statement of another date.
    borrows_models: bool,
    /// Only gres.conf describes the node, and that file may list devices which Slurm does not use.
    is_partial: bool,
    /// Two sources of the same kind describe the node differently for this date.
    is_disputed: bool,
}

#[derive(Debug, Default, PartialEq)]
struct History {
    stated: Timeline<Equipment>,
    /// Corrections, oldest first, each with the start and the exclusive end of its period.
    corrected: Vec<(UnixSeconds, Option<UnixSeconds>, Equipment)>,
}

#[derive(Debug, Default)]
pub struct Inventory {
    nodes: BTreeMap<String, History>,
    has_no_consume: bool,
}

/// A node at some moment.
pub struct Node<'a> {
    equipment: &'a Equipment,
    reliability: Reliability,
}

impl Inventory {
    pub fn new(
        statements: &[NodeStatement],
        devices: &[(UnixSeconds, &DeviceFact)],
        corrections: &[&SetNodeGres],
        names: &Names,
    ) -> Self {
        type NodeSources<'a> = (Vec<&'a NodeStatement>, BTreeMap<UnixSeconds, Vec<Gres>>);
        let hosts = |list: &str| hostlist::expand(list).unwrap_or_default();
        let mut said: BTreeMap<String, NodeSources<'_>> = BTreeMap::new();
        for statement in statements {
            hosts(&statement.nodes)
                .into_iter()
                .for_each(|node| said.entry(node).or_default().0.push(statement));
        }
        // A line with no NodeName is for whichever node has that copy of the file, which is unknown.
        for (valid_from, device) in devices {
            for node in hosts(device.nodes.as_deref().unwrap_or_default()) {
                said.entry(node)
                    .or_default()
                    .1
                    .entry(*valid_from)
                    .or_default()
                    .push(device_gres(device));
            }
        }
        let mut nodes: BTreeMap<String, History> = (said.into_iter())
            .map(|(node, (statements, devices))| {
                (
                    node,
                    History {
                        stated: timeline(&statements, &devices, names),
                        corrected: Vec::new(),
                    },
                )
            })
            .collect();
        for correction in corrections {
            let gres = canonical_gres(&gres::parse(&correction.gres).unwrap_or_default(), names);
            let equipment =
                Equipment { gres, borrows_models: false, is_partial: false, is_disputed: false };
            for node in hosts(&correction.nodes) {
                let period = (correction.valid_from, correction.valid_until, equipment.clone());
                nodes.entry(node).or_default().corrected.push(period);
            }
        }
        let has_no_consume = nodes.values().flat_map(History::all_gres).any(|gres| gres.no_consume);
        Self { nodes, has_no_consume }
    }

    pub fn is_known(&self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn has_node(&self, name: &str) -> bool {
        self.nodes.contains_key(name)
    }

    pub fn all_gres(&self) -> impl Iterator<Item = &Gres> {
        self.nodes.values().flat_map(History::all_gres)
    }

    pub fn has_no_consume(&self) -> bool {
        self.has_no_consume
    }

    pub fn node(&self, name: &str, at: Option<UnixSeconds>) -> Option<Node<'_>> {
        let history = self.nodes.get(name)?;
        let covers = |from, until: Option<UnixSeconds>| {
            at.is_some_and(|at| from <= at && until.is_none_or(|until| at < until))
        };
        if let Some((.., equipment)) =
            history.corrected.iter().rfind(|(from, until, _)| covers(*from, *until))
        {
            return Some(Node { equipment, reliability: Reliability::Corrected });
        }
        let known = history.stated.at(at)?;
        let reliability = if known.is_dated && !known.value.is_partial && !known.value.is_disputed {
            Reliability::Dated
        } else {
            Reliability::Assumed
        };
        Some(Node { equipment: known.value, reliability })
    }

    /// Each node with two descriptions for one date, and that date.
    pub fn disputes(&self) -> impl Iterator<Item = (UnixSeconds, &str)> {
        self.nodes.iter().flat_map(|(node, history)| {
            let disputed = history.stated.changes().filter(|(_, equipment)| equipment.is_disputed);
            disputed.map(move |(from, _)| (from, node.as_str()))
        })
    }

    /// Each node that `other` describes differently, and from when.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, UnixSeconds)> {
        let names: BTreeSet<&String> = self.nodes.keys().chain(other.nodes.keys()).collect();
        names.into_iter().filter_map(move |name| {
            let unknown = History::default();
            let [a, b] =
                [self, other].map(|inventory| inventory.nodes.get(name).unwrap_or(&unknown));
            let same = a.corrected.iter().zip(&b.corrected).take_while(|(a, b)| a == b).count();
            let corrected =
                a.corrected[same..].iter().chain(&b.corrected[same..]).map(|period| period.0);
            let since = corrected.chain(a.stated.first_difference(&b.stated)).min()?;
            Some((name.as_str(), since))
        })
    }
}

impl History {
    fn all_gres(&self) -> impl Iterator<Item = &Gres> {
        let corrected = self.corrected.iter().map(|(.., equipment)| equipment);
        self.stated.values().chain(corrected).flat_map(|equipment| &equipment.gres)
    }
}

impl<'a> Node<'a> {
    fn matching(&self, gres: &str) -> impl Iterator<Item = &'a Gres> {
        let (name, model) = gres::split_model(gres);
        let all = self.equipment.gres.iter();
        all.filter(move |gres| {
            gres.name == name && (model.is_none() || gres.model.as_deref() == model)
        })
    }

    pub fn gpus(&self) -> impl Iterator<Item = &'a Gres> {
        self.matching(GPU)
    }

    /// `None` if any of its GPUs has no stated model.
    pub fn gpu_models(&self) -> Option<(impl Iterator<Item = (&'a str, u64)>, Reliability)> {
        let reliability =
            if self.equipment.borrows_models { Reliability::Assumed } else { self.reliability };
        let models = self.gpus().filter_map(|gpu| Some((gpu.model.as_deref()?, gpu.count)));
        self.gpus().all(|gpu| gpu.model.is_some()).then_some((models, reliability))
    }

    /// `None` unless the node has `gres` as no_consume. Otherwise, whether that is known for the
    /// time asked about, and not just assumed.
    pub fn no_consume(&self, gres: &str) -> Option<bool> {
        self.matching(gres)
            .any(|gres| gres.no_consume)
            .then_some(self.reliability != Reliability::Assumed)
    }

    /// How many of `name` or `name:model` could be allocated, where that is known and is a limit
    /// of its own. The only model on a node has no limit but the total.
    pub fn capacity(&self, gres: &str) -> Option<u64> {
        let is_limit = match gres.split_once(':') {
            Some((name, _)) => {
                self.matching(name).count() > 1
                    && self.matching(name).all(|gres| gres.model.is_some())
                    && !self.equipment.borrows_models
            }
            None => !gres.starts_with(|c: char| c.is_ascii_digit()),
        };
        (is_limit && self.reliability != Reliability::Assumed && self.no_consume(gres).is_none())
            .then(|| total(self.matching(gres)))
    }
}

fn total<'a>(list: impl Iterator<Item = &'a Gres>) -> u64 {
    list.fold(0, |sum, gres| sum.saturating_add(gres.count))
}

fn device_gres(device: &DeviceFact) -> Gres {
    let count = device.count.as_ref().and_then(|count| units::parse(count, Unit::One));
    let files = device.file.as_ref().and_then(|files| hostlist::expand(files).ok());
    let count = count.or(files.map(|files| files.len() as u64)).unwrap_or(1);
    Gres { name: device.name.clone(), model: device.model.clone(), count, no_consume: false }
}

/// The list with aliases and hashes resolved, sorted, and with one entry for each name and model.
fn canonical_gres(list: &[Gres], names: &Names) -> Vec<Gres> {
    let renamed = list.iter().filter(|gres| gres.count > 0).map(|gres| {
        let (resolved, _) = names.resolve(&gres.name, gres.model.as_deref());
        let (name, model) = gres::split_model(&resolved);
        Gres { name: name.to_owned(), model: model.map(str::to_owned), ..*gres }
    });
    let mut list = renamed.sorted().collect_vec();
    list.dedup_by(|later, kept| {
        let is_same = (&later.name, &later.model) == (&kept.name, &kept.model);
        kept.count = kept.count.saturating_add(if is_same { later.count } else { 0 });
        is_same
    });
    list
}

/// `list` with its untyped GPUs given the models in `detail`, if both have the same number of GPUs.
fn with_models(list: &[Gres], detail: &[Gres]) -> Option<Vec<Gres>> {
    let gpus = |list: &[Gres]| list.iter().filter(|gres| gres.name == GPU).cloned().collect_vec();
    let (own, typed) = (gpus(list), gpus(detail));
    let fits = matches!(&own[..], [Gres { model: None, count, .. }] if *count == total(typed.iter()))
        && typed.iter().all(|gpu| gpu.model.is_some());
    fits.then(|| {
        list.iter().filter(|gres| gres.name != GPU).cloned().chain(typed).sorted().collect()
    })
}

fn timeline(
    statements: &[&NodeStatement],
    devices: &BTreeMap<UnixSeconds, Vec<Gres>>,
    names: &Names,
) -> Timeline<Equipment> {
    let mut stated: BTreeMap<UnixSeconds, Vec<(Source, Vec<Gres>)>> = BTreeMap::new();
    for statement in statements {
        stated
            .entry(statement.valid_from)
            .or_default()
            .push((statement.source, canonical_gres(&statement.gres, names)));
    }
    let moments: BTreeSet<UnixSeconds> = stated.keys().chain(devices.keys()).copied().collect();
    let mut states: Vec<(UnixSeconds, Equipment)> = Vec::new();
    for moment in moments {
        let devices = devices
            .range(..=moment)
            .next_back()
            .map(|(_, devices)| canonical_gres(devices, names))
            .unwrap_or_default();
        let said = stated.range(..=moment).next_back().map_or(&[][..], |(_, said)| said);
        // The most trusted source wins, and any other of the same date may add the models.
        let best = said.iter().min_by_key(|(source, gres)| (*source, gres.is_empty(), gres));
        let gres = best.map_or(&devices, |(_, gres)| gres);
        let mut details = said.iter().sorted().map(|(_, gres)| gres).chain([&devices]);
        let gres =
            details.find_map(|detail| with_models(gres, detail)).unwrap_or_else(|| gres.clone());
        let is_disputed = best.is_some_and(|(trusted, _)| {
            let mut rivals =
                said.iter().filter(|(source, other)| source == trusted && !other.is_empty());
            rivals.any(|(_, other)| {
                *other != gres && with_models(other, &gres).as_ref() != Some(&gres)
            })
        });
        let is_partial = best.is_none();
        states.push((moment, Equipment { gres, borrows_models: false, is_partial, is_disputed }));
    }
    // Models are copied between neighbouring dates in both directions, so that files imported
    // minutes apart give the same result in either order.
    let forward = (1..states.len()).map(|at| (at, at - 1));
    for (at, from) in forward.clone().chain(forward.rev().map(|(at, from)| (from, at))) {
        if let Some(gres) = with_models(&states[at].1.gres, &states[from].1.gres) {
            states[at].1 = Equipment { gres, borrows_models: true, ..states[at].1 };
        }
    }
    Timeline::new(states)
}

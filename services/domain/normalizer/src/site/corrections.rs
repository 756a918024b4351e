//! Operators' corrections, and the rules that those in force make for one cluster.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use sledger_events::{Action, Body, Correction, Event, JobKey, JobRef, Rename, Renamed, RunRef};
use sledger_slurm::billing::Weights;
use sledger_slurm::time::UnixSeconds;

use super::NameMap;
use crate::runs::names_differ;

#[derive(Clone, Debug)]
pub struct Issued {
    pub id: String,
    pub cluster: String,
    pub issued_at: UnixSeconds,
    pub correction: Correction,
    pub is_undone: bool,
}

/// Compares only the ids: an id is a hash of the content, and a refund can be long.
impl PartialEq for Issued {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Issued {
    /// Only a rule that can be for all clusters applies on one that it does not name.
    pub fn applies_on(&self, cluster: &str) -> bool {
        use Action::{Rename, SetAttributes, SetRate};
        match self.cluster.as_str() {
            "" => matches!(self.correction.action, Rename(_) | SetAttributes(_) | SetRate(_)),
            own => own == cluster,
        }
    }
}

/// Every correction in a ledger.
#[derive(Debug, Default)]
pub struct Corrections {
    /// Oldest first, each with its cluster's present name.
    all: Vec<Issued>,
    cluster_names: NameMap,
}

impl Corrections {
    pub fn new<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut former_ids = Vec::new();
        let events = events.into_iter().inspect(|event| former_ids.extend(former_id(event)));
        let issued = events.filter_map(|event| match &event.body {
            Body::Correction(correction) => Some(Issued {
                id: event.short_id(),
                cluster: event.cluster.to_string(),
                issued_at: event.as_of.unwrap_or(0),
                correction: (**correction).clone(),
                is_undone: false,
            }),
            _ => None,
        });
        let mut all: Vec<Issued> = issued.collect();
        // The sequence comes first, because a clock can be set back.
        all.sort_by_key(|issued| (issued.correction.sequence, issued.issued_at, issued.id.clone()));
        all.dedup();
        let undone = all.iter().filter_map(|issued| match &issued.correction.action {
            Action::Undo(undo) => Some(undo.correction.clone()),
            _ => None,
        });
        let mut undone: HashSet<String> = undone.collect();
        former_ids.retain(|(former, _)| undone.contains(former));
        undone.extend(former_ids.into_iter().map(|(_, id)| id));
        all.iter_mut().for_each(|issued| issued.is_undone = undone.contains(&issued.id));
        let mut cluster_names = NameMap::default();
        for issued in all.iter().filter(|issued| !issued.is_undone) {
            if let Action::Rename(Rename { of: Renamed::Cluster, former, name }) =
                &issued.correction.action
            {
                cluster_names.add(former, name);
            }
        }
        all.iter_mut().for_each(|issued| issued.cluster = cluster_names.of(&issued.cluster).into());
        Self { all, cluster_names }
    }

    pub fn cluster_names(&self) -> &NameMap {
        &self.cluster_names
    }

    pub fn all(&self) -> &[Issued] {
        &self.all
    }

    /// One more than the highest sequence number. Corrections imported from another ledger can put
    /// that above their count.
    pub fn next_sequence(&self) -> u32 {
        self.all.last().map_or(0, |issued| issued.correction.sequence.saturating_add(1))
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Issued> {
        self.all.iter().filter(|issued| !issued.is_undone)
    }

    pub fn retracted_imports(&self) -> BTreeSet<u32> {
        let retracted = self.in_force().filter_map(|issued| match &issued.correction.action {
            Action::Retract(retract) => Some(retract.import_number),
            _ => None,
        });
        retracted.collect()
    }
}

/// With journal schema 1, importing a price for all clusters wrongly gave it one cluster's name,
/// which changed its id. An undo of that price still refers to the original id. Returns the
/// original id and the present one.
fn former_id(event: &Event) -> Option<(String, String)> {
    let Body::Correction(correction) = &event.body else { return None };
    let may_be_renamed = matches!(correction.action, Action::SetRate(_))
        && correction.recorded_at.is_none()
        && !event.cluster.is_empty();
    may_be_renamed.then(|| {
        (Event { cluster: Default::default(), ..event.clone() }.short_id(), event.short_id())
    })
}

/// Where a run lies among its job's runs, so that a correction can be matched to it.
pub struct RunPosition {
    pub is_only_run: bool,
    /// The runs of a resized job may share a submit time. A correction then means this run if its
    /// start is in this range.
    pub starts: Range<UnixSeconds>,
}

#[derive(Debug, PartialEq)]
pub struct Rebill {
    pub partition: Option<String>,
    /// `None` for the partition's own.
    pub weights: Option<Weights>,
    pub valid_from: UnixSeconds,
    valid_until: Option<UnixSeconds>,
}

/// The corrections of one cluster that act on runs.
#[derive(Debug, Default)]
pub struct Rules {
    issued: Vec<Issued>,
    /// For each job, the corrections that name it: an index into `issued`, and an index into that
    /// correction's runs.
    by_job: BTreeMap<JobKey, Vec<(usize, usize)>>,
    pub rebills: Vec<Rebill>,
}

fn named_runs(issued: &Issued) -> &[RunRef] {
    match &issued.correction.action {
        Action::SetJob(set) => std::slice::from_ref(&set.run),
        Action::Refund(refund) => &refund.runs,
        Action::Move(moved) => &moved.runs,
        _ => &[],
    }
}

impl Rules {
    /// Corrections come oldest first.
    pub fn add(&mut self, issued: &Issued) {
        if let Action::Rebill(rebill) = &issued.correction.action {
            self.rebills.push(Rebill {
                partition: rebill.partition.clone(),
                weights: rebill
                    .tres_billing_weights
                    .as_ref()
                    .and_then(|weights| weights.parse().ok()),
                valid_from: rebill.valid_from,
                valid_until: rebill.valid_until,
            });
        }
        for (index, run) in named_runs(issued).iter().enumerate() {
            run.job.keys().for_each(|key| {
                self.by_job.entry(key).or_default().push((self.issued.len(), index))
            });
        }
        self.issued.extend((!named_runs(issued).is_empty()).then(|| issued.clone()));
    }

    fn runs_named(&self, job: &JobRef) -> impl Iterator<Item = (usize, &RunRef)> {
        let places = job.keys().filter_map(|key| self.by_job.get(&key)).flatten();
        places.map(|&(issued, run)| (issued, &named_runs(&self.issued[issued])[run]))
    }

    /// The corrections that name any run with this job's id.
    pub fn corrections_of_id(&self, job: &JobRef) -> impl Iterator<Item = &Issued> {
        self.runs_named(job).map(|(issued, _)| &self.issued[issued])
    }

    /// The corrections that name one run, oldest first.
    pub fn naming(
        &self,
        job: &JobRef,
        started_at: Option<UnixSeconds>,
        place: &RunPosition,
    ) -> Vec<&Issued> {
        let is_this_run = |named: &RunRef| match (
            named.job.submitted_at.zip(job.submitted_at),
            named.started_at.zip(started_at),
        ) {
            _ if names_differ(&named.job, job) => false,
            (Some((a, b)), _) => {
                a == b && named.started_at.is_none_or(|at| place.starts.contains(&at))
            }
            (None, Some((a, b))) => a == b,
            (None, None) => place.is_only_run,
        };
        let found: BTreeSet<usize> = self
            .runs_named(job)
            .filter(|(_, run)| is_this_run(run))
            .map(|(issued, _)| issued)
            .collect();
        found.into_iter().map(|issued| &self.issued[issued]).collect()
    }

    /// The latest rebill that covers a run.
    pub fn rebill(&self, partition: Option<&str>, started_at: UnixSeconds) -> Option<&Rebill> {
        self.rebills.iter().rfind(|rebill| {
            rebill.partition.as_deref().is_none_or(|only| partition == Some(only))
                && (rebill.valid_from..rebill.valid_until.unwrap_or(UnixSeconds::MAX))
                    .contains(&started_at)
        })
    }

    /// The jobs that are named by a correction which only one of the two has.
    pub fn jobs_named_differently(&self, other: &Self) -> BTreeSet<JobKey> {
        let only_in = |a: &Self, b: &Self| -> Vec<JobKey> {
            let theirs: HashSet<&str> = b.issued.iter().map(|issued| issued.id.as_str()).collect();
            let own = a.issued.iter().filter(|issued| !theirs.contains(issued.id.as_str()));
            own.flat_map(named_runs).flat_map(|run| run.job.keys()).collect()
        };
        only_in(self, other).into_iter().chain(only_in(other, self)).collect()
    }
}

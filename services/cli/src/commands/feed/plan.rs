//! What a feed changes, and what it remembers so that it can be undone.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sledger_server::Factor;

use super::queue::Pending;

/// By `Pending::family`, since a task that splits from its array takes its SiteFactor along.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory(BTreeMap<u32, Mark>);

#[derive(Serialize, Deserialize)]
struct Mark {
    /// Tells the job from a later one with its id.
    user: String,
    /// The SiteFactor that an undo brings back.
    before: i64,
    /// Each value of ours that the job may have now. It is saved before any is applied.
    ours: Vec<i64>,
}

pub struct Change<'a> {
    pub job: &'a Pending,
    pub factor: Option<f64>,
    pub site_factor: i64,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    pub already_right: u64,
    /// Those whose SiteFactor someone else has set.
    pub foreign: Vec<&'a Pending>,
    /// Those whose association the ledger lacks.
    pub unknown: Vec<&'a Pending>,
}

impl Memory {
    pub fn load(path: &Path) -> Result<Self> {
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            bytes => Ok(serde_json::from_slice(&bytes?)?),
        }
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        sledger_collector::save_json(self, path).context("saving what an undo needs")
    }

    fn mark(&self, job: &Pending) -> Option<&Mark> {
        self.0.get(&job.family).filter(|mark| mark.user == job.user)
    }

    fn own_mark(&self, job: &Pending) -> Option<&Mark> {
        self.mark(job).filter(|mark| job.site_factor.is_none_or(|now| mark.ours.contains(&now)))
    }

    pub fn feed<'a>(
        &self,
        jobs: &'a [Pending],
        factors: &[Factor],
        weight: u32,
        overwrite: bool,
    ) -> Plan<'a> {
        let key = |account: &str, user: &str, partition: Option<&str>| {
            [Some(account), Some(user), partition]
                .map(|name| name.unwrap_or_default().to_lowercase())
        };
        let factors = factors
            .iter()
            .map(|it| (key(&it.account, &it.user, it.partition.as_deref()), it.factor));
        let (factors, mut plan): (HashMap<_, _>, _) = (factors.collect(), Plan::default());
        for (job, now) in jobs.iter().filter_map(|job| Some((job, job.site_factor?))) {
            let find = |partition| factors.get(&key(&job.account, &job.user, partition));
            let Some(&factor) = find(Some(&job.partition)).or_else(|| find(None)) else {
                plan.unknown.push(job);
                continue;
            };
            let site_factor = (factor.clamp(0.0, 1.0) * f64::from(weight)).round() as i64;
            if site_factor == now {
                plan.already_right += 1;
            } else if now == 0 || overwrite || self.own_mark(job).is_some() {
                plan.changes.push(Change { job, factor: Some(factor), site_factor });
            } else {
                plan.foreign.push(job);
            }
        }
        plan
    }

    pub fn undo<'a>(&self, jobs: &'a [Pending]) -> Plan<'a> {
        let mut plan = Plan::default();
        for (job, mark) in jobs.iter().filter_map(|job| Some((job, self.mark(job)?))) {
            if job.site_factor == Some(mark.before) {
                plan.already_right += 1;
            } else if self.own_mark(job).is_some() {
                plan.changes.push(Change { job, factor: None, site_factor: mark.before });
            } else {
                plan.foreign.push(job);
            }
        }
        plan
    }

    /// What to remember before `changes` are applied. `in_queue` has the families of all jobs that
    /// have not ended, since a running one may be requeued.
    pub fn prepare(&mut self, jobs: &[Pending], in_queue: &[u32], changes: &[Change<'_>]) {
        self.0.retain(|family, _| in_queue.binary_search(family).is_ok());
        let mut seen: HashMap<u32, Vec<Option<i64>>> = HashMap::new();
        jobs.iter().for_each(|job| seen.entry(job.family).or_default().push(job.site_factor));
        for (family, mark) in &mut self.0 {
            // The values that no job has any more are dropped, but for the latest few.
            let old = mark.ours.len().saturating_sub(8);
            let is_held =
                |value: &i64| seen.get(family).is_some_and(|it| it.contains(&Some(*value)));
            mark.ours.extract_if(..old, |value| !is_held(value)).for_each(drop);
        }
        for Change { job, site_factor, .. } in changes {
            if self.own_mark(job).is_none() {
                let (user, before) = (job.user.clone(), job.site_factor.unwrap_or(0));
                let ours = self.mark(job).map(|mark| mark.ours.clone()).unwrap_or_default();
                self.0.insert(job.family, Mark { user, before, ours });
            }
            let ours = self.0.get_mut(&job.family).map(|mark| &mut mark.ours);
            ours.filter(|ours| !ours.contains(site_factor))
                .into_iter()
                .for_each(|ours| ours.push(*site_factor));
        }
    }
}

//! What a feed changes, and what it remembers so that it can be undone.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::{fs, io};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sledger_api::requests::Factor;

use super::queue::Job;

/// By `Job::id`. A task that splits from its array takes its SiteFactor along, and so goes by the
/// array's mark until it has its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory(BTreeMap<u32, Mark>);

#[derive(Clone, Serialize, Deserialize)]
struct Mark {
    /// Tells the job from a later one with its id.
    user: String,
    /// The SiteFactor that an undo brings back.
    before: i64,
    /// Each value of ours that the job may have now. It is saved before any is applied.
    ours: Vec<i64>,
}

pub struct Change<'a> {
    pub job: &'a Job,
    pub factor: Option<f64>,
    pub site_factor: i64,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    pub already_right: u64,
    /// Those whose SiteFactor someone else has set.
    pub foreign: Vec<&'a Job>,
    /// Those whose association the ledger lacks.
    pub unknown: Vec<&'a Job>,
    /// Those that an undo must come back to, since their SiteFactor cannot be seen now.
    pub out_of_reach: Vec<&'a Job>,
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

    fn mark(&self, job: &Job) -> Option<&Mark> {
        self.0.get(&job.id).or_else(|| self.0.get(&job.family)).filter(|mark| mark.user == job.user)
    }

    fn own_mark(&self, job: &Job) -> Option<&Mark> {
        self.mark(job).filter(|mark| job.site_factor.is_some_and(|now| mark.ours.contains(&now)))
    }

    pub fn feed<'a>(
        &self,
        jobs: &'a [Job],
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

    pub fn undo<'a>(&self, jobs: &'a [Job]) -> Plan<'a> {
        let mut plan = Plan::default();
        for (job, mark) in jobs.iter().filter_map(|job| Some((job, self.mark(job)?))) {
            if job.site_factor.is_none() {
                plan.out_of_reach.push(job);
            } else if job.site_factor == Some(mark.before) {
                plan.already_right += 1;
            } else if self.own_mark(job).is_some() {
                plan.changes.push(Change { job, factor: None, site_factor: mark.before });
            } else {
                plan.foreign.push(job);
            }
        }
        plan
    }

    /// Keeps only the marks of `jobs`, each under its own id.
    pub fn keep<'a>(&mut self, jobs: impl IntoIterator<Item = &'a Job>) {
        self.0 =
            jobs.into_iter().filter_map(|job| Some((job.id, self.mark(job)?.clone()))).collect();
    }

    /// What to remember before `changes` are applied. A running job is among `jobs`, since it may be
    /// requeued.
    pub fn prepare(&mut self, jobs: &[Job], changes: &[Change<'_>]) {
        self.keep(jobs);
        for Change { job, site_factor, .. } in changes {
            let now = job.site_factor.unwrap_or(0);
            let (before, ours) = match self.own_mark(job) {
                Some(mark) => (mark.before, vec![now, *site_factor]),
                None => (now, vec![*site_factor]),
            };
            self.0.insert(job.id, Mark { user: job.user.clone(), before, ours });
        }
    }
}

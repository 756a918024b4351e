//! The controller's pending jobs, and their SiteFactor.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use sledger_collector::Slurm;

pub struct Pending {
    pub id: u32,
    /// The id of its array, or else its own.
    pub family: u32,
    pub account: String,
    pub user: String,
    /// The first of its partitions, which decides its association.
    pub partition: String,
    /// `None` while it is held or not eligible, when sprio does not list it.
    pub site_factor: Option<i64>,
}

pub struct Queue {
    pub pending: Vec<Pending>,
    /// Of every job that has not ended, in order.
    pub families: Vec<u32>,
}

impl Queue {
    pub fn read(slurm: &Slurm) -> Result<Self> {
        let listing = slurm.text("squeue", &["--all", "-h", "-o", "%A|%F|%t|%u|%P|%a"])?;
        let priorities = slurm.text("sprio", &["-h", "-o", "%i %S"])?;
        let read = |line: &str| {
            let (id, value) = line.split_whitespace().collect_tuple()?;
            Some((id.parse::<u32>().ok()?, value.parse().ok()?))
        };
        let site_factors: HashMap<u32, i64> =
            each_line(&priorities, "sprio", read)?.into_iter().collect();
        let read = |line: &str| {
            let (id, family, state, user, partitions, account) =
                line.trim().splitn(6, '|').collect_tuple()?;
            let id = id.parse().ok()?;
            let job = Pending {
                id,
                family: family.parse().ok()?,
                account: account.into(),
                user: user.into(),
                partition: partitions.split(',').next()?.into(),
                site_factor: site_factors.get(&id).copied(),
            };
            Some((job, state == "PD"))
        };
        let jobs = each_line(&listing, "squeue", read)?;
        let families = jobs.iter().map(|(job, _)| job.family).sorted().dedup().collect();
        let pending = jobs.into_iter().filter_map(|(job, is_pending)| is_pending.then_some(job));
        Ok(Self { pending: pending.sorted_by_key(|job| job.id).collect(), families })
    }
}

fn each_line<T>(text: &str, command: &str, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.map(|line| read(line).with_context(|| format!("{command} printed {line:?}"))).collect()
}

/// One call of scontrol takes many jobs, and goes on past one that has started meanwhile.
pub fn set_site_factor(slurm: &Slurm, ids: &[u32], value: i64) -> Result<()> {
    let arguments = [format!("JobId={}", ids.iter().join(",")), format!("SiteFactor={value}")];
    slurm.run("scontrol", &["update", &arguments[0], &arguments[1]]).map(drop)
}

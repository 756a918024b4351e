//! Making up a year of jobs, and queueing them on clusters that are nearly large enough.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use itertools::Itertools;
use sledger_rollup::Period;
use sledger_slurm::time::UnixSeconds;

use super::organisation::{ACCOUNTS, USERS_OF_AN_ACCOUNT};

pub const HOUR_S: i64 = 3600;
pub const DAY_S: i64 = 24 * HOUR_S;
pub const CPUS_OF_A_NODE: i64 = 32;
pub const CPUS_OF_A_GPU: i64 = 8;
const MEAN_UTILIZATION: f64 = 0.62;

pub struct Partition {
    pub cluster: &'static str,
    pub name: &'static str,
    pub gpu_model: Option<&'static str>,
}

pub const PARTITIONS: [Partition; 3] = [
    Partition { cluster: "north", name: "compute", gpu_model: None },
    Partition { cluster: "south", name: "a100", gpu_model: Some("a100") },
    Partition { cluster: "south", name: "h100", gpu_model: Some("h100") },
];

pub struct Job {
    /// Indexes into `ACCOUNTS` and `PARTITIONS`.
    pub account: usize,
    pub partition: usize,
    pub member: usize,
    /// Its place in an array, whose other tasks are beside it.
    pub task: Option<usize>,
    pub cpus: i64,
    pub submitted_at: UnixSeconds,
    pub started_at: UnixSeconds,
    pub elapsed_s: i64,
}

/// In the order of their submission, and each partition's number of nodes.
pub fn make(count: usize, period: &Period, rng: &mut Rng) -> (Vec<Job>, [i64; 3]) {
    // A small centre runs small jobs, or one would fill it.
    let most_doublings = (count / 100).max(4).ilog2().min(8);
    let by_weight =
        (0..ACCOUNTS.len()).flat_map(|it| vec![it; ACCOUNTS[it].weight as usize]).collect_vec();
    let mut jobs = Vec::with_capacity(count);
    while jobs.len() < count {
        let (account, submitted_at) =
            (by_weight[rng.usize(..by_weight.len())], submission(period, rng));
        let member = rng.usize(..USERS_OF_AN_ACCOUNT).min(rng.usize(..=USERS_OF_AN_ACCOUNT));
        let has_gpus = rng.u32(..100) < ACCOUNTS[account].gpu_percent;
        let (partition, cpus) = match has_gpus {
            true => (1 + rng.usize(..3) / 2, CPUS_OF_A_GPU << rng.u32(..3)),
            false => (0, 1 << rng.u32(..=most_doublings)),
        };
        let (tasks, usual_s) = (
            if rng.u32(..25) == 0 { rng.usize(2..9) } else { 1 },
            2.0 * 60.0 * 700_f64.powf(rng.f64().sqrt()),
        );
        jobs.extend((0..tasks.min(count - jobs.len())).map(|task| Job {
            account,
            partition,
            member,
            task: (tasks > 1).then_some(task),
            cpus,
            submitted_at,
            started_at: submitted_at,
            elapsed_s: (usual_s * (0.8 + 0.4 * rng.f64())) as i64,
        }));
    }
    jobs.sort_by_key(|job| job.submitted_at);
    let nodes = [0, 1, 2].map(|partition| {
        let mut own = jobs.iter_mut().filter(|job| job.partition == partition).collect_vec();
        let cpu_s: i64 = own.iter().map(|job| job.cpus * job.elapsed_s).sum();
        let cpus = (cpu_s as f64 / (period.end - period.start) as f64 / MEAN_UTILIZATION) as i64;
        let largest = own.iter().map(|job| job.cpus).max().unwrap_or(1);
        let nodes = (cpus.max(largest) - 1) / CPUS_OF_A_NODE + 1;
        queue(&mut own, nodes * CPUS_OF_A_NODE, rng);
        nodes
    });
    (jobs, nodes)
}

/// Demand grows through the period, and is lower at weekends.
fn submission(period: &Period, rng: &mut Rng) -> UnixSeconds {
    loop {
        let at = rng.i64(period.clone());
        let progress = (at - period.start) as f64 / (period.end - period.start) as f64;
        // The epoch was a Thursday.
        let is_weekend = [2, 3].contains(&(at / DAY_S % 7));
        if rng.f64() < (0.65 + 0.35 * progress) * if is_weekend { 0.55 } else { 1.0 } {
            return at;
        }
    }
}

/// First come, first served.
fn queue(jobs: &mut [&mut Job], mut free_cpus: i64, rng: &mut Rng) {
    let (mut running, mut now) = (BinaryHeap::new(), 0);
    for job in jobs {
        now = now.max(job.submitted_at + rng.i64(1..90));
        while free_cpus < job.cpus
            && let Some(Reverse((ended_at, cpus))) = running.pop()
        {
            (now, free_cpus) = (now.max(ended_at), free_cpus + cpus);
        }
        (job.started_at, free_cpus) = (now, free_cpus - job.cpus);
        running.push(Reverse((now + job.elapsed_s, job.cpus)));
    }
}

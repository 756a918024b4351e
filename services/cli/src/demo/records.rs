//! The synthetic jobs and clusters, as Slurm's commands would print them.

use std::io::{self, Write};

use fastrand::Rng;
use sledger_rollup::Period;
use sledger_slurm::duration::format_seconds;
use sledger_slurm::time::UnixSeconds;

use super::organisation::{ACCOUNTS, CLUSTERS, login};
use super::workload::{CPUS_OF_A_GPU, CPUS_OF_A_NODE, DAY_S, HOUR_S, Job, PARTITIONS};

const HEADER: &str = "Cluster|JobID|JobIDRaw|JobName|User|Account|Partition|QOS|State|Submit|Eligible|Start|End|\
                      Elapsed|Timelimit|NodeList|AllocTRES|TotalCPU|MaxRSS|TRESUsageInTot";
const FIRST_ID: usize = 100_001;
const GIB_OF_A_CPU: i64 = 4;
const NAMES: [&str; 8] =
    ["simulate", "relax", "train", "align", "sweep", "render", "fit", "analyse"];

/// `gpu_model` applies to all of the CPUs.
fn tres(cpus: i64, gpu_model: Option<&str>) -> String {
    let (gpus, nodes) =
        (gpu_model.map_or(0, |_| cpus / CPUS_OF_A_GPU), (cpus - 1) / CPUS_OF_A_NODE + 1);
    let gres = gpu_model
        .map(|model| format!("gres/gpu:{model}={gpus},gres/gpu={gpus},"))
        .unwrap_or_default();
    format!(
        "billing={},cpu={cpus},{gres}mem={}G,node={nodes}",
        cpus + 16 * gpus,
        cpus * GIB_OF_A_CPU
    )
}

/// What fair-share needs of slurm.conf.
pub fn settings(cluster: &str) -> String {
    format!(
        "ClusterName={cluster}\nPriorityType=priority/multifactor\nPriorityDecayHalfLife=7-0\nAccountingStorageEnforce=limits\n"
    )
}

/// As `sacctmgr show event` lists it.
pub fn capacity(nodes: &[i64; 3], since: UnixSeconds) -> String {
    let [compute, a100, h100] = nodes.map(|nodes| nodes * CPUS_OF_A_NODE);
    let [north, south] = CLUSTERS;
    let gpus = format!(
        "gres/gpu={},gres/gpu:a100={},gres/gpu:h100={}",
        (a100 + h100) / CPUS_OF_A_GPU,
        a100 / CPUS_OF_A_GPU,
        h100 / CPUS_OF_A_GPU
    );
    let event = format!("|{since}|Unknown||Cluster Registered TRES");
    format!(
        "Cluster|NodeName|TimeStart|TimeEnd|State|Reason|TRES\n{north}|{event}|cpu={compute}\n{south}|{event}|cpu={},{gpus}\n",
        a100 + h100
    )
}

/// As sacct prints them at `now`. Two small jobs from `runaway_days` never end.
pub fn write_jobs(
    (jobs, nodes): (&[Job], &[i64; 3]),
    (now, runaway_days): (UnixSeconds, &Period),
    rng: &mut Rng,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "{HEADER}")?;
    let mut runaways = 0..2;
    for (job, raw_id) in jobs.iter().zip(FIRST_ID..) {
        let Job { account, member, cpus, submitted_at, started_at, .. } = *job;
        let partition = &PARTITIONS[job.partition];
        let id = job.task.map_or(raw_id.to_string(), |task| format!("{}_{task}", raw_id - task));
        let is_runaway =
            cpus <= 2 && runaway_days.contains(&started_at) && runaways.next().is_some();
        let ended_at = Some(started_at + job.elapsed_s).filter(|&at| at < now && !is_runaway);
        let state = match rng.u32(..200) {
            _ if started_at >= now => "PENDING",
            _ if ended_at.is_none() => "RUNNING",
            0 => "NODE_FAIL",
            1..=2 => "PREEMPTED",
            3..=8 => "CANCELLED",
            9..=22 => "FAILED",
            _ => "COMPLETED",
        };
        let (cluster, name, user) =
            (partition.cluster, NAMES[(account + member) % NAMES.len()], login(account, member));
        let qos = if member == 4 { "scavenger" } else { "normal" };
        let limit = format_seconds((job.elapsed_s * 2 / HOUR_S + 1) * HOUR_S);
        let (account_name, partition_name) = (ACCOUNTS[account].name, partition.name);
        write!(
            out,
            "{cluster}|{id}|{raw_id}|{name}|{user}|{account_name}|{partition_name}|{qos}|{state}|{submitted_at}|{submitted_at}|"
        )?;
        if state == "PENDING" {
            writeln!(out, "Unknown|Unknown|00:00:00|{limit}|None assigned||||")?;
            continue;
        }

        let node_count = (cpus - 1) / CPUS_OF_A_NODE + 1;
        let first_node = rng.i64(1..=nodes[job.partition] - node_count + 1);
        let node_list = match node_count {
            1 => format!("{partition_name}-{first_node}"),
            _ => format!("{partition_name}-[{first_node}-{}]", first_node + node_count - 1),
        };
        let held = |from: UnixSeconds, until: Option<UnixSeconds>| {
            let end = until.map_or("Unknown".into(), |at| at.to_string());
            format!("{from}|{end}|{}", format_seconds(until.unwrap_or(now) - from))
        };
        let allocation = format!("{node_list}|{}", tres(cpus, partition.gpu_model));
        // Each user has habits of their own.
        let habit = 0.35 + 0.1 * ((account * 5 + member * 3) % 7) as f64;
        let busy = habit * (0.9 + 0.15 * rng.f64());
        let cpu_time = |seconds: i64| format_seconds(((cpus * seconds) as f64 * busy) as i64);
        let steps = ended_at.map(|end| {
            [
                ("0", started_at, started_at + job.elapsed_s / 8),
                ("1", started_at + job.elapsed_s / 8, end),
            ]
        });
        let total_cpu = ended_at.map(|_| cpu_time(job.elapsed_s)).unwrap_or_default();
        writeln!(out, "{}|{limit}|{allocation}|{total_cpu}||", held(started_at, ended_at))?;
        for ((step, from, until), name) in steps.into_iter().flatten().zip(["prepare", name]) {
            let peak_mib =
                ((cpus * GIB_OF_A_CPU * 1024) as f64 * habit * (0.3 + 0.5 * rng.f64())) as i64;
            let load = partition.gpu_model.map(|_| {
                format!("gres/gpuutil={},", ((cpus / CPUS_OF_A_GPU * 100) as f64 * busy) as i64)
            });
            let state = if step == "0" || state == "COMPLETED" { "COMPLETED" } else { "CANCELLED" };
            writeln!(
                out,
                "{cluster}|{id}.{step}|{raw_id}.{step}|{name}||{account_name}|||{state}|{from}|{from}|{}||{allocation}|{}|{peak_mib}M|{}mem={peak_mib}M",
                held(from, Some(until)),
                cpu_time(until - from),
                load.unwrap_or_default()
            )?;
        }
    }
    Ok(())
}

/// For `budget import`: most accounts get somewhat more than they will use, and a few get less.
pub fn grants(jobs: &[Job], [from, to]: [String; 2]) -> String {
    let mut file = String::from("account,unit,amount,from,to,name,renew,carry_over\n");
    let days = jobs
        .last()
        .zip(jobs.first())
        .map_or(1, |(last, first)| (last.submitted_at - first.submitted_at) / DAY_S + 1);
    for (number, account) in ACCOUNTS.iter().enumerate() {
        let yearly_hours = |amount: &dyn Fn(&Job) -> i64| {
            let own = jobs.iter().filter(|job| job.account == number);
            own.map(|job| amount(job) * job.elapsed_s).sum::<i64>() / HOUR_S * 365 / days
        };
        let rounded = |hours: i64| (hours * [12, 9, 15, 7, 11][number % 5] / 10 / 100 + 1) * 100;
        let (name, cpu_hours) = (account.name, rounded(yearly_hours(&|job| job.cpus)));
        file += &format!("{name},cpu,{cpu_hours},{from},{to},annual call,,\n");
        if account.gpu_percent >= 15 {
            let gpus = |job: &Job| if job.partition > 0 { job.cpus / CPUS_OF_A_GPU } else { 0 };
            let gpu_hours = rounded(yearly_hours(&gpus) / 3);
            file += &format!(
                "{name},gres/gpu,{gpu_hours},{from},{to},GPU share,quarter,{}\n",
                gpu_hours / 4
            );
        }
    }
    file
}

//! The controller's jobs, and their SiteFactor.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use itertools::Itertools;
use sledger_collector::Slurm;

/// Under FederationParameters=fed_display, a command without this takes in the siblings' jobs.
const LOCAL: &str = "--local";

/// One of the controller's records, which may hold many tasks of an array.
pub struct Job {
    pub id: u32,
    /// The id of its array, or else its own.
    pub family: u32,
    /// What names it alone, if its id would name a whole array or heterogeneous job.
    pub part: Option<String>,
    pub account: String,
    pub user: String,
    /// The first of its partitions, which decides its association.
    pub partition: String,
    /// `None` unless its priority is made of factors: while it runs, is held or not yet eligible, or
    /// has a priority that was set by hand.
    pub site_factor: Option<i64>,
}

/// Those that have not ended, in order of id.
pub fn read(slurm: &Slurm) -> Result<Vec<Job>> {
    // Without -r, squeue folds an array's records into one row.
    let listing =
        slurm.text("squeue", &[LOCAL, "--all", "-r", "-h", "-o", "%A|%F|%i|%t|%u|%P|%a"])?;
    let priorities =
        slurm.text("sprio", &[LOCAL, "-h", "-o", "%i %Y %S %A %B %F %J %N %P %Q %T"])?;
    let site_factors: HashMap<u32, Option<i64>> =
        each_line(&priorities, "sprio", site_factor).try_collect()?;
    let read = |line| {
        let (id, family, name, state, user, partitions, account) =
            str::trim(line).splitn(7, '|').collect_tuple()?;
        Some((
            id.parse::<u32>().ok()?,
            (family.parse().ok()?, name, state, user, partitions, account),
        ))
    };
    let rows: Vec<_> = each_line(&listing, "squeue", read).try_collect()?;
    let jobs = rows.into_iter().into_group_map().into_iter().map(|(id, rows)| {
        let (family, name, state, user, partitions, account) = rows[0];
        let tasks = || rows.iter().filter_map(|row| row.1.split_once('_')?.1.parse().ok());
        Job {
            id,
            family,
            part: match name.contains('_') {
                true => (id == family).then(|| format!("{id}_[{}]", ranges(tasks()))),
                false => name.ends_with("+0").then(|| name.into()),
            },
            account: account.into(),
            user: user.into(),
            partition: partitions.split(',').next().unwrap_or_default().into(),
            site_factor: site_factors.get(&id).copied().flatten().filter(|_| state == "PD"),
        }
    });
    Ok(jobs.sorted_by_key(|job| job.id).collect())
}

fn site_factor(line: &str) -> Option<(u32, Option<i64>)> {
    let mut words = line.split_whitespace();
    let (id, priority, site_factor) = words.next_tuple()?;
    let is_zero = |word: &str| word.split(',').all(|part| part == "0" || part.ends_with("=0"));
    let is_set_by_hand =
        priority.parse::<u32>().ok()? > 1 && words.chain([site_factor]).all(is_zero);
    Some((id.parse().ok()?, Some(site_factor.parse().ok()?).filter(|_| !is_set_by_hand)))
}

fn ranges(tasks: impl Iterator<Item = u32>) -> String {
    let runs = tasks.sorted().map(|task| (task, task));
    let runs = runs.coalesce(|a, b| if b.0 - a.1 <= 1 { Ok((a.0, b.1)) } else { Err((a, b)) });
    runs.map(|(first, last)| format!("{first}-{last}")).join(",")
}

fn each_line<'a, T>(
    text: &'a str,
    command: &str,
    read: impl Fn(&'a str) -> Option<T>,
) -> impl Iterator<Item = Result<T>> {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.map(move |line| read(line).with_context(|| format!("{command} printed {line:?}")))
}

/// Gives the last failure. One call of scontrol takes many ids, and goes on past a job that has
/// started meanwhile.
pub fn set_site_factor(slurm: &Slurm, jobs: &[&Job], value: i64) -> Option<anyhow::Error> {
    const IDS_PER_CALL: usize = 200;
    let ids = jobs.iter().filter(|job| job.part.is_none()).map(|job| job.id).collect_vec();
    let lists = ids.chunks(IDS_PER_CALL).map(|ids| ids.iter().join(","));
    let update = |list| {
        slurm.run(
            "scontrol",
            &[LOCAL, "update", &format!("JobId={list}"), &format!("SiteFactor={value}")],
        )
    };
    lists
        .chain(jobs.iter().filter_map(|job| job.part.clone()))
        .filter_map(|list| update(list).err())
        .reduce(|_, later| later)
}

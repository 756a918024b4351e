//! Corrections that name runs.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use sledger_events::{Action, JobRef, SetJob};
use sledger_ledger::Writer;
use sledger_slurm::state::State;
use sledger_slurm::time::{self, UnixSeconds};
use sledger_slurm::{hostlist, job_id, tres};
use sledger_store::{Named, RunFilter, RunSummary, Store};

use super::names::{Novelty, ensure_known};
use super::{Addressed, Signature};
use crate::context::{Context, Period, known_cluster, usage};

/// How to choose when an id has several runs.
#[derive(clap::Args)]
struct Choice {
    /// The job's cluster
    #[arg(long)]
    cluster: Option<String>,

    /// Which run, if the id has several: its number among the candidates that are shown
    #[arg(long, value_name = "N")]
    run: Option<usize>,

    /// Every run that has the id: each requeue, array task and component
    #[arg(long, conflicts_with = "run")]
    all_runs: bool,
}

impl Choice {
    fn runs_of(
        &self,
        job: &str,
        filter: &RunFilter,
        store: &Store,
        context: &Context,
    ) -> Result<Vec<RunSummary>> {
        const CANDIDATES_SHOWN: usize = 30;
        let id = job_id::parse(job).map_err(usage)?;
        if id.step.is_some() {
            return Err(usage(format!("{job} is a step. Only jobs are charged, so name its job")));
        }
        let mut named = JobRef::default();
        named.learn(id);
        let runs = store.find_runs(&RunFilter { job: Some(named.label()), ..filter.clone() })?;
        let on_one_cluster = runs.iter().map(|run| &run.cluster).all_equal();
        match self.run {
            _ if runs.is_empty() => bail!(
                "no job {job} in the ledger matches; `sledger sacct -a -j {}` shows those with that number",
                id.number
            ),
            Some(number) if (1..=runs.len()).contains(&number) => {
                Ok(vec![runs[number - 1].clone()])
            }
            None if runs.len() == 1 || (self.all_runs && on_one_cluster) => Ok(runs),
            _ => {
                let show = |at: Option<UnixSeconds>| {
                    at.map_or_else(|| "unknown".into(), |at| time::format(at, context.zone()))
                };
                let candidates = runs.iter().zip(1..).take(CANDIDATES_SHOWN).map(|(run, number)| {
                    let who = [&run.state, &run.user_name, &run.account].into_iter().flatten().join(", ");
                    let (submitted, started) = (show(run.run.job.submitted_at), show(run.run.started_at));
                    format!("  --run {number}: {} on {}, submitted {submitted}, started {started}; {who}", run.job, run.cluster)
                });
                let others = if on_one_cluster { "--all-runs" } else { "--cluster" };
                bail!(
                    "job {job} has {} runs. Choose with {others}, or one of:\n{}",
                    runs.len(),
                    candidates.format("\n")
                )
            }
        }
    }

    fn filter(&self, store: &Store) -> Result<RunFilter> {
        Ok(RunFilter {
            cluster: known_cluster(store, self.cluster.as_deref())?,
            ..RunFilter::default()
        })
    }
}

#[derive(clap::Args)]
pub struct Set {
    /// The job as sacct prints it, or its raw id
    job: String,

    /// account=NAME, end=TIME, or tres=LIST such as tres=cpu=4,gres/gpu:a100=2
    #[arg(long, required = true, value_name = "FIELD=VALUE")]
    set: Vec<String>,

    #[command(flatten)]
    choice: Choice,

    #[command(flatten)]
    novelty: Novelty,

    #[command(flatten)]
    pub signature: Signature,
}

impl Set {
    pub fn actions(&self, writer: &Writer, context: &Context) -> Result<Vec<Addressed>> {
        let store = writer.store();
        let (mut account, mut tres, mut ended_at) = (None, Vec::new(), None);
        for item in &self.set {
            match item
                .split_once('=')
                .map(|(field, value)| (field.trim().to_lowercase(), value.trim()))
            {
                Some((field, value)) if !value.is_empty() => match field.as_str() {
                    "account" => account = Some(value.to_lowercase()),
                    "end" | "ended_at" => ended_at = Some(context.time("--set end", value)?),
                    "tres" | "alloctres" | "alloc_tres" => tres.push(value),
                    _ if tres::is_allocated(&field) => tres.push(item),
                    _ => {
                        return Err(usage(format!(
                            "--set {field}: only account, tres and end can be set"
                        )));
                    }
                },
                _ => return Err(usage(format!("--set {item}: expected FIELD=VALUE"))),
            }
        }
        let tres = (!tres.is_empty()).then(|| checked_tres(&tres.join(","))).transpose()?;
        let runs = self.choice.runs_of(&self.job, &self.choice.filter(store)?, store, context)?;
        let cluster = runs.first().map(|run| run.cluster.as_str());
        let held = tres
            .iter()
            .flat_map(|list| tres::parse(list).flatten())
            .map(|(name, _)| name.to_owned())
            .collect_vec();
        self.novelty.check(Named::Account, &account, cluster, writer)?;
        self.novelty.check(Named::Tres, &held, cluster, writer)?;
        let actions = runs.into_iter().map(|run| {
            ensure!(
                run.has_run || tres.is_none(),
                "job {} has not run, so it holds no TRES",
                run.job
            );
            if let Some(end) = ended_at {
                let earliest = run.run.started_at.or(run.run.job.submitted_at).unwrap_or(0);
                ensure!(
                    end >= earliest,
                    "job {} cannot end before {}",
                    run.job,
                    time::format(earliest, context.zone())
                );
                ensure!(end <= context.now_s(), "job {} cannot end in the future", run.job);
            }
            let set = SetJob {
                run: run.run,
                account: account.clone(),
                tres: tres.clone(),
                ended_at,
                was_unended: run.is_unended,
            };
            Ok((run.cluster, Action::SetJob(set)))
        });
        actions.collect()
    }
}

fn checked_tres(text: &str) -> Result<String> {
    let text = text.to_lowercase();
    let entries: Vec<(&str, u64)> = tres::parse(&text).try_collect().map_err(usage)?;
    for &(name, count) in &entries {
        let typed = entries
            .iter()
            .filter(|(other, _)| other.split_once(':').is_some_and(|(total, _)| total == name));
        if !tres::is_allocated(name) {
            return Err(usage(format!(
                "{name} is not a TRES such as cpu, mem, node, billing or gres/gpu"
            )));
        } else if count >= sledger_events::gate::impossible_count(name) {
            return Err(usage(format!("no job has held {count} of {name}")));
        } else if typed.fold(0_u64, |sum, (_, count)| sum.saturating_add(*count)) > count {
            return Err(usage(format!("the types of {name} add up to more than its total")));
        }
    }
    match entries.iter().map(|(name, _)| name).duplicates().next() {
        Some(name) => Err(usage(format!("{name} is given twice"))),
        None => Ok(tres::format(entries, Default::default())),
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").required(true).multiple(true).args(["jobs", "account", "user", "partition", "qos", "state", "node", "from", "to"]))]
pub struct Refund {
    /// Jobs as sacct prints them, or raw ids
    #[arg(value_name = "JOB")]
    jobs: Vec<String>,

    /// Only runs of these accounts
    #[arg(long, value_delimiter = ',')]
    account: Vec<String>,

    /// Only runs of these users
    #[arg(long, value_delimiter = ',')]
    user: Vec<String>,

    /// Only runs in these partitions
    #[arg(long, value_delimiter = ',')]
    partition: Vec<String>,

    /// Only runs with these QOS
    #[arg(long, value_delimiter = ',')]
    qos: Vec<String>,

    /// Only runs in these states, such as NODE_FAIL
    #[arg(long, value_delimiter = ',', value_parser = |text: &str| State::parse(text).map(|(state, _)| state.name))]
    state: Vec<&'static str>,

    /// Only runs that had any of these nodes
    #[arg(long, value_name = "HOSTLIST")]
    node: Option<String>,

    /// A run that was running at any time in the period is refunded whole.
    #[command(flatten)]
    period: Period,

    #[command(flatten)]
    choice: Choice,

    #[command(flatten)]
    pub signature: Signature,
}

impl Refund {
    pub fn actions(&self, writer: &Writer, context: &Context) -> Result<Vec<Addressed>> {
        let ((from, to), store) = (self.period.read(context)?, writer.store());
        let filter = RunFilter {
            accounts: self.account.iter().map(|account| account.to_lowercase()).collect(),
            users: self.user.clone(),
            partitions: self.partition.clone(),
            qos: self.qos.iter().map(|qos| qos.to_lowercase()).collect(),
            states: self.state.clone(),
            nodes: self
                .node
                .as_deref()
                .map(hostlist::expand)
                .transpose()
                .map_err(usage)?
                .map(FromIterator::from_iter),
            from,
            to,
            ..self.choice.filter(store)?
        };
        for (kind, names) in [
            (Named::Account, &filter.accounts),
            (Named::User, &filter.users),
            (Named::Partition, &filter.partitions),
            (Named::Qos, &filter.qos),
        ] {
            ensure_known(kind, names, filter.cluster.as_deref(), writer)?;
        }
        let mut runs = if self.jobs.is_empty() { store.find_runs(&filter)? } else { Vec::new() };
        for job in &self.jobs {
            runs.extend(self.choice.runs_of(job, &filter, store, context)?);
        }
        runs.retain(|run| run.has_run && run.is_charged);
        ensure!(!runs.is_empty(), "no charged run matches, so there is nothing to refund");
        let by_cluster =
            runs.into_iter().map(|run| (run.cluster, run.run)).unique().into_group_map();
        let refunds = by_cluster
            .into_iter()
            .sorted()
            .map(|(cluster, runs)| (cluster, Action::Refund(sledger_events::Refund { runs })));
        Ok(refunds.collect())
    }
}

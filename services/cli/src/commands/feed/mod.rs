//! `sledger feed`.

mod plan;
mod queue;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use plan::{Change, Memory, Plan};
use queue::Job;
use sledger_collector::Slurm;
use sledger_daemon::{Stop, Trouble};
use sledger_events::setting;
use sledger_reports::{counted, printable};
use sledger_server::{Factors, Pulse};
use sledger_slurm::{digits, duration};

use crate::context::{ConfigFile, Context, usage};

/// The largest SiteFactor that Slurm takes.
const LARGEST_WEIGHT: i64 = 2_147_483_645;
const DEFAULT_WEIGHT: u32 = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// Make the changes; otherwise they are only shown
    #[arg(long)]
    apply: bool,
    /// Go on until stopped
    #[arg(long, conflicts_with = "undo")]
    follow: bool,
    /// The pause between passes of --follow
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    interval: u32,
    /// Give pending jobs the SiteFactor that they had before
    #[arg(long)]
    undo: bool,
    /// The SiteFactor for a factor of 1 [default: PriorityWeightFairshare, or 10000 if that is 0]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=LARGEST_WEIGHT))]
    weight: Option<u32>,
    /// Refuse a ledger that has had no word from the cluster for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    max_age: u32,
    /// Also replace a SiteFactor that something else has set
    #[arg(long)]
    overwrite: bool,
    /// Where to remember what was set [default: ~/.local/state/sledger/feed-CLUSTER.json]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Only print a cluster's factors, as JSON
    #[arg(long, value_name = "CLUSTER", conflicts_with_all = ["apply", "follow", "undo"])]
    pub print_factors: Option<String>,
    #[command(flatten)]
    config: ConfigFile,
}

/// The controller that is fed.
struct Controller {
    slurm: Slurm,
    cluster: String,
    weight: u32,
    state: PathBuf,
}

impl Args {
    pub fn run(&self, context: &mut Context) -> Result<()> {
        if let Some(cluster) = &self.print_factors {
            let (ledger, server) = (context.read()?, context.server.as_deref());
            let factors =
                Factors::of(ledger.store(), &cluster.to_lowercase(), context.now_s(), server)?;
            return Ok(writeln!(context.out, "{}", serde_json::to_string(&factors)?)?);
        }
        if context.is_now_fixed && (self.apply || self.follow) {
            return Err(usage(
                "only the present can be fed, so --apply and --follow cannot take --now",
            ));
        }
        let stop = if self.follow { Stop::on_signals()? } else { Stop::default() };
        let controller = self.connect(Slurm::new(&self.config.load()?.collect, &stop))?;
        let _lock = self.apply.then(|| lock(&controller.state)).transpose()?;
        if !self.follow {
            return self.pass(&controller, context);
        }
        let trouble = Trouble::new("feeding");
        while !stop.is_asked() {
            context.now = Timestamp::now().to_zoned_datetime(context.zone().clone());
            match self.pass(&controller, context) {
                Ok(()) => trouble.clear(),
                Err(_) if stop.is_asked() => {}
                Err(error) => trouble.raise(format!("{error:#}")),
            }
            context.out.flush()?;
            stop.sleep(Duration::from_secs(self.interval.into()));
        }
        Ok(())
    }

    fn connect(&self, slurm: Slurm) -> Result<Controller> {
        let [kind, own_weight, plugin] = slurm.settings([
            setting::PRIORITY_TYPE,
            setting::FAIRSHARE_WEIGHT,
            "PrioritySiteFactorPlugin",
        ])?;
        ensure!(
            kind == "priority/multifactor",
            "SiteFactor needs PriorityType=priority/multifactor, and the controller has {kind}"
        );
        let own_weight = digits::<u32>(&own_weight).filter(|&weight| weight > 0);
        if let Some(weight) = own_weight.filter(|_| !self.undo) {
            tracing::warn!(
                "PriorityWeightFairshare is {weight}, so fair-share would count twice. Set it to 0 in slurm.conf, and give --weight {weight}"
            );
        }
        if !["", "site_factor/none"].contains(&&*plugin) {
            tracing::warn!("PrioritySiteFactorPlugin is {plugin}, which may overwrite what is fed");
        }
        let cluster = slurm.cluster_name()?;
        let in_home = || {
            let home = || Some(std::env::home_dir()?.join(".local/state"));
            let folder = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(home)?;
            Some(folder.join(format!("sledger/feed-{cluster}.json")))
        };
        let state =
            self.state.clone().or_else(in_home).ok_or_else(|| usage("name a file with --state"))?;
        let weight =
            self.weight.or(own_weight).unwrap_or(DEFAULT_WEIGHT).min(LARGEST_WEIGHT as u32);
        Ok(Controller { slurm, cluster, weight, state })
    }

    fn fresh_factors(&self, cluster: &str, context: &Context) -> Result<Factors> {
        let factors: Factors =
            serde_json::from_slice(&context.capture(&["feed", "--print-factors", cluster])?)?;
        ensure!(factors.cluster == cluster, "the factors are those of {}", factors.cluster);
        match factors.current_to.map(|at| context.now_s().saturating_sub(at)) {
            Some(age_s) if age_s > self.max_age.into() => bail!(
                "the ledger is stale: its last word from {cluster} is {} old, which is more than --max-age. Nothing was changed",
                duration::format_seconds(age_s)
            ),
            None => bail!("the ledger has no word from {cluster}. Nothing was changed"),
            Some(_) => {}
        }
        ensure!(
            factors.lag_messages <= Pulse::MOST_LAG_MESSAGES,
            "the ledger is stale: its server has {} messages left to read. Nothing was changed",
            factors.lag_messages
        );
        factors
            .warnings
            .iter()
            .for_each(|warning| tracing::warn!("{cluster}: {}", printable(warning)));
        Ok(factors)
    }

    fn pass(&self, controller: &Controller, context: &mut Context) -> Result<()> {
        let Controller { slurm, cluster, weight, state } = controller;
        let factors = (!self.undo).then(|| self.fresh_factors(cluster, context)).transpose()?;
        let mut memory = Memory::load(state).with_context(|| state.display().to_string())?;
        let jobs = queue::read(slurm)?;
        let plan = match factors {
            Some(fresh) => memory.feed(&jobs, &fresh.factors, *weight, self.overwrite),
            None => memory.undo(&jobs),
        };
        for Change { job, factor, site_factor } in &plan.changes {
            let factor =
                factor.map(|factor| format!(", FairShare {factor:.6}")).unwrap_or_default();
            let now = job.site_factor.map(|now| format!(" from {now}")).unwrap_or_default();
            let owner = format!("{}/{}", job.account, job.user);
            writeln!(
                context.out,
                "Job {} of {}{factor}: SiteFactor{now} to {site_factor}",
                job.id,
                printable(&owner)
            )?;
        }
        if self.apply && !plan.changes.is_empty() {
            if !self.undo {
                memory.prepare(&jobs, &plan.changes);
                memory.save(state)?;
            }
            apply(slurm, &plan.changes)?;
        }
        if self.apply && self.undo {
            memory.keep(plan.out_of_reach.iter().copied());
            memory.save(state)?;
        }
        self.summarise(&plan, context)
    }

    fn summarise(&self, plan: &Plan<'_>, context: &mut Context) -> Result<()> {
        let warn = |jobs: &[&Job], reason: &str| {
            if let Some(first) = jobs.first() {
                let count = counted(jobs.len() as u64, "job");
                tracing::warn!("left alone {count}, such as {}, {reason}", first.id);
            }
        };
        warn(&plan.unknown, "whose association the ledger lacks");
        warn(
            &plan.out_of_reach,
            "whose SiteFactor shows only while it waits unheld. Undo again then",
        );
        let remedy = if self.undo { "" } else { ". --overwrite replaces it" };
        warn(&plan.foreign, &format!("whose SiteFactor something else has set{remedy}"));
        let (count, right) =
            (counted(plan.changes.len() as u64, "pending job"), plan.already_right);
        match self.apply {
            _ if self.follow && plan.changes.is_empty() => {}
            true => writeln!(context.out, "Changed {count}; {right} already right.")?,
            false => writeln!(context.out, "--apply would change {count}; {right} already right.")?,
        }
        Ok(())
    }
}

/// Two feeds would each take the other's values for someone else's.
fn lock(state: &Path) -> Result<File> {
    let path = state.with_extension("lock");
    let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&path));
    let file = file.with_context(|| path.display().to_string())?;
    file.try_lock().ok().context("another feed is running. Stop that first")?;
    Ok(file)
}

fn apply(slurm: &Slurm, changes: &[Change<'_>]) -> Result<()> {
    let by_value = changes.iter().map(|it| (it.site_factor, it.job)).into_group_map();
    let failures =
        by_value.iter().filter_map(|(value, jobs)| queue::set_site_factor(slurm, jobs, *value));
    let Some(failure) = failures.last() else { return Ok(()) };
    // A job that has started or ended meanwhile is no failure.
    let pending = queue::read(slurm)?;
    let is_unchanged = |change: &&Change<'_>| {
        let job = pending.binary_search_by_key(&change.job.id, |job| job.id).map(|at| &pending[at]);
        job.is_ok_and(|job| job.site_factor.is_some_and(|now| now != change.site_factor))
    };
    match changes.iter().filter(is_unchanged).count() as u64 {
        0 => Ok(()),
        left => {
            Err(failure.context(format!("{} could not be changed", counted(left, "pending job"))))
        }
    }
}

//! Giving the ledger's fair-share to the caller's controller, as each pending job's SiteFactor.

mod plan;
mod queue;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use plan::{Change, Memory, Plan};
use queue::Job;
use sledger_api::requests::Factors;
use sledger_api::{Error, FeedObstacle, Listener, Warning};
use sledger_collector::Slurm;
use sledger_events::setting;
use sledger_slurm::digits;
use sledger_slurm::names::ClusterName;
use sledger_slurm::time::UnixSeconds;
use sledger_words::counted;

use crate::failure::classify;
use crate::freshness::check_fresh;

/// The largest SiteFactor that Slurm takes.
pub const LARGEST_WEIGHT: u32 = 2_147_483_645;
const DEFAULT_WEIGHT: u32 = 10_000;

pub struct FeedOptions {
    /// Otherwise the changes are only worked out.
    pub apply: bool,
    /// Give pending jobs the SiteFactor that they had before.
    pub undo: bool,
    /// The SiteFactor for a factor of 1.
    pub weight: Option<u32>,
    pub max_age_s: u32,
    /// Also replace a SiteFactor that something else has set.
    pub overwrite: bool,
    /// Where to remember what was set.
    pub state: Option<PathBuf>,
}

/// A controller that is being fed.
pub struct Feed {
    slurm: Slurm,
    pub cluster: ClusterName,
    options: FeedOptions,
    weight: u32,
    state: PathBuf,
    _lock: Option<File>,
}

/// What one pass has changed, or would.
pub struct Pass {
    pub changes: Vec<SiteFactorChange>,
    pub already_right: u64,
    /// Set if some of the changes could not be made.
    pub failure: Option<Error>,
}

pub struct SiteFactorChange {
    pub job_id: u32,
    pub account: String,
    pub user: String,
    /// `None` in an undo.
    pub fair_share: Option<f64>,
    pub before: Option<i64>,
    pub after: i64,
}

impl Feed {
    pub fn connect(
        slurm: Slurm,
        options: FeedOptions,
        listener: &dyn Listener,
    ) -> Result<Self, Error> {
        let connect = || {
            let own_weight = check_settings(&slurm, options.undo, listener)?;
            let cluster = ClusterName::new(&slurm.cluster_name()?);
            let state = options.state.clone().or_else(|| state_in_home(&cluster));
            let state = state.ok_or_else(|| Error::wrong_usage("name a file with --state"))?;
            let weight =
                options.weight.or(own_weight).unwrap_or(DEFAULT_WEIGHT).min(LARGEST_WEIGHT);
            let _lock = options.apply.then(|| lock(&state)).transpose()?;
            Ok(Self { slurm, cluster, options, weight, state, _lock })
        };
        connect().map_err(classify)
    }

    /// Refuses factors from a ledger that is behind.
    pub fn feed(
        &self,
        factors: Factors,
        now: UnixSeconds,
        listener: &dyn Listener,
    ) -> Result<Pass, Error> {
        let Factors { cluster, current_to, lag_messages, assumptions, factors } = factors;
        let age_s = current_to.map(|at| now.saturating_sub(at));
        check_fresh(&cluster, age_s, self.options.max_age_s, lag_messages)?;
        for assumption in assumptions {
            listener.warning(Warning::FairShareAssumption { cluster: cluster.clone(), assumption });
        }
        self.pass(listener, |memory, jobs| {
            memory.feed(jobs, &factors, self.weight, self.options.overwrite)
        })
        .map_err(classify)
    }

    pub fn undo(&self, listener: &dyn Listener) -> Result<Pass, Error> {
        self.pass(listener, |memory, jobs| memory.undo(jobs)).map_err(classify)
    }

    fn pass(
        &self,
        listener: &dyn Listener,
        plan: impl for<'a> FnOnce(&Memory, &'a [Job]) -> Plan<'a>,
    ) -> Result<Pass> {
        let mut memory =
            Memory::load(&self.state).with_context(|| self.state.display().to_string())?;
        let jobs = queue::read(&self.slurm)?;
        let plan = plan(&memory, &jobs);
        let failure = self
            .options
            .apply
            .then(|| self.carry_out(&plan, &jobs, &mut memory))
            .and_then(Result::err);

        let foreign =
            if self.options.undo { FeedObstacle::ChangedByOther } else { FeedObstacle::SetByOther };
        for (obstacle, jobs) in [
            (FeedObstacle::UnknownAssociation, &plan.unknown),
            (FeedObstacle::SiteFactorHidden, &plan.out_of_reach),
            (foreign, &plan.foreign),
        ] {
            if let Some(first) = jobs.first() {
                listener.warning(Warning::JobsNotFed {
                    obstacle,
                    jobs: jobs.len() as u64,
                    example: first.id,
                });
            }
        }
        let changes =
            plan.changes.iter().map(|&Change { job, factor, site_factor }| SiteFactorChange {
                job_id: job.id,
                account: job.account.clone(),
                user: job.user.clone(),
                fair_share: factor,
                before: job.site_factor,
                after: site_factor,
            });
        Ok(Pass {
            changes: changes.collect(),
            already_right: plan.already_right,
            failure: failure.map(classify),
        })
    }

    fn carry_out(&self, plan: &Plan<'_>, jobs: &[Job], memory: &mut Memory) -> Result<()> {
        if self.options.undo {
            apply(&self.slurm, &plan.changes)?;
            memory.keep(plan.out_of_reach.iter().copied());
            memory.save(&self.state)?;
        } else if !plan.changes.is_empty() {
            memory.prepare(jobs, &plan.changes);
            memory.save(&self.state)?;
            apply(&self.slurm, &plan.changes)?;
        }
        Ok(())
    }
}

/// Gives the controller's own PriorityWeightFairshare, unless that is 0.
fn check_settings(slurm: &Slurm, is_undo: bool, listener: &dyn Listener) -> Result<Option<u32>> {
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
    if let Some(weight) = own_weight.filter(|_| !is_undo) {
        listener.warning(Warning::FairShareCountsTwice { weight });
    }
    if !["", "site_factor/none"].contains(&&*plugin) {
        listener.warning(Warning::SiteFactorPlugin { plugin });
    }
    Ok(own_weight)
}

fn state_in_home(cluster: &ClusterName) -> Option<PathBuf> {
    let home = || Some(std::env::home_dir()?.join(".local/state"));
    let folder = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(home)?;
    Some(folder.join(format!("sledger/feed-{cluster}.json")))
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

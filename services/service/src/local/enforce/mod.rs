//! Having the caller's controller enforce the ledger's balances, as GrpTRESMins.
//!
//! The controller is read here, the ledger works out and records the changes, and only then are they
//! made. So whatever fails, the ledger knows of every limit that may be its own.

mod limits;
mod recent;
mod safety;

use itertools::Itertools;
use sledger_api::requests::{ConfirmLimits, EnforceOptions, LimitPlan, PlanLimits};
use sledger_api::{Error, Listener, Result, Warning};
use sledger_collector::Slurm;
use sledger_events::LimitChange;
use sledger_slurm::names::ClusterName;
use sledger_words::counted;

use crate::UseCase;
use crate::call::real_time_s;
use crate::failure::classify;

/// A ledger, with or without a server.
pub trait Ask {
    fn ask<R: UseCase>(&self, request: &R) -> Result<R::Answer>;
}

pub struct Enforcer {
    slurm: Slurm,
    cluster: ClusterName,
    options: EnforceOptions,
}

impl Enforcer {
    pub fn connect(slurm: Slurm, options: EnforceOptions, listener: &dyn Listener) -> Result<Self> {
        let connect = || {
            slurm.ensure_is_slurm_command("sshare")?;
            slurm.ensure_all_jobs_are_visible()?;
            if !options.undo {
                safety::check(&slurm)?;
                safety::qos_warnings(&slurm)?
                    .into_iter()
                    .chain(safety::typed_weights(&slurm)?)
                    .for_each(|warning| listener.warning(warning));
            }
            Ok(Self { cluster: ClusterName::new(&slurm.cluster_name()?), slurm, options })
        };
        connect().map_err(classify)
    }

    /// Works out the changes and, if asked to, makes them.
    pub fn pass(&self, ledger: &impl Ask) -> Result<LimitPlan> {
        // The configuration may have changed since the last pass.
        let danger = safety::check(&self.slurm).map_err(classify).err();
        // The counters are read before the balances. Usage in between then counts twice, and not never.
        let (mut associations, counted) = limits::read(&self.slurm).map_err(classify)?;
        if !self.options.undo {
            let now = real_time_s();
            let since = (now - i64::from(self.options.max_age_s)).max(0);
            recent::add(&self.slurm, &mut associations, [since, now]).map_err(classify)?;
        }
        let mut request = PlanLimits {
            cluster: self.cluster.clone(),
            associations,
            counted,
            options: self.options,
        };
        if let Some(danger) = danger {
            // Lifting a limit harms no job, whatever the configuration.
            request.options.apply = false;
            if !self.options.undo
                || ledger.ask(&request)?.changes.iter().any(|it| it.after_minutes.is_some())
            {
                return Err(danger);
            }
            request.options = self.options;
        }
        let plan = ledger.ask(&request)?;
        if let Some(sequence) = plan.sequence {
            self.apply(&plan.changes)?;
            ledger.ask(&ConfirmLimits { cluster: self.cluster.clone(), sequence })?;
        }
        Ok(plan)
    }

    /// Goes on past an association that has been removed meanwhile, but not past several failures.
    fn apply(&self, changes: &[LimitChange]) -> Result<()> {
        const MOST_FAILURES: usize = 3;
        let of_associations = changes.chunk_by(|a, b| a.association == b.association);
        let failures =
            of_associations.filter_map(|own| limits::set(&self.slurm, &self.cluster, own).err());
        match failures.take(MOST_FAILURES).collect_vec().pop() {
            None => Ok(()),
            Some(last) => Err(Error::failed(last.context(format!(
                "some of {} could not be made. The next run makes them",
                counted(changes.len() as u64, "change")
            )))),
        }
    }
}

/// For the limits that a plan leaves alone, and those that some jobs get past.
pub fn warnings(plan: &LimitPlan) -> Vec<Warning> {
    let foreign = plan.foreign.first().map(|(association, tres)| Warning::LimitsLeftAlone {
        limits: plan.foreign.len() as u64,
        example: format!("{tres} of {association}"),
    });
    plan.loopholes.iter().cloned().map(|grant| Warning::Loophole { grant }).chain(foreign).collect()
}

//! Finding the runs that an operator selects.

use std::collections::BTreeSet;

use sledger_events::{JobKey, JobRef, RunRef};
use sledger_normalizer::{Charging, Phase};
use sledger_slurm::digits;
use sledger_slurm::names::ClusterName;
use sledger_slurm::names::{AccountName, UserName};
use sledger_slurm::state::State;
use sledger_slurm::time::UnixSeconds;

use sledger_store::Sink;
use sledger_store::sql::{list, list_or_null, numbers, params};

use crate::{Query, Result};

/// A run must match every condition that is given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunFilter {
    pub cluster: Option<ClusterName>,
    /// As sacct prints it, or a raw id.
    pub job: Option<String>,
    pub accounts: Vec<AccountName>,
    pub users: Vec<UserName>,
    pub partitions: Vec<String>,
    pub qos: Vec<String>,
    pub states: Vec<State>,
    pub nodes: Option<BTreeSet<String>>,
    pub from: Option<UnixSeconds>,
    pub to: Option<UnixSeconds>,
}

#[derive(Clone, Debug)]
pub struct RunSummary {
    pub cluster: ClusterName,
    pub family: JobKey,
    pub job: String,
    pub run: RunRef,
    pub ended_at: Option<UnixSeconds>,
    pub phase: Phase,
    pub charging: Charging,
    /// True if Slurm has reported no end, even if a correction has set one.
    pub is_unended: bool,
    pub state: Option<String>,
    pub user_name: Option<UserName>,
    pub account: Option<AccountName>,
}

impl Query<'_> {
    /// All runs and steps of the jobs that `runs` belong to.
    pub fn timeline(&self, runs: &[RunSummary], sink: Sink<'_>) -> Result<()> {
        let families = numbers(runs.iter().map(|run| run.family.0));
        let wanted = list(runs.iter().map(|run| format!("{}/{}", run.cluster, run.family.0)));
        let sql = include_str!("../../../../queries/timeline.sql").replace("{families}", &families);
        self.stream(&sql, &params!["wanted" => wanted], sink)
    }

    /// In order of cluster and time.
    pub fn find_runs(&self, filter: &RunFilter) -> Result<Vec<RunSummary>> {
        self.first_runs(filter, i64::MAX)
    }

    pub fn has_runs(&self, filter: &RunFilter) -> Result<bool> {
        Ok(!self.first_runs(filter, 1)?.is_empty())
    }

    fn first_runs(&self, filter: &RunFilter, most: i64) -> Result<Vec<RunSummary>> {
        let cluster = filter.cluster.as_deref();
        let node_lists = filter
            .nodes
            .as_ref()
            .map(|nodes| self.node_lists_with(nodes, cluster, false))
            .transpose()?;
        let states: Vec<&str> = filter.states.iter().map(|state| state.name).collect();
        let params = params![
            "cluster" => cluster, "job" => filter.job, "number" => filter.job.as_deref().and_then(digits::<u32>),
            "accounts" => list_or_null(&filter.accounts), "users" => list_or_null(&filter.users),
            "partitions" => list_or_null(&filter.partitions), "qos" => list_or_null(&filter.qos),
            "states" => list_or_null(&states), "node_lists" => node_lists, "from" => filter.from, "to" => filter.to, "most" => most,
        ];
        self.map_rows(include_str!("../../../../queries/runs.sql"), &params, |row| {
            let job = JobRef {
                job_id: row.get("job_id")?,
                array_job_id: row.get("array_job_id")?,
                array_task_id: row.get("array_task_id")?,
                array_tasks: row.get("array_tasks")?,
                het_job_id: row.get("het_job_id")?,
                het_job_offset: row.get("het_job_offset")?,
                db_index: None,
                submitted_at: row.get("submitted_at")?,
            };
            Ok(RunSummary {
                cluster: ClusterName::as_stored(row.get::<_, String>("cluster")?),
                family: JobKey(row.get("family")?),
                job: row.get("job")?,
                run: RunRef { job, started_at: row.get("started_at")? },
                ended_at: row.get("ended_at")?,
                phase: Phase::new(row.get("has_run")?, row.get("has_ended")?),
                charging: match (row.get("is_charged")?, row.get("is_refunded")?) {
                    (true, _) => Charging::Charged,
                    (false, true) => Charging::Refunded,
                    (false, false) => Charging::Ambiguous,
                },
                is_unended: row.get("is_unended")?,
                state: row.get("state")?,
                user_name: row.get::<_, Option<String>>("user_name")?.map(UserName::as_stored),
                account: row.get::<_, Option<String>>("account")?.map(AccountName::as_stored),
            })
        })
    }
}

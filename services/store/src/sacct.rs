//! Selecting what sacct lists.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use sledger_slurm::field::Field;
use sledger_slurm::release::Release;
use sledger_slurm::state::PENDING;
use sledger_slurm::time::UnixSeconds;

use crate::sql::{list, list_or_null, params, statement};
use crate::{Result, Sink, Store};

const SQL: &str = include_str!("../../../queries/sacct.sql");
const RUNS_PER_PAGE: u32 = 25_000;

/// One item of `sacct -j`.
#[derive(Clone, Debug)]
pub struct JobSelector {
    /// The raw id, or that of the array or the leading component.
    pub number: u32,
    /// `A_T` or `L+N`, if one part is meant.
    pub label: Option<String>,
    pub step: Option<String>,
}

/// Each list that is not empty must match.
#[derive(Clone, Debug, Default)]
pub struct SacctRequest {
    pub clusters: Vec<String>,
    pub from: UnixSeconds,
    pub to: UnixSeconds,
    pub jobs: Vec<JobSelector>,
    /// Whether any component's id means them all, or not even the leader's does.
    pub whole_hetjob: Option<bool>,
    pub states: Vec<&'static str>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub accounts: Vec<String>,
    pub partitions: Vec<String>,
    pub qos: Vec<String>,
    pub names: Vec<String>,
    pub associations: Vec<String>,
    pub wckeys: Vec<String>,
    pub reasons: Vec<String>,
    pub flags: Vec<String>,
    pub constraints: Vec<String>,
    pub nodes: Option<BTreeSet<String>>,
    pub cpu_count: Option<RangeInclusive<u32>>,
    pub node_count: Option<RangeInclusive<u32>>,
    pub time_limit_minutes: Option<RangeInclusive<u32>>,
    pub duplicates: bool,
    pub allocations_only: bool,
    pub truncate: bool,
    pub as_recorded: bool,
    /// The fields to give as text, beside the times and counts that every answer has.
    pub texts: Vec<Field>,
    pub with_cpu_time: bool,
}

/// The expression for a field's text: its own column if it has one, and `other_fields` besides.
fn text_column(field: Field) -> String {
    use Field::*;
    let name = field.name();
    match field {
        Cluster | JobId | JobIdRaw | JobName | Account | State | ExitCode | NodeList | DbIndex
        | AllocTres | AllocGres | TresUsageInTot => format!("\"{name}\","),
        NTasks | User | Uid | Group | Partition | Qos | ReqMem | ReqTres | ReqGres => {
            format!("coalesce(\"{name}\", other_fields['{name}']) AS \"{name}\",")
        }
        _ => format!("other_fields['{name}'] AS \"{name}\","),
    }
}

fn bounds(range: &Option<RangeInclusive<u32>>) -> (Option<u32>, Option<u32>) {
    range.clone().map(RangeInclusive::into_inner).unzip()
}

impl Store {
    /// The release that a cluster was last known to run.
    pub fn release(&self, cluster: &str) -> Result<Option<Release>> {
        let known: Vec<(String, String)> = self.rows(statement(SQL, "releases"), &[])?;
        Ok(known
            .into_iter()
            .find(|(name, _)| name == cluster)
            .and_then(|(_, release)| release.parse().ok()))
    }

    /// Gives the rows in sacct's order; no batch at all if there is none.
    pub fn sacct(&self, request: &SacctRequest, sink: Sink<'_>) -> Result<()> {
        let SacctRequest { jobs, .. } = request;
        let numbers: Vec<u32> =
            jobs.iter().filter(|job| job.label.is_none()).map(|job| job.number).collect();
        let het_numbers = match request.whole_hetjob {
            None => numbers.clone(),
            Some(false) => Vec::new(),
            Some(true) => {
                let all = list(jobs.iter().map(|job| job.number));
                self.map_rows(
                    statement(SQL, "het_leaders"),
                    &params!["job_numbers" => all],
                    |row| row.get(0),
                )?
            }
        };
        let id = |job: &JobSelector| job.label.clone().unwrap_or_else(|| job.number.to_string());
        let labels: Vec<&String> = jobs.iter().filter_map(|job| job.label.as_ref()).collect();
        let steps: Vec<String> = jobs
            .iter()
            .filter_map(|job| Some(format!("{}.{}", id(job), job.step.as_ref()?)))
            .collect();
        let with_steps = !request.allocations_only && request.states != [PENDING];
        let (cpus, nodes, minutes) = (
            bounds(&request.cpu_count),
            bounds(&request.node_count),
            bounds(&request.time_limit_minutes),
        );
        let node_lists = request
            .nodes
            .as_ref()
            .map(|nodes| self.node_lists_with(nodes, None, with_steps))
            .transpose()?;
        let common = params![
            "clusters" => list(&request.clusters), "from" => request.from, "to" => request.to,
            "has_jobs" => !jobs.is_empty(), "job_numbers" => list(&numbers), "het_numbers" => list(&het_numbers),
            "job_labels" => list_or_null(&labels), "steps" => list_or_null(&steps),
            "whole_jobs" => list(jobs.iter().filter(|job| job.step.is_none()).map(id)),
            "states" => list_or_null(&request.states), "users" => list_or_null(&request.users),
            "groups" => list_or_null(&request.groups), "accounts" => list_or_null(&request.accounts),
            "partitions" => list_or_null(&request.partitions), "qos" => list_or_null(&request.qos),
            "names" => list_or_null(&request.names), "associations" => list_or_null(&request.associations),
            "wckeys" => list_or_null(&request.wckeys), "reasons" => list_or_null(&request.reasons),
            "flags" => list_or_null(&request.flags), "constraints" => list_or_null(&request.constraints),
            "least_cpus" => cpus.0, "most_cpus" => cpus.1, "least_nodes" => nodes.0, "most_nodes" => nodes.1,
            "least_minutes" => minutes.0, "most_minutes" => minutes.1, "node_lists" => node_lists,
            "duplicates" => request.duplicates, "with_steps" => with_steps, "truncate" => request.truncate,
            "as_recorded" => request.as_recorded, "with_cpu_time" => request.with_cpu_time, "runs_per_page" => RUNS_PER_PAGE,
        ];
        self.execute(statement(SQL, "select"), &common)?;

        let texts: String = request.texts.iter().copied().map(text_column).collect();
        let page = statement(SQL, "page").replace("{texts}", &texts);
        for (first, last, least, greatest) in
            self.rows::<(u64, u64, u64, u64)>(statement(SQL, "pages"), &common)?
        {
            let own =
                params!["first" => first, "last" => last, "least" => least, "greatest" => greatest];
            self.stream(&page, &[&common[..], &own].concat(), sink)?;
        }
        Ok(())
    }
}

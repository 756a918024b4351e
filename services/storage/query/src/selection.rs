//! Which runs sacct, or one of sreport's job reports, is asked about.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::Itertools;
use sledger_events::JobKey;
use sledger_slurm::state::{PENDING, RUNNING, SUSPENDED};
use sledger_slurm::time::UnixSeconds;

use sledger_store::Cluster;
use sledger_store::sql::{Params, list, numbers, params, statement};

use crate::{Query, Result};

const SQL: &str = include_str!("../../../../queries/selection.sql");

/// One item of `sacct -j`.
#[derive(Clone, Debug)]
pub struct JobSelector {
    /// The raw id, or that of the array or the leading component.
    pub number: u32,
    pub part: JobPart,
    pub step: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobPart {
    Whole,
    Task(u32),
    Component(u32),
    /// A single run, selected by its SLUID. The job number is ignored.
    Sluid(u64),
}

/// Each list that is not empty must match.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub clusters: Vec<Cluster>,
    pub from: UnixSeconds,
    pub to: UnixSeconds,
    pub jobs: Vec<JobSelector>,
    /// `Some(true)`: any component's id selects the whole heterogeneous job. `Some(false)`: each id
    /// selects only its own component. `None`: only the leader's id selects the whole job.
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
    /// Not part of `conditions`: see `NodeFilter`.
    pub nodes: Option<BTreeSet<String>>,
    pub cpu_count: Option<RangeInclusive<u32>>,
    pub node_count: Option<RangeInclusive<u32>>,
    pub time_limit_minutes: Option<RangeInclusive<u32>>,
    /// Every run, and not only each job's latest.
    pub duplicates: bool,
    pub as_recorded: bool,
}

impl Selection {
    /// What follows FROM: the table `$runs`, with repaired or recorded values under the same names.
    pub(crate) fn runs(&self) -> &'static str {
        statement(SQL, if self.as_recorded { "runs_as_recorded" } else { "runs" })
    }

    /// The SQL condition by which sacct decides that a run is in the time window.
    pub(crate) fn window(&self) -> String {
        if self.states.is_empty() {
            return statement(SQL, if self.jobs.is_empty() { "eligible" } else { "submitted" })
                .into();
        }
        // These three describe history: the run was in that state at some time in the window.
        let history =
            [(PENDING, "was_pending"), (RUNNING, "was_running"), (SUSPENDED, "was_suspended")];
        let ends =
            self.states.iter().filter(|state| history.iter().all(|(other, _)| other != *state));
        let ends = ends.map(|state| format!("'{state}'")).join(", ");
        let history = history.iter().filter(|(state, _)| self.states.contains(state));
        history
            .map(|(_, name)| statement(SQL, name).to_owned())
            .chain(
                (!ends.is_empty()).then(|| statement(SQL, "ended_so").replace("{states}", &ends)),
            )
            .map(|condition| format!("({condition})"))
            .join(" OR ")
    }

    fn lists(&self) -> [(&'static str, &[String]); 11] {
        [
            ("users", &self.users),
            ("groups", &self.groups),
            ("accounts", &self.accounts),
            ("partitions", &self.partitions),
            ("qos", &self.qos),
            ("names", &self.names),
            ("associations", &self.associations),
            ("wckeys", &self.wckeys),
            ("reasons", &self.reasons),
            ("flags", &self.flags),
            ("constraints", &self.constraints),
        ]
    }
}

impl Query<'_> {
    /// Calls `query` with what follows WHERE, and its parameters. Clusters and nodes are left to the caller.
    pub(crate) fn with_conditions<T>(
        &self,
        selection: &Selection,
        window: &str,
        query: impl FnOnce(&str, &Params<'_>) -> Result<T>,
    ) -> Result<T> {
        let given = selection.lists().into_iter().filter(|(_, items)| !items.is_empty());
        let lists = given.map(|(name, items)| (name, list(items))).collect_vec();
        let ranges = [
            ("cpu_count", &selection.cpu_count),
            ("node_count", &selection.node_count),
            ("time_limit", &selection.time_limit_minutes),
        ];
        let mut conditions = vec![window.to_owned()];
        conditions.extend(lists.iter().map(|(name, _)| statement(SQL, name).to_owned()));
        conditions.extend(ranges.into_iter().filter_map(|(name, range)| {
            let (least, most) = range.clone()?.into_inner();
            Some(statement(SQL, name).replace("{range}", &format!("{least} AND {most}")))
        }));
        conditions
            .extend((!selection.duplicates).then(|| statement(SQL, "not_revoked").to_owned()));
        if !selection.jobs.is_empty() {
            conditions.push(self.job_condition(selection)?);
        }
        let window = params!["from" => selection.from, "to" => selection.to];
        let lists = lists.iter().map(|(name, items)| (*name, items as &dyn duckdb::ToSql));
        query(&format!("({})", conditions.join(") AND (")), &lists.chain(window).collect_vec())
    }

    /// The given filters that cannot match anything, because the window's records lack their
    /// column.
    pub fn blind_filters(&self, selection: &Selection) -> Result<Vec<String>> {
        let given = selection.lists().into_iter().filter(|(_, items)| !items.is_empty());
        let given = given
            .map(|(name, _)| name)
            .chain(selection.nodes.as_ref().map(|_| "nodes"))
            .collect_vec();
        if given.is_empty() {
            return Ok(Vec::new());
        }
        let window = params!["from" => selection.from, "to" => selection.to];
        let mut lacking: Vec<String> =
            self.map_rows(statement(SQL, "never_recorded"), &window, |row| row.get(0))?;
        lacking.retain(|name| given.contains(&name.as_str()));
        Ok(lacking)
    }

    /// Whether any run matches the selection, ignoring its window, clusters and nodes.
    pub fn has_any_run(&self, selection: &Selection) -> Result<bool> {
        self.with_conditions(selection, "true", |conditions, params| {
            let sql = statement(SQL, "any_run").replace("{conditions}", conditions);
            Ok(!self.rows::<(u32,)>(&sql, params)?.is_empty())
        })
    }

    fn job_condition(&self, selection: &Selection) -> Result<String> {
        let jobs = || selection.jobs.iter();
        let whole =
            jobs().filter(|job| job.part == JobPart::Whole).map(|job| job.number).collect_vec();
        let leaders = match selection.whole_hetjob {
            None => whole.clone(),
            Some(false) => Vec::new(),
            Some(true) => {
                let all = numbers(jobs().map(|job| job.number));
                self.map_rows(
                    &statement(SQL, "het_leaders").replace("{numbers}", &all),
                    &[],
                    |row| row.get(0),
                )?
            }
        };
        let (mut tasks, mut components, mut sluids) = (Vec::new(), Vec::new(), Vec::new());
        for job in jobs() {
            let with = |index| JobKey::raw(job.number).0 | u64::from(index);
            match job.part {
                JobPart::Whole => {}
                JobPart::Sluid(sluid) => sluids.push(sluid),
                JobPart::Task(task) => tasks.push(with(task)),
                JobPart::Component(offset) => components.push(with(offset)),
            }
        }
        let ids = jobs().map(|job| job.number).chain(leaders.iter().copied());
        let ids = ids.chain(sluids.iter().map(|_| u32::MAX));
        let (least, greatest) = ids.minmax().into_option().unwrap_or_default();
        let widened = |ids: Vec<u32>| ids.into_iter().map(u64::from).collect();
        let kinds: [(_, Vec<u64>); 5] = [
            ("whole_jobs", widened(whole)),
            ("whole_hetjobs", widened(leaders)),
            ("tasks", tasks),
            ("components", components),
            ("sluids", sluids),
        ];
        let given = kinds.into_iter().filter(|(_, ids)| !ids.is_empty());
        let any_of = given
            .map(|(kind, ids)| statement(SQL, kind).replace("{list}", &numbers(ids)))
            .join(" OR ");
        Ok(statement(SQL, "jobs")
            .replace(
                "{greatest_family}",
                &(JobKey::raw(greatest).0 | u64::from(u32::MAX)).to_string(),
            )
            .replace("{least_id}", &least.to_string())
            .replace("{any_of}", &any_of))
    }
}

//! What every command needs to know of each cluster.

use std::collections::BTreeMap;

use duckdb::Row;
use sledger_rollup::Calendar;
use sledger_slurm::names::ClusterName;
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;

use crate::columns::Columns;
use crate::sql::{Params, list, params, statement};
use crate::{Changes, Result, Store};

const SQL: &str = include_str!("../../../../queries/store/clusters.sql");

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub name: ClusterName,
    /// The version of Slurm that it was last known to run.
    pub version: Option<String>,
    /// The time zone in which its rollups count days and months.
    pub timezone: String,
    /// The latest time in its runs.
    pub last_seen: Option<UnixSeconds>,
    /// The time of its latest heartbeat.
    pub last_heard: Option<UnixSeconds>,
    pub has_orphan_steps: bool,
    pub runs_charged_twice: u64,
}

impl Cluster {
    pub fn release(&self) -> Option<Release> {
        self.version.as_ref()?.parse().ok()
    }

    pub fn calendar(&self) -> Calendar {
        Calendar::named(&self.timezone)
    }

    /// Up to when it is known what ran. A reservation is idle, and may cost money, when nothing does.
    pub fn known_until(&self) -> Option<UnixSeconds> {
        self.last_seen.max(self.last_heard)
    }

    /// Where its daily counts of runs, and its daily usage for fair-share, end. The latest day
    /// changes with every event, so it is read from the runs.
    pub fn counted_until(&self) -> Option<UnixSeconds> {
        Some(self.calendar().day(self.known_until()?).start)
    }

    /// Where its rollups end.
    pub fn rolled_until(&self) -> Option<UnixSeconds> {
        Some(self.calendar().hour(self.known_until()?).end)
    }
}

impl TryFrom<&Row<'_>> for Cluster {
    type Error = duckdb::Error;

    fn try_from(row: &Row<'_>) -> duckdb::Result<Self> {
        Ok(Self {
            name: ClusterName::as_stored::<String>(row.get(0)?),
            version: row.get(1)?,
            timezone: row.get(2)?,
            last_seen: row.get(3)?,
            last_heard: row.get(4)?,
            has_orphan_steps: row.get(5)?,
            runs_charged_twice: row.get(6)?,
        })
    }
}

impl Store {
    /// The clusters of which anything is known, by name.
    pub fn clusters(&self) -> Result<Vec<Cluster>> {
        self.read_clusters("clusters", &[])
    }

    fn read_clusters(&self, name: &str, params: &Params<'_>) -> Result<Vec<Cluster>> {
        let mut clusters: Vec<Cluster> = self.shared_rows(statement(SQL, name), params)?;
        clusters.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(clusters)
    }

    pub fn cluster_names(&self) -> Result<Vec<ClusterName>> {
        Ok(self.clusters()?.into_iter().map(|cluster| cluster.name).collect())
    }

    /// Brings the table of clusters up to date, and returns its rows.
    pub(crate) fn refresh_clusters(
        &self,
        before: &[Cluster],
        changes: &Changes,
    ) -> Result<Vec<Cluster>> {
        let mut last_seen: BTreeMap<&str, Option<UnixSeconds>> =
            before.iter().map(|cluster| (cluster.name.as_str(), cluster.last_seen)).collect();
        for (name, _) in changes.clusters.iter().filter(|(_, changed)| changed.has_new_rows) {
            let known = last_seen.entry(name).or_default();
            let since = |floor: UnixSeconds| -> Result<Option<UnixSeconds>> {
                let params = params!["cluster" => name, "floor" => floor];
                Ok(self.one::<(_,)>(statement(SQL, "last_seen"), &params)?.0)
            };
            // The recent runs decide it, unless they are gone.
            *known = match known.map(since).transpose()?.flatten() {
                None => since(UnixSeconds::MIN)?,
                recent => recent,
            };
        }
        let is_as_described = |cluster: &Cluster| {
            !cluster.has_orphan_steps
                && last_seen[cluster.name.as_str()].is_some() == cluster.last_seen.is_some()
        };
        let only_times_changed = !(changes.has_learned || changes.may_affect_findings)
            && last_seen.len() == before.len()
            && before.iter().all(is_as_described);
        let mut clusters =
            if only_times_changed { before.to_vec() } else { self.describe(&last_seen)? };
        let last_heard: BTreeMap<String, UnixSeconds> =
            self.rows(statement(SQL, "last_heard"), &[])?.into_iter().collect();
        for cluster in &mut clusters {
            cluster.last_heard = last_heard.get(cluster.name.as_str()).copied();
            cluster.last_seen = last_seen.get(cluster.name.as_str()).copied().flatten();
        }
        if clusters != before {
            let rows = Columns::of(&clusters)
                .text("cluster", |it| it.name.as_str())
                .text("release", |it| it.version.as_deref())
                .text("timezone", |it| it.timezone.as_str())
                .int("last_seen", |it| it.last_seen)
                .int("last_heard", |it| it.last_heard)
                .flag("has_orphan_steps", |it| it.has_orphan_steps)
                .ulong("runs_charged_twice", |it| it.runs_charged_twice);
            self.run_script(statement(SQL, "clear"))?;
            self.append("clusters", &rows.finish())?;
        }
        Ok(clusters)
    }

    /// Each cluster of which anything is known, without its latest times.
    fn describe(&self, last_seen: &BTreeMap<&str, Option<UnixSeconds>>) -> Result<Vec<Cluster>> {
        let mut with_runs = Vec::new();
        for (&name, last_seen) in last_seen {
            // A run may have no time at all.
            let has_runs =
                || self.one::<(bool,)>(statement(SQL, "has_runs"), &params!["cluster" => name]);
            with_runs.extend((last_seen.is_some() || has_runs()?.0).then_some(name));
        }
        self.read_clusters("describe", &params!["with_runs" => list(with_runs)])
    }
}

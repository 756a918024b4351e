//! What every command needs to know of each cluster.

use jiff::tz::TimeZone;
use sledger_rollup::Calendar;
use sledger_slurm::names::ClusterName;
use sledger_slurm::release::Release;
use sledger_slurm::time::UnixSeconds;

use crate::sql::{params, statement};
use crate::{Result, Store};

const SQL: &str = include_str!("../../../../queries/store/clusters.sql");

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: ClusterName,
    /// The version of Slurm that it was last known to run.
    pub version: Option<String>,
    /// The time zone in which its rollups count days and months.
    pub timezone: String,
    /// The latest time in its runs.
    pub last_seen: Option<UnixSeconds>,
    pub has_orphan_steps: bool,
    pub runs_charged_twice: u64,
}

impl Cluster {
    pub fn release(&self) -> Option<Release> {
        self.version.as_ref()?.parse().ok()
    }

    pub fn calendar(&self) -> Calendar {
        Self::calendar_of(&self.timezone)
    }

    pub fn calendar_of(timezone: &str) -> Calendar {
        // An import's zone came from TZ, which may also be a POSIX rule.
        let zone = TimeZone::get(timezone).or_else(|_| TimeZone::posix(timezone));
        Calendar(zone.unwrap_or(TimeZone::UTC))
    }

    /// Where its rollups end.
    pub fn rolled_until(&self) -> Option<UnixSeconds> {
        Some(self.calendar().hour(self.last_seen?).end)
    }
}

impl Store {
    /// The clusters of which anything is known, by name.
    pub fn clusters(&self) -> Result<Vec<Cluster>> {
        let mut clusters = self.map_rows(statement(SQL, "clusters"), &[], |row| {
            let (name, version, timezone, last_seen, has_orphan_steps, runs_charged_twice) =
                row.try_into()?;
            let name = ClusterName::as_stored::<String>(name);
            Ok(Cluster { name, version, timezone, last_seen, has_orphan_steps, runs_charged_twice })
        })?;
        clusters.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(clusters)
    }

    pub fn cluster_names(&self) -> Result<Vec<ClusterName>> {
        Ok(self.clusters()?.into_iter().map(|cluster| cluster.name).collect())
    }

    /// Rebuilds the table of clusters. To find each one's latest time, it first scans only the
    /// recent runs, and scans them all only if that leaves a cluster without one.
    pub(crate) fn refresh_clusters(
        &self,
        before: &[Cluster],
        touched: &[String],
    ) -> Result<Vec<Cluster>> {
        let describe = |floor: Option<UnixSeconds>| {
            let (is_whole, floor) = (floor.is_none(), floor.unwrap_or(0));
            self.run_script(statement(SQL, "clear"))?;
            self.execute(
                statement(SQL, "describe"),
                &params!["is_whole" => is_whole, "floor" => floor],
            )?;
            self.clusters()
        };
        let floor = before.iter().filter_map(|cluster| cluster.last_seen).min();
        let clusters = describe(floor)?;
        let now = |name: &str| {
            clusters.iter().find(|it| *it.name == *name).map(|it| it.last_seen.is_some())
        };
        let has_all = before.iter().all(|old| now(&old.name) >= Some(old.last_seen.is_some()))
            && touched.iter().all(|name| now(name) == Some(true));
        if has_all || floor.is_none() { Ok(clusters) } else { describe(None) }
    }
}

//! Detecting one cluster that was imported under two names.

use itertools::Itertools;

use crate::columns::Columns;
use crate::sql::{params, statement};
use crate::{Changes, Cluster, Result, Store};

const SQL: &str = include_str!("../../../../queries/store/twins.sql");

impl Store {
    /// Checks the runs that this transaction has written. `known` are the clusters from before it.
    /// Returns whether any of them was or is a twin.
    pub(crate) fn find_twins(&self, known: &[Cluster], changes: &Changes) -> Result<bool> {
        let names = known.iter().map(|cluster| cluster.name.as_str());
        if names.chain(changes.clusters.keys().map(String::as_str)).all_equal() {
            return Ok(false);
        }
        let mut rows = 0;
        for (cluster, changed) in changes.clusters.iter().filter(|(_, it)| it.has_new_rows) {
            let first_run = |key| changed.first_open_runs.get(key).map_or(0, |(run, _)| *run);
            let families = Columns::of(&changed.keys)
                .ulong("family", |key| key.0)
                .uint("first_run", first_run);
            self.run_script(statement(SQL, "stage"))?;
            self.append_to_temporary("changed_families", families.finish())?;

            let (since, last_at) = changed.earliest.unwrap_or((i64::MAX, i64::MAX));
            let [since, last_at] = [since, last_at].map(|at| Some(at).filter(|&at| at > i64::MIN));
            let is_whole = changes.from == 0;
            let params = params!["cluster" => cluster, "is_whole" => is_whole, "since" => since, "last_at" => last_at];
            for name in ["forget", "forget_mirrored", "find"] {
                rows += self.execute(statement(SQL, name), &params)?;
            }
        }
        Ok(rows > 0)
    }
}

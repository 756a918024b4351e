//! Changing the store. One transaction replaces the rows of some families, and then updates
//! whatever depends on several jobs.

use crate::sql::{params, statement};
use crate::{Changes, Cluster, Result, Store, index};

impl Store {
    pub fn begin(&self) -> Result<()> {
        self.run_script("BEGIN")
    }

    /// Durable on return, with the journal position that the store now reflects.
    pub fn commit(&self, position: u64) -> Result<()> {
        self.execute(statement(index::SQL, "advance"), &params!["position" => position])?;
        self.run_script("COMMIT")
    }

    pub fn roll_back(&self) -> Result<()> {
        self.forget_what_was_read();
        self.run_script("ROLLBACK")
    }

    pub(crate) fn forget_what_was_read(&self) {
        self.catalogs.take();
        self.rosters.take();
        self.cluster_renames.take();
    }

    /// Moves DuckDB's write-ahead log into the store's file.
    pub fn checkpoint(&self) -> Result<()> {
        self.run_script("CHECKPOINT")
    }

    pub fn close(self) -> Result<()> {
        self.checkpoint()?;
        Ok(self.connection.close().map_err(|(_, error)| error)?)
    }

    /// Updates everything that depends on several families.
    pub fn run_second_stage(&self, changes: &mut Changes) -> Result<()> {
        let (arrivals, before) = (self.arrivals.take(), self.clusters()?);
        changes.has_new_closings |= arrivals.has_closings;
        if changes.has_new_closings {
            self.revise_closings()?;
        }
        if changes.is_large || changes.has_new_closings {
            self.use_more_cores()?;
        }
        for cluster in changes.clusters.keys().cloned().collect::<Vec<_>>() {
            self.shrink_pending_ranges(&cluster, changes)?;
            self.find_overallocations(&cluster, &changes.of(&cluster).nodes)?;
        }
        changes.may_affect_findings |= self.find_twins(&before, changes)? || arrivals.has_imports;
        let clusters = self.refresh_clusters(&before, changes)?;
        let calendar_of = |cluster: &Cluster| (cluster.name.clone(), cluster.timezone.clone());
        changes.may_reorganise |=
            !before.iter().map(calendar_of).eq(clusters.iter().map(calendar_of));
        self.roll_up(&before, &clusters, changes)?;
        self.check_proofs(changes)?;
        let has_other_clusters =
            !before.iter().map(|it| &it.name).eq(clusters.iter().map(|it| &it.name));
        self.find_what_imports_left_out(changes, arrivals.has_imports || has_other_clusters)?;
        self.find_uncharged_usage(&clusters, changes)?;
        self.unsettle_changed_months(changes)
    }
}

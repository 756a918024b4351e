//! What is noticed in the events of an import, and which of it the user should hear of.

use std::collections::BTreeSet;

use itertools::Itertools;
use sledger_api::Warning;
use sledger_api::intake::Conclusion;
use sledger_events::{Body, Event, JobPhase};
use sledger_slurm::field::Field;
use sledger_slurm::names::ClusterName;

/// The cluster of records that name none, in a ledger that has none.
pub const UNNAMED_CLUSTER: &str = "default";

#[derive(Default)]
pub struct Observations {
    clusters: BTreeSet<String>,
    rows_without_times: u64,
    ambiguous_rows: u64,
    cut_columns: BTreeSet<String>,
    has_site_facts: bool,
}

impl Observations {
    pub fn note(&mut self, event: &Event) {
        if !event.cluster.is_empty() && !self.clusters.contains(event.cluster.as_str()) {
            self.clusters.insert(event.cluster.to_string());
        }
        match &event.body {
            Body::Job(job) => {
                let is_pending = job.phase == JobPhase::Submitted && !job.lacks(Field::Start);
                let is_dated = job.execution.started_at.or(job.execution.ended_at).is_some();
                self.rows_without_times += u64::from(!is_dated && !is_pending);
                self.ambiguous_rows += u64::from(!job.execution.doubts.is_empty());
                let cut =
                    job.execution.other_fields.keys().filter_map(|name| name.strip_suffix('+'));
                self.cut_columns.extend(cut.map(str::to_owned));
            }
            Body::Step(step) => self.ambiguous_rows += u64::from(!step.execution.doubts.is_empty()),
            Body::Fact(_) | Body::Correction(_) => self.has_site_facts = true,
            _ => {}
        }
    }

    /// `given` is the cluster that the user has named, and `in_ledger` those that were there before.
    pub fn warnings(
        self,
        given: Option<&str>,
        in_ledger: &[String],
        conclusion: &Conclusion,
    ) -> Vec<Warning> {
        let (given, unnamed) = (given.map(ClusterName::new), || ClusterName::new(UNNAMED_CLUSTER));
        let seen = self.clusters.iter().map(ClusterName::as_stored);
        let others =
            seen.filter(|seen| given.as_ref().is_some_and(|given| given != seen)).collect_vec();
        let begins_unnamed =
            given.is_none() && in_ledger.is_empty() && self.clusters.contains(UNNAMED_CLUSTER);
        let joins_unnamed = in_ledger.iter().any(|name| name == UNNAMED_CLUSTER)
            && self.clusters.iter().any(|seen| !in_ledger.contains(seen));
        let records = conclusion.repairable;
        let warnings = [
            (!others.is_empty()).then_some(Warning::OwnClusterKept { clusters: others }),
            begins_unnamed.then(|| Warning::ClusterUnnamed { cluster: unnamed() }),
            joins_unnamed.then(|| Warning::UnnamedClusterExists { cluster: unnamed() }),
            (self.rows_without_times > 0)
                .then_some(Warning::RowsWithoutTimes { rows: self.rows_without_times }),
            (!self.cut_columns.is_empty())
                .then(|| Warning::ValuesCut { columns: self.cut_columns.into_iter().collect() }),
            (self.ambiguous_rows > 0)
                .then_some(Warning::RowsAmbiguous { rows: self.ambiguous_rows }),
            (self.has_site_facts && records > 0).then_some(Warning::InventoryTooLate { records }),
        ];
        warnings.into_iter().flatten().collect()
    }
}

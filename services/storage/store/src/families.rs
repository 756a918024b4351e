//! Replacing the rows of families, and keeping what an open family needs for its next change.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sledger_events::{Extent, JobKey};
use sledger_normalizer::Seal;
use sledger_slurm::time::UnixSeconds;

use crate::changes::Side;
use crate::columns::Columns;
use crate::rows::Rows;
use crate::sql::{KeySet, statement};
use crate::{Cells, Changes, FamilyRows, LastListed, Result, Store, StoreError};

const SQL: &str = include_str!("../../../../queries/store/families.sql");
const TABLES: [&str; 4] = ["runs", "steps", "findings", "holdings"];

/// A family that is expected to change again.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenFamily {
    /// In order; the first names the family.
    pub keys: Vec<JobKey>,
    /// Where its events lie, other than the sealed ones.
    pub extents: Vec<Extent>,
    pub listings: Vec<LastListed>,
    #[serde(default, skip_serializing_if = "Seal::is_empty")]
    pub seal: Seal,
}

/// New rows for some families of one cluster.
#[derive(Default)]
pub struct Replacement {
    /// The keys of the families that had no final rows, or only sealed ones, which stay.
    pub open_keys: Vec<JobKey>,
    /// Those of the families whose final rows are replaced too.
    pub whole_keys: Vec<JobKey>,
    /// For each family with sealed runs, the index and submit time of the first run in `rows`.
    pub first_open_runs: Vec<(JobKey, (u32, UnixSeconds))>,
    pub rows: FamilyRows,
    pub open: Vec<OpenFamily>,
}

impl Replacement {
    /// `parts` is not empty.
    pub fn concat(parts: Vec<Self>) -> Result<Self> {
        let rows = FamilyRows::concat(&parts.iter().map(|part| &part.rows).collect_vec())?;
        let mut whole = Self { rows, ..Self::default() };
        for part in parts {
            whole.open_keys.extend(part.open_keys);
            whole.whole_keys.extend(part.whole_keys);
            whole.first_open_runs.extend(part.first_open_runs);
            whole.open.extend(part.open);
        }
        Ok(whole)
    }
}

fn sql(name: &str, table: &str) -> String {
    statement(SQL, name)
        .replace("{of_wanted}", statement(SQL, "of_wanted"))
        .replace("{table}", table)
}

impl Store {
    /// The open families that have any of `keys`.
    pub fn open_families(&self, cluster: &str, keys: &[JobKey]) -> Result<Vec<OpenFamily>> {
        let keys = KeySet::new(self, cluster, keys)?;
        let mut families = Vec::new();
        for batch in self.batches(statement(SQL, "open_states"), &keys.params())? {
            for state in (0..batch.num_rows()).filter_map(Cells::of(&batch, "state").text()) {
                families.push(serde_json::from_str(state).map_err(StoreError::damaged)?);
            }
        }
        Ok(families)
    }

    pub fn replace(&self, cluster: &str, new: &Replacement, changes: &mut Changes) -> Result<()> {
        let Replacement { open_keys, whole_keys, rows, .. } = new;
        let all_keys = [&open_keys[..], whole_keys].concat();
        self.note_usage(cluster, &all_keys, Side::Before, changes)?;
        let (mut old_runs, mut old_holdings) = (Vec::new(), Vec::new());
        for (part, keys) in [("open", &all_keys), ("final", whole_keys)] {
            if keys.is_empty() || (changes.from == 0 && whole_keys.is_empty()) {
                continue;
            }
            let keys = KeySet::new(self, cluster, keys)?;
            let of_table = |name, table| sql(name, &format!("{part}_{table}"));
            old_runs.extend(self.batches(&of_table("runs", "runs"), &keys.params())?);
            old_holdings.extend(self.batches(&of_table("holdings", "holdings"), &keys.params())?);
            for table in TABLES.into_iter().chain((part == "open").then_some("families")) {
                let deleted = self.execute(&of_table("delete", table), &keys.params())?;
                changes.may_affect_findings |= table == "findings" && deleted > 0;
            }
        }
        for (table, rows) in
            TABLES.into_iter().zip([&rows.runs, &rows.steps, &rows.findings, &rows.holdings])
        {
            self.add_rows(table, rows)?;
        }
        self.add_open_families(cluster, &new.open)?;
        self.note_usage(cluster, &all_keys, Side::After, changes)?;

        if changes.from > 0 {
            let old = old_runs.iter().map(|runs| (Side::Before, runs));
            self.note_runs(cluster, old.chain([(Side::After, &rows.runs.batch)]), changes)?;
            changes.of(cluster).keys.extend(all_keys);
        }
        let has_orphans =
            rows.steps.batch.column_by_name("run").is_some_and(|run| run.null_count() > 0);
        changes.may_affect_findings |= has_orphans || rows.findings.batch.num_rows() > 0;
        let changes = changes.of(cluster);
        changes.has_new_rows = true;
        changes.first_open_runs.extend(new.first_open_runs.iter().copied());
        changes.note_times(&rows.runs.batch);
        changes.note_holdings(&old_holdings, &rows.holdings.batch);
        Ok(())
    }

    /// The open runs of some families, with the columns that `note_runs` reads.
    pub(crate) fn open_runs(&self, keys: &KeySet<'_>) -> Result<Vec<RecordBatch>> {
        self.batches(&sql("runs", "open_runs"), &keys.params())
    }

    pub(crate) fn note_runs<'a>(
        &self,
        cluster: &str,
        runs: impl IntoIterator<Item = (Side, &'a RecordBatch)>,
        changes: &mut Changes,
    ) -> Result<()> {
        self.with_catalog(cluster, |stored| {
            for runs in runs {
                changes.note_runs(cluster, runs, &stored.reservations, &mut stored.catalog);
            }
            Ok(())
        })
    }

    fn add_rows(&self, table: &str, Rows { batch, is_open }: &Rows) -> Result<()> {
        for (part, is_meant) in [("final", false), ("open", true)] {
            if is_open.contains(&is_meant) {
                let filter: BooleanArray = is_open.iter().map(|&it| it == is_meant).collect();
                self.append(&format!("{part}_{table}"), &filter_record_batch(batch, &filter)?)?;
            }
        }
        Ok(())
    }

    fn add_open_families(&self, cluster: &str, families: &[OpenFamily]) -> Result<()> {
        let rows =
            families.iter().flat_map(|family| family.keys.iter().map(move |key| (key, family)));
        let rows = rows.collect_vec();
        let columns = Columns::of(&rows)
            .constant("cluster", cluster)
            .ulong("key", |(key, _)| key.0)
            .ulong("family", |(_, family)| family.keys[0].0)
            .owned_text("state", |(key, family)| {
                (**key == family.keys[0])
                    .then(|| serde_json::to_string(family).expect("it has no maps"))
            });
        self.append("open_families", &columns.finish())
    }
}

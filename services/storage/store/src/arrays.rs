//! Shrinking the records of pending array tasks, as tasks get records of their own.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sledger_events::JobKey;
use sledger_normalizer::still_pending;
use sledger_slurm::time::UnixSeconds;

use crate::changes::Side;
use crate::columns::Columns;
use crate::sql::{KeySet, numbers, params, statement};
use crate::{Cells, Changes, Result, Store};

const SQL: &str = include_str!("../../../../queries/store/arrays.sql");

struct PendingRange {
    family: JobKey,
    run: u32,
    array: u32,
    tasks: String,
    submitted_at: Option<UnixSeconds>,
    /// Its label, with the tasks that are left. `None` if there are none.
    label: Option<String>,
}

/// A task's index, and when it was submitted.
type Task = (u32, Option<UnixSeconds>);

impl PendingRange {
    fn label_beside(&self, tasks: &[Task]) -> Option<String> {
        // Tasks that were submitted earlier belong to an older array with the same id.
        let own = tasks.iter().filter(|(_, at)| at.is_none() || *at >= self.submitted_at);
        let own = own.map(|(task, _)| *task).collect();
        still_pending(&self.tasks, &own).map(|left| format!("{}_[{left}]", self.array))
    }
}

impl Store {
    pub(crate) fn shrink_pending_ranges(&self, cluster: &str, changes: &mut Changes) -> Result<()> {
        let of_cluster = params!["cluster" => cluster];
        let mut ranges = self.map_rows(statement(SQL, "ranges"), &of_cluster, |row| {
            let (family, run, array, tasks, submitted_at, label) = row.try_into()?;
            Ok(PendingRange { family: JobKey(family), run, array, tasks, submitted_at, label })
        })?;
        if changes.from > 0 {
            let changed: HashSet<u32> =
                changes.of(cluster).keys.iter().map(|key| key.id()).collect();
            ranges.retain(|range| {
                changed.contains(&range.array) || changed.contains(&range.family.id())
            });
        }
        let tasks = self.tasks_of(cluster, &ranges)?;
        ranges.retain_mut(|range| {
            let label = range.label_beside(tasks.get(&range.array).map_or(&[], Vec::as_slice));
            std::mem::replace(&mut range.label, label) != range.label
        });
        if ranges.is_empty() {
            return Ok(());
        }
        let keys = KeySet::new(self, cluster, &ranges.iter().map(|it| it.family).collect_vec())?;
        let before = self.open_runs(&keys)?;
        self.run_script(statement(SQL, "stage"))?;
        let rows = Columns::of(&ranges)
            .ulong("family", |range| range.family.0)
            .uint("run", |range| range.run)
            .text("job", |range| range.label.as_deref());
        self.append_to_temporary("shrunk", rows.finish())?;
        self.execute(statement(SQL, "shrink"), &of_cluster)?;
        let after = self.open_runs(&keys)?;
        let before = before.iter().map(|runs| (Side::Before, runs));
        self.note_runs(cluster, before.chain(after.iter().map(|runs| (Side::After, runs))), changes)
    }

    /// The tasks that have records of their own, by array.
    fn tasks_of(&self, cluster: &str, ranges: &[PendingRange]) -> Result<HashMap<u32, Vec<Task>>> {
        let mut tasks: HashMap<u32, Vec<Task>> = HashMap::default();
        let arrays = ranges.iter().map(|range| range.array).sorted().dedup().collect_vec();
        // The lowest id lets DuckDB skip the tasks of all earlier arrays.
        let Some(first) = arrays.first() else { return Ok(tasks) };
        let sql = statement(SQL, "tasks").replace("{arrays}", &numbers(arrays.iter().copied()));
        for batch in self.batches(&sql, &params!["cluster" => cluster, "first" => first])? {
            let [array, task] =
                ["array_job_id", "array_task_id"].map(|name| Cells::of(&batch, name).uint());
            let submitted_at = Cells::of(&batch, "submitted_at").int();
            for row in 0..batch.num_rows() {
                let own = tasks.entry(array(row).unwrap_or_default()).or_default();
                own.extend(task(row).map(|task| (task, submitted_at(row))));
            }
        }
        Ok(tasks)
    }
}

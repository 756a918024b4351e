//! Changing the store. One transaction replaces the rows of some families, and then updates
//! whatever depends on several jobs.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use sledger_events::JobKey;
use sledger_normalizer::{Holding, Reach, overallocations, still_pending};
use sledger_rollup::Period;

use crate::NodeFilter;
use crate::columns::Columns;
use crate::sql::{KeySet, list, params, statement};
use crate::{FamilyRows, Result, Store, index, rollup};

const SQL: &str = include_str!("../../../../queries/store/project.sql");

impl Store {
    pub fn begin(&self) -> Result<()> {
        self.run_script(statement(SQL, "begin"))
    }

    /// Durable on return, with the journal position that the store now reflects.
    pub fn commit(&self, position: u64) -> Result<()> {
        self.execute(statement(index::SQL, "advance"), &params!["position" => position])?;
        self.run_script("COMMIT")
    }

    pub fn roll_back(&self) -> Result<()> {
        self.catalogs.take();
        self.run_script("ROLLBACK")
    }

    /// Moves DuckDB's write-ahead log into the store's file.
    pub fn checkpoint(&self) -> Result<()> {
        self.run_script("CHECKPOINT")
    }

    pub fn close(self) -> Result<()> {
        self.checkpoint()?;
        Ok(self.connection.close().map_err(|(_, error)| error)?)
    }

    /// Replaces the rows of the families that have `keys`. With `note_usage`, what that does to
    /// usage is kept for `usage_changes`.
    pub fn replace(
        &self,
        cluster: &str,
        keys: &[JobKey],
        rows: &FamilyRows,
        is_fresh: bool,
        note_usage: bool,
    ) -> Result<()> {
        let keys = KeySet::new(self, cluster, keys)?;
        let note = |is_after: bool, has_holdings: bool| -> Result<()> {
            if has_holdings {
                self.execute(statement(SQL, "note_nodes"), &keys.params())?;
            }
            if !is_fresh {
                self.execute(statement(rollup::SQL, "note_runs"), &keys.params())?;
            }
            if note_usage {
                self.execute(
                    statement(SQL, "note_usage"),
                    &[&keys.params()[..], &params!["is_after" => is_after]].concat(),
                )?;
            }
            Ok(())
        };
        if !is_fresh {
            note(false, true)?;
            self.execute(statement(SQL, "note_families"), &keys.params())?;
            for table in ["runs", "steps", "findings", "holdings"] {
                self.execute(
                    &statement(SQL, "delete_families").replace("{table}", table),
                    &keys.params(),
                )?;
            }
        }
        self.append("runs", &rows.runs)?;
        self.append("steps", &rows.steps)?;
        self.append("findings", &rows.findings)?;
        self.append("holdings", &rows.holdings)?;
        note(true, rows.holdings.num_rows() > 0)
    }

    /// Hours gained and lost by each account and TRES in this transaction.
    pub fn usage_changes(&self) -> Result<RecordBatch> {
        self.table(statement(SQL, "usage_changes"), &[])
    }

    /// Each cluster and period in which this transaction may have changed usage.
    pub fn changed_usage(&self) -> Result<Vec<(String, Period)>> {
        let rows: Vec<(String, i64, Option<i64>)> =
            self.rows(statement(SQL, "changed_usage"), &[])?;
        Ok(rows
            .into_iter()
            .map(|(cluster, from, to)| (cluster, from..to.unwrap_or(i64::MAX)))
            .collect())
    }

    /// The node lists in the store that include any of `nodes`, as a parameter.
    pub fn node_lists_with(
        &self,
        nodes: &BTreeSet<String>,
        cluster: Option<&str>,
        with_steps: bool,
    ) -> Result<String> {
        let params = params!["cluster" => cluster, "with_steps" => with_steps];
        let all: Vec<String> =
            self.map_rows(statement(SQL, "node_lists"), &params, |row| row.get(0))?;
        let mut filter = NodeFilter::new(Some(nodes));
        Ok(list(all.iter().filter(|list| filter.passes(Some(list)))))
    }

    pub fn reached(&self, cluster: &str, reach: &Reach) -> Result<Vec<JobKey>> {
        match reach {
            Reach::Jobs(keys) => Ok(keys.iter().copied().collect()),
            Reach::Ids(field, ids) => {
                let params = params!["cluster" => cluster, "field" => field, "ids" => list(ids)];
                self.map_rows(statement(SQL, "named_by_id"), &params, |row| row.get(0).map(JobKey))
            }
            Reach::Runs { since, with_gres, partition, nodes } => {
                let node_lists = nodes
                    .as_ref()
                    .map(|nodes| self.node_lists_with(nodes, Some(cluster), true))
                    .transpose()?;
                let params = params![
                    "cluster" => cluster, "since" => since, "with_gres" => with_gres,
                    "partition" => partition, "node_lists" => node_lists,
                ];
                self.map_rows(statement(SQL, "reached"), &params, |row| row.get(0).map(JobKey))
            }
        }
    }

    /// Updates everything that depends on several families, for the journal entries from `position`
    /// on. `touched` lists the clusters in which families were replaced. `has_learned` is true if
    /// site facts or corrections have arrived.
    pub fn run_second_stage(
        &self,
        position: u64,
        touched: &[String],
        has_learned: bool,
    ) -> Result<()> {
        self.shrink_pending_ranges()?;
        self.find_overallocations()?;
        self.check_proofs(position, has_learned)?;
        self.find_twins(touched, position == 0)?;
        self.roll_up(touched)?;
        self.find_what_imports_left_out()?;
        self.find_uncharged_usage(position, has_learned)
    }

    fn shrink_pending_ranges(&self) -> Result<()> {
        type Range = (String, u64, u32, u32, String, Option<String>, Option<String>);
        // The lowest id of a pending array lets DuckDB skip the tasks of all earlier arrays.
        let (Some(first),): (Option<u32>,) =
            self.one(statement(SQL, "first_pending_array"), &[])?
        else {
            return Ok(());
        };
        for (cluster, family, run, array, tasks, shown, known) in
            self.rows::<Range>(statement(SQL, "pending_ranges"), &params!["first" => first])?
        {
            let known = known
                .iter()
                .flat_map(|known| known.split(','))
                .filter_map(|task| task.parse().ok())
                .collect();
            let job = still_pending(&tasks, &known).map(|tasks| format!("{array}_[{tasks}]"));
            if job != shown {
                let keys = KeySet::new(self, &cluster, &[JobKey(family)])?;
                self.execute(statement(rollup::SQL, "note_runs"), &keys.params())?;
                self.execute(
                    statement(SQL, "shrink_range"),
                    &params!["cluster" => cluster, "family" => family, "run" => run, "job" => job],
                )?;
            }
        }
        Ok(())
    }

    fn find_overallocations(&self) -> Result<()> {
        self.run_script(statement(SQL, "widen_changed_nodes"))?;
        let (mut found, mut cluster, mut holdings) =
            (Vec::new(), String::new(), Vec::<Holding>::new());
        let mut sweep = |cluster: &String, holdings: &mut Vec<Holding>| {
            found.extend(
                overallocations(holdings).into_iter().map(|period| (cluster.clone(), period)),
            );
            holdings.clear();
        };
        self.map_rows(statement(SQL, "holdings_in_windows"), &[], |row| {
            let (of_cluster, node, tres, job, from, until, count, capacity): (
                String,
                _,
                _,
                _,
                _,
                _,
                _,
                _,
            ) = row.try_into()?;
            if holdings.first().is_none_or(|first| {
                (&cluster, &first.node, &first.tres) != (&of_cluster, &node, &tres)
            }) {
                sweep(&cluster, &mut holdings);
                cluster = of_cluster;
            }
            holdings.push(Holding { node, tres, job, from, until, count, capacity });
            Ok(())
        })?;
        sweep(&cluster, &mut holdings);
        let rows = Columns::of(&found)
            .text("cluster", |(cluster, _)| cluster.as_str())
            .text("node", |(_, period)| period.finding.node.as_deref())
            .text("tres", |(_, period)| period.tres.as_str())
            .int("held_from", |(_, period)| period.finding.at)
            .int("held_until", |(_, period)| period.until)
            .text("cause", |(_, period)| period.finding.cause.key())
            .text("message", |(_, period)| period.finding.message.as_str())
            .text("effect", |(_, period)| period.finding.effect.as_str());
        self.append("overallocations", &rows.finish())
    }
}

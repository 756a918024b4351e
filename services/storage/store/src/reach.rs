//! Which families a site fact or a correction affects, and what that does to usage.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use sledger_events::JobKey;
use sledger_normalizer::Reach;

use crate::changes::Side;
use crate::sql::{KeySet, list, params, statement};
use crate::{Changes, NodeFilter, Result, Store};

const SQL: &str = include_str!("../../../../queries/store/reach.sql");

impl Store {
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
            Reach::Names { accounts, users } => {
                let params = params!["cluster" => cluster, "accounts" => list(accounts), "users" => list(users)];
                self.map_rows(statement(SQL, "named"), &params, |row| row.get(0).map(JobKey))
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

    /// Starts a projection of the journal from the position `from` on.
    pub fn begin_changes(&self, from: u64, has_learned: bool, note_usage: bool) -> Result<Changes> {
        if note_usage {
            self.run_script(statement(SQL, "begin_usage_changes"))?;
        }
        Ok(Changes::new(from, has_learned, note_usage))
    }

    pub(crate) fn note_usage(
        &self,
        cluster: &str,
        keys: &[JobKey],
        side: Side,
        changes: &Changes,
    ) -> Result<()> {
        if changes.note_usage {
            let (keys, is_after) = (KeySet::new(self, cluster, keys)?, side == Side::After);
            let params = [&keys.params()[..], &params!["is_after" => is_after]].concat();
            self.execute(
                &statement(SQL, "note_usage").replace("{runs}", statement(SQL, "wanted_runs")),
                &params,
            )?;
        }
        Ok(())
    }

    /// Notes all usage around `change`, which must not note any itself.
    pub fn noting_all_usage<T, E: From<crate::StoreError>>(
        &self,
        change: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let sql = statement(SQL, "note_usage").replace("{runs}", "true");
        self.execute(&sql, &params!["is_after" => false])?;
        let outcome = change()?;
        self.execute(&sql, &params!["is_after" => true])?;
        Ok(outcome)
    }

    /// Hours gained and lost by each account and TRES in this transaction.
    pub fn usage_changes(&self) -> Result<RecordBatch> {
        self.table(statement(SQL, "usage_changes"), &[])
    }
}

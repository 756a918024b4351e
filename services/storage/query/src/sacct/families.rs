//! Reading only some families: a page's, or those that ran on given nodes.

use arrow::array::RecordBatch;
use itertools::Itertools;
use sledger_events::JobKey;

use super::request::{RUNS, STEPS, Table};
use super::{Match, SQL, SacctRequest};
use sledger_store::NodeFilter;
use sledger_store::sql::{KeySet, numbers, params, statement};
use sledger_store::{Cells, Store};

use crate::{Query, Result};

/// Family keys, sorted and without duplicates.
pub struct Families(Vec<JobKey>);

impl Families {
    fn new(keys: impl IntoIterator<Item = u64>) -> Self {
        Self(keys.into_iter().sorted_unstable().dedup().map(JobKey).collect())
    }

    pub fn of(matches: &[Match]) -> Self {
        Self::new(matches.iter().map(|found| found.key.family))
    }

    /// An SQL condition that matches these families. It is valid only on this connection, and only
    /// until the next condition is made.
    pub fn condition(&self, store: &Store) -> Result<String> {
        // Up to here a list in the statement is quicker than a table.
        const FEW: usize = 32;
        let keys = || self.0.iter().map(|key| key.0);
        let condition = if self.0.len() <= FEW {
            statement(SQL, "few_families").replace("{list}", &numbers(keys()))
        } else {
            KeySet::new(store, "", &self.0)?;
            statement(SQL, "many_families").to_owned()
        };
        let (least, greatest) = keys().minmax().into_option().unwrap_or_default();
        Ok(condition
            .replace("{least}", &least.to_string())
            .replace("{greatest}", &greatest.to_string()))
    }
}

impl Query<'_> {
    /// The families that have a selected run on the given nodes. Whole families are needed, since a
    /// later run on other nodes can hide that run.
    pub(super) fn families_on_nodes(
        &self,
        request: &SacctRequest,
        nodes: &mut NodeFilter<'_>,
    ) -> Result<Families> {
        let mut families = Vec::new();
        let mut read = |batch: RecordBatch| {
            let family = Cells::of(&batch, "family").ulong();
            let node_list = Cells::of(&batch, "node_list").text();
            let rows = (0..batch.num_rows()).filter(|&row| nodes.passes(node_list(row)));
            families.extend(rows.filter_map(family));
            Ok(())
        };
        self.with_selection(request, statement(SQL, "node_lists"), |sql, params| {
            self.stream(sql, params, &mut read)
        })?;
        Ok(Families::new(families))
    }

    /// The steps of every selected family, or `None` if they should be read a page at a time.
    pub(super) fn steps_if_few(
        &self,
        request: &SacctRequest,
        on_nodes: Option<&Families>,
    ) -> Result<Option<Vec<RecordBatch>>> {
        if let Some(families) = on_nodes {
            let are_few = families.0.len() <= request.runs_per_page();
            return are_few.then(|| self.rows_of(request, families, Table::Steps)).transpose();
        }
        let sql = statement(SQL, "steps")
            .replace("{columns}", &request.columns(Table::Steps).join(", "))
            .replace("{conditions}", statement(SQL, "selected_families"))
            .replace("{page}", &request.runs_per_page().to_string());
        let steps = self.with_selection(request, &sql, |sql, params| self.batches(sql, params))?;
        // The statement gives no rows if the runs are too many.
        Ok(Some(steps).filter(|steps| steps[0].num_rows() > 0))
    }

    pub(super) fn rows_of(
        &self,
        request: &SacctRequest,
        families: &Families,
        table: Table,
    ) -> Result<Vec<RecordBatch>> {
        let sql = match table {
            Table::Runs => statement(SQL, "runs").replace("{runs}", request.selection.runs()),
            Table::Steps => statement(SQL, "steps").to_owned(),
        };
        let sql = sql
            .replace("{rest}", "")
            .replace("{conditions}", &families.condition(self)?)
            .replace("{columns}", &request.columns(table).join(", "));
        let as_recorded = request.selection.as_recorded;
        self.batches(&sql, &params!["runs" => RUNS, "steps" => STEPS, "as_recorded" => as_recorded])
    }
}

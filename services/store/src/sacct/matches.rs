//! Finding the runs that sacct lists, and putting them in its order.

use std::cmp::Reverse;

use arrow::array::RecordBatch;
use itertools::Itertools;
use sledger_slurm::time::UnixSeconds;

use super::request::{RunKey, Table};
use super::{Place, SQL, SacctRequest};
use crate::selection::NodeFilter;
use crate::sql::{Sink, params, statement};
use crate::{Cells, JobPart, Result, Store};

/// So many pages of runs are held in memory, to save reading them twice.
const MOST_PAGES: usize = 10;

pub struct Found {
    pub matches: Vec<Match>,
    /// With the fields to show, unless they are too many.
    pub runs: Option<Vec<RecordBatch>>,
}

pub struct Match {
    pub key: RunKey,
    /// Among the rows that it was found in.
    pub place: Place,
    submitted_at: Option<UnixSeconds>,
    job_id: Option<u32>,
    array: (Option<u32>, Option<u32>),
    het: (Option<u32>, Option<u32>),
    db_index: Option<u64>,
    was_resized: bool,
}

impl Match {
    /// The ways in which `-j` can name it.
    pub fn names(&self) -> impl Iterator<Item = (u32, JobPart)> {
        let whole = [self.job_id, self.array.0, self.het.0]
            .into_iter()
            .flatten()
            .map(|id| (id, JobPart::Whole));
        let task = self.array.0.zip(self.array.1.map(JobPart::Task));
        let sluid = self.db_index.map(|sluid| (0, JobPart::Sluid(sluid)));
        whole.chain(task).chain(sluid).chain(self.het.0.zip(self.het.1.map(JobPart::Component)))
    }

    fn all_in<'a>(
        batch: &'a RecordBatch,
        number: usize,
        request: &'a SacctRequest,
        nodes: &'a mut NodeFilter<'_>,
    ) -> impl Iterator<Item = Self> {
        let cells = |name| Cells::of(batch, name);
        let [job_id, array_job_id, array_task_id, het_job_id, het_job_offset] =
            IDS.map(|name| cells(name).uint());
        let (key, node_list) = (request.keys(batch), cells("NodeList").text());
        let (submitted_at, was_resized) = (cells("known_since").int(), cells("was_resized").flag());
        let db_index = cells("db_index").ulong();
        let on_nodes = (0..batch.num_rows()).filter(move |&row| nodes.passes(node_list(row)));
        on_nodes.filter_map(move |row| {
            Some(Self {
                key: key(row)?,
                place: (number, row),
                submitted_at: submitted_at(row),
                job_id: job_id(row),
                array: (array_job_id(row), array_task_id(row)),
                het: (het_job_id(row), het_job_offset(row)),
                db_index: db_index(row),
                was_resized: was_resized(row),
            })
        })
    }
}

const IDS: [&str; 5] = ["job_id", "array_job_id", "array_task_id", "het_job_id", "het_job_offset"];

impl Store {
    pub(super) fn find(&self, request: &SacctRequest, nodes: &mut NodeFilter<'_>) -> Result<Found> {
        let (most, mut matches) = (MOST_PAGES * request.runs_per_page(), Vec::new());
        let mut runs = Vec::new();
        let limit = format!("LIMIT {}", most + 1);
        self.select(request, request.columns(Table::Runs), &limit, &mut |batch| {
            runs.push(batch);
            Ok(())
        })?;
        let runs =
            Some(runs).filter(|runs| runs.iter().map(RecordBatch::num_rows).sum::<usize>() <= most);
        match &runs {
            Some(runs) => runs.iter().enumerate().for_each(|(number, batch)| {
                matches.extend(Match::all_in(batch, number, request, nodes));
            }),
            None => self.select(request, Vec::new(), "", &mut |batch| {
                matches.extend(Match::all_in(&batch, 0, request, nodes));
                Ok(())
            })?,
        }
        Ok(Found { matches: in_order(matches, request), runs })
    }

    /// The selected runs on any node and cluster, with `shown` and what a `Match` is made from.
    fn select(
        &self,
        request: &SacctRequest,
        shown: Vec<String>,
        limit: &str,
        sink: Sink<'_>,
    ) -> Result<()> {
        let selection = &request.selection;
        let names = (IDS.into_iter().chain(["known_since", "was_resized"]))
            .chain(selection.nodes.as_ref().map(|_| "NodeList"))
            .chain(selection.jobs.first().map(|_| "db_index"));
        let columns =
            names.filter_map(|name| Table::Runs.column(name)).map(Into::into).chain(shown);
        let sql = statement(SQL, "runs")
            .replace("{runs}", &selection.runs(request.with_steps()))
            .replace("{columns}", &columns.unique().join(", "))
            .replace("{limit}", limit);
        self.with_conditions(selection, &selection.window(), |conditions, params| {
            let params = [params, &params!["as_recorded" => selection.as_recorded]].concat();
            self.stream(&sql.replace("{conditions}", conditions), &params, sink)
        })
    }
}

fn in_order(mut matches: Vec<Match>, request: &SacctRequest) -> Vec<Match> {
    if !request.selection.duplicates {
        // An id means its latest run among these, and those that a resize ended.
        let id = |found: &Match| (found.key.0, found.key.1, found.job_id);
        matches.sort_by_key(|found| (id(found), Reverse(found.key.2)));
        matches.dedup_by(|older, kept| {
            id(older) == id(kept) && !older.was_resized && older.key.2.is_some()
        });
    }
    if request.is_unsorted {
        // By id, but each run that a later one follows is put in front of all so far.
        matches.sort_unstable_by_key(|found| (found.key.0, found.job_id, Reverse(found.key)));
        let mut last = None;
        let (latest, older): (Vec<_>, Vec<_>) =
            matches.into_iter().partition(|found| last.replace(found.job_id) != Some(found.job_id));
        return older.into_iter().rev().chain(latest).collect();
    }
    matches.sort_unstable_by_key(|found| {
        (
            found.submitted_at,
            found.array.0,
            found.array.1.unwrap_or(u32::MAX),
            found.job_id,
            found.key,
        )
    });
    matches
}

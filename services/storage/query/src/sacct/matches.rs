//! Finding the runs that sacct lists, and putting them in its order.

use std::cmp::Reverse;

use arrow::array::RecordBatch;
use itertools::Itertools;
use sledger_slurm::time::UnixSeconds;

use super::families::Families;
use super::request::{RUNS, RUNS_AND_ORPHANS, RunKey, STEPS, Table};
use super::{Place, SQL, SacctRequest};
use sledger_store::Cells;
use sledger_store::NodeFilter;
use sledger_store::sql::{Params, params, statement};

use crate::{JobPart, Query, Result};

/// Up to this many pages of runs are kept in memory, to avoid reading them twice.
const MOST_PAGES: usize = 10;
const IDS: [&str; 5] = ["job_id", "array_job_id", "array_task_id", "het_job_id", "het_job_offset"];

pub struct Match {
    pub key: RunKey,
    /// The ids by which `-j` can select this run. Filled only if `-j` asks for particular steps.
    pub names: Box<[(u32, JobPart)]>,
}

/// The matches' rows, with the fields to show.
pub struct CachedRuns {
    pub runs: Vec<RecordBatch>,
    /// Where each match's row is in `runs`.
    pub places: Vec<Option<Place>>,
}

struct Candidate {
    key: RunKey,
    place: Place,
    known_since: Option<UnixSeconds>,
    job_id: Option<u32>,
    array: (Option<u32>, Option<u32>),
    het: (Option<u32>, Option<u32>),
    db_index: Option<u64>,
    was_resized: bool,
    is_on_nodes: bool,
}

impl Candidate {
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
        let (known_since, was_resized) = (cells("known_since").int(), cells("was_resized").flag());
        let db_index = cells("db_index").ulong();
        (0..batch.num_rows()).filter_map(move |row| {
            Some(Self {
                key: key(row)?,
                place: (number, row),
                known_since: known_since(row),
                job_id: job_id(row),
                array: (array_job_id(row), array_task_id(row)),
                het: (het_job_id(row), het_job_offset(row)),
                db_index: db_index(row),
                was_resized: was_resized(row),
                is_on_nodes: nodes.passes(node_list(row)),
            })
        })
    }

    fn names(&self) -> impl Iterator<Item = (u32, JobPart)> {
        let whole = [self.job_id, self.array.0, self.het.0]
            .into_iter()
            .flatten()
            .map(|id| (id, JobPart::Whole));
        let task = self.array.0.zip(self.array.1.map(JobPart::Task));
        let sluid = self.db_index.map(|sluid| (0, JobPart::Sluid(sluid)));
        whole.chain(task).chain(sluid).chain(self.het.0.zip(self.het.1.map(JobPart::Component)))
    }
}

impl Query<'_> {
    /// Finds the runs to list. Also returns their rows, unless there are too many to keep in
    /// memory.
    pub(super) fn find(
        &self,
        request: &SacctRequest,
        on_nodes: Option<&Families>,
        nodes: &mut NodeFilter<'_>,
    ) -> Result<(Vec<Match>, Option<CachedRuns>)> {
        let most = MOST_PAGES * request.runs_per_page();
        let condition = on_nodes.map(|families| families.condition(self)).transpose()?;
        let narrowing = condition.map(|condition| format!("AND {condition}")).unwrap_or_default();
        let limited = format!("{narrowing} LIMIT {}", most + 1);
        let sql = candidates_sql(request, request.columns(Table::Runs), &limited);
        let runs = self.with_selection(request, &sql, |sql, params| self.batches(sql, params))?;
        let runs =
            Some(runs).filter(|runs| runs.iter().map(RecordBatch::num_rows).sum::<usize>() <= most);

        let (mut found, mut number) = (Vec::new(), 0);
        let mut read = |batch: RecordBatch| {
            found.extend(Candidate::all_in(&batch, number, request, nodes));
            number += 1;
            Ok(())
        };
        match &runs {
            Some(runs) => runs.iter().cloned().try_for_each(read)?,
            None => {
                let sql = candidates_sql(request, Vec::new(), &narrowing);
                self.with_selection(request, &sql, |sql, params| {
                    self.stream(sql, params, &mut read)
                })?
            }
        }
        let found = shown_in_order(found, request);

        let names_steps = request.selection.jobs.iter().any(|job| job.step.is_some());
        let as_match = |it: &Candidate| Match {
            key: it.key,
            names: it.names().filter(|_| names_steps).collect(),
        };
        let places = || found.iter().map(|it| it.key.run.and(Some(it.place))).collect();
        Ok((
            found.iter().map(as_match).collect(),
            runs.map(|runs| CachedRuns { runs, places: places() }),
        ))
    }

    /// Fills in a statement's `{runs}` and `{conditions}`.
    pub(super) fn with_selection<T>(
        &self,
        request: &SacctRequest,
        sql: &str,
        run: impl FnOnce(&str, &Params<'_>) -> Result<T>,
    ) -> Result<T> {
        let selection = &request.selection;
        let sql = sql.replace("{runs}", selection.runs());
        let runs = if request.with_orphans() { RUNS_AND_ORPHANS } else { RUNS };
        let own = params!["runs" => runs, "steps" => STEPS, "as_recorded" => selection.as_recorded];
        self.with_conditions(selection, &selection.window(), |conditions, params| {
            run(&sql.replace("{conditions}", conditions), &[params, &own].concat())
        })
    }
}

/// The selected runs of any cluster, with `shown` and what a `Candidate` is made from.
fn candidates_sql(request: &SacctRequest, shown: Vec<String>, rest: &str) -> String {
    let selection = &request.selection;
    let names = (IDS.into_iter().chain(["known_since", "was_resized"]))
        .chain(selection.nodes.as_ref().map(|_| "NodeList"))
        .chain(selection.jobs.first().map(|_| "db_index"));
    let columns = names.map(|name| Table::Runs.column(name).expect("it is in the file").into());
    statement(SQL, "runs")
        .replace("{columns}", &columns.chain(shown).unique().join(", "))
        .replace("{rest}", rest)
}

/// Keeps the runs that sacct shows, and sorts them. As in Slurm, a later run hides an earlier one,
/// even if the later one is not on the selected nodes.
fn shown_in_order(mut found: Vec<Candidate>, request: &SacctRequest) -> Vec<Candidate> {
    if !request.selection.duplicates {
        // Keep only the latest selected run of each job id, and any runs that ended in a resize.
        let id = |it: &Candidate| (it.key.cluster, it.key.family, it.job_id);
        found.sort_unstable_by_key(|it| (id(it), Reverse(it.key.run)));
        found.dedup_by(|older, kept| {
            id(older) == id(kept) && !older.was_resized && older.key.run.is_some()
        });
    }
    if request.is_unsorted {
        // slurmdbd's order: within a cluster, the earlier runs of all jobs by descending id, and
        // then each job's latest run by ascending id.
        found.sort_unstable_by_key(|it| (it.key.cluster, it.job_id, Reverse(it.key)));
        let mut last = None;
        let (latest, older): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| {
            let id = (it.key.cluster, it.job_id);
            last.replace(id) != Some(id)
        });
        let listed = older.into_iter().rev().chain(latest).filter(|it| it.is_on_nodes);
        // Only an answer from several clusters is then sorted.
        let is_sorted = request.selection.clusters.len() > 1;
        let order = |it: &Candidate| (it.known_since.filter(|_| is_sorted), it.key.cluster);
        return listed.sorted_by_key(order).collect();
    }
    found.retain(|it| it.is_on_nodes);
    found.sort_unstable_by_key(|it| {
        (it.known_since, it.array.0, it.array.1.unwrap_or(u32::MAX), it.job_id, it.key)
    });
    found
}

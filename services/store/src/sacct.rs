//! Finding what sacct lists, and putting it in sacct's order.

use std::cmp::Reverse;
use std::sync::mpsc;
use std::thread;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use itertools::Itertools;
use sledger_events::JobKey;
use sledger_slurm::field::Field;
use sledger_slurm::state::PENDING;
use sledger_slurm::time::UnixSeconds;

use crate::selection::NodeFilter;
use crate::sql::{KeySet, numbers, params, statement};
use crate::{Cells, JobPart, Result, Selection, Store};

const SQL: &str = include_str!("../../../queries/sacct.sql");

#[derive(Clone, Debug)]
pub struct SacctRequest {
    pub selection: Selection,
    pub allocations_only: bool,
    /// As slurmdbd hands them over, which is how 22.05 prints its JSON.
    pub is_unsorted: bool,
    /// The fields to give as text.
    pub texts: Vec<Field>,
    /// The other columns of `queries/sacct.sql` to give.
    pub numbers: Vec<&'static str>,
}

/// Consecutive jobs of the answer. The batches may also have rows that are not listed.
pub struct Page {
    pub runs: Vec<RecordBatch>,
    pub steps: Vec<RecordBatch>,
    pub jobs: Vec<Listing>,
    /// Whether steps were read at all.
    pub has_steps: bool,
}

/// A batch, and a row in it.
pub type Place = (usize, usize);

#[derive(Default)]
pub struct Listing {
    /// `None` if the ledger has only its steps.
    pub run: Option<Place>,
    /// Whether only some of its steps were asked for, and not the run itself.
    pub is_for_steps: bool,
    pub steps: Vec<Place>,
    pub has_unlisted_steps: bool,
}

/// The cluster's position in the selection, the family, and the run.
type RunKey = (usize, u64, Option<u32>);

struct Match {
    key: RunKey,
    submitted_at: Option<UnixSeconds>,
    job_id: Option<u32>,
    array: (Option<u32>, Option<u32>),
    het: (Option<u32>, Option<u32>),
    db_index: Option<u64>,
    was_resized: bool,
}

impl Match {
    /// The ways in which `-j` can name it.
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

/// The expression for a field's text: its own column if it has one, or else `other_fields`.
fn text_column(field: Field, of_step: bool) -> Option<String> {
    use Field::*;
    let has_own = match field {
        Cluster => return None,
        JobId | JobIdRaw | JobName | Account | State | ExitCode | NodeList | DbIndex
        | AllocTres | AllocGres | TresUsageInTot => true,
        NTasks => of_step,
        User | Uid | Group | Partition | Qos | ReqMem | ReqTres | ReqGres => !of_step,
        _ => false,
    };
    let name = field.name();
    Some(if has_own {
        format!("\"{name}\"")
    } else {
        format!("other_fields['{name}'] AS \"{name}\"")
    })
}

impl SacctRequest {
    fn with_steps(&self) -> bool {
        !self.allocations_only && self.selection.states != [PENDING]
    }

    /// Fewer where rows are wide, so that a page takes about the same memory.
    fn runs_per_page(&self) -> usize {
        360_000 / (self.texts.len() + self.numbers.len()).max(30)
    }

    fn columns(&self, of_step: bool) -> String {
        const OF_RUNS_ONLY: [&str; 6] = [
            "has_run",
            "submitted_at",
            "eligible_at",
            "held_until",
            "suspensions",
            "time_limit_minutes",
        ];
        let by_node = (of_step && self.selection.nodes.is_some()).then_some(&Field::NodeList);
        let texts = self
            .texts
            .iter()
            .chain(by_node)
            .unique()
            .filter_map(|&field| text_column(field, of_step));
        let window = ["started_at", "ended_at"].iter().filter(|_| of_step);
        let numbers = self.numbers.iter().chain(window).unique().filter(|&&name| {
            if of_step { !OF_RUNS_ONLY.contains(&name) } else { name != "tres_usage" }
        });
        texts.chain(numbers.map(ToString::to_string)).join(", ")
    }

    /// Reads the key of each row. It is `None` in a cluster that was not asked for.
    fn keys<'a>(
        &'a self,
        batch: &'a RecordBatch,
        cluster_column: &str,
    ) -> impl Fn(usize) -> Option<RunKey> + use<'a> {
        let cluster = Cells::of(batch, cluster_column).text();
        let (family, run) = (Cells::of(batch, "family").ulong(), Cells::of(batch, "run").uint());
        move |row| {
            let position = self
                .selection
                .clusters
                .iter()
                .position(|wanted| Some(wanted.name.as_str()) == cluster(row));
            Some((position?, family(row)?, run(row)))
        }
    }
}

impl Store {
    pub fn sacct(
        &self,
        request: &SacctRequest,
        sink: &mut dyn FnMut(Page) -> std::io::Result<()>,
    ) -> Result<()> {
        if !self.is_shared {
            self.connection.execute_batch(statement(SQL, "bound_cache"))?;
        }
        let twins = (self.twin()?, if request.with_steps() { self.twin()? } else { None });
        let mut nodes = NodeFilter::new(request.selection.nodes.as_ref());
        let matches = self.matches(request, &mut nodes)?;
        // Runs and steps are read side by side, a page ahead of the one that is being printed.
        thread::scope(|scope| {
            let read = |twin: Option<Self>, of_steps| -> Box<dyn Iterator<Item = _>> {
                let pages = matches.chunks(request.runs_per_page());
                let Some(twin) = twin else {
                    return Box::new(pages.map(move |page| self.rows_of(request, page, of_steps)));
                };
                let (sender, receiver) = mpsc::sync_channel(0);
                scope.spawn(move || {
                    let mut rows = pages.map(|page| twin.rows_of(request, page, of_steps));
                    rows.try_for_each(|rows| sender.send(rows).ok())
                });
                Box::new(receiver.into_iter())
            };
            let mut steps = request.with_steps().then(|| read(twins.1, true));
            for (matches, runs) in matches.chunks(request.runs_per_page()).zip(read(twins.0, false))
            {
                let steps = steps.as_mut().and_then(Iterator::next).transpose()?;
                sink(Page::new(request, matches, runs?, steps, &mut nodes))?;
            }
            Ok(())
        })
    }

    fn matches(&self, request: &SacctRequest, nodes: &mut NodeFilter<'_>) -> Result<Vec<Match>> {
        let selection = &request.selection;
        let mut matches = Vec::new();
        let mut read = |batch: RecordBatch| {
            let cells = |name| Cells::of(&batch, name);
            let [job_id, array_job_id, array_task_id, het_job_id, het_job_offset] =
                ["job_id", "array_job_id", "array_task_id", "het_job_id", "het_job_offset"]
                    .map(|name| cells(name).uint());
            let (key, node_list) = (request.keys(&batch, "cluster"), cells("node_list").text());
            let (submitted_at, was_resized) =
                (cells("submitted_at").int(), cells("was_resized").flag());
            let db_index = cells("db_index").ulong();
            let on_nodes = (0..batch.num_rows()).filter(|&row| nodes.passes(node_list(row)));
            matches.extend(on_nodes.filter_map(|row| {
                Some(Match {
                    key: key(row)?,
                    submitted_at: submitted_at(row),
                    job_id: job_id(row),
                    array: (array_job_id(row), array_task_id(row)),
                    het: (het_job_id(row), het_job_offset(row)),
                    db_index: db_index(row),
                    was_resized: was_resized(row),
                })
            }));
            Ok(())
        };
        self.with_conditions(selection, &selection.window(), |conditions, params| {
            let sql = statement(SQL, "matches").replace("{runs}", &selection.runs(request.with_steps()));
            let by_node = params!["by_node" => selection.nodes.is_some(), "by_id" => !selection.jobs.is_empty()];
            self.stream(&sql.replace("{conditions}", conditions), &[params, &by_node].concat(), &mut read)
        })?;
        if !selection.duplicates {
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
            let (latest, older): (Vec<_>, Vec<_>) = matches
                .into_iter()
                .partition(|found| last.replace(found.job_id) != Some(found.job_id));
            return Ok(older.into_iter().rev().chain(latest).collect());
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
        Ok(matches)
    }

    /// The runs, or the steps, of the families that have a match.
    fn rows_of(
        &self,
        request: &SacctRequest,
        matches: &[Match],
        of_steps: bool,
    ) -> Result<Vec<RecordBatch>> {
        // Up to here a list in the statement is quicker than a table.
        const FEW: usize = 32;
        let families =
            matches.iter().map(|found| JobKey(found.key.1)).sorted_unstable().dedup().collect_vec();
        let condition = if families.len() <= FEW {
            statement(SQL, "few_families")
                .replace("{list}", &numbers(families.iter().map(|key| key.0)))
        } else {
            KeySet::new(self, "", &families)?;
            statement(SQL, "many_families").to_owned()
        };
        let sql = statement(SQL, if of_steps { "steps" } else { "runs" })
            .replace("{runs}", &request.selection.runs(false))
            .replace("{families}", &condition)
            .replace("{columns}", &request.columns(of_steps));
        let params = params![
            "least" => families[0].0, "greatest" => families[families.len() - 1].0,
            "as_recorded" => request.selection.as_recorded,
        ];
        self.batches(&sql, &params)
    }
}

impl Page {
    fn new(
        request: &SacctRequest,
        matches: &[Match],
        runs: Vec<RecordBatch>,
        steps: Option<Vec<RecordBatch>>,
        nodes: &mut NodeFilter<'_>,
    ) -> Self {
        let jobs = matches.iter().map(|_| Listing::default()).collect();
        let mut page =
            Self { runs, has_steps: steps.is_some(), steps: steps.unwrap_or_default(), jobs };
        let positions: HashMap<RunKey, usize> =
            matches.iter().map(|found| found.key).zip(0..).collect();
        for (number, batch) in page.runs.iter().enumerate() {
            let key = request.keys(batch, "Cluster");
            for row in 0..batch.num_rows() {
                if let Some(&at) = key(row).and_then(|key| positions.get(&key)) {
                    page.jobs[at].run = Some((number, row));
                }
            }
        }
        if request.with_steps() {
            list_steps(&mut page, request, matches, &positions, nodes);
        }
        page
    }
}

fn list_steps(
    page: &mut Page,
    request: &SacctRequest,
    matches: &[Match],
    positions: &HashMap<RunKey, usize>,
    nodes: &mut NodeFilter<'_>,
) {
    let Selection { from, to, jobs, .. } = &request.selection;
    let asked =
        jobs.iter().map(|job| ((job.number, job.part), job.step.as_deref())).into_group_map();
    let steps_asked = |at: usize| matches[at].names().filter_map(|name| asked.get(&name)).flatten();
    for (at, listing) in page.jobs.iter_mut().enumerate().filter(|_| !jobs.is_empty()) {
        listing.is_for_steps =
            steps_asked(at).next().is_some() && steps_asked(at).all(Option::is_some);
    }
    let mut listed = Vec::new();
    for (number, batch) in page.steps.iter().enumerate() {
        let cells = |name| Cells::of(batch, name);
        let [order, started_at, ended_at] =
            ["step_order", "started_at", "ended_at"].map(|name| cells(name).int());
        let [step, node_list] = ["step", "NodeList"].map(|name| cells(name).text());
        let (key, end_is_inherited) =
            (request.keys(batch, "Cluster"), cells("end_is_inherited").flag());
        for row in 0..batch.num_rows() {
            let Some(&at) = key(row).and_then(|key| positions.get(&key)) else { continue };
            if started_at(row).is_none_or(|start| start <= *to)
                && (end_is_inherited(row) || ended_at(row).is_none_or(|end| end >= *from))
                && nodes.passes(node_list(row))
                && (!page.jobs[at].is_for_steps || steps_asked(at).contains(&step(row)))
            {
                listed.push((at, order(row), started_at(row), (number, row)));
            } else {
                page.jobs[at].has_unlisted_steps = true;
            }
        }
    }
    listed.sort_unstable();
    listed.into_iter().for_each(|(at, .., place)| page.jobs[at].steps.push(place));
}

//! Putting runs and their steps together.

use arrow::array::RecordBatch;
use foldhash::HashMap;
use itertools::Itertools;

use super::request::RunKey;
use super::{Match, SacctRequest};
use sledger_store::Cells;
use sledger_store::NodeFilter;

use crate::Selection;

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

fn positions(matches: &[Match]) -> HashMap<RunKey, usize> {
    matches.iter().map(|found| found.key).zip(0..).collect()
}

impl Page {
    pub(super) fn new(runs: Vec<RecordBatch>, places: &[Option<Place>]) -> Self {
        let jobs = places.iter().map(|&run| Listing { run, ..Listing::default() }).collect();
        Self { runs, steps: Vec::new(), jobs, has_steps: false }
    }

    /// `runs` has all runs of the matches' families.
    pub(super) fn of_families(
        request: &SacctRequest,
        matches: &[Match],
        runs: Vec<RecordBatch>,
    ) -> Self {
        let (mut places, positions) = (vec![None; matches.len()], positions(matches));
        for (number, batch) in runs.iter().enumerate() {
            let key = request.keys(batch);
            for row in 0..batch.num_rows() {
                if let Some(&at) = key(row).and_then(|key| positions.get(&key)) {
                    places[at] = Some((number, row));
                }
            }
        }
        Self::new(runs, &places)
    }

    pub(super) fn list_steps(
        &mut self,
        request: &SacctRequest,
        matches: &[Match],
        steps: Vec<RecordBatch>,
        nodes: &mut NodeFilter<'_>,
    ) {
        (self.steps, self.has_steps) = (steps, true);
        let positions = positions(matches);
        let Selection { from, to, jobs, .. } = &request.selection;
        let asked =
            jobs.iter().map(|job| ((job.number, job.part), job.step.as_deref())).into_group_map();
        let steps_asked =
            |at: usize| matches[at].names.iter().filter_map(|name| asked.get(name)).flatten();
        for (at, listing) in self.jobs.iter_mut().enumerate() {
            listing.is_for_steps =
                steps_asked(at).next().is_some() && steps_asked(at).all(Option::is_some);
        }
        let mut listed = Vec::new();
        for (number, batch) in self.steps.iter().enumerate() {
            let cells = |name| Cells::of(batch, name);
            let [order, started_at, ended_at] =
                ["step_order", "started_at", "ended_at"].map(|name| cells(name).int());
            let [step, node_list] = ["step", "NodeList"].map(|name| cells(name).text());
            let (key, end_is_inherited) = (request.keys(batch), cells("end_is_inherited").flag());
            for row in 0..batch.num_rows() {
                let Some(&at) = key(row).and_then(|key| positions.get(&key)) else { continue };
                if started_at(row).is_none_or(|start| start <= *to)
                    && (end_is_inherited(row) || ended_at(row).is_none_or(|end| end >= *from))
                    && nodes.passes(node_list(row))
                    && (!self.jobs[at].is_for_steps || steps_asked(at).contains(&step(row)))
                {
                    listed.push((at, order(row), started_at(row), step(row), (number, row)));
                } else {
                    self.jobs[at].has_unlisted_steps = true;
                }
            }
        }
        listed.sort_unstable();
        listed.into_iter().for_each(|(at, .., place)| self.jobs[at].steps.push(place));
    }
}

//! Sealing the finished part of a long job, so that one more run or step costs the same however
//! many came before.
//!
//! A scrontab entry gains runs for years, and one run may have a million steps. A `Seal` sums up
//! the early ones. Their rows then stay as they are, and their events need not be read again.
//!
//! A seal changes no result. It is made only if the events that it leaves open give the same rows
//! as before. It refuses any later event that could have altered a sealed row, and the whole job is
//! then normalized again. So is a job that a site fact or a correction affects.

mod runs;
mod steps;

use std::collections::BTreeSet;

use itertools::Itertools;
use runs::SealedRuns;
use serde::{Deserialize, Serialize};
use sledger_events::{Body, Event};
use steps::SealedSteps;

use crate::{Job, Kind, Site, StepTimes, StepTotals, normalize_beside};

/// The default seals nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    runs: Option<SealedRuns>,
    steps: Vec<SealedSteps>,
}

/// A seal that covers more of a job than the last one did.
pub struct Sealing {
    pub seal: Seal,
    /// For each of the job's events, whether it is still needed.
    pub is_open: Vec<bool>,
    pub rows: SealedRows,
}

/// Which of a `Job`'s rows a new seal covers.
pub struct SealedRows {
    /// That many of the first.
    pub runs: usize,
    pub steps: Vec<bool>,
    pub findings: Vec<bool>,
    pub holdings: Vec<bool>,
}

impl Seal {
    pub fn is_empty(&self) -> bool {
        self.runs.is_none() && self.steps.is_empty()
    }

    /// If so, its job is likely to run again.
    pub fn has_runs(&self) -> bool {
        self.runs.is_some()
    }

    /// Whether an event that has just arrived may be normalized with only the open events.
    pub fn admits(&self, event: &Event) -> bool {
        self.runs.as_ref().is_none_or(|runs| runs.precede(event))
            && (self.steps.is_empty() || steps::leaves_steps_in_place(event))
    }

    /// False if no sealed event can be a copy of this one.
    pub fn may_cover(&self, event: &Event) -> bool {
        !self.admits(event) || self.steps.iter().any(|steps| steps.may_cover(event))
    }

    /// The part of a job that is not sealed, from its open events and the admitted ones. `None` if
    /// it turns out that the sealed rows may be affected.
    pub fn normalize<'a>(&self, events: &[&'a Event], site: &'a Site) -> Option<Job<'a>> {
        let job = normalize_beside(self, events.iter().copied(), site);
        let holds = self.runs.as_ref().is_none_or(|runs| runs.stand_beside(&job))
            && self.steps.iter().all(|steps| steps.stand_beside(&job));
        holds.then_some(job)
    }

    /// Seals more of `job`, if enough of it is finished. `job` is what this seal made of `events`.
    pub fn extend(&self, job: &Job<'_>, events: &[&Event], site: &Site) -> Option<Sealing> {
        // Sealed steps are tied to the runs around them.
        let cuts = runs::cuts(job).filter(|_| self.steps.is_empty());
        cuts.chain([0]).find_map(|cut| self.extend_to(cut, job, events, site))
    }

    /// Seals the runs before `cut`, and the finished steps of the others.
    fn extend_to(
        &self,
        cut: usize,
        job: &Job<'_>,
        events: &[&Event],
        site: &Site,
    ) -> Option<Sealing> {
        let finished = steps::finished(job, cut);
        if cut == 0 && finished.is_empty() {
            return None;
        }
        let mut seal = self.clone();
        let mut is_open = vec![true; events.len()];
        let mut sealed_steps = vec![false; job.steps.len()];
        if cut > 0 {
            let (runs, boundary) = SealedRuns::extend(self.runs.as_ref(), job, cut, events)?;
            seal.runs = Some(runs);
            is_open = events.iter().map(|event| !boundary.comes_after(event)).collect();
            sealed_steps = job.steps.iter().map(|step| boundary.comes_after_step(step)).collect();
        }
        if !finished.is_empty() && events.iter().all(|event| steps::leaves_steps_in_place(event)) {
            steps::seal(&mut seal.steps, job, cut, &finished, events, &mut is_open);
            finished.iter().for_each(|&at| sealed_steps[at] = true);
        } else if cut == 0 {
            return None;
        }

        let open = events.iter().zip(&is_open).filter(|(_, is_open)| **is_open);
        let mut rest = seal.normalize(&open.map(|(event, _)| *event).collect_vec(), site)?;
        rest.steps.iter_mut().for_each(|step| step.run = step.run.map(|run| run + cut));
        let open_steps = job.steps.iter().zip(&sealed_steps).filter(|(_, is_sealed)| !**is_sealed);
        if rest.runs != job.runs[cut..] || !open_steps.map(|(step, _)| step).eq(&rest.steps) {
            return None;
        }
        let rows = SealedRows {
            runs: cut,
            steps: sealed_steps,
            findings: left_out(&job.findings, &rest.findings)?,
            holdings: left_out(&job.holdings, &rest.holdings)?,
        };
        // This finding follows the job's last run.
        let mut findings = job.findings.iter().zip(&rows.findings);
        let would_go_stale =
            findings.any(|(it, sealed)| *sealed && it.kind == Kind::CorrectionUnmatched);
        (!would_go_stale).then_some(Sealing { seal, is_open, rows })
    }

    pub(crate) fn run_count(&self) -> usize {
        self.runs.as_ref().map_or(0, |runs| runs.count)
    }

    pub(crate) fn matched_corrections(&self) -> &BTreeSet<String> {
        static NONE: BTreeSet<String> = BTreeSet::new();
        self.runs.as_ref().map_or(&NONE, |runs| &runs.corrections)
    }

    /// What the sealed steps of an open run come to.
    pub(crate) fn steps_of(&self, run: usize) -> (StepTimes, StepTotals) {
        let sealed = self.steps.iter().find(|steps| steps.run == run);
        sealed.map(|steps| (steps.times, steps.totals.clone())).unwrap_or_default()
    }
}

/// For each item of `whole`, whether `part` lacks it. `None` if `part` has anything else.
fn left_out<T: PartialEq>(whole: &[T], part: &[T]) -> Option<Vec<bool>> {
    let mut is_left_out = vec![true; whole.len()];
    let mut candidates = whole.iter().zip(&mut is_left_out).rev();
    for item in part.iter().rev() {
        *candidates.find(|(other, _)| *other == item)?.1 = false;
    }
    Some(is_left_out)
}

fn is_heartbeat(event: &Event) -> bool {
    matches!(event.body, Body::Heartbeat(_))
}

//! One step: what it really held. Steps are never charged.

use std::borrow::Cow;

use sledger_events::{Source, StepEvent, Text};
use sledger_slurm::digits;
use sledger_slurm::release::Release;
use sledger_slurm::state::RESIZING;
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, GPU, GPU_UTILIZATION, MEM, NODE};
use sledger_slurm::units::{self, Unit};
use sledger_slurm::usage::{Direction, Statistic};

use crate::gpus::{self, GpuPool, ModelCheck, NodeDetail};
use crate::liveness::Liveness;
use crate::merge::{self, Progress, Record};
use crate::site::Site;
use crate::steps::Draft;
use crate::{
    Allocation, CauseCode, Finding, Kind, Origin, Run, Timing, checks, controller, finding, pieces,
    quantities,
};

#[derive(Debug, PartialEq)]
pub struct Step<'a> {
    /// Its index among the job's runs; `None` if its run is not known.
    pub run: Option<usize>,
    /// Its events merged, with Slurm's values as recorded.
    pub record: Cow<'a, StepEvent>,
    pub timing: Timing,
    pub allocation: Allocation,
    /// `None` if unknown, which is not zero.
    pub gpus: Option<u64>,
    /// `None` if unknown or impossible.
    pub total_cpu_us: Option<i64>,
    /// Over all its tasks.
    pub peak_memory_bytes: Option<i64>,
    /// Its tasks' peaks added up, where 100 is one GPU at full load.
    pub peak_gpu_percent: Option<i64>,
    /// Its run's state, if that ended and the step's own end was never reported.
    inherited_state: Option<String>,
    pub(crate) model_check: ModelCheck,
}

impl<'a> Step<'a> {
    pub fn state(&self) -> Option<&str> {
        self.inherited_state.as_deref().or(self.record.execution.state.as_deref())
    }

    pub fn end_is_inherited(&self) -> bool {
        self.timing.has_ended && self.record.progress() != Progress::Ended
    }

    pub fn awaits_dated_inventory(&self) -> bool {
        self.model_check.awaits_dated_inventory
    }

    pub fn memory_efficiency(&self) -> Option<f64> {
        let allocated_mib = self.allocation.get(MEM).filter(|&mib| mib > 0)?;
        Some(self.peak_memory_bytes? as f64 / (allocated_mib as f64 * 1024.0 * 1024.0))
    }

    pub(crate) fn new(
        draft: Draft<'a>,
        run: Option<&Run<'_>>,
        liveness: Liveness,
        site: &Site,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let first_finding = findings.len();
        let mut record = merge::merge(&draft.observations);
        pieces::rejoin(&mut record, &draft.observations);
        if draft.observations.iter().any(|seen| seen.source == Source::Controller) {
            let execution = &mut record.to_mut().execution;
            let account = || run?.record.execution.account.clone();
            execution.account = execution.account.take().or_else(account);
            controller::name_execution(
                execution,
                site,
                run.and_then(Run::at).or(execution.started_at),
            );
        }
        let execution = &record.execution;
        let alive_at = liveness.of_step(&draft);
        // A step's times are shown and never charged, so their oddities are not worth a finding.
        let timing = Timing::read(execution, record.progress(), false, alive_at, &mut Vec::new());
        let at = run.and_then(Run::at).or(timing.started_at);
        let allocation = Allocation::read(execution, false, site, at, findings);
        // A job's CPU time is the sum of its steps', and one finding for the job is enough.
        let cpu_findings = if run.is_some_and(Run::has_impossible_cpu_time) {
            &mut Vec::new()
        } else {
            &mut *findings
        };
        let mut step = Self {
            run: draft.run,
            total_cpu_us: checks::cpu_time(
                quantities::cpu_used_by_step_us(&record),
                execution,
                &timing,
                &allocation,
                cpu_findings,
            ),
            peak_memory_bytes: peak_memory_bytes(&record),
            peak_gpu_percent: measured_total(&record, GPU_UTILIZATION),
            record,
            timing,
            allocation,
            gpus: None,
            inherited_state: None,
            model_check: ModelCheck::default(),
        };
        if let Some(run) = run {
            step.end_with(run);
            if step.record.execution.elapsed_s.is_none() {
                step.timing.suspend_with(&run.timing);
            }
        }
        step.resolve_gpus(run, site, at, findings);
        checks::doubts(&step.record.execution, false, findings);
        if draft.fits_several_runs {
            let message = "The step has no times, and its job has several runs.".into();
            findings.push(Finding::new(
                Kind::RunAmbiguous,
                CauseCode::UndatedStep,
                message,
                "The step is listed, but not under any of the runs.",
            ));
        }
        let job = run.map_or(&step.record.job, |run| &run.record.job);
        finding::attribute(&mut findings[first_finding..], job, Some(&step.record.step), at);
        // A step is never charged.
        findings[first_finding..].iter_mut().for_each(|finding| finding.casts_doubt = false);
        step
    }

    /// Steps go on through a resize, and end with their job otherwise.
    fn end_with(&mut self, run: &Run<'_>) {
        if let Some(end) =
            run.timing.ended_at.filter(|_| !self.timing.has_ended && run.state() != Some(RESIZING))
        {
            self.timing.end_at(end.max(self.timing.started_at.unwrap_or(end)));
            self.inherited_state = run.state().map(str::to_owned);
        }
    }

    fn resolve_gpus(
        &mut self,
        run: Option<&Run<'_>>,
        site: &Site,
        at: Option<UnixSeconds>,
        findings: &mut Vec<Finding>,
    ) {
        self.gpus = self.allocation.get(GPU).or_else(|| self.unrecorded_gpus(run?, site));
        let no_detail = NodeDetail::default();
        if self.gpus > Some(0)
            && let Some(node_list) = self.record.execution.node_list.as_deref()
            && let Some(pool) =
                GpuPool::of(node_list, run.map_or(&no_detail, |run| &run.node_detail), site, at)
        {
            self.model_check = pool.apply(&mut self.allocation, node_list, findings);
        }
    }

    /// The GPUs of a step whose allocation lists none.
    fn unrecorded_gpus(&mut self, run: &Run<'_>, site: &Site) -> Option<u64> {
        let of_the_job = run.gpus?;
        let execution = &self.record.execution;
        let nodes = execution.node_list.as_deref();
        let on_all_nodes = nodes.is_some() && nodes == run.record.execution.node_list.as_deref()
            || run.allocation.get(NODE) == Some(1);
        let (count, basis) = match self.record.step.as_str() {
            _ if of_the_job == 0 => return Some(0),
            "extern" => {
                (of_the_job, (Origin::Inferred, "an extern step has its job's whole allocation"))
            }
            // These hold all that the job has on one node, but no GRES was recorded for them before 20.11.
            "batch" | "interactive" => {
                match nodes.and_then(|node| run.node_detail.count(node, GPU)) {
                    Some(count) => {
                        (count, (Origin::Resolved, "scontrol shows what the job held on its node"))
                    }
                    None if on_all_nodes => (
                        of_the_job,
                        (
                            Origin::Inferred,
                            "the job has only one node, and this step has the job's whole allocation there",
                        ),
                    ),
                    None => return self.would_list_gpus(Release(20, 11), run, site).then_some(0),
                }
            }
            // Before 21.08 a step's GRES were its request, and a step that made none got the job's.
            _ => return self.would_list_gpus(Release(21, 8), run, site).then_some(0),
        };
        if count > 0 {
            self.allocation.set(GPU, count, basis);
        }
        Some(count)
    }

    fn would_list_gpus(&self, since: Release, run: &Run<'_>, site: &Site) -> bool {
        let lists_gpus = |tres: &Text| tres.contains("gpu");
        // SubmitLine came with 21.08.
        let is_recent = run.record.execution.other_fields.contains_key("SubmitLine")
            || site.release(run.at()).is_some_and(|release| release >= since);
        is_recent
            && self.record.execution.alloc_tres.is_some()
            && run.record.execution.alloc_tres.as_ref().is_some_and(lists_gpus)
    }

    /// Fills in the GPU models that follow from the run's, and checks that the step fits inside the
    /// run.
    pub(crate) fn learn_from_run(&mut self, run: &Run<'_>, findings: &mut Vec<Finding>) {
        let (own, of_the_job) = (self.gpus.unwrap_or(0), run.gpus.unwrap_or(0));
        if own <= of_the_job {
            for (model, entry) in run.allocation.gpu_models() {
                let basis =
                    (entry.origin.max(Origin::Resolved), "its job has too few of other models");
                gpus::raise_model(
                    &mut self.allocation,
                    model,
                    own.saturating_sub(of_the_job - entry.count.min(of_the_job)),
                    basis,
                );
            }
        }
        let first_finding = findings.len();
        findings.extend(checks::step_within_run(self, run));
        finding::attribute(
            &mut findings[first_finding..],
            &run.record.job,
            Some(&self.record.step),
            run.at(),
        );
    }
}

/// One entry of TRESUsageInTot.
fn measured_total(step: &StepEvent, name: &str) -> Option<i64> {
    let usage = &step.execution.usage;
    let stored = |lists| sledger_slurm::usage::get(lists, Direction::In, Statistic::Total, name);
    let printed = || {
        let entries = usage.tres_usage_in_tot.as_deref()?.split(',');
        let (_, amount) = entries
            .filter_map(|entry| entry.split_once('='))
            .find(|(key, _)| digits(key).and_then(tres::builtin_name).unwrap_or(key) == name)?;
        units::parse(amount, Unit::One)
    };
    usage.tres_usage.as_deref().and_then(stored).or_else(printed)?.try_into().ok()
}

/// MaxRSS is the peak of one task, so it is multiplied by the number of tasks.
fn peak_memory_bytes(step: &StepEvent) -> Option<i64> {
    let tasks = step.tasks.or((step.step == "batch").then_some(1));
    measured_total(step, MEM)
        .or_else(|| step.execution.usage.max_rss_bytes?.checked_mul(tasks?.into()))
}

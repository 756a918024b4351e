//! One run of a job: what is charged.

use std::borrow::Cow;

use sledger_events::{Action, JobEvent, Source};
use sledger_slurm::field::Field;
use sledger_slurm::state::{COMPLETED, RESIZING};
use sledger_slurm::time::UnixSeconds;
use sledger_slurm::tres::{self, CPU, GPU, NODE};
use sledger_slurm::units::MemoryRequest;
use sledger_slurm::{digits, hostlist};

use crate::gpus::{self, GpuPool, NodeDetail};
use crate::jobstats::Measured;
use crate::liveness::Liveness;
use crate::merge::{self, Record};
use crate::quantities::{self, UnlistedGpus};
use crate::runs::Draft;
use crate::site::{Issued, Renames, RunPosition, Site};
use crate::{
    Allocation, Cause, Charging, Finding, Kind, Origin, Phase, RunOrigin, Step, StepTotals, Timing,
    billing, checks, contradictions, controller, finding, pieces,
};

#[derive(Debug, PartialEq)]
pub struct Run<'a> {
    /// Its events merged, with Slurm's values as recorded.
    pub record: Cow<'a, JobEvent>,
    pub timing: Timing,
    /// The timing before repairs and corrections.
    pub recorded_timing: Timing,
    pub allocation: Allocation,
    /// Its billing with the fraction that Slurm drops from the bill, and keeps for fair-share.
    pub billing_rate: f64,
    /// `None` if unknown, which is not zero.
    pub gpus: Option<u64>,
    /// It ran on GPU nodes at a site that does not record their use.
    pub gpus_untracked: bool,
    pub awaits_dated_inventory: bool,
    pub charging: Charging,
    pub is_runaway: bool,
    pub origin: RunOrigin,
    /// `None` if unknown or impossible.
    pub total_cpu_us: Option<i64>,
    /// The sums of its steps' user and system time, if its source gives no totals for the job.
    pub summed_cpu_us: Option<[i64; 2]>,
    /// The largest of its steps' estimates.
    pub peak_memory_bytes: Option<i64>,
    /// An upper bound on the total time that its GPUs were busy. Slurm keeps only each step's peak
    /// load.
    pub gpu_busy_s: Option<f64>,
    /// True if it continues the previous run after a resize, and so never waited in the queue.
    pub follows_resize: bool,
    /// The corrections that name it, oldest first.
    pub corrections: Vec<&'a Issued>,
    /// What was repaired, other than TRES, in words.
    pub notes: Vec<&'static str>,
    /// What jobstats measured of it, which is better evidence than Slurm's own figures.
    pub measured: Measured,
    corrected_account: Option<&'a str>,
    renames: &'a Renames,
    /// True if its source reports every step, but no totals over them.
    has_all_steps: bool,
    pub(crate) node_detail: NodeDetail,
}

impl<'a> Run<'a> {
    pub fn account(&self) -> Option<&str> {
        let account = self.corrected_account.or(self.record.execution.account.as_deref());
        account.map(|name| self.renames.accounts.of(name))
    }

    pub fn user_name(&self) -> Option<&str> {
        self.record.user_name.as_deref().map(|name| self.renames.users.of(name))
    }

    pub fn state(&self) -> Option<&str> {
        // slurmdbd's own repair of a runaway gives it this state too.
        let was_closed = self.timing.has_ended && !self.recorded_timing.has_ended;
        if was_closed { Some(COMPLETED) } else { self.record.execution.state.as_deref() }
    }

    /// The time at which site facts are looked up for this run.
    pub fn at(&self) -> Option<UnixSeconds> {
        self.timing.started_at.or(self.record.job.submitted_at).or(self.timing.ended_at)
    }

    /// The CPUs that it asked for or, failing that, had.
    pub fn requested_cpus(&self) -> Option<u64> {
        let execution = &self.record.execution;
        let request = self.record.req_tres.as_deref().unwrap_or_default();
        (execution.other_fields.get(Field::ReqCpus.name()).and_then(|count| digits(count)))
            .or_else(|| tres::count(request, CPU).or_else(|| tres::count(request, "1")))
            .or_else(|| self.allocation.get(CPU).or(execution.cpus.map(u64::from)))
    }

    pub fn phase(&self) -> Phase {
        Phase::new(self.timing.has_run, self.timing.has_ended)
    }

    pub fn is_charged(&self) -> bool {
        self.charging == Charging::Charged
    }

    /// Whether an operator has changed anything about it, by name or by a rule.
    pub fn is_corrected(&self) -> bool {
        let billing = self.allocation.entry(tres::BILLING);
        let record = &*self.record;
        let is_renamed = (self.account(), self.user_name())
            != (record.execution.account.as_deref(), record.user_name.as_deref());
        !self.corrections.is_empty()
            || is_renamed
            || billing.is_some_and(|it| it.origin == Origin::Corrected)
    }

    /// The memory that it asked for, in all.
    pub fn requested_memory_mib(&self) -> Option<u64> {
        let execution = &self.record.execution;
        let count = |name, column: Option<u32>| self.allocation.get(name).or(column.map(u64::from));
        let request: MemoryRequest = self.record.req_mem.as_ref()?.parse().ok()?;
        request.total_mib(count(CPU, execution.cpus), count(NODE, execution.nodes))
    }

    pub(crate) fn new(
        draft: &Draft<'a>,
        previous: Option<&Run<'_>>,
        liveness: Liveness,
        place: &RunPosition,
        site: &'a Site,
        findings: &mut Vec<Finding>,
    ) -> Self {
        let first_finding = findings.len();
        let mut record = merge::merge(&draft.observations);
        let is_from_controller =
            draft.observations.iter().any(|seen| seen.source == Source::Controller);
        if is_from_controller {
            controller::complete_job(record.to_mut(), draft, site);
        }
        let is_rejoined = pieces::rejoin(&mut record, &draft.observations);
        let (progress, lacks_start) = (record.progress(), record.lacks(Field::Start));
        let timing =
            Timing::read(&record.execution, progress, lacks_start, liveness.alive_at, findings);
        let origin = match is_from_controller {
            true => RunOrigin::Controller,
            false if record.lacks(Field::JobId) => RunOrigin::RawIdDump,
            false => RunOrigin::Accounting,
        };
        let mut run = Self {
            corrections: site.rules.naming(&record.job, timing.started_at, place),
            record,
            recorded_timing: timing.clone(),
            timing,
            allocation: Allocation::default(),
            billing_rate: 0.0,
            gpus: Some(0),
            gpus_untracked: false,
            awaits_dated_inventory: false,
            charging: if draft.ambiguous { Charging::Ambiguous } else { Charging::Charged },
            is_runaway: false,
            total_cpu_us: None,
            summed_cpu_us: None,
            has_all_steps: matches!(
                draft.observations[0].source,
                Source::Controller | Source::Database
            ),
            origin,
            peak_memory_bytes: None,
            gpu_busy_s: None,
            follows_resize: false,
            notes: Vec::from_iter(is_rejoined.then_some(pieces::NOTE)),
            measured: Measured::default(),
            corrected_account: None,
            renames: &site.renames,
            node_detail: NodeDetail::default(),
        };
        if is_from_controller && run.record.execution.elapsed_s.is_none() {
            // slurmdbd would have added these up.
            run.recorded_timing.date_suspensions(&draft.observations);
        }
        run.start_with_first_step(liveness.first_step_at);
        run.start_after_resize(previous);
        if let Some(end) = liveness.finished_at {
            run.timing.end_at(end);
            run.notes.push("The job had finished before it was requeued, and Slurm moved its end to the time of the requeue. It is charged up to when it finished.");
        }
        if run.timing.has_run {
            run.allocation =
                Allocation::read(&run.record.execution, true, site, run.at(), findings);
        }
        run.apply_corrections();
        run.timing.date_suspensions(&draft.observations);
        pieces::date_suspensions(&mut run.timing, &draft.observations);
        if run.timing.has_run {
            run.resolve_no_consume(site, findings);
            run.resolve_gpus(site, findings);
        }
        run.measured = Measured::of(&run, &draft.observations);
        findings.extend(contradictions::of(&run, &draft.observations));
        run.total_cpu_us = checks::cpu_time(
            quantities::cpu_used_us(&run.record.execution),
            &run.record.execution,
            &run.recorded_timing,
            &run.allocation,
            findings,
        );
        run.is_runaway = checks::runaway(&run, liveness.is_unknown_to_controller, site, findings);
        checks::draft(draft, &run, site, findings);
        finding::attribute(&mut findings[first_finding..], &run.record.job, None, run.at());
        let in_doubt = findings[first_finding..].iter_mut().filter(|finding| finding.casts_doubt);
        in_doubt.for_each(|finding| {
            finding.until = run.timing.held_until.or(run.record.execution.ended_at)
        });
        run
    }

    /// slurmdbd 22.05 can lose the start of a job that is held or requeued soon after it.
    fn start_with_first_step(&mut self, first_step_at: Option<UnixSeconds>) {
        let execution = &self.record.execution;
        let had_allocation = execution.alloc_tres.as_ref().is_some_and(|list| !list.is_empty());
        let is_lost = had_allocation && execution.started_at.is_none() && !self.timing.has_run;
        let is_own = |&at: &UnixSeconds| {
            self.record.job.submitted_at <= Some(at) && Some(at) <= self.timing.ended_at
        };
        if let Some((start, end)) =
            first_step_at.filter(is_own).zip(self.timing.ended_at).filter(|_| is_lost)
        {
            (self.timing.has_run, self.timing.started_at) = (true, Some(start));
            self.timing.end_at(end);
            self.notes.push("Slurm recorded no start for this run, so it is counted from the start of its first step.");
        }
    }

    fn start_after_resize(&mut self, previous: Option<&Run<'_>>) {
        let resized = previous
            .filter(|previous| previous.record.execution.state.as_deref() == Some(RESIZING));
        self.follows_resize = resized.is_some();
        if let Some(resized_at) = resized.and_then(|previous| previous.recorded_timing.ended_at)
            && self.timing.started_at.is_some_and(|start| start < resized_at)
        {
            self.timing.start_at(resized_at);
            self.notes.push("Slurm gave this run the start time of the run before the resize. It is counted from the resize, so that no second is charged twice.");
        }
    }

    fn apply_corrections(&mut self) {
        for issued in self.corrections.clone() {
            match &issued.correction.action {
                Action::Refund(_) => self.charging = Charging::Refunded,
                Action::Move(moved) => self.corrected_account = Some(&moved.account),
                Action::SetJob(set) => {
                    self.corrected_account = set.account.as_deref().or(self.corrected_account);
                    if let Some(tres) = set.tres.as_deref().filter(|_| self.timing.has_run) {
                        self.allocation.correct(tres);
                    }
                    match set.ended_at {
                        Some(_) if set.was_unended && self.recorded_timing.has_ended => {
                            self.notes.push("A correction set this run's end, but Slurm has since reported the real end, which is used instead.");
                        }
                        Some(end) => self.timing.end_at(end),
                        None => {}
                    }
                }
                _ => {}
            }
        }
    }

    fn nodes(&self) -> Vec<String> {
        let list = self.record.execution.node_list.as_deref().unwrap_or_default();
        hostlist::expand(list).unwrap_or_default()
    }

    /// A no_consume GRES is a tag. It is never usage, and a job that asked for it had it.
    fn resolve_no_consume(&mut self, site: &Site, findings: &mut Vec<Finding>) {
        let execution = &self.record.execution;
        let request = self.record.req_tres.as_deref().unwrap_or_default();
        if !site.inventory.has_no_consume() {
            return;
        }
        let at = self.at();
        let requested = Allocation::from_tres(request, site, at, &mut Vec::new());
        let (mut repairs, mut dropped, mut nodes) = (Vec::new(), None, None);
        for entry in requested.entries().iter().chain(self.allocation.entries()) {
            let held = self.allocation.entry(&entry.name);
            let Some(gres) =
                entry.name.strip_prefix("gres/").filter(|_| held.is_none_or(|held| held.count > 0))
            else {
                continue;
            };
            let nodes = nodes.get_or_insert_with(|| self.nodes());
            let flag = |node: &String| site.inventory.node(node, at)?.no_consume(gres);
            let Some(is_dated) = nodes.iter().map(flag).reduce(|a, b| Some(a? && b?)).flatten()
            else {
                continue;
            };
            match held {
                Some(held) if is_dated && held.origin != Origin::Corrected => {
                    repairs.push((
                        entry.name.clone(),
                        (Origin::Resolved, "its nodes have it as no_consume"),
                    ));
                }
                None if execution.alloc_tres.is_some() => {
                    repairs.push((
                        entry.name.clone(),
                        (Origin::Inferred, "it was requested, and its nodes have it as no_consume"),
                    ));
                    dropped = Some(entry.name.clone());
                }
                _ => {}
            }
        }
        if let Some(name) = dropped {
            let message = format!(
                "The job asked for the no_consume GRES {name}, but its allocation lacks it, which makes Slurm refuse steps that need it. Slurm does this to whole-node allocations before 20.02.4, and in 21.08 before 21.08.6; avoid exclusive, or use `srun --gres=none`."
            );
            let effect = "None: such a GRES is never charged. The job is listed as having had it.";
            findings.push(Finding::new(
                Kind::NoConsumeDropped,
                Cause::named(name.as_str()),
                message,
                effect,
            ));
        }
        repairs.into_iter().for_each(|(name, basis)| self.allocation.set(&name, 0, basis));
    }

    fn resolve_gpus(&mut self, site: &Site, findings: &mut Vec<Finding>) {
        let at = self.at();
        self.gpus = self.allocation.get(GPU).or_else(|| self.unlisted_gpus(site));
        let Some(node_list) = self.record.execution.node_list.as_deref() else { return };
        self.node_detail = NodeDetail::read(&self.record.node_gres, &self.allocation, site);
        if self.gpus > Some(0)
            && let Some(pool) = GpuPool::of(node_list, &self.node_detail, site, at)
        {
            self.awaits_dated_inventory =
                pool.apply(&mut self.allocation, node_list, findings).awaits_dated_inventory;
        }
    }

    fn unlisted_gpus(&mut self, site: &Site) -> Option<u64> {
        let unlisted = quantities::unlisted_gpus(&self.record, &self.allocation, site, self.at());
        self.gpus_untracked = matches!(unlisted, UnlistedGpus::Untracked);
        match unlisted {
            UnlistedGpus::None => Some(0),
            UnlistedGpus::Requested(count) => {
                let basis = (Origin::Inferred, "only its request, ReqGRES, was recorded");
                self.allocation.set(GPU, count, basis);
                Some(count)
            }
            UnlistedGpus::Unknown | UnlistedGpus::Untracked => None,
        }
    }

    /// Whether its records would show that it had been suspended.
    pub fn shows_suspensions(&self) -> bool {
        let execution = &self.record.execution;
        self.has_all_steps || execution.suspended_s.or(quantities::elapsed_s(execution)).is_some()
    }

    pub(crate) fn has_impossible_cpu_time(&self) -> bool {
        self.total_cpu_us.is_none() && quantities::cpu_used_us(&self.record.execution).is_some()
    }

    /// The CPUs times the elapsed time of a run that cannot be placed in time.
    pub fn undated_cpu_seconds(&self) -> Option<i64> {
        let timing = Some(&self.timing).filter(|timing| timing.is_undated())?;
        let elapsed_s = timing.elapsed_s.filter(|_| !timing.lacks_length);
        let product = || elapsed_s?.checked_mul(self.allocation.get(CPU)?.try_into().ok()?);
        product().or_else(|| quantities::cpu_seconds(&self.record.execution))
    }

    /// slurmdbd keeps CPU time only for steps, and sacct adds up those that have ended.
    fn sum_cpu_time(&mut self, steps: &StepTotals) {
        let execution = &self.record.execution;
        let has_all_steps = self.has_all_steps || (execution.is_exact && steps.has_steps);
        if execution.usage.cpu_us().is_none() && has_all_steps {
            self.summed_cpu_us = Some(steps.recorded_cpu_us);
        }
        if quantities::cpu_used_us(execution).is_none() {
            self.total_cpu_us = steps.cpu_used_us();
        }
    }

    /// Updates the run with what its steps show (GPU models, CPU time, peak memory), and then
    /// checks its billing.
    pub(crate) fn learn_from_steps(
        &mut self,
        steps: &mut [Step<'_>],
        sealed_steps: StepTotals,
        site: &Site,
        findings: &mut Vec<Finding>,
    ) {
        let mut totals = sealed_steps;
        steps.iter().for_each(|step| totals.add(step));
        for (model, count, origin) in &totals.gpu_models {
            let basis = (*origin, "one of its steps had at least this many");
            gpus::raise_model(&mut self.allocation, model, *count, basis);
        }
        self.sum_cpu_time(&totals);
        (self.peak_memory_bytes, self.gpu_busy_s) = (totals.peak_memory_bytes, totals.gpu_busy_s());
        steps.iter_mut().for_each(|step| step.learn_from_run(self, findings));
        let first_finding = findings.len();
        billing::check_or_rebill(self, site, findings);
        self.billing_rate = billing::rate(self, site);
        finding::attribute(&mut findings[first_finding..], &self.record.job, None, self.at());
    }
}

//! What a run takes from its steps. The order in which they are added makes no difference.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Origin, Step};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepTotals {
    pub has_steps: bool,
    /// The user and system time of the steps that have ended.
    pub recorded_cpu_us: [i64; 2],
    cpu_used_us: i64,
    /// True if a step has ended, and its CPU time is unknown or impossible.
    lacks_cpu_time: bool,
    pub peak_memory_bytes: Option<i64>,
    /// Each step's peak load, where 100 is one busy GPU, times its length.
    gpu_percent_s: Option<i64>,
    /// Each number of GPUs of a model that a step provably had, and how directly that is known.
    pub gpu_models: BTreeSet<(String, u64, Origin)>,
}

impl StepTotals {
    pub fn add(&mut self, step: &Step<'_>) {
        self.has_steps = true;
        if step.timing.has_ended {
            let usage = &step.record.execution.usage;
            let parts = [usage.user_cpu_us, usage.system_cpu_us];
            for (sum, part) in self.recorded_cpu_us.iter_mut().zip(parts) {
                *sum = sum.saturating_add(part.unwrap_or(0));
            }
            match step.total_cpu_us.and_then(|us| self.cpu_used_us.checked_add(us)) {
                Some(sum) => self.cpu_used_us = sum,
                None => self.lacks_cpu_time = true,
            }
        }
        self.peak_memory_bytes = self.peak_memory_bytes.max(step.peak_memory_bytes);
        if let Some(percent) = step.peak_gpu_percent {
            let own = percent.saturating_mul(step.timing.held_s());
            self.gpu_percent_s = Some(self.gpu_percent_s.unwrap_or(0).saturating_add(own));
        }
        if let Some(origin) = step.model_check.proof {
            let models = step.allocation.gpu_models();
            self.gpu_models.extend(models.map(|(model, it)| (model.into(), it.count, origin)));
        }
    }

    /// `None` unless it is known for every step that has ended. Slurm reports 0 for what it does
    /// not measure.
    pub fn cpu_used_us(&self) -> Option<i64> {
        Some(self.cpu_used_us).filter(|&us| us > 0 && !self.lacks_cpu_time)
    }

    pub fn gpu_busy_s(&self) -> Option<f64> {
        self.gpu_percent_s.map(|percent_s| percent_s as f64 / 100.0)
    }
}

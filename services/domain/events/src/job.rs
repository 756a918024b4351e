//! Events about jobs and steps.

use std::collections::BTreeMap;

use sledger_slurm::field::Field;
use sledger_slurm::job_id::{JobId, PART_LIMIT, Part};
use sledger_slurm::time::UnixSeconds;

use crate::{Text, records};

records! {
    #[derive(Default)]
    pub struct JobRef {
        pub job_id: Option<u32>,
        pub array_job_id: Option<u32>,
        pub array_task_id: Option<u32>,
        pub array_tasks: Option<String>,
        pub het_job_id: Option<u32>,
        pub het_job_offset: Option<u32>,
        pub db_index: Option<i64>,
        pub submitted_at: Option<UnixSeconds>,
    }

    #[derive(Default)]
    pub struct Execution {
        pub name: Option<Text>,
        pub account: Option<Text>,
        pub state: Option<Text>,
        pub cancelled_by_uid: Option<u32>,
        pub exit_code: Option<Text>,
        pub started_at: Option<UnixSeconds>,
        pub ended_at: Option<UnixSeconds>,
        pub elapsed_s: Option<i64>,
        pub suspended_s: Option<i64>,
        pub node_list: Option<Text>,
        pub nodes: Option<u32>,
        pub cpus: Option<u32>,
        pub alloc_tres: Option<Text>,
        pub alloc_gres: Option<Text>,
        pub usage: MeasuredUsage,
        pub other_fields: BTreeMap<Text, Text>,
        pub doubts: Vec<String>,
        pub is_exact: bool,
    }

    #[derive(Default)]
    pub struct MeasuredUsage {
        pub user_cpu_us: Option<i64>,
        pub system_cpu_us: Option<i64>,
        pub total_cpu_us: Option<i64>,
        pub max_rss_bytes: Option<i64>,
        pub energy_joules: Option<i64>,
        pub tres_usage_in_tot: Option<Text>,
        pub tres_usage: Option<Text>,
    }

    #[derive(Copy, Default)]
    #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
    pub enum JobPhase {
        #[default]
        Submitted,
        Started,
        Suspended,
        Resumed,
        Ended,
    }

    #[derive(Default)]
    pub struct JobEvent {
        pub phase: JobPhase,
        pub job: JobRef,
        pub execution: Execution,
        pub user_name: Option<Text>,
        pub uid: Option<u32>,
        pub group_name: Option<Text>,
        pub partition: Option<Text>,
        pub qos: Option<Text>,
        pub eligible_at: Option<UnixSeconds>,
        pub time_limit_minutes: Option<u32>,
        pub req_mem: Option<Text>,
        pub req_tres: Option<Text>,
        pub req_gres: Option<Text>,
        pub node_gres: Vec<NodeGres>,
        pub modified_at_us: Option<i64>,
        pub missing_columns: Vec<Text>,
    }

    pub struct NodeGres {
        pub nodes: String,
        pub gres: String,
    }

    #[derive(Copy)]
    #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
    pub enum StepPhase {
        Started,
        Ended,
    }

    pub struct StepEvent {
        pub phase: StepPhase,
        pub job: JobRef,
        pub step: Text,
        pub execution: Execution,
        pub tasks: Option<u32>,
        pub modified_at_us: Option<i64>,
    }

    pub struct Runaway {
        pub job: JobRef,
    }
}

impl JobEvent {
    /// Whether its source had no such column. Unlike an empty cell, a missing column says nothing
    /// about the job.
    pub fn lacks(&self, column: Field) -> bool {
        self.missing_columns.iter().any(|name| name == column.name())
    }

    /// Treats a record with a final state but no End as still running, as slurmdbd does when it
    /// computes Elapsed. Use it only for sources that give an End for every ended run.
    pub fn reopen_if_end_is_lost(&mut self) {
        let Execution { started_at, ended_at, .. } = self.execution;
        if self.phase == JobPhase::Ended && started_at.is_some() && ended_at.is_none() {
            self.phase = JobPhase::Started;
        }
    }

    /// Whether it only dates the start or the end of a suspension.
    pub fn is_only_a_change(&self) -> bool {
        matches!(self.phase, JobPhase::Suspended | JobPhase::Resumed)
            && self.execution.state.is_none()
    }
}

impl StepEvent {
    /// Whether this is a controller's step-end message, which has neither the step's name nor its
    /// nodes.
    pub fn is_only_an_end(&self) -> bool {
        let Execution { name, node_list, is_exact, .. } = &self.execution;
        self.phase == StepPhase::Ended && *is_exact && name.is_none() && node_list.is_none()
    }
}

impl MeasuredUsage {
    /// TotalCPU, or else the sum of its parts.
    pub fn cpu_us(&self) -> Option<i64> {
        self.total_cpu_us.or_else(|| self.user_cpu_us?.checked_add(self.system_cpu_us?))
    }
}

/// One name of a job within its cluster: a raw id, an array task or a heterogeneous component.
///
/// Keys sort by id, so jobs that are close in time are close in the store.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct JobKey(pub u64);

impl JobKey {
    /// The key under which site facts and corrections are filed. Slurm has no job 0.
    pub const SITE: Self = Self(0);

    #[inline]
    pub fn raw(job_id: u32) -> Self {
        Self(u64::from(job_id) << 32)
    }

    /// The raw id, or that of the array or the leading component.
    pub fn id(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    fn part(id: u32, kind: u32, index: u32) -> Self {
        Self(Self::raw(id).0 | u64::from(kind * PART_LIMIT + index % PART_LIMIT))
    }
}

impl JobRef {
    /// Sets the fields that one of sacct's id columns gives.
    pub fn learn(&mut self, id: JobId<'_>) {
        match id.part {
            Part::Whole => self.job_id = Some(id.number),
            Part::Task(task) => {
                (self.array_job_id, self.array_task_id) = (Some(id.number), Some(task));
            }
            Part::Tasks(tasks) => {
                (self.array_job_id, self.array_tasks) = (Some(id.number), Some(tasks.to_owned()));
            }
            Part::Component(offset) => {
                (self.het_job_id, self.het_job_offset) = (Some(id.number), Some(offset));
            }
        }
    }

    /// The raw id, if given or implied: a leading component and unstarted tasks keep the job's own.
    #[inline]
    pub fn raw_id(&self) -> Option<u32> {
        self.job_id
            .or(self.array_job_id.filter(|_| self.array_tasks.is_some()))
            .or(self.het_job_id.filter(|_| self.het_job_offset == Some(0)))
    }

    /// The key of `A_T` or `L+N`.
    #[inline]
    pub fn alias(&self) -> Option<JobKey> {
        let task = self.array_job_id.zip(self.array_task_id);
        let component = self.het_job_id.zip(self.het_job_offset);
        task.map(|(id, task)| JobKey::part(id, 1, task))
            .or(component.map(|(id, offset)| JobKey::part(id, 2, offset)))
    }

    /// Each key that this names: the raw id first.
    #[inline]
    pub fn keys(&self) -> impl Iterator<Item = JobKey> + use<> {
        self.raw_id().map(JobKey::raw).into_iter().chain(self.alias())
    }

    /// The id as sacct's JobID column has it.
    pub fn label(&self) -> String {
        match self {
            Self { array_job_id: Some(id), array_task_id: Some(task), .. } => {
                format!("{id}_{task}")
            }
            Self { array_job_id: Some(id), array_tasks: Some(tasks), .. } => {
                format!("{id}_[{tasks}]")
            }
            Self { het_job_id: Some(id), het_job_offset: Some(offset), .. } => {
                format!("{id}+{offset}")
            }
            _ => self.job_id.unwrap_or_default().to_string(),
        }
    }
}

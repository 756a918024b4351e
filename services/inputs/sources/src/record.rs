//! What every source does to finish a job's or a step's event.

use sledger_events::{
    Body, Event, Execution, JobEvent, JobPhase, Source, StepEvent, StepPhase, Text,
};
use sledger_slurm::duration;
use sledger_slurm::exit::Exit;
use sledger_slurm::field::Field;
use sledger_slurm::job_id::usual_frequency_request;
use sledger_slurm::state::Stage;
use sledger_slurm::tres::{self, CPU, ENERGY, MEM, NODE};
use sledger_slurm::usage::{self, Direction, Statistic};

use crate::codes;

/// A record whose fields are filled in, as if it were a job's.
#[derive(Default)]
pub struct Record {
    pub cluster: Text,
    pub job: JobEvent,
    pub stage: Option<Stage>,
    /// Set if it is a step's.
    pub step: Option<Text>,
    pub tasks: Option<u32>,
}

impl Record {
    pub fn execution(&mut self) -> &mut Execution {
        &mut self.job.execution
    }

    /// Keeps a column that has no field of its own, unless it is empty.
    pub fn keep(&mut self, field: Field, value: Option<impl std::fmt::Display>) {
        let text = value
            .map(|value| compact_str::format_compact!("{value}"))
            .filter(|text| !text.is_empty());
        self.job
            .execution
            .other_fields
            .extend(text.map(|text| (Text::const_new(field.name()), text)));
    }

    pub fn set_exit(&mut self, exit: Exit) {
        self.job.execution.exit_code =
            exit.is_told_by_its_text().then(|| compact_str::format_compact!("{exit}"));
        self.keep(Field::WaitStatus, (!exit.is_told_by_its_text()).then(|| exit.wait_status()));
    }

    /// Call it once the state is set.
    pub fn set_outcome(&mut self, wait_status: Option<u32>, killed_by: Option<u32>) {
        wait_status.into_iter().for_each(|status| self.set_exit(Exit::from_wait_status(status)));
        let execution = self.execution();
        execution.cancelled_by_uid =
            killed_by.filter(|_| execution.state.as_deref() == Some("CANCELLED"));
    }

    /// Takes Slurm's numeric form, whose highest bit means per CPU.
    pub fn keep_memory_request(&mut self, request: Option<u64>) {
        const PER_CPU: u64 = 1 << 63;
        if let Some(request) = request.filter(|&request| request & !PER_CPU < 1 << 50) {
            let field =
                if request & PER_CPU == 0 { Field::ReqMemPerNode } else { Field::ReqMemPerCpu };
            self.keep(field, Some(request & !PER_CPU));
        }
    }

    /// Keeps a step's task layout, time limit and CPU frequency request, from Slurm's numeric
    /// codes. Default values are left out.
    pub fn keep_launch(
        &mut self,
        distribution: Option<u32>,
        limit_minutes: Option<u32>,
        frequencies: [Option<u64>; 3],
    ) {
        self.keep(Field::Layout, distribution.map(codes::layout).filter(|&name| name != "Unknown"));
        let limit_s = limit_minutes.map(|minutes| i64::from(minutes) * 60);
        self.keep(Field::Timelimit, limit_s.map(duration::format_seconds));
        let fields = [Field::ReqCpuFreqMin, Field::ReqCpuFreqMax, Field::ReqCpuFreqGov];
        for (field, number) in fields.into_iter().zip(frequencies) {
            let (request, usual) = (
                number.map(|number| codes::frequency(number as u32)),
                usual_frequency_request(self.step.as_deref()),
            );
            self.keep(field, request.filter(|request| request != usual));
        }
    }

    pub fn set_derived_exit(&mut self, exit: Exit) {
        self.keep(Field::DerivedExitCode, Some(exit));
        self.keep(
            Field::DerivedWaitStatus,
            (!exit.is_told_by_its_text()).then(|| exit.wait_status()),
        );
    }

    /// A job's TRES, and the columns that sacct makes of them.
    pub fn set_tres(&mut self, allocated: Text, requested: Text) {
        let execution = &mut self.job.execution;
        // A job that holds nothing shows what it asks for.
        let held =
            |name| tres::count(&allocated, name).or(tres::count(&requested, name))?.try_into().ok();
        (execution.cpus, execution.nodes) = (held(CPU), held(NODE));
        execution.usage.energy_joules =
            tres::count(&allocated, ENERGY).unwrap_or(0).try_into().ok();
        self.job.req_mem =
            tres::count(&requested, MEM).map(|mib| compact_str::format_compact!("{mib}M"));
        (execution.alloc_tres, self.job.req_tres) = (Some(allocated), Some(requested));
    }

    /// slurmdbd's own count is what sacct shows. After a resize, 26.05's TRES give a different
    /// count.
    pub fn set_node_count(&mut self, count: Option<u32>) {
        let nodes = &mut self.job.execution.nodes;
        *nodes = count.filter(|&count| count > 0).or(*nodes);
    }

    pub fn set_usage(&mut self, lists: Text) {
        let measured = &mut self.job.execution.usage;
        measured.max_rss_bytes =
            usage::get(&lists, Direction::In, Statistic::Max, MEM).map(u64::cast_signed);
        measured.tres_usage = Some(lists);
    }

    /// A step keeps its job's ids and its own execution, and nothing else.
    pub fn finish(self, source: Source) -> Result<Event, String> {
        let Self { cluster, mut job, stage, step, tasks } = self;
        if job.job.keys().next().is_none() {
            return Err("it has no job id".into());
        }
        let Execution { started_at: start, ended_at: end, elapsed_s, suspended_s, .. } =
            job.execution;
        let span_s = elapsed_s.map(|elapsed_s| elapsed_s + suspended_s.unwrap_or(0));
        job.phase = match stage {
            Some(Stage::Waiting) => JobPhase::Submitted,
            Some(Stage::Running) => JobPhase::Started,
            Some(Stage::Suspended) => JobPhase::Suspended,
            Some(Stage::Interrupted | Stage::Finished) => JobPhase::Ended,
            None if end.is_some() => JobPhase::Ended,
            None if start.is_some() || span_s.is_some_and(|span_s| span_s > 0) => JobPhase::Started,
            None => JobPhase::Submitted,
        };
        let last_sign_of_life = start.map(|start| start + span_s.unwrap_or(0));
        let as_of = match job.phase {
            JobPhase::Submitted => job.job.submitted_at,
            JobPhase::Ended => end.or(last_sign_of_life),
            _ => last_sign_of_life,
        };
        let body = match step {
            Some(step) => {
                let JobEvent { phase, job, execution, .. } = job;
                let phase =
                    if phase == JobPhase::Ended { StepPhase::Ended } else { StepPhase::Started };
                Body::Step(Box::new(StepEvent {
                    phase,
                    job,
                    step,
                    execution,
                    tasks,
                    modified_at_us: None,
                }))
            }
            None => Body::Job(Box::new(job)),
        };
        Ok(Event { cluster, source, as_of, body })
    }
}

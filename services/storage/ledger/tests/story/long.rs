//! Long jobs as a live site reports them: mostly in order, with a few records that are late,
//! repeated or odd.

use fastrand::Rng;
use sledger_events::*;

use super::{EPOCH, correction, event, pick};

/// A scrontab entry.
pub const MANY_RUNS: u32 = 21;
pub const MANY_STEPS: u32 = 22;

struct Teller<'a> {
    random: &'a mut Rng,
    source: Source,
    /// One record in this many is odd.
    odd_one_in: u32,
    /// Each with the time at which it arrives.
    events: Vec<(i64, Event)>,
}

/// The events in the order of their arrival.
pub fn tell(random: &mut Rng) -> Vec<Event> {
    let source = pick(random, &[Source::Controller, Source::Sacct]);
    let odd_one_in = pick(random, &[150, 600, u32::MAX]);
    let mut teller = Teller { random, source, odd_one_in, events: Vec::new() };
    teller.many_runs();
    teller.many_steps();
    for at in (EPOCH..EPOCH + 30_000).step_by(700) {
        let job_ids = [MANY_RUNS, MANY_STEPS, 99].into_iter().filter(|_| teller.random.u8(..5) > 0);
        let beat = Body::Heartbeat(Heartbeat { job_ids: job_ids.collect() });
        teller.send(at, event(Source::Controller, Some(at), beat));
    }
    teller.events.sort_by_key(|(at, _)| *at);
    teller.events.into_iter().map(|(_, event)| event).collect()
}

impl Teller<'_> {
    fn is_odd(&mut self) -> bool {
        self.random.u32(..self.odd_one_in) == 0
    }

    fn send(&mut self, at: i64, event: Event) {
        if self.is_odd() {
            self.events.push((at + self.random.i64(0..20_000), event.clone()));
        }
        let delay_s = if self.is_odd() { self.random.i64(0..20_000) } else { 0 };
        if !self.is_odd() {
            self.events.push((at + delay_s, event));
        }
    }

    fn execution(&mut self, start: Option<i64>, end: Option<i64>, state: &str) -> Execution {
        let tres = if self.is_odd() { "cpu=9,gres/gpu=2" } else { "cpu=2,gres/gpu=1" };
        let cpu_us = end.map(|_| self.random.i64(1..1_000_000));
        Execution {
            account: Some(if self.is_odd() { "biology" } else { "physics" }.into()),
            state: Some(state.into()),
            started_at: start
                .map(|at| if self.is_odd() { at - 900 * self.random.i64(1..9) } else { at }),
            ended_at: end,
            node_list: start.map(|_| "g1".into()),
            alloc_tres: start.map(|_| tres.into()),
            usage: MeasuredUsage {
                user_cpu_us: cpu_us,
                system_cpu_us: cpu_us,
                max_rss_bytes: cpu_us,
                ..Default::default()
            },
            ..Execution::default()
        }
    }

    fn job(&mut self, at: i64, job: &JobRef, phase: JobPhase, mut execution: Execution) {
        execution.usage = MeasuredUsage::default();
        let job =
            JobRef { submitted_at: job.submitted_at.filter(|_| !self.is_odd()), ..job.clone() };
        let (eligible_at, user_name) = (job.submitted_at, Some("ana".into()));
        let record =
            JobEvent { phase, job, execution, eligible_at, user_name, ..JobEvent::default() };
        self.send(at, event(self.source, Some(at), Body::Job(Box::new(record))));
    }

    fn step(&mut self, job: &JobRef, step: &str, start: i64, end: i64) {
        for (at, phase, end) in
            [(start, StepPhase::Started, None), (end, StepPhase::Ended, Some(end))]
        {
            let start = Some(start).filter(|_| !self.is_odd() || self.random.u8(..4) > 0);
            let execution =
                self.execution(start, end, if end.is_some() { "COMPLETED" } else { "RUNNING" });
            let (job, step) = (job.clone(), step.into());
            let record =
                StepEvent { phase, job, step, execution, tasks: Some(1), modified_at_us: None };
            self.send(at, event(self.source, Some(at), Body::Step(Box::new(record))));
        }
    }

    fn run(&mut self, job: &JobRef, start: i64, end: i64, state: &str) {
        let submitted_at = job.submitted_at.unwrap_or(start);
        let pending = self.execution(None, None, "PENDING");
        self.job(submitted_at, job, JobPhase::Submitted, pending);
        let running = self.execution(Some(start), None, "RUNNING");
        self.job(start, job, JobPhase::Started, running);
        self.step(job, "batch", start, end);
        let ended = self.execution(Some(start), Some(end), state);
        self.job(end, job, JobPhase::Ended, ended);
    }

    fn many_runs(&mut self) {
        let (mut submitted_at, has_db_index) = (EPOCH, self.random.bool());
        for run in 1..=110 {
            let start = EPOCH + 225 * run;
            let end = start + pick(self.random, &[0, 0, 30, 30, 200]);
            let db_index = has_db_index.then_some(run);
            let job = JobRef {
                job_id: Some(MANY_RUNS),
                submitted_at: Some(submitted_at),
                db_index,
                ..JobRef::default()
            };
            let state = if self.is_odd() {
                "RESIZING"
            } else {
                pick(self.random, &["COMPLETED", "REQUEUED"])
            };
            self.run(&job, start, end, state);
            if self.random.u8(..60) == 0 {
                let refund = Refund { runs: vec![RunRef { job, started_at: Some(start) }] };
                let at = end + self.random.i64(-2000..9000);
                self.events.push((at, correction(run as u32, Action::Refund(refund))));
            }
            submitted_at = end;
        }
    }

    fn many_steps(&mut self) {
        let (mut start, runs) = (EPOCH + 60, self.random.i64(1..3));
        for run in 1..=runs {
            let job = JobRef {
                job_id: Some(MANY_STEPS),
                submitted_at: Some(start - 60),
                ..JobRef::default()
            };
            let end = start + 450 * 25;
            self.run(&job, start, end, if run == runs { "COMPLETED" } else { "REQUEUED" });
            for step in 0..450 {
                let length_s = if self.random.u8(..100) == 0 { 6000 } else { 20 };
                let began_at = start + 25 * step;
                self.step(&job, &step.to_string(), began_at, end.min(began_at + length_s));
            }
            if self.random.bool() {
                let at = start + self.random.i64(0..10_000);
                for (at, phase) in [(at, JobPhase::Suspended), (at + 500, JobPhase::Resumed)] {
                    let execution = self.execution(Some(start), None, "RUNNING");
                    self.job(at, &job, phase, execution);
                }
            }
            start = end + 60;
        }
    }
}

//! A made-up history of one cluster, whose true usage is plain arithmetic.

use std::ops::Range;

use fastrand::Rng;

pub const DAY_S: i64 = 86_400;
pub const FEBRUARY: i64 = 1_738_368_000;
/// Every run lies in these two weeks, around the turn of a month.
pub const PERIOD: Range<i64> = FEBRUARY - 7 * DAY_S..FEBRUARY + 7 * DAY_S;

#[derive(Clone, Debug)]
pub struct Run {
    pub label: String,
    pub raw_id: u32,
    pub user: &'static str,
    pub state: &'static str,
    pub submitted_at: i64,
    /// Empty, at the moment of its cancellation, if it never started.
    pub held: Range<i64>,
    pub suspended: Range<i64>,
    pub cpus: i64,
    pub nodes: i64,
    pub gpus: i64,
    pub first_node: i64,
}

pub fn overlap_s(a: &Range<i64>, b: &Range<i64>) -> i64 {
    (a.end.min(b.end) - a.start.max(b.start)).max(0)
}

impl Run {
    fn random(random: &mut Rng, id: u32, submitted_at: i64) -> Self {
        let start = submitted_at + [0, random.i64(1..DAY_S)][random.usize(..2)];
        let longest_s = [3600, DAY_S, 3 * DAY_S][random.usize(..3)];
        let nodes = random.i64(1..4);
        Self {
            label: id.to_string(),
            raw_id: id,
            user: random.choice(["ann", "bob"]).unwrap(),
            state: random.choice(["COMPLETED", "FAILED", "TIMEOUT", "CANCELLED by 0"]).unwrap(),
            submitted_at,
            held: start..start + random.i64(60..longest_s),
            suspended: 0..0,
            cpus: nodes * random.i64(1..9),
            nodes,
            gpus: nodes * random.i64(0..3),
            first_node: random.i64(1..50),
        }
    }

    /// The CPU-seconds, node-seconds and GPU-seconds in `period`. Suspension releases only CPUs.
    pub fn usage_s(&self, period: &Range<i64>) -> [i64; 3] {
        let held_s = overlap_s(&self.held, period);
        let ran_s = held_s - overlap_s(&self.suspended, period);
        [self.cpus * ran_s, self.nodes * held_s, self.gpus * held_s]
    }
}

/// Plain, requeued and cancelled jobs, arrays and heterogeneous jobs, in the order of their ids.
pub fn runs(random: &mut Rng, first_id: u32, may_suspend: bool) -> Vec<Run> {
    let (mut runs, mut submitted_at) = (Vec::new(), PERIOD.start);
    for id in (1..random.u32(3..8)).map(|number| first_id + number * 10) {
        submitted_at += random.i64(1..DAY_S * 3 / 2);
        let mut run = Run::random(random, id, submitted_at);
        match random.u8(..6) {
            0 => {
                let again = Run::random(random, id, run.held.end);
                let next = Run { state: again.state, held: again.held, ..run.clone() };
                runs.push(Run { submitted_at: run.held.end, ..next });
                run.state = random.choice(["REQUEUED", "NODE_FAIL", "PREEMPTED"]).unwrap();
            }
            1 => {
                for task in 1..random.u32(2..4) {
                    // Half of them cannot be told from the last task.
                    let held = Run::random(random, id, submitted_at).held;
                    let held = if random.bool() { held } else { run.held.clone() };
                    let (label, raw_id) = (format!("{id}_{task}"), id + task);
                    runs.push(Run { label, raw_id, held, ..run.clone() });
                }
                run.label = format!("{id}_9");
            }
            2 => {
                let (cpus, first_node) = (run.cpus + run.nodes * random.i64(0..2), 60);
                let (label, raw_id) = (format!("{id}+1"), id + 1);
                runs.push(Run { label, raw_id, cpus, first_node, ..run.clone() });
                run.label = format!("{id}+0");
            }
            3 => (run.state, run.held) = ("CANCELLED by 0", run.held.end..run.held.end),
            // No dump dates a suspension, so one is true by month only within a month.
            4 if may_suspend && !run.held.contains(&FEBRUARY) => {
                let from = random.i64(run.held.start + 1..run.held.end - 10);
                run.suspended = from..random.i64(from + 5..run.held.end);
            }
            _ => {}
        }
        runs.push(run);
    }
    runs.retain(|run| run.held.end < PERIOD.end);
    runs.sort_by_key(|run| (run.raw_id, run.submitted_at));
    runs
}

//! What `sacct -D -P` would print of a history, with options chosen at random.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use jiff::Timestamp;

use super::history::{DAY_S, PERIOD, Run, overlap_s};

/// Each group has the ways of giving one thing, of which a dump has any, or none.
const GROUPS: [&[&str]; 10] = [
    &["Submit"],
    &["Start"],
    &["End"],
    &["Elapsed", "ElapsedRaw"],
    &["State"],
    &["User"],
    &["AllocTRES"],
    &["NCPUS", "AllocCPUS"],
    &["NNodes", "AllocNodes", "NodeList"],
    &["CPUTime", "CPUTimeRAW"],
];

#[derive(Debug)]
pub struct Options {
    columns: Vec<&'static str>,
    /// They cover the history, and may overlap.
    windows: Vec<Range<i64>>,
    /// `sacct -T`.
    truncates: bool,
    has_epoch_times: bool,
}

impl Options {
    /// `always` are columns that it has for certain, and `never` those that it lacks.
    pub fn random(random: &mut Rng, always: &[&'static str], never: &[&str]) -> Self {
        let ids: [&[&str]; 3] = [&["JobID"], &["JobIDRaw"], &["JobID", "JobIDRaw"]];
        let mut columns = [ids[random.usize(..3)], &["Cluster"], always].concat();
        let chance = random.choice([0.5, 0.7, 0.9]).unwrap();
        for group in GROUPS {
            let name = random.choice(group).unwrap();
            if random.f64() < chance && !columns.contains(name) && !never.contains(name) {
                columns.push(name);
            }
        }
        random.shuffle(&mut columns);
        let length_s = random.choice([2, 7, 14]).unwrap() * DAY_S;
        let overlap_s = random.choice([0, 0, DAY_S]).unwrap();
        let starts = PERIOD.step_by(length_s as usize);
        Self {
            columns,
            windows: starts.map(|start| start..start + length_s + overlap_s).collect(),
            truncates: random.bool(),
            has_epoch_times: random.bool(),
        }
    }

    /// One for each window, with its rows in any order.
    pub fn dumps(&self, cluster: &str, runs: &[Run], random: &mut Rng) -> Vec<String> {
        let dump = |window: &Range<i64>| {
            let shown = runs.iter().filter(|run| run.submitted_at < window.end);
            let shown = shown.filter(|run| run.held.end >= window.start);
            let mut rows = shown.map(|run| self.row(cluster, run, window)).collect_vec();
            random.shuffle(&mut rows);
            self.columns.join("|") + "\n" + &rows.concat()
        };
        self.windows.iter().map(dump).collect()
    }

    fn row(&self, cluster: &str, run: &Run, window: &Range<i64>) -> String {
        let (Range { start, end }, has_run) = (run.held.clone(), !run.held.is_empty());
        // A run that starts after the window is shown to end before it starts.
        let shown = match (self.truncates, has_run) {
            (true, true) => start.max(window.start)..end.min(window.end),
            (true, false) => end.min(window.end)..end.min(window.end),
            (false, _) => start..end,
        };
        let elapsed_s = (shown.end - shown.start).max(0) - overlap_s(&run.suspended, &shown);
        let time = |at: i64| match self.has_epoch_times {
            true => at.to_string(),
            false => Timestamp::from_second(at).unwrap().strftime("%Y-%m-%dT%H:%M:%S").to_string(),
        };
        let Run { cpus, nodes, gpus, first_node, .. } = *run;
        let cell = |column: &&str| match *column {
            "JobID" => run.label.clone(),
            "JobIDRaw" => run.raw_id.to_string(),
            "Cluster" => cluster.into(),
            "User" => run.user.into(),
            "State" => run.state.into(),
            "Submit" => time(run.submitted_at),
            "Start" => time(shown.start),
            "End" => time(shown.end),
            "Elapsed" => duration(elapsed_s),
            "ElapsedRaw" => elapsed_s.to_string(),
            "CPUTime" => duration(elapsed_s * cpus),
            "CPUTimeRAW" => (elapsed_s * cpus).to_string(),
            "NCPUS" | "AllocCPUS" => cpus.to_string(),
            "NNodes" => nodes.to_string(),
            "AllocNodes" => (nodes * i64::from(has_run)).to_string(),
            "NodeList" if !has_run => "None assigned".into(),
            "NodeList" => format!("n[{first_node}-{}]", first_node + nodes - 1),
            "AllocTRES" if !has_run => String::new(),
            "AllocTRES" if gpus == 0 => format!("cpu={cpus},node={nodes}"),
            "AllocTRES" => format!("cpu={cpus},gres/gpu={gpus},node={nodes}"),
            other => unreachable!("{other}"),
        };
        self.columns.iter().map(cell).join("|") + "\n"
    }
}

fn duration(seconds: i64) -> String {
    let clock = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    if seconds < DAY_S { clock } else { format!("{}-{clock}", seconds / DAY_S) }
}

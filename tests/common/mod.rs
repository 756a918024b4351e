//! What the tests of the service and those of the binary share: inputs, and questions in SQL.

mod sites;

#[allow(unused_imports, reason = "not every program of tests needs them")]
pub use sites::*;

use super::Ledger;

pub const NOW: &str = "2027-01-01T00:00:00";

pub const RELEASES: [&str; 3] = ["22.05.8", "24.11.5", "26.05.5"];

pub fn fixture(path: &str) -> String {
    format!("{}/../../tests/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Splits a command line at spaces, except inside single quotes.
pub fn words(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = line.split(|character: char| {
        is_quoted ^= character == '\'';
        character.is_whitespace() && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub const HEADER: &str = "JobID|User|Account|Partition|Submit|Start|End|State|NodeList|AllocTRES\n";

/// A row under `HEADER`: ana's job for physics, on 2025-03-01 between two whole hours.
pub fn job(id: &str, hours: std::ops::Range<u32>, nodes: &str, tres: &str) -> String {
    let [start, end] = [hours.start, hours.end].map(|hour| format!("2025-03-01T{hour:02}:00:00"));
    format!("{id}|ana|physics|main|{start}|{start}|{end}|COMPLETED|{nodes}|{tres}\n")
}

/// A dump of jobs of one CPU-hour each.
pub fn jobs(ids: std::ops::Range<u32>) -> String {
    ids.map(|id| job(&id.to_string(), 0..1, "n1", "cpu=1"))
        .fold(HEADER.to_owned(), |dump, row| dump + &row)
}

impl Ledger {
    /// The TRES-seconds charged in all.
    #[track_caller]
    pub fn seconds(&self, tres: &str) -> i64 {
        self.sql(&format!(
            "SELECT coalesce(sum(tres_seconds), 0) FROM usage_hourly WHERE tres = '{tres}'"
        ))[0]
            .parse()
            .unwrap()
    }

    /// Each finding's kind and job.
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        self.sql("SELECT concat_ws(' ', kind, nullif(concat_ws('.', job, step), '')) FROM findings ORDER BY ALL")
    }

    /// What any full source must say alike of each run and step, whenever it was read.
    #[track_caller]
    pub fn records(&self) -> Vec<String> {
        let shared = "job, job_id, run, name, state, started_at, ended_at, \
            if(ended_at IS NULL, NULL, elapsed_s), node_list";
        self.sql(&format!(
            "SELECT row({shared}, submitted_at, user_name, account, partition, qos)::VARCHAR FROM jobs \
             UNION ALL SELECT row({shared}, step)::VARCHAR FROM steps \
             UNION ALL SELECT row(job, run, tres, count)::VARCHAR FROM job_tres \
             UNION ALL SELECT row(job, run, step, tres, count)::VARCHAR FROM step_tres ORDER BY ALL"
        ))
    }

    /// Every row of every view that a replay must reproduce.
    #[track_caller]
    pub fn contents(&self) -> Vec<String> {
        let views = [
            "jobs",
            "steps",
            "job_tres",
            "step_tres",
            "usage_hourly",
            "usage_daily",
            "usage_monthly",
            "unused_hourly",
            "utilization_hourly",
            "findings",
            "proofs",
        ];
        let selects = views.map(|view| format!("SELECT '{view} ' || {view}::VARCHAR FROM {view}"));
        self.sql(&format!("{} ORDER BY ALL", selects.join(" UNION ALL ")))
    }
}

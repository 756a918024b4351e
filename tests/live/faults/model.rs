//! What a ledger should say, by plain arithmetic on jobs that are made up here.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::support::{Ledger, Ran};

const MARCH: i64 = 1_740_787_200;
pub const USERS: u32 = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    pub account: String,
    pub cpu_s: i64,
    pub gpu_s: i64,
}

/// Each job's charge, by its id.
pub type Books = BTreeMap<u32, Charge>;

/// Some jobs of up to two days in one week, each with a step, as sacct would dump them.
pub fn make_up(ids: Range<u32>, random: &mut Rng) -> (String, Books) {
    let (mut dump, mut books) =
        ("JobID|User|Account|Start|End|State|AllocTRES\n".to_owned(), Books::new());
    for id in ids {
        let (start, elapsed_s) = (MARCH + random.i64(0..7 * 86_400), random.i64(1..2 * 86_400));
        let (account, cpus, gpus) =
            (format!("lab{}", random.u8(0..5)), random.i64(1..64), random.i64(1..5));
        for (step, user) in [("", format!("user{}", id % USERS)), (".batch", String::new())] {
            let end = start + elapsed_s;
            dump += &format!(
                "{id}{step}|{user}|{account}|{start}|{end}|COMPLETED|cpu={cpus},gres/gpu={gpus}\n"
            );
        }
        books.insert(id, Charge { account, cpu_s: cpus * elapsed_s, gpu_s: gpus * elapsed_s });
    }
    (dump, books)
}

/// A ledger's jobs, and how many of them have their step.
#[derive(Debug, PartialEq)]
pub struct Reading {
    pub books: Books,
    pub steps: usize,
}

/// Checks that no job or step is there twice, and that the rollups are the sums of the jobs.
/// Gives the message if the ledger does not answer.
pub fn read(ledger: &Ledger) -> Result<Reading, String> {
    let query = "
        SELECT 'job', job_id, account, is_charged::INT * cpus * elapsed_s, is_charged::INT * gpus * elapsed_s FROM jobs
        UNION ALL SELECT 'step', count(*), '', count(DISTINCT job_id), 0 FROM steps
        UNION ALL SELECT 'sum', 0, account, sum(if(tres = 'cpu', tres_seconds, 0)), sum(if(tres = 'gres/gpu', tres_seconds, 0))
        FROM usage_hourly GROUP BY account";
    let ran = Ran::from(ledger.command("sql --format csv").arg(query).output().unwrap());
    if ran.status != 0 {
        assert_eq!(ran.status, 1, "{ran:?}");
        return Err(ran.err);
    }
    let (mut reading, mut sums) = (Reading { books: Books::new(), steps: 0 }, BTreeMap::new());
    for line in ran.out.lines().skip(1) {
        let cells: Vec<&str> = line.split(',').collect();
        let [id, cpu_s, gpu_s] = [1, 3, 4].map(|at| cells[at].parse::<i64>().unwrap());
        let charge = Charge { account: cells[2].into(), cpu_s, gpu_s };
        match cells[0] {
            "job" => assert_eq!(reading.books.insert(id as u32, charge), None, "{id} is doubled"),
            "sum" => drop(sums.insert(charge.account, (cpu_s, gpu_s))),
            _ => {
                assert_eq!(id, cpu_s, "a step is doubled");
                reading.steps = id as usize;
            }
        }
    }
    let mut expected: BTreeMap<String, (i64, i64)> = BTreeMap::new();
    for charge in reading.books.values().filter(|charge| charge.cpu_s > 0) {
        let sum = expected.entry(charge.account.clone()).or_default();
        *sum = (sum.0 + charge.cpu_s, sum.1 + charge.gpu_s);
    }
    assert_eq!(sums, expected, "the rollups are not the sums of the jobs");
    Ok(reading)
}

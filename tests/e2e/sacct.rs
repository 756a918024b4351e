//! sacct's answers that are too long for one page, or to be held whole.

use std::fmt::Write;

use crate::support::Ledger;

/// With a few fields these take three pages. With all, they are too many to hold.
const JOBS: u32 = 26_000;
const MARCH: u32 = 1_740_787_200;

/// Later ids were submitted earlier, every third job has a step, and every seventh was requeued.
fn dump() -> String {
    let mut dump = String::from("JobID|Submit|Start|End|State|NCPUS|NodeList\n");
    for id in 1..=JOBS {
        let (at, node) = (MARCH + 10 * (JOBS - id), id % 2);
        let mut row = |step, at: u32, state| {
            writeln!(dump, "{id}{step}|{at}|{at}|{}|{state}|{id}|n{node}", at + 1).unwrap();
        };
        if id % 7 == 0 {
            row("", at, "REQUEUED");
        }
        row("", at + 5, "COMPLETED");
        if id % 3 == 0 {
            row(".0", at + 5, "COMPLETED");
        }
    }
    dump
}

#[test]
fn an_answer_has_the_same_rows_in_the_same_order_however_it_is_read() {
    let ledger = Ledger::with(&dump());
    let rows_of = |id: u32| {
        let step = id.is_multiple_of(3).then(|| format!("{id}.0|{id}|COMPLETED"));
        [format!("{id}|{id}|COMPLETED")].into_iter().chain(step)
    };
    for (options, every) in [("", 1), ("-N n0", 2), ("-N n0 -o ALL", 2)] {
        let ids = (1..=JOBS).rev().filter(|id| id % every == 0);
        let printed =
            ledger.ok(&format!("sacct -anP -S 2025-03-01 -o JobID,NCPUS,State {options}"));
        let first_three = |line: &str| line.split('|').take(3).collect::<Vec<_>>().join("|");
        assert!(printed.lines().map(first_three).eq(ids.flat_map(rows_of)), "{options}");
    }
}

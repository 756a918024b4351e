//! What jobstats measured.

use sledger_rollup::reports::ReportName::{Idle, Waste};

use super::*;

/// Made with Python's gzip and base64. In 10 hours it used 20 CPU-hours of 80 and half its memory,
/// and its two GPUs were 50% and 0% busy.
const SUMMARY: &str = "JS1:H4sIAAAAAAACA1WO0QqEIBRE/+U++3C1zHv9mYhNQkiN0ofd8N/Xgl3oZWBmYM6cENPsDrAnRHnpayvNkYCc8rSO2QcH1ihE/EXBhbS/wUojDdPAknoB5XDzvyFNzF2vWQlYtjKW7Ff/mbJP8UIgWN3WGg5rrU9SN9yk5X6h6hc5LVUbnwAAAA==";

#[test]
fn a_summary_that_comes_after_the_end_gives_idle_hours_and_their_cost() {
    let held = "cpu=8,mem=16G,gres/gpu=2,node=1";
    let runs = [(1, "03-01T10"), (2, "03-01T10"), (3, "03-01T02")]
        .map(|(id, end)| run(id, "ada optics normal", "03-01T00", end, held));
    let ledger = Ledger::with(&(HEADER.to_owned() + &runs.concat()));
    ledger.set_price(prices("cpu=0.1 mem=0.01 gres/gpu=2"));
    let idle = || {
        ledger.columns(
            &report(Idle, "user account"),
            "resource jobs measured_jobs held_hours measured_hours idle_hours cost",
        )
    };
    assert_eq!(idle(), ["cpu 3 0 176 0 - -", "gpu 3 0 44 0 - -", "mem 3 0 352 0 - -"]);

    // The third run is too short for the summary to be its own.
    let commented = runs
        .iter()
        .zip([SUMMARY, "JS1:Short", SUMMARY])
        .map(|(row, text)| row.replace('\n', &format!("|{text}\n")));
    ledger
        .import(&commented.fold(HEADER.replace('\n', "|AdminComment\n"), |dump, row| dump + &row));

    assert_eq!(idle(), ["cpu 3 1 176 80 60 6", "gpu 3 1 44 20 15 30", "mem 3 1 352 160 80 0.8"]);
    assert_eq!(
        ledger.columns(&report(Waste, "account"), "resource job cost"),
        ["cpu 1 6", "gpu 1 30", "mem 1 0.8"]
    );
}

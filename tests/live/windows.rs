//! A year of a real slurmdbd, dumped in windows and under either id, gives sacct's own total.

use itertools::Itertools;
use jiff::civil::{Date, date};
use jiff::{Span, ToSpan};

use crate::baseline::Baseline;
use crate::support::{Ledger, Ran};

const YEAR: [Date; 2] = [date(2025, 1, 1), date(2026, 1, 1)];
const COLUMNS: &str = "User,State,Submit,Start,End,Elapsed,AllocTRES";

fn sacct(baseline: &Baseline, options: &str, [from, to]: [Date; 2]) -> String {
    let line = format!("-aDP -S {from} -E {to} {options}");
    Ran::from(baseline.slurm("sacct").args(line.split(' ')).output().unwrap()).succeeded()
}

/// The year as one file, with a dump for each window.
fn in_windows(baseline: &Baseline, options: &str, length: Span) -> String {
    let edges = YEAR[0].series(length).take_while(|&day| day < YEAR[1]).chain([YEAR[1]]);
    edges.tuple_windows().map(|(from, to)| sacct(baseline, options, [from, to])).collect()
}

#[test]
fn each_way_of_dumping_gives_saccts_total() {
    let baseline = &Baseline::plain(5000);
    let each_run = sacct(baseline, "-TXn -o CPUTimeRAW", YEAR);
    let expected_s: i64 = each_run.lines().map(|seconds| seconds.parse::<i64>().unwrap()).sum();
    let weekly = in_windows(baseline, &format!("-TX -o JobID,{COLUMNS}"), 1.week());
    let monthly = in_windows(baseline, &format!("-T -o JobIDRaw,{COLUMNS}"), 1.month());
    let by_label = sacct(baseline, &format!("-X -o JobID,{COLUMNS}"), YEAR);
    let by_raw_id = sacct(baseline, &format!("-X -o JobIDRaw,{COLUMNS}"), YEAR);
    assert!(weekly.matches("T00:00:00|").count() > 20, "few runs were cut");

    for (name, dumps) in [
        ("by week", vec![&weekly]),
        ("by month", vec![&monthly]),
        ("by label and by raw id", vec![&by_label, &by_raw_id]),
        ("by week with labels, and by month with raw ids", vec![&weekly, &monthly]),
    ] {
        let ledger = Ledger::new();
        for dump in dumps {
            ledger.write("dump", dump);
            ledger.ok("import dump");
        }

        let found = ledger.sql(
            "SELECT sum(tres_seconds) FROM usage_monthly WHERE tres = 'cpu' AND year(month) = 2025",
        );

        assert_eq!(found, [expected_s.to_string()], "{name}");
        assert_eq!(ledger.findings(), [""; 0], "{name}");
        println!("{name}: {expected_s} CPU-seconds in {} runs", each_run.lines().count());
    }
}

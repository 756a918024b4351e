//! Known histories, dumped at random: each total is the true one, or is marked as incomplete.
//!
//! Each history is a cluster of its own, named by its seed. `SLEDGER_SEED` gives the first.

mod dump;
mod history;

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use sledger_api::requests::RunReport;
use sledger_api::{ClusterDoubt, Rows, TimeRange, Warning};
use sledger_billing::{Doubt, Quantity};
use sledger_rollup::reports::Dimension;

use self::dump::Options;
use self::history::{FEBRUARY, PERIOD, Run};
use crate::asking::{no_options, usage_in};
use crate::support::{Ledger, Reply};

const HISTORIES: u64 = 24;
/// In the order of a report's columns.
const QUANTITIES: [Quantity; 3] = [Quantity::Cpus, Quantity::Nodes, Quantity::Gpus];

struct Case {
    cluster: String,
    runs: Vec<Run>,
    dumps: Vec<String>,
}

impl Case {
    fn of(seed: u64, always: &[&'static str], never: &[&str]) -> Self {
        let (random, cluster) = (&mut Rng::with_seed(seed), format!("h{seed}"));
        // Nothing else in a dump shows that a job was suspended.
        let may_suspend = random.u8(..4) == 0;
        let suspension: &[&str] = if may_suspend { &["Start", "End", "Elapsed"] } else { &[] };
        let always = always.iter().chain(suspension).copied().unique().collect_vec();
        let runs = history::runs(random, (seed % HISTORIES * 100) as u32, may_suspend);
        let series = (0..random.u8(1..4))
            .map(|_| Options::random(random, &always, never).dumps(&cluster, &runs, random));
        let mut dumps = series.concat();
        random.shuffle(&mut dumps);
        Self { cluster, runs, dumps }
    }
}

/// Each file has one dump of each history, which is far quicker than a file for each.
fn imported(always: &[&'static str], never: &[&str]) -> (Ledger, Vec<Case>) {
    let first = std::env::var("SLEDGER_SEED").map_or(0, |seed| seed.parse().unwrap());
    let cases = (first..first + HISTORIES).map(|seed| Case::of(seed, always, never)).collect_vec();
    let (ledger, files) = (Ledger::new(), cases.iter().map(|case| case.dumps.len()).max().unwrap());
    for file in 0..files {
        ledger.write(
            &file.to_string(),
            cases.iter().filter_map(|case| case.dumps.get(file)).join(""),
        );
    }
    for batch in [0..2, 2..files] {
        let reply =
            ledger.import_paths(batch.map(|file| ledger.path(&file.to_string())), no_options());
        assert!(reply.answer().iter().all(|it| it.counts.rejected == 0));
    }
    (ledger, cases)
}

/// Holds every total to the truth, and gives the share of them that a warning marks as incomplete.
fn marked_share(ledger: &Ledger, cases: &[Case]) -> f64 {
    let (mut totals, mut marked, mut wrong) = (0, 0, Vec::new());
    for (asked, period) in [
        (TimeRange::default(), PERIOD),
        (ledger.period("2025-01-01", "2025-02-01"), PERIOD.start..FEBRUARY),
        (ledger.period("2025-02-01", "2025-03-01"), FEBRUARY..PERIOD.end),
    ] {
        let report = ledger.ask(&RunReport { by: vec![Dimension::Cluster], ..usage_in(asked) });
        for (case, quantity) in cases.iter().cartesian_product(0..QUANTITIES.len()) {
            totals += 1;
            if is_marked(&report, &case.cluster, QUANTITIES[quantity]) {
                marked += 1;
            } else {
                wrong.extend(difference(&report, case, quantity, &period));
            }
        }
    }
    let wrong = wrong.into_iter().unique_by(|(case, _)| &case.cluster);
    let wrong = wrong.map(|(case, words)| format!("{words}\n{}", case.dumps.concat())).join("\n");
    assert!(wrong.is_empty(), "{wrong}");
    f64::from(marked) / f64::from(totals)
}

/// A cluster of files is stale at the end of any later period, which excuses nothing.
fn is_marked(report: &Reply<Rows>, name: &str, wanted: Quantity) -> bool {
    use Doubt::{ChargedTwice, Findings, LastSeenRunning};
    report.warnings.iter().any(|warning| match warning {
        Warning::Doubt(ClusterDoubt { cluster, doubt, .. }) if cluster.as_str() == name => {
            matches!(doubt, Findings { .. } | ChargedTwice { .. } | LastSeenRunning { .. })
        }
        Warning::UsageLeftOut { cluster, quantity, .. } if cluster.as_str() == name => {
            [Quantity::Times, wanted].contains(quantity)
        }
        _ => false,
    })
}

fn difference<'a>(
    report: &Reply<Rows>,
    case: &'a Case,
    quantity: usize,
    period: &Range<i64>,
) -> Option<(&'a Case, String)> {
    let true_s: i64 = case.runs.iter().map(|run| run.usage_s(period)[quantity]).sum();
    let row = report.tables[0].lines().find(|row| row.starts_with(&format!("{},", case.cluster)));
    let hours = row.map_or("0", |row| row.split(',').nth(2 + quantity).unwrap());
    let reported_s = hours.parse().ok().map(|hours: f64| (hours * 3600.0).round() as i64);
    let (cluster, name) = (&case.cluster, QUANTITIES[quantity]);
    (reported_s != Some(true_s)).then(|| {
        (case, format!("{cluster}, {name} in {period:?}: {reported_s:?} s, and truly {true_s} s"))
    })
}

#[test]
fn any_columns_give_the_true_total_or_a_warning_that_names_the_cause() {
    let (ledger, cases) = imported(&[], &[]);

    let marked = marked_share(&ledger, &cases);

    assert!(marked < 0.6, "{marked} of the totals are marked, which leaves too few to check");
    ledger.assert_equals_replay();
}

#[test]
fn times_and_tres_always_give_the_true_total() {
    let (ledger, cases) = imported(&["Submit", "Start", "End", "AllocTRES"], &[]);

    assert_eq!(marked_share(&ledger, &cases), 0.0, "{:?}", ledger.findings());
}

#[test]
fn totals_that_rest_on_derived_values_alone_are_true() {
    let stated = ["End", "AllocTRES", "NCPUS", "AllocCPUS", "NNodes", "AllocNodes"];
    let (ledger, cases) =
        imported(&["Submit", "Start", "State", "Elapsed", "CPUTime", "NodeList"], &stated);

    let marked = marked_share(&ledger, &cases);

    // A third of the totals are of GPUs, which only AllocTRES has.
    assert!(marked < 0.6, "{marked} of the totals are marked, which leaves too few to check");
}

//! What holds for any centre. `SLEDGER_SEEDS` says how many are tried.

use fastrand::Rng;
use itertools::Itertools;
use sledger_api::requests::{
    ListInvoiceLines, ListInvoices, ListRuns, MoveRuns, SetPrices, ShowReportSql,
};
use sledger_billing::StatementTable::Jobs;
use sledger_rollup::reports::ReportFilter;
use sledger_rollup::reports::ReportName::{Accounts, Idle, Usage};

use sledger_service::UseCase;

use super::*;
use crate::support::{on_cluster, on_lab_since};

const ACCOUNTS: [&str; 4] = ["optics", "genomes", "science", "loose"];
const FEBRUARY: i64 = 1_738_368_000;

pub struct Centre {
    pub ledger: Ledger,
    cpu_hours: f64,
}

pub fn each_centre(check: impl Fn(&Centre)) {
    for seed in 1..=std::env::var("SLEDGER_SEEDS").map_or(1, |count| count.parse().unwrap()) {
        println!("seed {seed}");
        check(&any_centre(&mut Rng::with_seed(seed)));
    }
}

/// Two clusters' runs in February and March, with changes of attributes, tree and prices among them.
fn any_centre(random: &mut Rng) -> Centre {
    let (ledger, mut cpu_s) = (Ledger::new(), 0);
    for (cluster, first_id) in [("lab", 1), ("west", 100)] {
        let rows = (first_id..first_id + 40).map(|id| {
            let (start, length_s) = (FEBRUARY + random.i64(0..40 * 86_400), random.i64(1..15 * 86_400));
            let (cpus, gpus, user) = (random.i64(1..70), random.u8(..3), random.u8(..5));
            let (account, qos, wckey) = (ACCOUNTS[id % 4], ["normal", "low"][random.usize(..2)], ["", "*a", "b"][random.usize(..3)]);
            cpu_s += cpus * length_s;
            format!("{id}|u{user}|{account}|p{}|{qos}|{start}|{start}|{}|COMPLETED|cpu={cpus},mem={}M,gres/gpu={gpus}|{wckey}\n", id % 3, start + length_s, 1 + 333 * id)
        });
        let last = run(999, "u0 optics normal", "08-01T00", "08-01T00", "cpu=1,mem=1M").replacen(
            "999",
            &format!("9{first_id}0"),
            1,
        );
        let dump = rows.fold(HEADER.replace('\n', "|WCKey\n"), |dump, row| dump + &row)
            + &last.replace('\n', "|\n");
        ledger.import_as(&dump, on_cluster(cluster));
    }
    ledger.import(TREE);
    let mut day = || format!("2025-0{}-{:02}", random.u8(2..4), random.u8(1..29));
    ledger
        .import_with(TREE.replace("optics||science", "optics||genomes"), on_lab_since(&day()))
        .answer();
    let changes = [
        "root department=None",
        "science department=Physics pi=u1",
        "genomes pi=u2 code=G",
        "optics code=O",
        "optics code=",
    ];
    let mut all = account("loose pi=u3", &format!("{}T13:27:05Z", day()));
    all.values.extend(changes.iter().flat_map(|words| account(words, &day()).values));
    ledger.ok(&all);
    ledger.ok(&attributes(Owner::User, "u1 status=staff", &day()));
    ledger.set_price(prices("cpu=0.0173 mem=0.00119 gres/gpu=0.77"));
    ledger.set_price(SetPrices {
        account: some("genomes"),
        from: parsed(&day()),
        ..prices("factor=1.337")
    });
    ledger.set_price(SetPrices { qos: some("low"), ..prices("factor=0.45") });
    Centre { ledger, cpu_hours: cpu_s as f64 / 3600.0 }
}

impl Ledger {
    /// A column's sum, and the number of rows.
    #[track_caller]
    fn sum<R: UseCase>(&self, request: &R, column: &str) -> (f64, f64) {
        let rows = self.cells(request);
        (rows.iter().filter_map(|row| row[column].parse::<f64>().ok()).sum(), rows.len() as f64)
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, millionths: f64) {
    assert!((found - expected).abs() <= millionths * 1e-6, "{found} is not {expected}");
}

#[test]
fn the_runs_behind_a_figure_add_up_to_it() {
    each_centre(|Centre { ledger, .. }| {
        let period = ledger.period("2025-01-20T07:00", "2025-03-04T13:00");
        for (name, by, own_key, figure) in [
            (Usage, "pi", "", "cost"),
            (Usage, "status", "", "cpu_hours"),
            (Idle, "department", "resource", "held_hours"),
        ] {
            let rows = ledger.cells(&RunReport { period, ..report(name, by) });
            assert!(!rows.is_empty());
            for row in rows {
                let keys = [by, own_key].into_iter().filter(|key| !key.is_empty());
                let conditions =
                    keys.map(|key| parsed(&format!("{key}={}", row[key].trim_matches('-'))));
                let filter =
                    ReportFilter { conditions: conditions.collect(), ..Default::default() };
                let request = ListRuns {
                    report: Some(name),
                    filter,
                    period,
                    limit: parsed("all"),
                    ..Default::default()
                };

                let (sum, runs) = ledger.sum(&request, figure);

                assert_near(sum, row[figure].parse().unwrap_or(0.0), runs + 1.0);
            }
        }
    });
}

#[test]
fn every_grouping_adds_up_to_the_same_total() {
    each_centre(|Centre { ledger, cpu_hours }| {
        let (billed, lines) = ledger.sum(&statement("2025-Q1", Jobs), "amount");
        let (cost, _) = ledger.sum(&report(Usage, ""), "cost");
        assert_near(cost, billed, lines / 2.0);

        for by in [
            "pi",
            "department code",
            "status cluster",
            "size wckey",
            "quarter year account",
            "day pi",
            "job user",
        ] {
            let rows = ledger.cells(&report(Usage, by));
            let sum = |column: &str| {
                rows.iter().map(|row| row[column].parse::<f64>().unwrap_or(0.0)).sum()
            };
            assert_near(sum("cpu_hours"), *cpu_hours, 1.0);
            assert_near(sum("cost"), cost, rows.len() as f64);
        }
        // A price that changes during a run does not make two jobs of it.
        assert_eq!(ledger.sum(&report(Usage, "wckey"), "jobs").0, 82.0);
        let filter = ReportFilter { accounts: vec![parsed("genomes")], ..Default::default() };
        let request = RunReport { filter, ..report(Usage, "pi month") };
        assert_eq!(
            ledger.rows(&request),
            ledger.sql(&ledger.ok(&ShowReportSql(request.clone()))),
            "the runs give other figures"
        );
        let tree = ledger.cells(&report(Accounts, ""));
        let in_tree = tree
            .iter()
            .filter(|row| row["account"] == "genomes")
            .map(|row| row["cost"].parse::<f64>().unwrap());
        assert_near(ledger.sum(&request, "cost").0, in_tree.sum(), 20.0);
    });
}

#[test]
fn invoices_and_their_rounding_add_up_to_the_statements() {
    each_centre(|Centre { ledger, .. }| {
        let (first_known, _) = ledger.sum(&statement("2025-Q1", Totals), "amount");
        ledger.ok(&close("2025-02"));
        ledger.ok(&refund_of(WhichRuns { accounts: vec![parsed("loose")], ..runs_of(&[]) }));
        let (now_known, _) = ledger.sum(&statement("2025-Q1", Totals), "now_known");
        ledger.ok(&close("2025-03"));

        let mut invoiced = 0.0;
        for month in ["2025-02", "2025-03"] {
            let totals = ledger.cells(&statement(month, Totals));
            for invoice in ledger.cells(&ListInvoices(invoices_of(month))) {
                let [total, rounding] =
                    ["total", "rounding"].map(|column| invoice[column].parse::<f64>().unwrap());
                let clusters = invoice["clusters"].split(' ').collect_vec();
                let own = totals.iter().filter(|row| {
                    row["account"] == invoice["account"] && clusters.contains(&&*row["cluster"])
                });
                assert_near(
                    total - rounding,
                    own.map(|row| row["amount"].parse::<f64>().unwrap()).sum(),
                    0.1,
                );
                assert!(rounding.abs() <= 0.005);
                let lines = ListInvoiceLines(WhichInvoices {
                    accounts: vec![parsed(&invoice["account"])],
                    cluster: some(clusters[0]),
                    ..invoices_of(month)
                });
                assert_near(ledger.sum(&lines, "amount").0, total, 0.1);
                let parts = invoice["total_by_code"]
                    .split("; ")
                    .filter_map(|it| it.split_once('=')?.1.parse::<f64>().ok());
                assert_near(parts.sum1().unwrap_or(total), total, 0.1);
                invoiced += total - rounding;
            }
        }
        assert!(now_known < first_known);
        assert_near(invoiced, now_known, 0.1);
    });
}

#[test]
fn undoing_a_move_or_a_rename_restores_every_figure() {
    each_centre(|Centre { ledger, .. }| {
        ledger.ok(&close("2025-02"));
        let figures = || {
            let views = ["jobs", "usage_daily", "attributes", "associations", "rates", "invoices"];
            let digests = views
                .map(|view| format!("(SELECT sum(hash(rows)) FROM {view} AS rows)"))
                .join(", ");
            let usage = ledger.rows(&report(Usage, "cluster account user pi"));
            (
                usage,
                ledger.rows(&statement("2025-03", Jobs)),
                ledger.sql(&format!("SELECT {digests}")),
            )
        };
        let before = figures();
        let which =
            WhichRuns { cluster: some("lab"), accounts: vec![parsed("optics")], ..runs_of(&[]) };
        let moved = MoveRuns {
            which,
            into: parsed("loose"),
            allows_new_names: false,
            signature: signed("r"),
        };

        let mut ids = vec![id(&ledger.ok(&moved))];
        for (of, former, name) in [
            (Renamed::Account, "optics", "genomes"),
            (Renamed::User, "u1", "u2"),
            (Renamed::Cluster, "west", "lab"),
        ] {
            let earlier = figures().0;
            ids.push(id(&ledger.ok(&rename(of, former, name))));
            assert_ne!(figures().0, earlier);
        }
        ledger.assert_equals_replay();
        ids.iter().for_each(|id| _ = ledger.ok(&undo(id)));

        assert_eq!(figures(), before);
    });
}

//! The named reports, on jobs whose figures can be worked out by hand.

use itertools::Itertools;
use sledger_api::requests::WhichRuns;
use sledger_api::requests::{ListReports, RefundRuns, RunReport, ShowReportSql};
use sledger_api::{Error, TimeRange};
use sledger_collector::saved::ReadOptions;
use sledger_rollup::reports::{Dimension, ReportName};
use sledger_slurm::duration::format_seconds;
use sledger_slurm::names::ClusterName;

use crate::asking::{report, valid_from};
use crate::support::{EVENTS, HEADER, Ledger, job, signed, with_capacity};

/// Rows of `job`, each with further columns.
fn with_columns(columns: &str, rows: &[(String, &str)]) -> Ledger {
    let rows: String =
        rows.iter().map(|(row, more)| row.replace('\n', &format!("|{more}\n"))).collect();
    Ledger::with(&(HEADER.replace('\n', &format!("|{columns}\n")) + &rows))
}

#[test]
fn mig_instances_and_shards_are_not_whole_gpus() {
    let ledger = Ledger::with(
        &[
            HEADER,
            &job("1", 0..2, "n1", "cpu=1,gres/gpu=3,gres/gpu:a100=2"),
            &job("2", 0..1, "n2", "cpu=1,gres/gpu=1,gres/gpu:1g.5gb=1"),
            &job("3", 0..1, "n3", "cpu=1,gres/shard=8"),
        ]
        .concat(),
    );

    assert_eq!(
        ledger.report(ReportName::Gpus),
        [
            "gpu,(untyped),1,7200,2.0",
            "gpu,a100,1,14400,4.0",
            "mig,1g.5gb,1,3600,1.0",
            "shard,(untyped),1,28800,8.0"
        ]
    );
}

#[test]
fn an_account_has_the_hours_of_all_below_it() {
    let rows = [
        HEADER,
        &job("1", 0..2, "n1", "cpu=3"),
        &job("2", 0..1, "n1", "cpu=1").replace("physics", "biology"),
    ];
    let ledger = Ledger::with(
        &(rows.concat() + &job("3", 0..1, "n1", "cpu=8").replace("physics", "guests")),
    );
    ledger.import(
        "Account|User|ParentName|Share\nscience||root|1\nphysics||science|1\nbiology||science|1\n",
    );

    assert_eq!(
        ledger.report(ReportName::Accounts),
        [
            "lab,root,,0,3,15.0,,0.0,",
            "lab,guests,root,1,1,8.0,,0.0,",
            "lab,science,root,1,2,7.0,,0.0,"
        ]
        .into_iter()
        .chain(["lab,biology,science,2,1,1.0,,0.0,", "lab,physics,science,2,1,6.0,,0.0,"])
        .collect::<Vec<_>>()
    );
}

#[test]
fn utilization_accounts_for_all_of_the_capacity() {
    let ledger = with_capacity(&[HEADER, &job("1", 0..4, "n1", "cpu=5")].concat());
    ledger.import(&format!(
        "{EVENTS}lab|n2|2025-03-01T01:00:00|2025-03-01T02:00:00|DOWN|fan|cpu=4\n"
    ));

    let period = ledger.period("2025-03-01", "2025-03-01T04:00");
    assert_eq!(
        ledger.rows(&RunReport { period, ..report(ReportName::Utilization, &[]) }),
        ["cpu,40.0,20.0,4.0,0.0,0.0,16.0,0.5"]
    );
    ledger.import(
        "Cluster|JobID|Start|End|AllocTRES\neast|1|2025-03-01T00:00:00|2025-03-01T01:00:00|cpu=1\n",
    );
    let said = ledger.ask(&RunReport { period, ..report(ReportName::Utilization, &[]) }).said();
    assert_eq!(said.matches("utilization leaves it out").count(), 1);
    assert!(said.contains("east: utilization leaves it out"), "{said}");
}

#[test]
fn a_wait_runs_from_becoming_eligible_and_counts_when_it_ends() {
    // They wait 0, 1, ... 20 minutes, so the median is the eleventh and the 95th percentile the twentieth.
    let eligible: Vec<String> =
        (0..=20).map(|minutes| format!("2025-03-01T00:{:02}:00", 59 - minutes)).collect();
    let row = |id: usize| {
        job(&id.to_string(), 0..1, "n1", "cpu=1")
            .replace("00:00:00|2025-03-01T01", "00:59:00|2025-03-01T01")
    };
    let ledger = with_columns(
        "Eligible",
        &eligible.iter().zip(1..).map(|(at, id)| (row(id), &**at)).collect::<Vec<_>>(),
    );

    // Each runs for a minute, after a mean wait of ten.
    assert_eq!(ledger.report(ReportName::Waits), ["21,600.0,1140.0,1200,600.0,11.0"]);
    let period = ledger.since("2025-03-01T00:59:01");
    assert_eq!(ledger.rows(&RunReport { period, ..report(ReportName::Waits, &[]) }), ["0,,,,,"]);
}

#[test]
fn efficiency_is_weighted_and_leaves_out_what_was_not_measured() {
    let tres = "cpu=4,mem=8G,node=1,gres/gpu=1";
    let ledger = with_columns(
        "TotalCPU|MaxRSS|NTasks|TRESUsageInTot",
        &[
            (job("1", 0..1, "n1", tres), "01:00:00|||"),
            (job("1.0", 0..1, "n1", tres), "01:00:00|2G|1|gres/gpuutil=50,mem=2G"),
            (job("2", 0..3, "n2", "cpu=4,mem=8G,node=1"), "09:00:00|||"),
            (job("3", 0..9, "n3", "cpu=64,mem=8G,node=1"), "00:00:00|||"),
        ],
    );

    // 10 of 16 CPU-hours, 2 of 8 GiB, and half of a GPU.
    assert_eq!(ledger.report(ReportName::Efficiency), ["3,2,0.625,0.25,0.5,6.0,6.0,0.5"]);
    assert_eq!(
        ledger.report(ReportName::Waste),
        [
            "cpu,lab,1,ana,physics,,0.25,3.0",
            "cpu,lab,2,ana,physics,,0.75,3.0",
            "gpu,lab,1,ana,physics,,0.5,0.5",
            "mem,lab,1,ana,physics,,0.25,6.0"
        ]
    );
}

#[test]
fn lost_hours_count_even_when_they_are_refunded() {
    let ended =
        |id, state| job(id, 0..2, "n1", "cpu=2,node=1,billing=3").replace("COMPLETED", state);
    let ledger = Ledger::with(
        &[HEADER, &ended("1", "NODE_FAIL"), &ended("2", "PREEMPTED"), &ended("3", "FAILED")]
            .concat(),
    );

    ledger.refund("1");

    assert_eq!(
        ledger.report(ReportName::Lost),
        ["NODE_FAIL,1,4.0,2.0,0.0,6.0", "PREEMPTED,1,4.0,2.0,0.0,6.0"]
    );
}

#[test]
fn energy_is_counted_once_when_its_run_ends() {
    let ledger = with_columns(
        "ConsumedEnergyRaw",
        &[(job("1", 0..2, "n1", "cpu=1"), "9000000"), (job("2", 0..1, "n1", "cpu=1"), "0")],
    );

    assert_eq!(
        ledger.rows(&report(ReportName::Energy, &[Dimension::Hour])),
        ["2025-03-01T00:00:00+00:00,2,0,", "2025-03-01T01:00:00+00:00,1,1,2.5"]
    );
}

#[test]
fn every_reports_query_can_be_copied() {
    let ledger =
        Ledger::of_capture("26.05.5", &["sacct-by-id.txt", "slurm.conf", "sacctmgr-event.txt"]);
    let names = ledger.rows(&ListReports);

    assert_eq!(names.len(), 12);
    for name in names.iter().map(|row| row.split(',').next().unwrap().parse().unwrap()) {
        let by = &[Dimension::Day];
        let request = RunReport { cluster: Some(ClusterName::new("lab")), ..report(name, by) };
        let rows = ledger.rows(&request);
        assert!(!rows.is_empty(), "{name}");
        assert_eq!(ledger.sql(&ledger.ok(&ShowReportSql(request))), rows, "{name}");
    }
    assert_eq!(
        ledger.refused(&report(ReportName::Waste, &[Dimension::Job])),
        Error::UnsupportedDimension { report: ReportName::Waste, by: Dimension::Job }
    );
}

/// Runs of up to 40 days from late January on. Some lack a count, take no time, or have no dates.
fn any_dump(random: &mut fastrand::Rng) -> String {
    let mut dump =
        "JobID|Cluster|User|Account|State|Start|End|Elapsed|Suspended|NCPUS|AllocTRES\n".to_owned();
    for id in 1..60 {
        let start = 1_737_590_400 + 1800 * random.i64(0..90 * 48);
        let length_s = [0, 1800, 86_400, 86_400 * 40][random.usize(..4)];
        let suspended_s = if length_s > 0 && random.u8(..5) == 0 { 77 } else { 0 };
        let times = if id % 29 == 0 { "|".into() } else { format!("{start}|{}", start + length_s) };
        let [elapsed, suspended] = [length_s - suspended_s, suspended_s].map(format_seconds);
        let tres = ["", "cpu=2,node=1", "billing=3,cpu=2,gres/gpu=1,node=1"][random.usize(..3)];
        let (cluster, user, account) =
            (["lab", "west"][id % 2], random.u8(..9), ["physics", "optics"][random.usize(..2)]);
        dump += &format!(
            "{id}|{cluster}|u{user}|{account}|COMPLETED|{times}|{elapsed}|{suspended}|2|{tres}\n"
        );
    }
    dump
}

/// The query that `--sql` shows reads only the runs.
#[test]
fn the_rollups_give_the_figures_that_the_runs_do() {
    use Dimension::*;
    let mut random = fastrand::Rng::with_seed(1);
    let ledger = Ledger::new();
    ledger.add(&any_dump(&mut random), ReadOptions::default());
    for (parent, date) in [("root", "2025-01-01"), ("physics", "2025-03-10T07:00")] {
        let tree =
            format!("Cluster|Account|User|ParentName\nlab|physics||root\nlab|optics||{parent}\n");
        ledger.add(&tree, valid_from(date));
    }
    ledger.ok(&RefundRuns {
        which: WhichRuns { jobs: vec!["2".into()], ..WhichRuns::default() },
        signature: signed("r"),
    });

    let periods = [
        TimeRange::default(),
        ledger.period("2025-02-01", "2025-04-01"),
        ledger.period("2025-01-30T11:00", "2025-04-02T00:30"),
    ];
    let reports: [(_, &[_]); 4] = [
        (ReportName::Usage, &[Cluster, User]),
        (ReportName::Usage, &[Month, Account]),
        (ReportName::Usage, &[Day]),
        (ReportName::Accounts, &[]),
    ];
    for (period, (name, by)) in periods.into_iter().cartesian_product(reports) {
        for ledger in [&ledger, &ledger.in_zone("Asia/Kolkata")] {
            let request = RunReport { period, ..report(name, by) };

            let rows = ledger.rows(&request);

            assert!(rows.len() > 2);
            assert_eq!(
                rows,
                ledger.sql(&ledger.ok(&ShowReportSql(request))),
                "{name} {by:?} {period:?}"
            );
        }
    }
}

//! Usage and findings for a year in a real slurmdbd.

use crate::baseline::Baseline;
use crate::support::{Ran, assert_has};

#[test]
fn a_healthy_year_has_sreports_usage_and_no_finding_until_one_is_planted() {
    let baseline = Baseline::plain(20_000);
    let ledger = &baseline.ledger;
    let report = "-nP -t seconds -T cpu,mem,billing,gres/gpu,gres/gpu:a100,gres/gpu:h100 cluster UserUtilizationByAccount \
        start=2025-01-01 end=2026-02-01 format=Login,Account,TresName,Used";
    let by_slurm =
        Ran::from(baseline.slurm("sreport").args(report.split_whitespace()).output().unwrap())
            .succeeded();
    let mut expected: Vec<&str> = by_slurm.lines().filter(|line| !line.ends_with("|0")).collect();
    expected.sort_unstable();

    let by_user = ledger.sql(
        "SELECT concat_ws('|', user_name, account, tres, sum(tres_seconds)) FROM usage_hourly \
         WHERE tres <> 'node' GROUP BY user_name, account, tres ORDER BY 1",
    );
    assert!(expected.len() > 3000);
    assert_eq!(by_user, expected);
    assert!(ledger.findings().is_empty());
    for report in ["cluster AccountUtilizationByUser tree", "user TopUsage TopCount=50"] {
        let words = format!("-t seconds {report} start=2025-01-01 end=2026-02-01");
        let [theirs, ours] =
            [baseline.slurm("sreport"), baseline.sledger("sreport")].map(|mut command| {
                Ran::from(command.args(words.split(' ')).output().unwrap()).succeeded()
            });
        assert_eq!(ours, theirs);
    }

    // Four more GPUs, on a node with four, for the middle of a job that already has one there.
    let planted = ledger.sql(
        "SELECT concat_ws('|', 9000000, epoch(started_at)::BIGINT + 10, epoch(started_at)::BIGINT + 20, node_list, 'gres/gpu=4') \
         FROM jobs WHERE node_list = 'n450' AND elapsed_s > 60 ORDER BY started_at LIMIT 1",
    );
    ledger
        .pipe("import -", format!("JobID|Start|End|NodeList|AllocTRES\n{}\n", planted[0]))
        .succeeded();
    assert_eq!(ledger.findings(), ["node-overallocated"]);
    assert_has(&ledger.ok("findings"), "n450 had more gres/gpu allocated than it has");
    ledger.assert_equals_replay();
}

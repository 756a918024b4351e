//! Faults that real sites reported. `tests/fixtures/README.md` tells each one's story.

use sledger_api::Warning;
use sledger_billing::Quantity;
use sledger_collector::saved::ReadOptions;
use sledger_rollup::reports::{Dimension, ReportName};
use sledger_service::local::copies::replay_into;
use sledger_slurm::names::ClusterName;

use crate::asking::{report, valid_from};
use crate::support::{Ledger, assert_has, without_header};

fn dated(cluster: &str) -> ReadOptions {
    ReadOptions { cluster: Some(cluster.into()), ..valid_from("2010-01-01") }
}

/// Imports a case one file at a time, in both orders, which must come to the same.
fn load(case: &str, cluster: &str, files: &[&str]) -> Ledger {
    let folder = format!("cases/{case}");
    let (forwards, backwards) = (Ledger::new(), Ledger::new());
    for (first, last) in files.iter().zip(files.iter().rev()) {
        forwards.import_fixtures(&folder, &[first], dated(cluster));
        backwards.import_fixtures(&folder, &[last], dated(cluster));
    }
    assert_eq!(forwards.contents(), backwards.contents());
    forwards
}

#[test]
fn a_gpu_recorded_under_its_hash_is_a_gpu() {
    let ledger = load("hashed-gres-name", "west", &["jobs.psv", "slurm.conf"]);

    assert_eq!(
        ledger.rows(&report(ReportName::Usage, &[Dimension::Account])),
        ["genomics,2,5.0,3.0,5.0,", "imaging,1,1.0,1.0,1.0,"]
    );
    assert_eq!(
        ledger.sql("SELECT DISTINCT tres FROM usage_hourly ORDER BY 1"),
        ["cpu", "gres/gpu", "mem", "node"]
    );
    assert_eq!(ledger.findings(), ["gres-id-resolved 4295", "gres-id-resolved 4298"]);
    assert_eq!(ledger.printed("sacct -nP -j 4295 -o AllocGRES"), "gpu:1\n");
    assert_eq!(ledger.printed("sacct -nP -j 4295 -o AllocGRES --as-recorded"), "7696487:1\n");
    assert_eq!(load("hashed-gres-name", "west", &["jobs.psv"]).seconds("gres/gpu"), 6 * 3600);
}

#[test]
fn a_step_gets_the_gpu_model_of_its_node() {
    let ledger = load("wrong-step-gpu", "any", &["jobs.psv", "sinfo.txt"]);

    let of_step_0 = "SELECT tres, count, origin FROM step_tres WHERE step = '0' AND tres LIKE 'gres/%' ORDER BY 1";
    assert_eq!(ledger.sql(of_step_0), ["gres/gpu,4,recorded", "gres/gpu:rtx2080ti,4,resolved"]);
    assert_eq!(
        ledger.sql("SELECT step, gpus FROM steps ORDER BY 1"),
        ["0,4", "batch,", "extern,8"]
    );
    assert_eq!(ledger.findings(), ["gres-type-mismatch 10342997.0"]);
    assert_eq!(ledger.seconds("gres/gpu"), 8 * 16);
    let by_model: Vec<String> = ledger
        .report(ReportName::Gpus)
        .iter()
        .map(|row| row.rsplit_once(',').unwrap().0.to_owned())
        .collect();
    assert_eq!(by_model, ["gpu,(untyped),1,64", "gpu,rtx2080ti,1,64"]);

    let explanation = ledger.explain("10342997");
    assert_has(&explanation, "Slurm recorded 4 × gtx1080ti, but gpu510-17 had 8 × rtx2080ti");
    assert_has(&explanation, "Step 0 had 4 GPUs: 4 × rtx2080ti.");
    assert_has(&explanation, "8 × 16 s = 128 GPU-seconds");
}

#[test]
fn a_later_inventory_repairs_the_step_and_replay_still_shows_the_earlier_answer() {
    let ledger = Ledger::new();
    let model = "SELECT tres FROM step_tres WHERE step = '0' AND tres LIKE 'gres/gpu:%'";
    ledger.at("2026-01-01").import_fixtures("cases/wrong-step-gpu", &["jobs.psv"], dated("site"));
    ledger.at("2026-02-01").import_fixtures("cases/wrong-step-gpu", &["sinfo.txt"], dated("site"));
    assert_eq!(ledger.sql(model), ["gres/gpu:rtx2080ti"]);

    let (then, until) = (Ledger::new(), Some(ledger.time("2026-01-15")));
    let changes =
        ledger.call(|call| replay_into(&then.path("ledger"), until, call)).answer().unwrap();

    assert_eq!([changes.jobs_added, changes.jobs_removed, changes.jobs_changed], [0, 0, 1]);
    assert_eq!(without_header(&ledger.csv(&[changes.findings.0])), ["gres-type-mismatch,0,1"]);
    assert_eq!(
        then.printed("sacct -nP -j 10342997.0 -o AllocTRES"),
        "cpu=1,gres/gpu:gtx1080ti=4,gres/gpu=4,mem=6G,node=1\n"
    );
    assert_eq!(ledger.sql(model), ["gres/gpu:rtx2080ti"]);
}

#[test]
fn an_inventory_that_is_not_dated_back_overrules_nothing() {
    let ledger = Ledger::new();
    ledger.import_fixtures("cases/wrong-step-gpu", &["jobs.psv"], ReadOptions::default());

    let sinfo = "HOSTNAMES,GRES\ngpu504-37,gpu:gtx1080ti:8\ngpu510-17,gpu:rtx2080ti:8\n";
    let warnings = ledger.add(sinfo, ReadOptions::default());

    assert_eq!(warnings, [Warning::InventoryTooLate { records: 1 }]);
    assert_has(&warnings[0].sentence(), "--valid-from to allow 1 repair");
    assert_eq!(
        ledger.sql("SELECT tres, origin FROM step_tres WHERE tres LIKE 'gres/gpu:%'"),
        ["gres/gpu:gtx1080ti,recorded"]
    );
    assert!(ledger.findings().is_empty());
}

#[test]
fn a_no_consume_gres_is_a_tag_and_never_usage() {
    let ledger = load("no-consume-dropped", "north", &["jobs.psv", "slurm.conf"]);

    let tagged =
        "SELECT job, count, origin FROM job_tres WHERE tres = 'gres/gpfs:scratch' ORDER BY 1";
    assert_eq!(ledger.sql(tagged), ["1076,0,recorded", "1077,0,inferred", "1078,0,resolved"]);
    assert_eq!(ledger.report(ReportName::NoConsume).len(), 3);
    assert_eq!(ledger.sql("SELECT count(*) FROM usage_hourly WHERE tres LIKE 'gres/%'"), ["0"]);
    assert_eq!(ledger.seconds("billing"), 2 * 3600 + 80 * 30 + 1800);
    assert_eq!(ledger.findings(), ["no-consume-dropped 1077"]);
    let findings = ledger.findings_in_words();
    for advice in ["20.02.4", "21.08.3", "21.08.6", "exclusive", "srun --gres=none"] {
        assert_has(&findings, advice);
    }
}

#[test]
fn an_overallocated_node_is_found_whatever_its_gres_is_called() {
    let misnamed = load("overallocated-node", "east", &["jobs.psv", "slurm.conf", "gres.conf"]);
    let renamed = load("overallocated-node", "east", &["jobs.psv", "gres.conf"]);
    renamed.add(
        "ClusterName=east\nGresTypes=gpu\nNodeName=node134 Gres=gpu:2\n",
        valid_from("2010-01-01"),
    );

    assert_eq!(misnamed.findings(), ["gres-name-mismatch", "node-overallocated"]);
    assert_has(&misnamed.findings_in_words(), "\"gpu\" is probably meant");
    assert_eq!(renamed.findings(), ["node-overallocated"]);
    for ledger in [misnamed, renamed] {
        assert_eq!(
            ledger.sql("SELECT node, message FROM findings WHERE kind = 'node-overallocated'"),
            [
                "node134,\"From 2011-07-01T08:38:31Z to 2011-07-01T08:48:32Z, node134 had more gres/gpu allocated than it has, \
             with a peak of 8 of 2: jobs 20210, 20211, 20212, 20213. 3594 gres/gpu-seconds of their usage could not have existed.\""
            ]
        );
        assert_eq!(ledger.seconds("gres/gpu"), 6000);
    }
}

#[test]
fn untracked_gpus_are_unknown_and_not_zero() {
    let ledger = load("uncharged-job", "small", &["jobs.psv", "slurm.conf"]);

    assert_eq!(ledger.sql("SELECT gpus IS NULL FROM jobs"), ["true"]);
    assert_eq!(ledger.findings(), ["gres-untracked"]);
    let usage = ledger.ask(&report(ReportName::Usage, &[]));
    let (cluster, quantity) = (ClusterName::new("small"), Quantity::Gpus);
    assert!(
        usage.warnings.contains(&Warning::UsageLeftOut { cluster, quantity, runs: 1 }),
        "{usage:?}"
    );
    assert_eq!(ledger.seconds("cpu"), 6816);
}

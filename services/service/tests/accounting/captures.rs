//! What real Slurm 22.05, 24.11 and 26.05 printed for one varied workload.

use std::fs;

use sledger_api::requests::RebillRuns;
use sledger_events::ImportFinished;
use sledger_service::local::import::Imported;

use crate::asking::valid_from;
use crate::support::{Ledger, RELEASES, fixture, signed};

const SITE_FILES: [&str; 6] = [
    "slurm.conf",
    "gres.conf",
    "scontrol-config.txt",
    "scontrol-node.txt",
    "scontrol-partition.txt",
    "sacctmgr-tres.txt",
];

pub fn import(ledger: &Ledger, release: &str, files: &[&str]) -> Vec<Imported> {
    ledger.import_fixtures(&format!("captures/{release}"), files, valid_from("2026-01-01")).answer()
}

#[test]
fn each_release_loads_whole() {
    for release in RELEASES {
        let ledger = Ledger::new();
        let dump =
            fs::read_to_string(fixture(&format!("captures/{release}/sacct-by-id.txt"))).unwrap();
        // Every record, and nothing else, has the cluster's name in a column.
        let records = dump.matches("|lab|").count() as u64;

        let ImportFinished { jobs, steps, new, already_known, rejected, .. } =
            import(&ledger, release, &["sacct-by-id.txt"])[0].counts;

        assert_eq!([jobs, steps, new, already_known, rejected], [44, records - 44, records, 0, 0]);
        assert_eq!(
            ledger.sql("SELECT count(*) FROM steps WHERE run IS NOT NULL"),
            [(records - 44).to_string()]
        );
        let text = "SELECT to_json([name, other_fields['Comment'], account]) FROM jobs WHERE job IN ('21', '23') ORDER BY job";
        assert_eq!(
            ledger.sql(text),
            [
                r#""[""pipe|in|name"",""a|b"",""biology""]""#,
                r#""[""two\nlines"",""first\nsecond\ttab"",""biology""]""#,
            ]
        );
    }
}

#[test]
fn the_captures_raise_only_the_faults_that_are_in_them() {
    for release in RELEASES {
        let ledger = Ledger::new();
        import(&ledger, release, &["sacct-by-id.txt"]);
        import(&ledger, release, &SITE_FILES);
        let others = [
            "sacct-all-delimited.txt",
            "scontrol-job.txt",
            "live/gpus.scontrol-job.txt",
            "live/suspended.sacct.txt",
        ];
        import(&ledger, release, &others);

        // Only 26.05 stores a resized job's new size on its old record.
        let resize = if release == "26.05.5" {
            &["step-exceeds-job 40.0", "step-exceeds-job 40.extern"][..]
        } else {
            &[]
        };
        assert_eq!(ledger.findings(), [&["billing-mismatch 33+1"], resize].concat(), "{release}");
        assert_eq!(ledger.sql("SELECT count(*) FROM jobs"), ["44"]);
        ledger.assert_equals_replay();
    }
}

#[test]
fn a_resized_job_is_charged_for_each_second_once() {
    // From its first Start to its last End, by sacct-duplicates.txt.
    for (release, seconds) in RELEASES.into_iter().zip([6, 7, 6]) {
        let ledger = Ledger::new();
        import(&ledger, release, &["sacct-by-id.txt"]);

        assert_eq!(
            ledger.sql("SELECT count(*), sum(elapsed_s) FROM jobs WHERE name = 'resized'"),
            [format!("2,{seconds}")]
        );
    }
}

#[test]
fn rebilling_gives_a_heterogeneous_job_the_billing_of_its_weights() {
    let ledger = Ledger::new();
    import(&ledger, "24.11.5", &["sacct-by-id.txt", "slurm.conf"]);
    let before = ledger.seconds("billing");

    let (period, signature) = (ledger.since("2026-01-01"), signed("weights"));
    ledger.ok(&RebillRuns { period, signature, ..RebillRuns::default() });

    // 1 CPU + 1000 MiB × 0.25 a GiB + 1 rtx2080ti × 8 = 9.24, for the 4 seconds that it ran.
    assert_eq!(
        ledger.sql("SELECT job, count FROM job_tres WHERE origin = 'corrected'"),
        ["33+1,9"]
    );
    assert_eq!(ledger.seconds("billing") - before, (9 - 1) * 4);
    assert!(ledger.findings().is_empty());
}

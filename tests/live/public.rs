//! Files that other projects collected from real sites. SLEDGER_PUBLIC_DIR has them, and a manifest.

use std::fs;

use crate::support::{Ledger, assert_has};

fn public(file: &str) -> String {
    let dir =
        std::env::var("SLEDGER_PUBLIC_DIR").expect("SLEDGER_PUBLIC_DIR names the public files");
    fs::canonicalize(format!("{dir}/{file}")).unwrap().display().to_string()
}

/// The job and step rows that the manifest describes as repeats of others.
fn repeats(file: &str) -> [usize; 2] {
    match file {
        "gcm/sample-sacct-running-output.txt" => [0, 9],
        "gcm/sample-sacct-output.txt" => [0, 67],
        "gcm/sample-sacct-output-invalid-utf8.txt" => [0, 1],
        _ if file.contains("multiple-multiline") => [2, 0],
        _ => [0, 0],
    }
}

/// The exit status and the reason, for a file that holds no record of a job.
fn refusal(file: &str, format: &str) -> Option<(i32, &'static str)> {
    match file {
        "goslmailer/sacct.txt" => Some((1, "no JobID or JobIDRaw column")),
        "gcm/sample-sacct-output-with-invalid-lines.txt" => Some((3, "it has 93 fields where 109")),
        _ if format.starts_with("expected result (JSON") => {
            Some((1, "not a file that sledger reads"))
        }
        _ => None,
    }
}

#[test]
fn each_file_gives_the_counts_of_its_manifest_or_is_rightly_refused() {
    let manifest = fs::read_to_string(public("MANIFEST.tsv")).unwrap();
    assert!(manifest.lines().count() > 25);
    for line in manifest.lines().skip(1) {
        let cells: Vec<&str> = line.split('\t').collect();
        let [file, _, _, _, _, format, fields, _, jobs, steps, _] = cells[..] else {
            panic!("{line}")
        };
        let fields = if fields == "-" { String::new() } else { format!("--fields {fields}") };
        let (ledger, import) = (Ledger::new(), format!("import '{}' {fields}", public(file)));
        if let Some((status, reason)) = refusal(file, format) {
            assert_has(&ledger.fails(status, &import), reason);
            continue;
        }

        let summary = ledger.ok(&import);

        let [repeated_jobs, repeated_steps] = repeats(file);
        let count = |rows: &str| rows.parse().unwrap_or(0_usize);
        assert_eq!(
            ledger.sql("SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM steps)"),
            [format!("{},{}", count(jobs) - repeated_jobs, count(steps) - repeated_steps)],
            "{file}"
        );
        assert_eq!(summary.contains("site fact"), jobs == "-", "{file}: {summary}");
    }
}

/// The log and the figures are from Open XDMoD's reference data (github.com/ubccr/xdmod).
#[test]
fn a_real_sites_log_gives_open_xdmods_published_figures() {
    const FIELDS: &str = "jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,\
        elapsed,exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname";
    let ledger = Ledger::new();
    ledger
        .ok(&format!("import '{}' --timezone UTC --fields {FIELDS}", public("xdmod/phillips.log")));

    let table = ledger.ok("report usage --from 2016-12-22 --to 2017-01-02");

    let hours: Vec<&str> =
        table.lines().last().unwrap().split_whitespace().skip(1).take(3).collect();
    assert_eq!(hours, ["11767.9883", "1344.8686", "506.9128"]);
    assert!(ledger.findings().is_empty());
}

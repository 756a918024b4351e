//! The manual's examples do what it says, and its lists are complete.

use std::fs;

use crate::support::{Ledger, assert_has, fixture};

fn page(name: &str) -> String {
    fs::read_to_string(format!("{}/../../docs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Runs each command in a page's `console` blocks, and gives how many there were.
fn run_examples(name: &str, ledger: &Ledger) -> usize {
    let page = page(name);
    let blocks = page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let examples: Vec<&str> = blocks.flat_map(|block| block.split("$ sledger ").skip(1)).collect();
    for (line, output) in examples.iter().map(|example| example.split_once('\n').unwrap()) {
        assert_eq!(ledger.run(line).out, output, "sledger {line}");
    }
    examples.len()
}

#[test]
fn the_walk_to_corrected_history_goes_as_written() {
    let ledger = Ledger::new();
    for file in ["jobs.psv", "sinfo.txt"] {
        ledger.write(file, fs::read(fixture(&format!("cases/wrong-step-gpu/{file}"))).unwrap());
    }

    assert_eq!(run_examples("corrections.md", &ledger), 8);
}

#[test]
fn the_uncharged_job_shows_as_written() {
    let ledger = Ledger::new();
    for file in ["jobs.psv", "associations.psv", "slurm.conf", "sshare.psv"] {
        ledger.write(file, fs::read(fixture(&format!("cases/uncharged-job/{file}"))).unwrap());
    }

    assert_eq!(run_examples("fairshare.md", &ledger), 3);
}

#[test]
fn a_month_is_billed_as_written() {
    let ledger = Ledger::new();
    ledger.write(
        "jobs.psv",
        "JobID|Account|User|State|Start|End|AllocTRES
1|physics|ada|COMPLETED|2025-03-03T00:00:00|2025-03-03T10:00:00|cpu=16,gres/gpu=2,gres/gpu:a100=2,node=1
2|physics|bo|FAILED|2025-03-09T00:00:00|2025-03-09T05:00:00|cpu=8,gres/gpu=1,node=1
3|biology|cy|COMPLETED|2025-03-31T12:00:00|2025-04-01T12:00:00|cpu=100,node=2
",
    );

    assert_eq!(run_examples("statements.md", &ledger), 6);
}

#[test]
fn a_rejected_row_shows_as_written() {
    let ledger = Ledger::new();
    ledger.write(
        "jobs.txt",
        "JobID|Start|End|NCPUS\n1|2025-03-01T00:00:00|2025-03-01T01:00:00|4\n2|2025-03-\n",
    );

    assert_eq!(run_examples("importing.md", &ledger), 2);
}

#[test]
fn every_column_and_kind_of_finding_is_described() {
    let ledger = Ledger::with("JobID\n1\n");
    let columns = ledger.sql("SELECT DISTINCT column_name FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal");

    assert!(columns.len() > 50);
    columns.iter().for_each(|column| assert_has(&page("sql.md"), &format!("`{column}`")));
    for kind in sledger_normalizer::Kind::ALL {
        assert_has(&page("findings.md"), &format!("| `{}` |", kind.name()));
    }
}

#[test]
fn the_demo_shows_a_repair_and_leaves_nothing_behind() {
    let ledger = Ledger::new();

    let tour = ledger.ok("demo");

    assert_has(&tour, "44 jobs, 107 steps");
    assert_has(&tour, "Step 0 had 4 GPUs: 4 × rtx2080ti.");
    assert!(!ledger.path("ledger").exists());
}

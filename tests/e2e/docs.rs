//! The manual's examples do what it says, and its lists are complete.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use nix::unistd::getuid;

use crate::support::{Ledger, Ran, assert_has, binary, blocks, fixture, jobs, words};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");

fn page(name: &str) -> String {
    fs::read_to_string(format!("{DOCS}/{name}")).unwrap()
}

fn pages() -> Vec<String> {
    let names =
        fs::read_dir(DOCS).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    let beside = ["../README.md", "../CHANGELOG.md"].map(String::from);
    names.filter(|name| name.ends_with(".md")).chain(beside).sorted().collect()
}

/// A correction's id, and who closed a month, depend on who runs the test.
fn for_anyone(output: &str) -> String {
    let output = output
        .replace(&format!(" by {}", sledger_service::logins::login(getuid().as_raw())), " by root");
    let is_id = |word: &str| word.len() == 10 && u64::from_str_radix(word, 16).is_ok();
    let words = output.split_inclusive([' ', ':', '\n']);
    words
        .map(|word| if is_id(word.trim_end_matches([' ', ':', '\n'])) { "ID " } else { word })
        .join("")
}

/// Runs each command in a page's `console` blocks, and gives how many there were.
fn run_examples(name: &str, ledger: &Ledger) -> usize {
    let page = page(name);
    let blocks = blocks(&page, "console").into_iter();
    let examples: Vec<&str> = blocks.flat_map(|block| block.split("$ sledger ").skip(1)).collect();
    for (line, output) in examples.iter().map(|example| example.split_once('\n').unwrap()) {
        assert_eq!(for_anyone(&ledger.run(line).out), for_anyone(output), "sledger {line}");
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
fn a_quarter_is_billed_as_written() {
    const PAGE: &str = "billing-a-quarter.md";
    let (ledger, text) = (Ledger::new(), page(PAGE));
    ledger.write("jobs.psv", blocks(&text, "text")[0]);
    ledger.write("accounts.csv", blocks(&text, "csv")[0]);

    assert_eq!(run_examples(PAGE, &ledger), 19);

    assert_has(&ledger.ok("explain 2"), "The closing of 2025-01 billed 15.800000 to genomes");
    // Each from the jobs' hours and the prices: genomes first, and then optics.
    let [cpu, gpu, fee] = [0.02, 1.5, 5.0];
    let failed = 8.0 * 5.0 * cpu + 2.0 * 5.0 * gpu;
    for (month, expected) in [
        ("2025-01", [failed + fee, 100.0 * 10.0 * cpu]),
        ("2025-02", [33.0 * 7.0 * cpu / 2.0 + fee, 50.0 * 48.0 * cpu]),
        ("2025-03", [fee - failed, 10.0 / 3.0 * cpu]),
    ] {
        let file = |name: &str| {
            fs::read_to_string(ledger.path(&format!("invoices/{month}/{name}"))).unwrap()
        };
        for (account, amount) in ["genomes", "optics"].into_iter().zip(expected) {
            assert_has(&file("invoices.csv"), &format!("{account},west,EUR,{amount:.2},"));
            assert_has(
                &file(&format!("{account}.html")),
                &format!("Total, EUR</th><td class=\"number\">{amount:.2}<"),
            );
        }
    }
}

#[test]
fn a_budget_is_kept_as_written() {
    let (ledger, text) = (Ledger::new(), page("budgets.md"));
    ledger.write("jobs.psv", blocks(&text, "text")[0]);
    ledger.write("grants.csv", blocks(&text, "csv")[0]);

    assert_eq!(run_examples("budgets.md", &ledger), 9);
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
fn every_other_command_line_works() {
    const CANNOT_RUN_HERE: [&str; 6] =
        ["collect", "mysql:", "serve", "live", "--against-slurm", "sledger-agent"];
    let ledger = Ledger::of_capture("26.05.5", &["sacct-by-id.txt", "sacctmgr-assoc-ids.txt"]);
    ledger.write("jobs.txt", jobs(10_342_997..10_342_998));
    let conf = fixture("captures/26.05.5/slurm.conf");
    let mut count = 0;

    for page in pages().iter().map(|name| page(name).replace("\\\n", "")) {
        for line in blocks(&page, "sh").iter().flat_map(|block| block.lines()) {
            let line = line.trim_start_matches("MYSQL_PWD=... ").split(" #").next().unwrap();
            let line = line.replace('"', "'").replace("/etc/slurm/slurm.conf", &conf);
            let words = words(&line);
            let words = words.iter().map(String::as_str).collect_vec();
            let [program @ ("sledger" | "sledger-agent"), arguments @ ..] = &words[..] else {
                continue;
            };
            let only_parse =
                CANNOT_RUN_HERE.iter().any(|word| line.contains(word)).then_some("--help");

            let ran = Ran::from(
                ledger.program(binary(program)).args(arguments).args(only_parse).output().unwrap(),
            );

            assert_eq!(ran.status, 0, "{line}: {ran:?}");
            count += 1;
        }
    }
    assert!(count > 20, "{count}");
}

#[test]
fn the_queries_give_a_months_hours() {
    let ledger = Ledger::with(&jobs(1..4));
    ledger.ok("export exported");
    let (on_views, on_export) = (page("sql.md"), page("export.md"));
    let on_export =
        blocks(&on_export, "sql")[0].replace("DIR", ledger.path("exported").to_str().unwrap());
    let mut hours = Vec::new();

    let duckdb =
        sledger_store::Store::open(&ledger.path("other.duckdb"), sledger_store::Access::Write)
            .unwrap();
    sledger_query::Query::of(&duckdb)
        .run_sql(&on_export, &mut |batch| {
            hours.extend(
                (0..batch.num_rows()).map(sledger_store::Cells::of(&batch, "cpu_hours").float()),
            );
            Ok(())
        })
        .unwrap();

    assert_eq!(hours, [Some(3.0)]);
    assert_eq!(ledger.sql(blocks(&on_views, "sql")[0]), ["physics,3.0"]);
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |title: &str| title.to_lowercase().replace(' ', "-").replace([',', '\'', '`'], "");
    for name in pages() {
        for rest in page(&name).split("](").skip(1).filter(|rest| !rest.starts_with("http")) {
            let link = rest.split(')').next().unwrap();
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let own = Path::new(DOCS).join(&name);
            let path = if file.is_empty() { own } else { own.with_file_name(file) };

            assert!(path.exists(), "{name}: {link}");
            let has_part = |text: String| {
                text.lines().any(|line| {
                    line.starts_with('#') && anchor(line.trim_start_matches(['#', ' '])) == part
                })
            };
            assert!(
                part.is_empty() || has_part(fs::read_to_string(path).unwrap()),
                "{name}: {link}"
            );
        }
    }
}

#[test]
fn the_command_reference_is_what_the_programs_generate() {
    let ledger = Ledger::new();

    for (program, name) in [("sledger", "commands.md"), ("sledger-agent", "agent-commands.md")] {
        let generated =
            ledger.program(binary(program)).args(["generate", "reference"]).output().unwrap();

        let is_current = Ran::from(generated).succeeded() == page(name);
        assert!(is_current, "run `{program} generate reference > docs/{name}`");
    }
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let ledger = Ledger::new();

    ledger.ok("generate man-pages man");

    assert_has(&fs::read_to_string(ledger.path("man/sledger-correct-job.1")).unwrap(), "reason");
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&ledger.ok(&format!("generate completions {shell}")), "against-slurm");
    }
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

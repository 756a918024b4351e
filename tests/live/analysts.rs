//! Analysts' own tools against a server: psql, psycopg, pyarrow and DuckDB.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::daemon::{Daemon, settles_at};
use crate::in_repository;
use crate::kafka::{Kafka, output_of};
use crate::pipeline::Host;
use crate::support::{HEADER, Ledger, Ran, assert_has, binary, blocks, job, jobs};

fn python(ledger: &Ledger, server: &Daemon, script: &str, arguments: &[&str]) -> String {
    output_of(
        ledger
            .program("python3")
            .arg(in_repository(&format!("tests/live/{script}")))
            .args(arguments)
            .envs([("SLEDGER_TOKEN", server.token()), ("PGPASSWORD", server.token())]),
    )
}

#[test]
fn every_client_gets_the_reports_totals_while_newer_events_stream_in() {
    let kafka = Kafka::start(1);
    let host = Host::new(&kafka.brokers(), "[server]\npostgres = '127.0.0.1:0'\n");
    // Job n holds n CPUs for n % 4 + 1 hours; even ones are biology's.
    let hours = |id: u32| id % 4 + 1;
    let row = |id: u32| {
        job(&id.to_string(), 0..hours(id), "n1", &format!("cpu={id}"))
            .replace("physics", ["biology", "physics"][id as usize % 2])
    };
    host.publish("lab", &(1..=200).map(row).fold(HEADER.to_owned(), |dump, row| dump + &row));
    let total = |first: u32| (first..=200).step_by(2).map(|id| id * hours(id)).sum::<u32>();
    let expected = format!("biology,{}\nphysics,{}\n", total(2), total(1));
    let server = host.serve().signed_in(&host.ledger.ok("login"));
    let count = || host.ledger.sql("SELECT count(*) FROM jobs")[0].parse::<u32>().unwrap();
    settles_at(200, count);
    let (postgres, is_done) = (server.logged("SQL on "), AtomicBool::new(false));

    thread::scope(|scope| {
        scope.spawn(|| {
            for first in (1000..100_000).step_by(100).take_while(|_| !is_done.load(SeqCst)) {
                host.publish("lab", &jobs(first..first + 100).replace("2025-03", "2025-04"));
                thread::sleep(Duration::from_secs(1));
            }
        });
        let rounds = scope.spawn(|| {
            for _ in 0..2 {
                let before = count();
                let report = host.ledger.rows("report usage --by account --from 2025-03-01 --to 2025-04-01");
                let report = report.iter().map(|row| row.split(',').collect::<Vec<_>>());
                assert_eq!(report.map(|row| format!("{},{}\n", row[0], row[2].trim_end_matches(".0"))).collect::<String>(), expected);

                let query = "SELECT account, sum(tres_seconds) // 3600 FROM usage_hourly \
                    WHERE tres = 'cpu' AND hour >= '2025-03-01' AND hour < '2025-04-01' GROUP BY 1 ORDER BY 1";
                assert_eq!(output_of(host.ledger.program("psql").args(["-XAt", "-F,", "-c", query, &postgres]).env("PGPASSWORD", server.token())), expected);
                host.ok("export exported");
                for client in ["psycopg", "psycopg-binary", "pyarrow-sql", "pyarrow-report", "pyarrow-export", "duckdb-hours", "duckdb-jobs"] {
                    assert_eq!(python(&host.ledger, &server, "totals.py", &[client, &server.url(), &postgres]), expected, "{client}");
                }
                settles_at(true, || count() > before);
            }
        });
        let outcome = rounds.join();
        is_done.store(true, SeqCst);
        outcome.unwrap();
    });

    kafka.send("sledger.lab", &[("lab/1", "not an event")]);
    settles_at(1, || host.ledger.rows("quarantine list").len());
    assert_has(&host.ledger.fails(1, "close 2025-03"), "lab: quarantine holds 1 message");
}

#[test]
fn psycopg_and_an_openapi_validator_find_no_fault() {
    let ledger = Ledger::with(&jobs(1..4));
    let server = Daemon::server(&mut ledger.command("serve --postgres 127.0.0.1:0"))
        .signed_in(&ledger.ok("login"));

    python(&ledger, &server, "protocols.py", &[&server.url(), &server.logged("SQL on ")]);

    server.stop();
}

#[test]
fn a_generated_python_client_reads_a_report_and_a_statement_as_typed_rows() {
    let biology = job("2", 1..4, "n1", "cpu=2").replace("physics", "biology");
    let ledger =
        Ledger::with(&[HEADER, &job("1", 0..10, "n1", "cpu=16,node=1"), &biology].concat());
    ledger.ok("rate set cpu=0.25 --from 2025-01-01 --reason list");
    let server = Daemon::server(&mut ledger.command("serve")).signed_in(&ledger.ok("login"));

    let printed = python(&ledger, &server, "generated_client.py", &[&server.url()]);

    let expected = "\
usage biology 2025-03 1 6.0 None
usage physics 2025-03 1 160.0 10.0
statement biology usage cpu 6.0 0.25 1.5
statement physics usage cpu 160.0 0.25 40.0
problem 404 unknown-job 77
sql 2
";
    assert_eq!(printed, expected);
}

#[test]
fn curl_and_psql_work_as_the_manual_says() {
    let ledger = Ledger::with(&jobs(1..8));
    let made = ledger.run("token ana --role analyst");
    let token = made.err.split_whitespace().find(|word| word.starts_with("sledger_")).unwrap();
    ledger.write("sledger.toml", &made.out);
    let server =
        Daemon::server(&mut ledger.command("serve --config sledger.toml --postgres 127.0.0.1:0"));
    let postgres = server.logged("SQL on postgresql://").replace(':', " -p ");
    let pages = ["docs/access.md", "docs/postgresql.md"]
        .map(|it| std::fs::read_to_string(in_repository(it)).unwrap());
    let script =
        blocks(&pages.concat(), "sh").concat().replace("https://ledger:9477", &server.url());

    let mut shell = ledger.program("sh");
    shell.args(["-ec", &script.replace("ledger -p 9478", &postgres)]).env("SLEDGER_TOKEN", token);
    let printed = Ran::from(shell.env("no_proxy", "*").output().unwrap()).succeeded();

    let printed = printed.split_whitespace().collect::<String>();
    ["physics,2025-03,7,7.0", ":7}", "physics|7"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
}

#[test]
fn deltalake_reads_a_whole_table_during_and_after_corrections() {
    let (ledger, script) = (Ledger::new(), in_repository("tests/live/delta_readers.py"));
    output_of(ledger.program("python3").arg(script).arg(binary("sledger")).arg("deltalake"));
}

//! The PostgreSQL port, beside real PostgreSQL and under its clients, with a synthetic year.

use std::process::Command;

use itertools::Itertools;
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::in_repository;
use crate::kafka::{free_ports, output_of};
use crate::support::{Ledger, assert_has};

struct Served {
    ledger: Ledger,
    server: Daemon,
}

impl Served {
    fn synthetic_year() -> Self {
        let ledger = Ledger::new();
        ledger.ok("demo --year --jobs 1500 --into ledger");
        let server = Daemon::server(&mut ledger.command("serve --postgres 127.0.0.1:0"));
        Self { server: server.signed_in(&ledger.ok("login")), ledger }
    }

    /// A client that is nine hours from UTC.
    fn client(&self, program: &str, file: &str) -> Command {
        let mut command = self.ledger.program(program);
        command.envs([
            ("TZ", "Asia/Tokyo"),
            ("PGPASSWORD", self.server.token()),
            ("CLASSPATH", &in_repository("target/postgres/postgresql.jar")),
            ("NODE_PATH", &in_repository("target/postgres/node_modules")),
        ]);
        command.arg(in_repository(file));
        command
    }

    fn url(&self) -> String {
        self.server.logged("SQL on ") + "/sledger"
    }

    /// Each account's CPU-seconds in March, from the report.
    fn totals(&self) -> Vec<String> {
        let rows = self.ledger.rows("report usage --by account --from 2026-03-01 --to 2026-04-01");
        let in_seconds = |row: &String| {
            let (account, _, cpu_hours) = row.split(',').next_tuple().unwrap();
            format!("{account},{:.0}", cpu_hours.parse::<f64>().unwrap() * 3600.0)
        };
        rows.iter().map(in_seconds).filter(|it| !it.ends_with(",0")).collect()
    }
}

struct RealPostgres {
    dir: TempDir,
    port: u16,
}

impl RealPostgres {
    fn start() -> Self {
        let lab = Self { dir: TempDir::new().unwrap(), port: free_ports() };
        output_of(lab.command("up").arg(lab.port.to_string()));
        lab
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(in_repository("tests/lab/postgres-lab"));
        command.arg(verb).arg(self.dir.path());
        command
    }
}

impl Drop for RealPostgres {
    fn drop(&mut self) {
        let _ = self.command("down").status();
    }
}

#[test]
fn analysts_queries_give_what_real_postgresql_gives() {
    let (served, real) = (Served::synthetic_year(), RealPostgres::start());
    let reference = format!("postgresql://postgres@127.0.0.1:{}", real.port);

    let mut comparison = served.client("python3", "tests/live/postgres/reference.py");

    println!("{}", output_of(comparison.args([served.server.url(), served.url(), reference])));
}

#[test]
fn each_client_finds_the_views_and_gets_the_reports_totals_in_another_zone() {
    let served = Served::synthetic_year();
    let (ledger, url) = (&served.ledger, served.url());
    let views = ledger.sql("SELECT view_name FROM duckdb_views() WHERE database_name = 'store' AND schema_name = 'main' ORDER BY 1");
    let columns = ledger.sql("SELECT column_name FROM (DESCRIBE jobs)");
    let first_start = ledger.sql("SELECT epoch(min(started_at))::BIGINT FROM jobs");
    let expected =
        [vec![views.join(" "), columns.join(" ")], first_start, served.totals()].concat();
    assert!(expected.len() > 10, "{expected:?}");

    let printed = |command: &mut Command| {
        output_of(command.arg(&url)).lines().map(String::from).collect_vec()
    };
    for name in ["psql", "psycopg", "pandas", "asyncpg", "adbc"] {
        let mut client = served.client("python3", "tests/live/postgres/clients.py");
        assert_eq!(printed(client.arg(name)), expected, "{name}");
    }
    assert_eq!(printed(&mut served.client("java", "tests/live/postgres/Catalog.java")), expected);
    assert_eq!(printed(&mut served.client("node", "tests/live/postgres/node.cjs")), expected);

    let mut grafana = served.client("python3", "tests/live/postgres/grafana.py");
    assert_eq!(
        printed(grafana.arg(in_repository("deploy/grafana/dashboard.json"))),
        served.totals()
    );

    let mut example = served.client("python3", "examples/usage.py");
    let table = output_of(example.args([&url, "2026-03-01", "2026-04-01"]));
    let by_department =
        ledger.rows("report usage --by department --from 2026-03-01 --to 2026-04-01");
    for (department, _, cpu_hours) in
        by_department.iter().filter_map(|it| it.split(',').next_tuple())
    {
        let row = table.lines().find(|it| it.starts_with(department)).unwrap();
        assert_has(row, &format!(" {:.1}", cpu_hours.parse::<f64>().unwrap()));
    }
}

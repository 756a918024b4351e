//! Asking: `report`, `sql` and `status`.

use std::fs::File;
use std::process::Stdio;

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::{HEADER, Ledger, Ran, assert_has, job};

#[test]
fn jobs_are_split_at_the_edges_of_periods() {
    let ledger = Ledger::with(
        "JobID|Start|End|AllocTRES\n1|2025-03-31T22:00:00|2025-04-01T03:00:00|billing=3,cpu=2,gres/gpu=1,node=1\n",
    );

    assert_eq!(
        ledger.ok("report usage --by month"),
        "\
month    jobs  cpu_hours  node_hours  gpu_hours  billing_hours
-------  ----  ---------  ----------  ---------  -------------
2025-03     1     4.0000      2.0000     2.0000         6.0000
2025-04     1     6.0000      3.0000     3.0000         9.0000
"
    );
    assert_eq!(
        ledger.rows("report usage --from 2025-03-31T23:00 --to 2025-04-01T00:30"),
        ["1,3.0,1.5,1.5,4.5"]
    );
    assert_eq!(ledger.rows("report usage --from 2025-04-01T03:00"), ["0,0.0,0.0,0.0,0.0"]);
}

#[test]
fn days_are_those_of_the_readers_zone() {
    let ledger =
        Ledger::with("JobID|Start|End|NCPUS\n1|2025-03-29T23:00:00|2025-03-31T22:00:00|1\n");

    let ran: Ran = ledger
        .command("report usage --by day --format csv")
        .env("TZ", "Europe/Berlin")
        .output()
        .unwrap()
        .into();

    assert_eq!(
        ran.succeeded().lines().skip(1).collect::<Vec<_>>(),
        ["2025-03-30,1,23.0,,,", "2025-03-31,1,24.0,,,"]
    );
    let ran: Ran =
        ledger.command("report usage").env("TZ", "Europe/Berlim").output().unwrap().into();
    assert_eq!(ran.status, 2);
}

#[test]
fn usage_is_broken_down_in_the_order_asked_for() {
    let ledger = Ledger::with(&format!(
        "{HEADER}{}{}",
        job("1", 0..1, "n1", "cpu=1"),
        job("2", 0..2, "n1", "cpu=1").replace("ana", "ben")
    ));

    let json: serde_json::Value =
        serde_json::from_str(&ledger.ok("report usage --by user,cluster --format json")).unwrap();

    assert_eq!(
        json[1],
        serde_json::json!({
            "user": "ben", "cluster": "lab", "jobs": 1, "cpu_hours": 2.0, "node_hours": null, "gpu_hours": 0.0, "billing_hours": null
        })
    );
    assert_has(&ledger.fails(1, "report usage --cluster lba"), "no cluster lba. It has: lab");
}

#[test]
fn parquet_keeps_the_rows() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..3, "n1", "cpu=1")));
    let file = File::create(ledger.path("usage.parquet")).unwrap();

    assert!(
        ledger
            .command("sql 'FROM usage_hourly' --format parquet")
            .stdout(file)
            .status()
            .unwrap()
            .success()
    );

    let reader =
        SerializedFileReader::new(File::open(ledger.path("usage.parquet")).unwrap()).unwrap();
    assert_eq!(reader.metadata().file_metadata().num_rows(), 3);
}

#[test]
fn sql_changes_nothing_and_touches_no_file() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=1")));
    let before = ledger.contents();

    for query in [
        "DELETE FROM internal.final_runs",
        "COMMIT; DELETE FROM internal.final_runs; SELECT 1",
        "COPY (SELECT 1) TO 'ledger/journal/000001.avro'",
        "FROM read_text('ledger/journal/manifest.json')",
        "SET enable_external_access = true",
        "ATTACH 'other.duckdb'",
    ] {
        assert_eq!(
            ledger.command("sql").arg(query).output().unwrap().status.code(),
            Some(1),
            "{query}"
        );
    }
    assert_eq!(ledger.contents(), before);
    ledger.assert_equals_replay();
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=1")));
    for line in [
        "sql 'FROM range(1000000)'",
        "sql 'FROM range(1000000)' --format csv",
        "sql 'FROM range(1000000)' --format json",
        "sacct -j 1",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);

        let ran: Ran =
            ledger.command(line).stdout(writer).stderr(Stdio::piped()).output().unwrap().into();

        assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{line}");
    }
}

#[test]
fn status_shows_clusters_and_imports() {
    let ledger = Ledger::with(&format!(
        "{HEADER}{}{}",
        job("1", 0..1, "n1", "cpu=1"),
        job("1.0", 0..1, "n1", "cpu=1")
    ));

    assert_eq!(
        ledger.rows("status"),
        [
            "lab,1,1,0,0,0,2025-03-01T00:00:00+00:00,2025-03-01T01:00:00+00:00,,UTC,2025-03-01T01:00:00+00:00,"
        ]
    );
    assert_eq!(
        ledger.rows("status --imports"),
        ["1,2027-01-01T00:00:00+00:00,'-,sacct,UTC,1,1,0,2,0,0,complete"]
    );
    assert_has(&ledger.fails(1, "--data elsewhere status"), "there is no ledger in elsewhere");
}

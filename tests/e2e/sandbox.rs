//! What gets past DuckDB's own switches must not get past a server.

use std::fs;

use crate::daemon::Daemon;
use crate::support::{Ledger, assert_has, jobs};

fn served(limits: &str) -> (Ledger, Daemon) {
    let ledger = Ledger::with(&jobs(1..4));
    ledger.write("sledger.toml", format!("[sql]\n{limits}"));
    let server = Daemon::server(&mut ledger.command("serve --config sledger.toml"))
        .signed_in(&ledger.ok("login"));
    (ledger, server)
}

#[track_caller]
fn refused(server: &Daemon, query: &str) -> String {
    let (status, message) = server.ask("/v1/sql", &[], Some(query));
    assert_eq!(status, 422, "{query}: {message}");
    message
}

/// The three jobs are as they were, and the server still takes a fourth.
#[track_caller]
fn assert_unharmed(ledger: &Ledger, server: Daemon) {
    ledger.import(&jobs(4..5));
    assert_eq!(ledger.rows("report usage"), ["4,4.0,,0.0,"]);
    assert_eq!(ledger.sql("SELECT count(*) FROM jobs"), ["4"]);
    server.stop();
}

#[test]
fn no_statement_changes_data() {
    let (ledger, server) = served("");

    for query in [
        "DELETE FROM internal.final_runs",
        "BEGIN; COMMIT; DELETE FROM internal.final_runs; SELECT 1",
        "WITH d AS (DELETE FROM internal.final_runs RETURNING 1) FROM d",
        "DROP VIEW jobs",
    ] {
        assert_has(&refused(&server, query), "read-only");
    }
    refused(&server, "commit; delete from internal.final_runs; select 1");
    assert_has(&refused(&server, "SET enable_external_access = true"), "locked");

    assert_unharmed(&ledger, server);
}

#[test]
fn no_query_reaches_a_file_or_drops_the_stores_lock() {
    let (ledger, server) = served("");
    ledger.write("secret", "hunter2");
    let [store, secret, stolen] = ["ledger/store.duckdb", "secret", "stolen"]
        .map(|name| ledger.path(name).display().to_string());
    let own = &ledger.sql("SELECT path FROM duckdb_databases() WHERE path IS NOT NULL")[0];

    for query in [
        format!("FROM read_blob('{store}')"),
        format!("FROM read_text('{secret}')"),
        format!("COPY jobs TO '{stolen}'"),
        format!("COPY jobs TO '{own}.wal'"),
        format!("ATTACH '{stolen}'"),
        "LOAD httpfs".into(),
    ] {
        assert!(!refused(&server, &query).contains("hunter2"));
    }

    // DuckDB would let a query read the file of its own database. Here that seems not to exist.
    assert_eq!(ledger.sql(&format!("SELECT count(content) FROM read_blob('{own}')")), ["0"]);
    assert!(!fs::exists(stolen).unwrap());
    let opened = sledger_store::Store::open(store.as_ref(), sledger_store::Access::Read);
    assert!(matches!(opened, Err(sledger_store::StoreError::InUse(_))));
    assert_unharmed(&ledger, server);
}

#[test]
fn one_call_cannot_outgrow_the_memory_limit() {
    let (ledger, server) = served("memory_mib = 512");

    let message = refused(&server, "SELECT length(repeat('x', 2000000000 + range)) FROM range(2)");

    assert!(
        ["memory", "alloc"].iter().any(|word| message.to_lowercase().contains(word)),
        "{message}"
    );
    assert_unharmed(&ledger, server);
}

#[test]
fn a_query_ends_at_its_time_and_frees_its_turn() {
    let (ledger, server) = served("timeout_s = 10\nat_once = 1");

    let message = refused(&server, "SELECT max(hash(range)) FROM range(1000000000000000)");

    assert_has(&message, "longer than the server's limit of 10 s");
    assert_unharmed(&ledger, server);
}

#[test]
fn a_caller_who_leaves_frees_their_turn() {
    let (ledger, server) = served("timeout_s = 100000\nat_once = 1");
    let mut caller = Daemon::start(
        &mut ledger.command("sql 'SELECT max(hash(range)) FROM range(1000000000000000)'"),
    );
    crate::daemon::settles_at(1, || {
        fs::read_dir(ledger.path("ledger/snapshots")).unwrap().count().min(1)
    });

    caller.kill();

    assert_unharmed(&ledger, server);
}

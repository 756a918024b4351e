//! The HTTP API's answers, and `--server`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::daemon::Daemon;
use crate::support::{HEADER, Ledger, assert_has, job, jobs};

fn serve(ledger: &Ledger) -> Daemon {
    Daemon::server(&mut ledger.command("serve"))
}

#[test]
fn a_route_answers_as_its_command_does() {
    let ledger = Ledger::with(&jobs(1..4));
    let server = serve(&ledger);

    assert_eq!(
        server.get("/v1/reports/usage?by=day&tz=America/New_York&format=CSV"),
        (
            200,
            "day,jobs,cpu_hours,node_hours,gpu_hours,billing_hours\n2025-02-28,3,3.0,,0.0,\n"
                .into()
        )
    );
    assert_eq!(
        server.ask("/v1/sql", &[], Some("SELECT count(*) AS n FROM jobs")).1,
        "[{\"n\":3}]\n"
    );
    assert_eq!(
        server.ask("/v1/sql", &[("Accept", "text/csv")], Some("SELECT '=1' AS \"@\"")).1,
        "'@\n'=1\n"
    );
    assert_eq!(server.get("/v1/jobs/2/explanation").1, ledger.ok("explain 2"));
    let answer = server.request("/v1/reports/usage", &[], None);
    assert_has(
        answer.headers()["sledger-warnings"].to_str().unwrap(),
        "no record has the nodes of 3 runs",
    );
}

#[test]
fn a_wrong_request_says_what_is_wrong() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = serve(&ledger);

    for (path, status, reason) in [
        ("/v1/reports/nonsense", 400, "the reports are usage"),
        ("/v1/reports/--help", 400, "the reports are usage"),
        ("/v1/reports/usage?form=2025", 400, "takes no \"form\""),
        ("/v1/reports/usage?from=soon", 400, "--from"),
        ("/v1/reports/usage?tz=Mars", 400, "tz: "),
        ("/v1/reports/usage?cluster=west", 422, "no cluster west"),
        ("/v1/findings?acknowledge=1&reason=r", 400, "takes no"),
        ("/v1/jobs/7", 422, "no job 7"),
        ("/v2", 404, "/openapi.json"),
    ] {
        let answer = server.get(path);
        assert_eq!(answer.0, status, "{path}: {}", answer.1);
        assert_has(&answer.1, reason);
    }
}

#[test]
fn an_answer_that_fails_part_of_the_way_cannot_pass_for_whole() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = serve(&ledger);
    let query = "SELECT if(range = 3000000, error('late'), range) FROM range(3000001)";

    let mut answer = server.request("/v1/sql?format=csv", &[], Some(query));

    assert_eq!(answer.status(), 200);
    assert!(std::io::copy(&mut answer.body_mut().as_reader(), &mut std::io::sink()).is_err());
}

#[test]
fn a_server_that_knows_no_callers_only_reads_and_only_on_loopback() {
    let ledger = Ledger::with(&[HEADER, &job("1", 0..1, "n1", "cpu=1")].concat());
    let server = serve(&ledger);
    let from_afar = |line| format!("--data nowhere --server {} {line}", server.url());

    assert_eq!(ledger.ok(&from_afar("sacct -j 1")), ledger.ok("sacct -j 1"));
    assert_has(
        &ledger.fails(4, &from_afar("correct refund 1 --reason r")),
        "anonymous has the role analyst",
    );
    assert_has(&ledger.fails(2, &from_afar("export out")), "cannot take --server");
    assert_eq!(server.ask("/v1/clusters", &[("Host", "rebound.example")], None).0, 403);
    assert_eq!(
        server.ask("/v1/sql", &[("Origin", "https://other.example")], Some("SELECT 1")).0,
        403
    );
    server.stop();

    fs::set_permissions(ledger.path("ledger"), fs::Permissions::from_mode(0o750)).unwrap();
    let private = serve(&ledger);
    assert_eq!([private.get("/v1/clusters").0, private.get("/healthz").0], [401, 200]);
}

#[test]
fn no_other_address_is_served_without_authentication_and_tls() {
    let ledger = Ledger::new();
    ledger.write("munge.toml", "[access]\nmunge = true");

    assert_has(&ledger.fails(2, "serve --listen 192.0.2.1:9477"), "callers must be known");
    assert_has(&ledger.fails(2, "serve --postgres 192.0.2.1:9478"), "callers must be known");
    assert_has(
        &ledger.fails(2, "serve --listen 192.0.2.1:9477 --config munge.toml"),
        "needs [server.tls]",
    );
}

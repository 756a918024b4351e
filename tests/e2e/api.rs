//! The HTTP API's answers, and `--server`.

use crate::daemon::{Daemon, settles_at};
use crate::support::{Ledger, Ran, assert_has, binary, jobs};

fn serve(ledger: &Ledger) -> Daemon {
    Daemon::server(&mut ledger.command("serve")).signed_in(&ledger.ok("login"))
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
fn no_caller_is_anonymous() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = Daemon::server(&mut ledger.command("serve"));
    let from_afar = |line: &str, token: &str| {
        let mut command =
            ledger.command(&format!("--data nowhere --server {} {line}", server.url()));
        Ran::from(command.env("SLEDGER_TOKEN", token).output().unwrap())
    };

    assert_eq!(["/", "/v1/jobs/1", "/healthz"].map(|path| server.get(path).0), [401, 401, 200]);
    assert_has(&from_afar("sacct -j 1", "guess").err, "`sledger login` gives another");

    let token = ledger.ok("login").trim().to_owned();
    assert_eq!(from_afar("sacct -j 1", &token).succeeded(), ledger.ok("sacct -j 1"));
    assert_has(&from_afar("export out", &token).err, "cannot take --server");
    assert_has(&from_afar("login", &token).err, "a token cannot be traded for another");
    let headers =
        [("Origin", "https://other.example"), ("Authorization", &format!("Bearer {token}"))];
    assert_eq!(server.ask("/v1/sql", &headers, Some("SELECT 1")).0, 403);
    assert!(!server.log().contains(&token));
}

#[test]
fn a_server_at_a_terminal_shows_a_link_that_signs_its_owner_in_and_does_not_log_it() {
    let ledger = Ledger::with(&jobs(1..2));
    let serve = format!("exec '{}' serve --listen 127.0.0.1:0 2>&3", binary("sledger").display());
    let mut at_terminal = ledger.program("sh");
    at_terminal.args(["-c", "exec script -qfc \"$0\" screen 3>&2", &serve]);
    let mut server = Daemon::start(&mut at_terminal);
    server.awaits("/metrics on http");
    let screen = || std::fs::read_to_string(ledger.path("screen")).unwrap();
    settles_at(true, || screen().contains("?token="));
    let token = screen().split("?token=").nth(1).unwrap().lines().next().unwrap().trim().to_owned();

    let answer = server.request(&format!("/?token={token}"), &[], None);

    let (cookie, attributes) =
        answer.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert_has(attributes, "HttpOnly");
    assert_eq!(server.ask("/v1/jobs/1", &[("Cookie", cookie)], None).0, 200);
    assert_eq!(server.get("/?token=guess").0, 401);
    assert!(!server.log().contains(&token));
}

#[test]
fn a_command_that_fails_in_the_server_is_in_its_log() {
    let ledger = Ledger::with(&jobs(1..2));
    let mut server = serve(&ledger);

    ledger.fails(1, "correct refund 777 --reason r");

    server.awaits("no job 777");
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

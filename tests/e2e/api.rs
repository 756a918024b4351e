//! The HTTP API's answers, and `--server`.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use sledger_api::Problem;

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
        server
            .ask(
                "/v1/sql",
                &[("Accept", "application/json;q=0.5, text/plain;q=0, text/csv")],
                Some("SELECT '=1' AS \"@\"")
            )
            .1,
        "'@\n'=1\n"
    );
    assert_eq!(server.get("/v1/jobs/2/explanation").1, ledger.ok("explain 2"));
    let answer = server.request("/v1/reports/usage", &[], None);
    assert_has(
        answer.headers()["sledger-warnings"].to_str().unwrap(),
        "no record has the nodes of 3 runs",
    );
    assert_eq!(answer.headers()["sledger-warning-kinds"], "usage-left-out");
    assert_eq!(
        server.get("/v1/reports/Usage?by=account,user&by=month&cluster=LAB&format=csv").1,
        ledger.ok("report usage --by account,user,month --format csv")
    );
}

#[test]
fn a_wrong_request_is_answered_with_a_problem_document() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = serve(&ledger);

    for (path, status, kind, words) in [
        ("/v1/reports/nonsense", 404, "unknown-report", "The reports are usage"),
        ("/v1/reports/--help", 404, "unknown-report", "The reports are usage"),
        (
            "/v1/reports/usage?form=2025",
            400,
            "invalid-argument",
            "takes cluster, from, to, by, account",
        ),
        ("/v1/reports/usage?from=soon", 400, "invalid-argument", "from: "),
        ("/v1/reports/usage?from=2025-03-01&from=2025-04-01", 400, "invalid-argument", "only once"),
        ("/v1/reports/usage?from=2025-03-01&to=2025-03-01", 400, "empty-period", "must be before"),
        ("/v1/reports/usage?tz=Mars", 400, "invalid-argument", "tz: "),
        ("/v1/reports/usage?format=xml", 400, "invalid-argument", "the formats are"),
        ("/v1/reports/usage?cluster=", 400, "invalid-argument", "cluster: it is empty"),
        ("/v1/reports/usage?cluster=west", 404, "unknown-cluster", "It has: lab"),
        ("/v1/reports/waste?by=job", 400, "unsupported-dimension", "cannot be by job"),
        ("/v1/statements/2025-13", 400, "invalid-argument", "is not a month, a quarter or a year"),
        ("/v1/findings?acknowledge=1&reason=r", 400, "invalid-argument", "no such parameter"),
        ("/v1/statements/2025-03?account=,", 400, "invalid-argument", "a name is empty"),
        ("/v1/shares", 409, "fair-share-unavailable", "lacks its associations"),
        ("/v1/jobs/7", 404, "unknown-job", "no job 7"),
        ("/v1/jobs/7/explanation", 404, "unknown-job", "no job 7"),
        ("/v1/jobs/%FF", 400, "invalid-argument", "path: "),
        ("/v1/sql", 405, "wrong-method", "/openapi.json"),
        ("/v2", 404, "unknown-route", "/openapi.json"),
    ] {
        let mut answer = server.request(path, &[], None);

        assert_eq!(answer.headers()["content-type"], "application/problem+json", "{path}");
        let problem: Problem = answer.body_mut().read_json().unwrap();
        assert_eq!(
            (answer.status().as_u16(), problem.status, &*problem.kind),
            (status, status, kind),
            "{path}"
        );
        assert_has(&format!("{}. {}", problem.detail, problem.hint.unwrap_or_default()), words);
    }
    let (status, problem) = server.ask("/v1/sql", &[], Some("SELEC 1"));
    assert_eq!(status, 422);
    assert_has(&problem, r#""kind":"query-failed""#);
}

/// The first release began each call with this frame.
fn call_of_the_first_release() -> Vec<u8> {
    let purpose = br#"[1,{"Command":{}}]"#;
    [&[0][..], &(purpose.len() as u32).to_le_bytes(), purpose].concat()
}

#[test]
fn a_client_of_the_first_release_is_told_to_upgrade() {
    let ledger = Ledger::with(&jobs(1..2));
    let server = Daemon::server(&mut ledger.command("serve"));

    let mut socket = UnixStream::connect(ledger.path("ledger/read.sock")).unwrap();
    socket.write_all(&call_of_the_first_release()).unwrap();
    let mut frame = Vec::new();
    socket.read_to_end(&mut frame).unwrap();
    let over_http =
        server.ask("/v1/call", &[], Some(str::from_utf8(&call_of_the_first_release()).unwrap()));

    // It prints the text of a frame of kind 5, and the body of an answer that is no success.
    assert_eq!((frame[0], over_http.0), (5, 409));
    assert_eq!(str::from_utf8(&frame[5..]).unwrap(), over_http.1);
    assert_has(&over_http.1, "older than its server. Upgrade sledger on this host");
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
fn the_header_link_leads_through_every_page_of_runs() {
    let ledger = Ledger::with(&jobs(1..6));
    let server = Daemon::server(&mut ledger.command("serve")).signed_in(&ledger.ok("login"));
    let (mut pages, mut next) =
        (Vec::new(), Some("/v1/jobs?sort=-job&limit=2&format=csv".to_owned()));

    while let Some(path) = next {
        let answer = server.request(&path, &[], None);
        let link = answer.headers().get("link").map(|it| it.to_str().unwrap());
        next = link.map(|it| it.strip_suffix(">; rel=\"next\"").unwrap()[1..].to_owned());
        let rows = server.get(&path).1;
        pages.push(
            rows.lines().skip(1).map(|row| row.split(',').nth(1).unwrap()).collect::<String>(),
        );
    }

    assert_eq!(pages, ["54", "32", "1"]);
    assert_has(&server.get("/v1/search").1, "this route needs it");
}

#[test]
fn a_proxy_is_believed_only_from_its_address_and_with_its_secret() {
    let ledger = Ledger::with(&jobs(1..2));
    let configure = |peer: &str, secret: &str| {
        let proxy =
            format!("[access.proxy]\nheader = 'X-Remote-User'\npeers = ['{peer}']\n{secret}");
        ledger.write("proxy.toml", format!("[access]\nanalysts = ['bo']\n{proxy}"));
    };
    let statuses = |server: &Daemon, user, secret| {
        let headers = [("X-Remote-User", user), ("Sledger-Proxy-Secret", secret)];
        ["/", "/v1/jobs/1", "/v1/findings"].map(|path| server.ask(path, &headers, None).0)
    };
    configure("127.0.0.1", "");
    assert_has(&ledger.fails(2, "serve --config proxy.toml"), "Set access.proxy.secret");

    configure("127.0.0.1", "secret = 'word'");
    let server = Daemon::server(&mut ledger.command("serve --config proxy.toml"));
    assert_eq!(statuses(&server, "ana", "word"), [200, 200, 403]);
    assert_eq!(statuses(&server, "bo", "word"), [200, 200, 200]);
    assert_eq!(statuses(&server, "root", "word"), [200, 404, 403]);
    assert_eq!(statuses(&server, "bo", "guess"), [401; 3]);
    server.stop();

    configure("192.0.2.1", "secret = 'word'");
    let server = Daemon::server(&mut ledger.command("serve --config proxy.toml"));
    assert_eq!(statuses(&server, "bo", "word"), [401; 3]);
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

//! Each role against each route and command, with a real munged, real users and real TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use itertools::Itertools;
use nix::unistd::User;
use serde_json::Value;

use crate::daemon::{Daemon, settles_at};
use crate::kafka::output_of;
use crate::lab::{Lab, NEWEST};
use crate::pipeline::Host;
use crate::support::{HEADER, Ledger, Ran, assert_has, job, words};

/// Users that every Linux has, as user, analyst and operator.
const LOGINS: [&str; 3] = ["nobody", "daemon", "bin"];
const USER: usize = 0;
const ANALYST: usize = 1;
const OPERATOR: usize = 2;

struct Site {
    server: Daemon,
    _munged: Daemon,
    ledger: Ledger,
}

impl Site {
    fn new(more_config: &str) -> Self {
        let ledger = Ledger::with(
            &[
                HEADER,
                &job("1", 0..1, "n1", "cpu=1").replace("ana", "nobody"),
                &job("2", 0..1, "n1", "cpu=1"),
            ]
            .concat(),
        );
        ledger.import(
            "Account|User|ParentName|Share\nphysics||root|1\nphysics|nobody||1\nphysics|ana||1\n",
        );
        let set_mode = |name, mode| {
            fs::set_permissions(ledger.path(name), fs::Permissions::from_mode(mode)).unwrap()
        };
        ledger.write("munge.key", [7; 128]);
        ledger.write("more", "JobID\n3\n");
        [(".", 0o755), ("ledger", 0o700), ("munge.key", 0o600)]
            .into_iter()
            .for_each(|(name, mode)| set_mode(name, mode));
        let shell = |script: &str| {
            output_of(ledger.program("sh").args(["-ec", script, env!("CARGO_BIN_EXE_sledger")]))
        };
        // Other users may be unable to reach the build's folder.
        shell(
            "mkdir bin lib; cp \"$0\" bin; cp \"$(ldd \"$0\" | awk '/libduckdb/ { print $3 }')\" lib",
        );
        shell(
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=sledger -addext subjectAltName=IP:127.0.0.1",
        );

        let files = ["socket", "key-file", "pid-file", "seed-file"].iter().zip([
            "munge.sock",
            "munge.key",
            "munged.pid",
            "munge.seed",
        ]);
        let options =
            files.map(|(option, name)| format!("--{option}={}", ledger.path(name).display()));
        let _munged =
            Daemon::start(Command::new("munged").args(["--foreground", "--force"]).args(options));
        settles_at(true, || ledger.path("munge.sock").exists());
        let config = "[access]\nmunge = true\nmunge_socket = 'munge.sock'\nanalysts = ['@daemon']\noperators = ['bin']\n";
        ledger.write(
            "sledger.toml",
            [config, "[server]\nsocket = 'public.sock'\npostgres = '127.0.0.1:0'\n", more_config]
                .concat(),
        );
        Self {
            server: Daemon::server(&mut ledger.command("serve --config sledger.toml")),
            _munged,
            ledger,
        }
    }

    fn as_user(&self, login: &str, program: &str) -> Command {
        let (user, mut command) =
            (User::from_name(login).unwrap().unwrap(), self.ledger.program(program));
        command.uid(user.uid.into()).gid(user.gid.into()).env_remove("LD_LIBRARY_PATH");
        command.env("SLEDGER_MUNGE_SOCKET", "munge.sock").env("SSL_CERT_FILE", "cert.pem");
        command
    }

    fn credential(&self, login: &str, payload: &str) -> String {
        output_of(self.as_user(login, "munge").args(["--socket", "munge.sock", "-s", payload]))
            .trim()
            .into()
    }

    fn sledger(&self, login: &str, server: &str, line: &str) -> Ran {
        let mut command = self.as_user(login, &self.ledger.path("bin/sledger").to_string_lossy());
        command.args(words(line)).env("SLEDGER_SERVER", server).output().unwrap().into()
    }

    fn psql(&self, password: &str, options: &str) -> Ran {
        let url = format!("{}/sledger?{options}", self.server.logged("SQL on "));
        let mut psql = self.ledger.program("psql");
        psql.args(["-XAtw", "-c", "SELECT count(*) FROM jobs", &url])
            .env("PGPASSWORD", password)
            .output()
            .unwrap()
            .into()
    }
}

#[test]
fn each_role_gets_the_routes_that_are_its_own() {
    let routes = [
        ("/v1/whoami", USER),
        ("/v1/clusters", USER),
        ("/v1/reports", USER),
        ("/v1/rates", USER),
        ("/v1/statements/{month}", USER),
        ("/v1/statements/{month}/jobs", USER),
        ("/v1/statements/{month}/totals", USER),
        ("/v1/statements/{month}/changes", USER),
        ("/v1/invoices/{month}", USER),
        ("/v1/invoices/{month}/{account}", USER),
        ("/v1/invoices/{month}/{account}/lines", USER),
        ("/v1/attributes/accounts", USER),
        ("/v1/attributes/users", USER),
        ("/v1/centre", USER),
        ("/v1/budgets", USER),
        ("/v1/budgets/statements/{month}", USER),
        ("/v1/budgets/notices", ANALYST),
        ("/v1/shares", USER),
        ("/v1/jobs", USER),
        ("/v1/search", USER),
        ("/v1/groupings", USER),
        ("/v1/members", USER),
        ("/v1/statements/{month}/doubts", ANALYST),
        ("/v1/jobs/{job}", USER),
        ("/v1/jobs/{job}/explanation", USER),
        ("/v1/findings", ANALYST),
        ("/v1/findings/causes", ANALYST),
        ("/v1/corrections", ANALYST),
        ("/v1/imports", ANALYST),
        ("/v1/partitions", ANALYST),
        ("/v1/quarantine", ANALYST),
        ("/v1/sql", ANALYST),
    ];
    let site = Site::new("");
    site.ledger.ok("rate set cpu=1 --from 2025-01-01 --reason r");
    site.ledger.ok("account set physics pi=nobody --from 2025-01-01 --reason r");
    let reports = site.ledger.rows("report");
    let reports = reports
        .iter()
        .map(|row| format!("/v1/reports/{}", row.split(',').next().unwrap()))
        .collect_vec();
    let routes =
        routes.into_iter().chain(reports.iter().map(|route| (&**route, USER))).collect_vec();
    let protocol = sledger_client::protocol::VERSION.to_string();
    let ask = |credential: &str, route: &str| {
        let path = route
            .replace("{month}", "2025-03")
            .replace("{job}", "1")
            .replace("{account}", "physics")
            .replace("/search", "/search?q=1");
        let body = ["/v1/sql", "/v1/call"].contains(&route).then_some("SELECT 1");
        let header = format!("Bearer {credential}");
        let headers = [("sledger-protocol", &*protocol), ("Authorization", &*header)];
        site.server.ask(&path, &headers[..1 + credential.len().min(1)], body)
    };

    for (route, least) in
        routes.iter().copied().chain(["/", "/openapi.json", "/v1/call"].map(|route| (route, USER)))
    {
        assert_eq!([ask("", route).0, ask("guess", route).0], [401, 401], "{route}");
        for (role, login) in LOGINS.into_iter().enumerate().filter(|_| route != "/v1/call") {
            let (status, text) = ask(&site.credential(login, "sledger"), route);
            assert_eq!(status, if role >= least { 200 } else { 403 }, "{login}, {route}: {text}");
        }
    }
    assert_eq!(["/healthz", "/metrics"].map(|route| ask("", route).0), [200, 200]);
    let credential = site.credential("nobody", "sledger");
    let document: Value = serde_json::from_str(&ask(&credential, "/openapi.json").1).unwrap();
    let described = document["paths"].as_object().unwrap().keys().sorted();
    assert!(described.eq(routes.iter().map(|(route, _)| route).sorted()));
    assert_eq!(ask(&credential, "/v1/whoami").0, 401, "a credential is good only once");
    assert_has(&ask(&site.credential("root", "for Slurm"), "/v1/whoami").1, "not for sledger");
    for (role, login) in LOGINS.into_iter().enumerate() {
        let ran = site.psql(&site.credential(login, "sledger"), "");
        assert!(
            if role >= ANALYST {
                ran.out == "2\n"
            } else {
                ran.err.contains("needs the role analyst")
            },
            "{ran:?}"
        );
    }
    assert_has(&site.psql("guess", "").err, "does not know this token");
}

#[test]
fn each_role_gets_the_commands_that_are_its_own_over_tls_and_over_the_socket() {
    let site = Site::new("[server.tls]\ncertificate = 'cert.pem'\nkey = 'key.pem'\n");
    let url = site.server.url();
    assert!(url.starts_with("https://"));

    for server in [&*url, "./public.sock"] {
        for (line, least) in [
            ("whoami", USER),
            ("sacct -j 1", USER),
            ("sreport user top", USER),
            ("sshare", USER),
            ("report usage", USER),
            ("statement 2025-03", USER),
            ("explain 1", USER),
            ("rate list", USER),
            ("budget list", USER),
            ("budget grant physics cpu=1 --from 2025-01 --to 2025-02 --reason r", OPERATOR),
            ("invoice 2025-03", USER),
            ("account list", USER),
            ("status --lag", USER),
            ("sreport --as-recorded user top", ANALYST),
            ("sreport reservation utilization", ANALYST),
            ("sshare --half-life 1-0", ANALYST),
            ("sql 'FROM jobs'", ANALYST),
            ("status", ANALYST),
            ("findings", ANALYST),
            ("correct list", ANALYST),
            ("quarantine list", ANALYST),
            ("feed --print-factors lab", ANALYST),
            ("import more", OPERATOR),
            ("correct refund 2 --reason r --dry-run", OPERATOR),
            ("rate set cpu=1 --from 2025-01-01 --reason r", OPERATOR),
            ("close 2025-03 --waive stale,unknown-usage --reason r --dry-run", OPERATOR),
            ("correct rename user ana anna --new --reason r --dry-run", OPERATOR),
            ("centre set name=Centre --reason r --dry-run", OPERATOR),
            ("quarantine discard", OPERATOR),
            ("replay", OPERATOR),
        ] {
            for (role, login) in LOGINS.into_iter().enumerate() {
                let ran = site.sledger(login, server, line);
                let is_refused =
                    ran.status == 4 && ran.out.is_empty() && ran.err.contains("needs the role");
                assert!(
                    if role >= least { ran.status == 0 } else { is_refused },
                    "{login} at {server}, {line}: {ran:?}"
                );
            }
        }
        assert_eq!(site.sledger("daemon", server, "findings --acknowledge --reason r").status, 4);
        assert_eq!(site.sledger("nobody", server, "sacct -nP -o JobID -j 1,2").out, "1\n");
    }
    assert_eq!(site.ledger.sql("SELECT DISTINCT author FROM rates"), ["bin"]);
    assert_eq!(
        site.psql(
            &site.credential("daemon", "sledger"),
            "sslmode=verify-full&sslrootcert=cert.pem"
        )
        .out,
        "3\n"
    );
    let distrustful = site.ledger.command("whoami").env("SLEDGER_SERVER", url).output().unwrap();
    assert_has(&Ran::from(distrustful).err, "certificate verify failed");
}

#[test]
fn a_password_from_munge_or_from_login_serves_many_requests() {
    let site = Site::new("");
    let url = site.server.url();
    let log_in = |server| site.sledger("daemon", server, "login").succeeded().trim().to_owned();

    for password in [site.credential("daemon", "sledger"), log_in(&url), log_in("./public.sock")] {
        for _ in 0..2 {
            let mut curl = site.ledger.program("curl");
            curl.args([
                "-s",
                "--noproxy",
                "*",
                "-u",
                &format!("any:{password}"),
                &format!("{url}/v1/whoami"),
            ]);
            assert_has(&output_of(&mut curl), r#""user_name":"daemon","role":"analyst""#);
            assert_eq!(site.psql(&password, "").out, "2\n");
        }
        assert!(!site.server.log().contains(&password));
    }
}

#[test]
fn a_coordinator_is_collected_with_the_accounts_below_theirs() {
    for release in ["", NEWEST] {
        let lab = Lab::new();
        lab.up(release, &[]);
        lab.run("sacctmgr -i add coordinator account=science names=dave");
        let host = Host::new("", &lab.collect_table());

        host.ok("collect");

        let coordinated =
            host.ledger.sql("SELECT account FROM coordinators WHERE user_name = 'dave' ORDER BY 1");
        assert_eq!(coordinated, ["biology", "physics", "science"], "{release}");
    }
}

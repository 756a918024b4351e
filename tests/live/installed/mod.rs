//! A default installation, on a host that has another user.

use std::process::Command;

use crate::daemon::{Daemon, settles_at};
use crate::in_repository;
use crate::support::{HEADER, Ledger, Ran, assert_has, binary, job};

const UNITS: [&str; 3] = ["sledger", "sledger-agent", "sledger-tap"];
const SECRET: &str = "hunter2";

struct Host {
    namespaces: Daemon,
    scratch: Ledger,
}

impl Host {
    fn new() -> Self {
        let scratch = Ledger::new();
        let mut unshare = scratch.program("unshare");
        unshare.args(["--mount", "--net", &in_repository("tests/live/installed/host")]);
        let mut namespaces = Daemon::start(unshare.arg(binary("")).env_remove("LD_LIBRARY_PATH"));
        namespaces.awaits("installed\n");
        Self { namespaces, scratch }
    }

    fn command(&self) -> Command {
        let mut nsenter = self.scratch.program("/usr/bin/nsenter");
        nsenter.env_clear().env("PATH", "/usr/local/bin:/usr/sbin:/usr/bin");
        nsenter.args(["--mount", "--net", "--target", &self.namespaces.pid().to_string()]);
        nsenter
    }

    fn shell(&self, user: &str, script: &str) -> Ran {
        let as_user = ["setpriv", "--reuid", user, "--regid", "nogroup", "--clear-groups"];
        self.command().args(as_user).args(["sh", "-ec", script]).output().unwrap().into()
    }

    fn start(&self, unit: &str) -> Daemon {
        Daemon::start(
            self.command().arg(in_repository("tests/live/installed/start-unit")).arg(unit),
        )
    }

    fn http_status(&self, address: &str) -> String {
        self.shell("nobody", &format!("curl -so /dev/null -w %{{http_code}} '{address}'")).out
    }
}

#[test]
fn the_units_are_sound_and_run_side_by_side_as_their_users() {
    let host = Host::new();
    let verified =
        host.shell("root", &format!("systemd-analyze verify {}.service", UNITS.join(".service ")));
    assert_eq!((verified.status, &*verified.err), (0, ""));

    host.shell("root", "sed -i 's/^#postgres/postgres/' /etc/sledger/sledger.toml").succeeded();
    let mut server = host.start("sledger");
    server.awaits("/metrics on http://127.0.0.1:9477");
    host.shell(
        "root",
        "sed -i 's/^#brokers = .*/brokers = \"127.0.0.1:9092\"/' /etc/sledger/sledger.toml",
    )
    .succeeded();
    let tap = host.start("sledger-tap");

    settles_at("200", || host.http_status("127.0.0.1:9480/metrics"));
    let listening = host.shell("root", "ss -Hltn | awk '{ print $4 }' | sort").succeeded();
    assert_eq!(listening, "127.0.0.1:9477\n127.0.0.1:9478\n127.0.0.1:9479\n127.0.0.1:9480\n");
    tap.stop();
    // No Slurm is configured here, and it goes on trying.
    let mut agent = host.start("sledger-agent");
    agent.awaits("collecting: sacct failed");
    agent.stop();
    let open = "find /var/lib/sledger-agent -mindepth 1 -perm /077; test -n \"$(ls /var/lib/sledger-agent)\"";
    assert_eq!(host.shell("root", open).succeeded(), "");
    server.stop();
}

#[test]
fn an_import_that_fills_the_servers_disk_is_in_its_log() {
    let host = Host::new();
    let mut server = host.start("sledger");
    server.awaits("/metrics on ");
    host.scratch.write("dump", crate::support::jobs(1..20_000));
    let fill = "mount -o remount,size=64m /var/lib; cat /dev/zero >/var/lib/ballast";
    assert_has(&host.shell("root", fill).err, "No space left");

    let import =
        format!("sledger --data /var/lib/sledger import '{}'", host.scratch.path("dump").display());

    assert_eq!(host.shell("root", &import).status, 1);
    server.awaits("No space left on device");
}

#[test]
fn another_user_can_read_no_job_through_any_file_socket_or_port() {
    let host = Host::new();
    let dump = HEADER.replace('\n', "|SubmitLine\n")
        + &job("1", 0..1, "n1", "cpu=1")
            .replace("ana", SECRET)
            .replace('\n', &format!("|{SECRET}\n"));
    host.shell(
        "root",
        "sed -i 's/^#postgres/postgres/; s/^#socket/socket/' /etc/sledger/sledger.toml",
    )
    .succeeded();
    let mut server = host.start("sledger");
    server.awaits("/metrics on ");
    let import = format!("printf '{dump}' | sledger import -");
    let work =
        "sledger sql 'FROM jobs'; sledger backup /var/lib/copy; sledger export /var/lib/exported";
    let shown = host.shell(
        "root",
        &format!("umask 022; export SLEDGER_DATA=/var/lib/sledger; {import}; {work}"),
    );
    assert_has(&shown.succeeded(), SECRET);

    let readable = host.shell("nobody", "find /var/lib /run -type f -readable");
    assert_eq!(readable.out, "");
    for route in ["", "v1/jobs/1", "v1/reports/usage?by=user", "v1/findings"] {
        assert_eq!(host.http_status(&format!("127.0.0.1:9477/{route}")), "401", "{route}");
    }
    for (line, answer) in [
        ("sledger --data /var/lib/sledger sacct -j 1 -o ALL", "ermission denied"),
        ("sledger --server /var/lib/sledger/read.sock sacct -j 1 -o ALL", "ermission denied"),
        ("sledger --server http://127.0.0.1:9477 sacct -j 1 -o ALL", "must know who you are"),
        ("sledger --server /run/sledger/sledger.sock sacct -a -j 1 -o ALL", "JobID"),
        ("sledger --server /run/sledger/sledger.sock sql 'FROM jobs'", "needs the role analyst"),
        ("psql -w -h 127.0.0.1 -p 9478 -c 'FROM jobs'", "no password supplied"),
        ("curl -s 127.0.0.1:9477/healthz 127.0.0.1:9477/metrics", "sledger_healthy 1"),
        (
            "curl -s -u :$(sledger --server /run/sledger/sledger.sock login) 127.0.0.1:9477/v1/jobs/1",
            "no job 1",
        ),
    ] {
        let ran = host.shell("nobody", line);
        let said = ran.out + &ran.err;
        assert!(said.contains(answer) && !said.contains(SECRET), "{line}: {said}");
    }
}

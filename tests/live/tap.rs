//! A real controller, the tap, real Kafka and a server. `SLEDGER_RELEASE` names another Slurm.

use std::thread::{self, sleep};
use std::time::Duration;

use itertools::Itertools;

use crate::daemon::{Daemon, settles_at};
use crate::kafka::{Kafka, free_ports};
use crate::lab::{Lab, NEWEST, OLDEST};
use crate::pipeline::Host;
use crate::support::assert_has;

struct Site {
    lab: Lab,
    host: Host,
    /// The tap's command line.
    line: String,
    _kafka: Kafka,
}

impl Site {
    fn new(release: &str, options: &str) -> (Self, Daemon) {
        let (kafka, lab, port) = (Kafka::start(1), Lab::new(), free_ports());
        let host = Host::new(&kafka.brokers(), &lab.collect_table());
        let [port, slurmdbd, via] = [port, port + 1, port + 5].map(|port| port.to_string());
        let line = format!(
            "tap --spool spool --listen 127.0.0.1:{via} --slurmdbd 127.0.0.1:{slurmdbd} --metrics 127.0.0.1:0 {options}"
        );
        let mut tap = Daemon::start(&mut host.agent(&line));
        tap.awaits("forwarding from");
        lab.up_with(release, &["--port", &port, "--via", &via], &[]);
        (Self { lab, host, line, _kafka: kafka }, tap)
    }

    /// slurmdbd is wrong about the resized job, and on 22.05 about a name that it has no characters
    /// for. 22.05 does not tell the tap every index, and later releases leave Reservation blank.
    /// The lab's groups are unknown on the tap's host.
    fn assert_equals_sacct(&self) {
        self.lab.end_all_jobs();
        let resized =
            self.lab.run("sacct -a -X -nP -o JobID,JobName | grep -a '|resized$' | cut -d'|' -f1");
        let mangled =
            self.lab.run("sacct -a -X -nP -o JobID,JobName | grep -aF '??' | cut -d'|' -f1");
        let (ids, fields) = (self.lab.all_ids(), self.lab.all_fields());
        let ids = ids
            .split(',')
            .filter(|&id| !resized.lines().chain(mangled.lines()).contains(&id))
            .join(",");
        self.lab.assert_jobs_are_equalled(
            &self.host,
            &ids,
            &fields.replace(",DBIndex", "").replace(",Group,", ",").replace(",Reservation,", ","),
        );
        let ledger = &self.host.ledger;
        assert_eq!(
            ledger.sql("SELECT gpus FROM jobs WHERE name = 'resized' ORDER BY run"),
            ["4", "2"]
        );
        let rows = self.lab.run(&format!("sacct -a -D -n -o JobID -j {}", self.lab.all_ids()));
        let count = "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM steps)";
        assert_eq!(ledger.sql(count), [rows.lines().count().to_string()]);
    }
}

fn alone_it_brings_the_workload(release: &str) {
    let (site, tap) = Site::new(release, "");
    let (server, lab, ledger) = (site.host.serve(), &site.lab, &site.host.ledger);

    lab.run_workload();

    lab.run("scontrol update ReservationName=course Duration=20; scontrol delete ReservationName=course");
    site.assert_equals_sacct();
    assert!(!site.host.ok("explain 1").contains("sacct"));
    let listed = |command: &str| {
        lab.run(&format!(
            "SLURM_TIME_FORMAT=%s sacctmgr -nP show {command} format=Start,End | sort"
        ))
    };
    let own = |from: &str| {
        let times = "concat(epoch(started_at)::BIGINT, '|', epoch(ended_at)::BIGINT)";
        ledger.sql(&format!("SELECT {times} FROM {from} ORDER BY 1")).join("\n") + "\n"
    };
    settles_at(listed("reservation"), || own("reservations"));
    settles_at(listed("event Event=Node"), || own("node_events WHERE node IS NOT NULL"));
    assert!(!tap.get("/metrics").1.contains("misses_total{"), "{}", tap.log());
    tap.stop();
    server.stop();
    ledger.assert_equals_replay();
}

#[test]
fn on_the_oldest_slurm_it_brings_the_workload_with_no_polling() {
    alone_it_brings_the_workload(OLDEST);
}

#[test]
fn on_the_newest_slurm_it_brings_the_workload_with_no_polling() {
    alone_it_brings_the_workload(&std::env::var("SLEDGER_RELEASE").unwrap_or(NEWEST.into()));
}

#[test]
fn a_job_that_is_resized_and_then_requeued_has_three_runs() {
    for release in [OLDEST, NEWEST] {
        let (site, _tap) = Site::new(release, "");
        let (_server, lab) = (site.host.serve(), &site.lab);
        let id = lab.run("sbatch --parsable -N2 --requeue --wrap 'printenv SLURM_RESTART_COUNT && srun sleep 2 || sleep 600'");
        let state =
            |wanted: &str| settles_at(wanted, || lab.run("squeue -h -o %T").trim().to_owned());
        state("RUNNING");

        lab.run(&format!(
            "sleep 7; scontrol update JobId={} NumNodes=1; sleep 7; scontrol requeue {id}",
            id.trim()
        ));
        state("PENDING");
        lab.run(&format!("sleep 7; scontrol update StartTime=now JobId={id}"));
        state("");

        let runs = "SELECT state, (SELECT count(*) FROM steps WHERE steps.run = jobs.run) FROM jobs ORDER BY run";
        settles_at(["RESIZING,2", "REQUEUED,0", "COMPLETED,3"], || site.host.ledger.sql(runs));
        let last = "SELECT concat(epoch(started_at)::BIGINT, '|', epoch(ended_at)::BIGINT) FROM jobs WHERE state = 'COMPLETED'";
        // slurmdbd 22.05 has the start of the first run on that of the last, but not on its steps.
        let batch = "SLURM_TIME_FORMAT=%s sacct -nP -o JobName,Start,End | grep ^batch | tail -1";
        let real = || vec![lab.run(batch).trim().replace("batch|", "")];
        settles_at(site.host.ledger.sql(last), real);
    }
}

#[test]
fn killed_at_random_it_loses_and_doubles_nothing_and_polling_adds_no_record() {
    let seed = std::env::var("SLEDGER_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, (site, mut tap)) = (fastrand::Rng::with_seed(seed), Site::new(NEWEST, ""));
    let _server = site.host.serve();

    thread::scope(|scope| {
        let workload = scope.spawn(|| site.lab.run_workload());
        while !workload.is_finished() {
            sleep(Duration::from_millis(random.u64(300..9000)));
            tap.kill();
            tap = Daemon::start(&mut site.host.agent(&site.line));
        }
    });

    tap.awaits("forwarding from");
    site.assert_equals_sacct();
    // The controller's own log, which has passed through nothing, has each run's end.
    let ended = site.lab.run("grep -c '^JobId=' ../log/jobcomp.txt");
    assert_eq!(
        site.host.ledger.sql("SELECT count(*) FROM jobs WHERE ended_at IS NOT NULL"),
        [ended.trim()]
    );
    let cpu_seconds = site.host.ledger.seconds("cpu");
    tap.stop();
    let _tap = Daemon::start(&mut site.host.agent(&format!("{} --poll", site.line)));
    settles_at(true, || site.host.ok("explain 1").contains("sacct"));
    site.assert_equals_sacct();
    assert_eq!(site.host.ledger.seconds("cpu"), cpu_seconds);
    assert_has(&site.host.ledger.findings().concat(), "sources-disagree");
}

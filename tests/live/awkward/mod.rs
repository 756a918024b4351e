//! Awkward users, through outages of slurmdbd, MariaDB, the agent and Kafka. The ledger must end up
//! with what slurmdbd's own tables hold. `SLEDGER_SEED` and `SLEDGER_SEEDS` choose the seeds.

mod users;

use std::collections::BTreeMap;
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;
use itertools::Itertools;

use crate::daemon::{Daemon, settles_at};
use crate::kafka::{Kafka, output_of};
use crate::lab::{Lab, NEWEST, OLDEST};
use crate::pipeline::Host;

const LENGTH_S: u32 = 25;

/// A run that follows a resize may have the start of the one before it, and is counted from the resize.
const RUNS_IN_SLURMDBD: &str = "
    SELECT id_job, time_submit, account, greatest(time_start, coalesce((
        SELECT max(time_end) FROM lab_job_table AS resized
        WHERE resized.id_job = job.id_job AND resized.state = 8192 AND resized.time_submit < job.time_submit
    ), 0)), time_end, time_suspended, tres_alloc
    FROM lab_job_table AS job WHERE time_start > 0 AND tres_alloc <> '' AND (time_end > time_start OR nodelist <> 'None assigned')
    ORDER BY id_job, time_submit";
const RUNS_IN_LEDGER: &str = "
    SELECT concat_ws(' ', job_id, epoch(submitted_at)::BIGINT, account, epoch(started_at)::BIGINT, epoch(ended_at)::BIGINT)
    FROM jobs WHERE started_at IS NOT NULL AND NOT {start_is_lost} ORDER BY job_id, submitted_at";
const SECONDS_IN_LEDGER: &str = "
    SELECT tres || ' ' || sum(seconds) FROM (
        SELECT tres, tres_seconds AS seconds FROM usage_hourly
        UNION ALL
        SELECT tres, -count * (elapsed_s + if(tres = 'cpu', 0, suspended_s))
        FROM (FROM jobs WHERE {start_is_lost}) JOIN job_tres USING (job_key, run)
    ) GROUP BY tres HAVING sum(seconds) > 0";
/// The ledger charges these by their steps, or by what a poll saw, and slurmdbd's tables not at all.
const STARTS_THAT_SLURMDBD_LOST: &str = "SELECT concat_ws(' ', id_job, time_submit) FROM lab_job_table WHERE time_start = 0 AND tres_alloc <> ''";

#[test]
fn the_ledger_has_slurmdbds_runs_on_the_oldest_release() {
    each_seed(OLDEST);
}

#[test]
fn the_ledger_has_slurmdbds_runs_on_the_newest_release() {
    each_seed(NEWEST);
}

fn each_seed(release: &str) {
    let number = |name| std::env::var(name).map_or(1, |text| text.parse::<u64>().unwrap());
    let first = number("SLEDGER_SEED");
    let kafka = Kafka::start(1);
    for seed in first..first + number("SLEDGER_SEEDS") {
        eprintln!("seed {seed} on {release:?}");
        trial(release, seed, &kafka);
    }
}

fn trial(release: &str, seed: u64, kafka: &Kafka) {
    let (mut random, lab) = (Rng::with_seed(seed), Lab::new());
    lab.up(
        release,
        &["AuthInfo=cred_expire=10,socket=SOCKET"
            .replace("SOCKET", lab.path("run/munge.sock").to_str().unwrap())
            .as_str()],
    );
    // With so short an overlap, only a cursor that waits can get what an outage held up.
    let config = format!(
        "topic_prefix = 'seed{seed}.'\n{}overlap_s = 10\n[agent]\nspool = 'spool'\n",
        lab.collect_table()
    );
    let host = Host::new(&kafka.brokers(), &config);
    let (server, mut agent) = (host.serve(), Daemon::start(&mut host.agent("poll")));
    std::fs::write(lab.path("users"), users::script(&mut random, LENGTH_S)).unwrap();

    thread::scope(|scope| {
        scope.spawn(|| lab.run(&format!("bash {} &>users.log", lab.path("users").display())));
        let pause = |random: &mut Rng| sleep(Duration::from_millis(random.u64(1000..7000)));
        let (lab, mut own) = (&lab, random.fork());
        scope.spawn(move || {
            let mut daemons = ["slurmdbd", "mariadb"];
            own.shuffle(&mut daemons);
            for daemon in daemons {
                pause(&mut own);
                lab.halt(daemon);
                (0..2).for_each(|_| pause(&mut own));
                lab.resume();
            }
        });
        let mut own = random.fork();
        scope.spawn(move || {
            for action in ["kill", "start"] {
                (0..2).for_each(|_| pause(&mut own));
                kafka.lab(action);
            }
        });
        for _ in 0..3 {
            pause(&mut random);
            agent.kill();
            pause(&mut random);
            agent = Daemon::start(&mut host.agent("poll"));
        }
    });
    // Whatever still waits may start, or be cancelled.
    lab.run("for id in $(squeue -h -t PD -o %A); do scontrol release $id; scontrol update JobId=$id StartTime=now; done || true; sleep 4");
    lab.run("for user in alice bob carol dave; do scancel -u $user; done");
    lab.resume();
    lab.await_quiet();
    // An outage can make slurmdbd lose an end for good. `sacctmgr show runawayjobs` mends that so.
    lab.query("UPDATE lab_job_table SET state = 3, time_end = greatest(time_start, time_submit) WHERE time_end = 0");

    let mut count = 0;
    settles_at(Vec::<String>::new(), || {
        let (runs, seconds) = slurmdbds_runs(&lab);
        let lost = lab.query(STARTS_THAT_SLURMDBD_LOST).join("', '");
        let start_is_lost =
            format!("concat_ws(' ', job_id, epoch(submitted_at)::BIGINT) IN ('{lost}')");
        let [own_runs, own_seconds] = [RUNS_IN_LEDGER, SECONDS_IN_LEDGER]
            .map(|query| host.ledger.sql(&query.replace("{start_is_lost}", &start_is_lost)));
        count = runs.len();
        differences(&[runs, seconds].concat(), &[own_runs, own_seconds].concat())
    });
    assert!(count > 30, "only {count} runs");

    let hour_ago = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1)).strftime("%FT%T");
    output_of(&mut host.agent(&format!("prove {hour_ago}..now")));
    let proved = format!(
        "SELECT sum(runs) FROM proofs WHERE verdict = 'proved' AND period_end > '{hour_ago}'"
    );
    settles_at([count.to_string()], || host.ledger.sql(&proved));
    let doubts = "SELECT kind, job, message FROM findings WHERE kind SIMILAR TO 'job-.*|row-.*|run.*|totals-.*'";
    assert_eq!(host.ledger.sql(doubts), [""; 0]);
    eprintln!("seed {seed} on {release:?}: {count} runs agree");
    [agent, server].into_iter().for_each(Daemon::stop);
}

/// Each run, and the seconds of each TRES: CPUs are given up while a job is suspended.
fn slurmdbds_runs(lab: &Lab) -> (Vec<String>, Vec<String>) {
    let names = lab.query("SELECT id, concat_ws('/', type, nullif(name, '')) FROM tres_table");
    let names: BTreeMap<&str, &str> = names.iter().filter_map(|row| row.split_once('\t')).collect();
    let (mut runs, mut seconds) = (Vec::new(), BTreeMap::<&str, i64>::new());
    for row in lab.query(RUNS_IN_SLURMDBD) {
        let cells = row.split('\t').collect_vec();
        let [start, end, suspended_s] = [3, 4, 5].map(|at| cells[at].parse::<i64>().unwrap());
        for (id, count) in cells[6].split(',').filter_map(|entry| entry.split_once('=')) {
            let held_s = end - start - if names[id] == "cpu" { suspended_s } else { 0 };
            // Slurm's markers for no value are beyond i64.
            *seconds.entry(names[id]).or_default() += count.parse().unwrap_or(0) * held_s.max(0);
        }
        runs.push(cells[..5].join(" "));
    }
    seconds.retain(|&name, seconds| *seconds > 0 && name != "energy");
    (runs, seconds.iter().map(|(name, seconds)| format!("{name} {seconds}")).collect())
}

fn differences(theirs: &[String], ours: &[String]) -> Vec<String> {
    let only = |side: &str, these: &[String], those: &[String]| {
        these
            .iter()
            .filter(|row| !those.contains(row))
            .map(|row| format!("{side}: {row}"))
            .collect_vec()
    };
    [only("slurmdbd", theirs, ours), only("ledger", ours, theirs)].concat()
}

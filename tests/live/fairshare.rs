//! Fair-share beside a real controller's, and fed to it.

use std::thread::sleep;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

use crate::daemon::settles_at;
use crate::lab::{Lab, NEWEST, OLDEST};
use crate::pipeline::Host;
use crate::support::assert_has;

const NO_DECAY: [&str; 2] = ["PriorityDecayHalfLife=0", "PriorityUsageResetPeriod=NONE"];

fn host_of(lab: &Lab) -> Host {
    let host = Host::new("", "");
    host.ledger.write("sledger.toml", lab.collect_table());
    host
}

/// Gives the job's id.
fn submit(lab: &Lab, user: &str, options: &str, seconds: u32) -> String {
    let sbatch = format!("sbatch --parsable -t 10 {options} --wrap 'sleep {seconds}'");
    lab.run(&format!("setpriv --reuid={user} --regid={user} --init-groups {sbatch}")).trim().into()
}

fn await_all_jobs(lab: &Lab, count: usize) {
    settles_at("", || lab.run("squeue -h"));
    settles_at(count, || lab.run("sacct -a -X -nP -o State").matches("COMPLETED").count());
}

fn matches_under_each_algorithm(release: &str, formula: &str) {
    let lab = Lab::new();
    let up = |algorithm: &str| {
        let flags = format!("PriorityFlags={formula},{algorithm}");
        lab.up(
            release,
            &[&NO_DECAY[..], &[flags.trim_end_matches(','), "FairShareDampeningFactor=2"]].concat(),
        );
    };
    up("");
    lab.run(
        "sacctmgr -i add account pool Parent=science Fairshare=parent GrpTRESMins=cpu=9000
        sacctmgr -i add user dave Account=pool Fairshare=3
        sacctmgr -i add user bob Account=teaching Fairshare=parent
        sacctmgr -i add user carol Account=teaching Partition=cpu,gpu
        sacctmgr -i add account idle Fairshare=0
        sacctmgr -i add user alice,carol Account=idle",
    );
    let jobs = [
        ("alice", "-A physics -c 8 --mem=3000M", 9),
        ("alice", "-A physics -p gpu --gres=gpu:rtx2080ti:2 --qos=premium", 4),
        ("alice", "-A biology -c 1 --mem=30G -L matlab:1", 6),
        ("bob", "-A physics -p gpu -N2 --gres=gpu:1", 7),
        ("bob", "-A teaching -c 2", 3),
        ("carol", "-A teaching -p gpu --gres=gpu:gtx1080ti:3", 5),
        ("carol", "-A teaching -p cpu -c 3", 2),
        ("dave", "-A pool -c 5", 8),
    ];
    jobs.iter().for_each(|(user, options, seconds)| drop(submit(&lab, user, options, *seconds)));
    await_all_jobs(&lab, jobs.len());

    let host = host_of(&lab);
    for algorithm in ["", "NO_FAIR_TREE", "DEPTH_OBLIVIOUS"] {
        // A controller recalculates as it starts.
        lab.down();
        up(algorithm);
        host.ok("collect");
        for options in [
            "-a -l -m",
            "-a -P -o Account,ID,GrpTRESRaw",
            "-u bob -A teaching,physics -p",
            "-U -u carol -n",
        ] {
            let own = host.ok(&format!("sshare {options}"));
            settles_at(own, || lab.run(&format!("sshare {options}")));
        }
        assert_has(&host.ok("sshare --compare live"), "The controller agrees");
        if release == NEWEST {
            let [own, real] = [host.ok("sshare -a --json"), lab.run("sshare -a --json")]
                .map(|text| leaves("", &serde_json::from_str::<Value>(&text).unwrap()["shares"]));
            let unlike: Vec<_> =
                own.iter().zip(&real).filter(|(own, real)| own != real).take(20).collect();
            assert_eq!((unlike, own.len()), (Vec::new(), real.len()), "{algorithm}");
        }
    }
    assert_eq!(
        host.ledger.sql("SELECT message FROM findings WHERE kind = 'usage-not-charged'"),
        [""; 0]
    );
}

/// Each value of a document with its path, and each number to sshare's six decimals.
fn leaves(path: &str, value: &Value) -> Vec<String> {
    let within = |(name, value): (String, &Value)| leaves(&format!("{path}/{name}"), value);
    match value {
        Value::Array(items) => {
            (0..).map(|at: u32| at.to_string()).zip(items).flat_map(within).collect()
        }
        Value::Object(members) => {
            members.keys().cloned().zip(members.values()).flat_map(within).collect()
        }
        Value::Number(number) => vec![format!("{path} {:.6}", number.as_f64().unwrap())],
        other => vec![format!("{path} {other}")],
    }
}

#[test]
fn without_decay_the_newest_slurm_prints_the_same() {
    matches_under_each_algorithm(NEWEST, "CALCULATE_RUNNING");
}

#[test]
fn without_decay_the_oldest_slurm_prints_the_same_with_max_tres() {
    matches_under_each_algorithm(OLDEST, "MAX_TRES");
}

#[test]
fn with_decay_usage_is_within_the_bound() {
    // The lab's half-life is 600 s, and its calculation period 60 s, which may come 5 s late.
    let per_period = (1.0 - 0.693 / 600.0_f64).powi(65);
    let lab = Lab::new();
    lab.up(NEWEST, &[]);
    submit(&lab, "bob", "-c 16", 10);
    submit(&lab, "dave", "-c 16", 70);
    await_all_jobs(&lab, 2);
    sleep(Duration::from_secs(100));
    let host = host_of(&lab);
    host.ok("collect");

    for user in ["bob", "dave"] {
        let ask = format!("sshare -U -u {user} -nP -o RawUsage");
        let (real, own) = (lab.run(&ask), host.ok(&format!("{ask} --half-life 0")));
        let numbers = real.lines().chain(own.trim().split('|')).map(|it| it.parse().unwrap());
        let [real, own, undecayed] = numbers.collect::<Vec<f64>>()[..] else { panic!("{own}") };

        let bound = own * per_period * per_period - 1.0..=own / per_period + 1.0;
        assert!(
            bound.contains(&real) && !bound.contains(&undecayed),
            "{real}, {bound:?}, {undecayed}"
        );
    }
    assert_has(&host.ok("sshare --compare live"), "The controller agrees");
}

#[test]
fn short_jobs_that_slurm_never_charges_are_named_and_made_to_count() {
    let lab = Lab::new();
    let faulty = [
        "AccountingStorageEnforce=associations",
        "PriorityCalcPeriod=60",
        "PriorityWeightFairshare=0",
    ];
    lab.up(NEWEST, &[&NO_DECAY[..], &faulty].concat());
    let short = [3, 4, 5].map(|seconds| submit(&lab, "bob", "-c 4", seconds));
    await_all_jobs(&lab, short.len());
    // A job that has only just ended gets the benefit of the doubt.
    sleep(Duration::from_secs(6));
    assert_eq!(lab.run("sshare -U -u bob -nP -o RawUsage"), "0\n");
    let host = host_of(&lab);

    host.ok("collect");

    assert!(host.ledger.findings().contains(&"usage-not-charged".into()));
    let said = host.ok("sshare --compare live");
    short.iter().for_each(|id| assert_has(&said, &format!("Job {id} ran for")));
    assert_has(&said, "AccountingStorageEnforce lacks limits");

    // Left alone, the job that came first would start first.
    let whole_node = "-w cpu1 -c 16";
    let blocker = submit(&lab, "root", whole_node, 600);
    settles_at("R\n", || lab.run("squeue -h -o %t"));
    let [busy, idle] = ["bob", "dave"].map(|user| submit(&lab, user, whole_node, 2));
    let number = |line: String| lab.run(&line).trim().parse::<i64>().unwrap();
    let priorities = || [&busy, &idle].map(|id| number(format!("sprio -h -o %Y -j {id}")));
    let before = priorities();
    assert!(before[0] >= before[1], "{before:?}");
    let feed = |options: &str| host.ok(&format!("feed --state fed.json {options}"));
    feed("");
    assert_eq!(priorities(), before);
    feed("--apply");
    feed("--undo --apply");
    assert_eq!(priorities(), before);

    feed("--apply");

    let after = priorities();
    assert!(after[0] < after[1], "{after:?}");
    assert_has(&feed("--apply"), "Changed 0 pending jobs; 2 already right.");
    lab.run(&format!("scancel {blocker}"));
    await_all_jobs(&lab, short.len() + 2);
    let starts = [&busy, &idle]
        .map(|id| number(format!("SLURM_TIME_FORMAT=%s sacct -X -n -o Start -j {id}")));
    assert!(starts[0] > starts[1], "{starts:?}");
}

#[test]
fn a_removed_associations_usage_is_not_its_successors() {
    let lab = Lab::new();
    lab.up(OLDEST, &NO_DECAY);
    let host = host_of(&lab);
    let change = |how: &str| {
        lab.run(&format!("sacctmgr -i {how}"));
        host.ok("collect");
    };
    change("add user bob Account=teaching Partition=cpu");
    ["physics", "teaching"]
        .iter()
        .for_each(|account| drop(submit(&lab, "bob", &format!("-A {account}"), 3)));
    submit(&lab, "alice", "-A biology", 3);
    await_all_jobs(&lab, 3);

    change("add user bob Account=physics Partition=cpu");
    change("delete user bob Account=teaching");
    change("add user bob Account=teaching");
    change("delete user alice Account=biology");
    change("add user alice Account=biology");

    let options = "-a -U -P -o Account,User,Partition,RawUsage";
    let ask = format!("sshare {options}");
    let [own, real] = [host.ok(&ask), lab.run(&ask)]
        .map(|text| text.lines().map(String::from).sorted().collect_vec());
    assert_eq!(own, real);
}

fn feeds_each_part_of_a_job_by_itself(release: &str) {
    let lab = Lab::new();
    lab.up(release, &[&NO_DECAY[..], &["PriorityWeightFairshare=0"]].concat());
    submit(&lab, "alice", "-A physics", 2);
    await_all_jobs(&lab, 1);
    lab.run("scontrol update PartitionName=gpu State=DOWN");
    let array = submit(&lab, "alice", "-p gpu -A physics -a 1-6", 2);
    submit(&lab, "alice", "-p gpu -A physics : -p gpu -A biology", 2);
    let fixed = submit(&lab, "dave", "-p gpu", 2);
    lab.run(&format!(
        "scontrol update JobId={array}_2 SiteFactor=777; scontrol update JobId={array}_3 Account=biology
        scontrol update JobId={fixed} Priority=50"
    ));
    let host = host_of(&lab);
    host.ok("collect");
    let feed =
        |options: &str| host.ok(&format!("feed --state fed.json --weight 6 --apply {options}"));
    let site_factors = || lab.run("sprio -h -o %S | sort -n | xargs");
    let before = site_factors();

    feed("");

    // Of six users' associations, alice's in physics is the last, and hers in biology the third.
    assert_eq!(site_factors(), "0 1 1 4 4 777\n");
    assert_has(&feed(""), "Changed 0 pending jobs; 4 already right.");
    feed("--undo");
    assert_eq!(site_factors(), before);
}

#[test]
fn arrays_and_heterogeneous_jobs_are_fed_part_by_part() {
    [OLDEST, NEWEST].into_iter().for_each(feeds_each_part_of_a_job_by_itself);
}

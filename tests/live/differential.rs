//! Generated command lines, run on real Slurm and on a ledger imported from it.

use fastrand::Rng;

use crate::baseline::Baseline;
use crate::support::Ran;

const COMMANDS: u64 = 300;

/// Differences that docs/sacct.md lists are kept out of the generated commands. Slurm 22.05 prints
/// nonsense for the wait of a job that never started.
const NEVER_ASKED: [&str; 3] = ["Reserved", "ResvCPU", "ResvCPURAW"];
/// A dump does not date suspensions, and drops the milliseconds of a long step's CPU time.
const NOT_ASKED_OF_PARTS: [&str; 8] = [
    "Elapsed",
    "ElapsedRaw",
    "Suspended",
    "CPUTime",
    "CPUTimeRAW",
    "TotalCPU",
    "UserCPU",
    "SystemCPU",
];

fn pick<'a>(random: &mut Rng, items: &[&'a str]) -> &'a str {
    items[random.usize(..items.len())]
}

fn time(random: &mut Rng, month: u8, day: u8) -> String {
    let (hour, minute) = (random.u8(..24), random.u8(..60));
    match random.u8(..5) {
        0 => format!("2025-{month:02}-{day:02}"),
        1 => format!("{month:02}/{day:02}/25-{hour:02}:{minute:02}"),
        2 => format!("{month:02}{day:02}25"),
        3 => format!("2025-{month:02}-{day:02}T{hour:02}:{minute:02}"),
        _ => format!("2025-{month:02}-{day:02}T{hour:02}:{minute:02}:{:02}", random.u8(..60)),
    }
}

/// The words of a command line, and the value of SLURM_TIME_FORMAT.
fn sacct_command(random: &mut Rng, fields: &[&str], ids: &[&str]) -> (Vec<String>, &'static str) {
    let mut words: Vec<String> = vec!["-a".into()];
    let by_id = random.u8(..4) == 0;
    if by_id {
        let ids: Vec<String> = (0..random.u8(1..4)).map(|_| pick(random, ids).to_owned()).collect();
        let step = if ids.len() == 1 { pick(random, &["", "", ".batch", ".0"]) } else { "" };
        words.extend(["-j".into(), ids.join(",") + step]);
    } else {
        let (month, day) = (random.u8(1..13), random.u8(1..14));
        let last_day = day + random.u8(1..15);
        words.extend([
            "-S".into(),
            time(random, month, day),
            format!("--endtime={}", time(random, month, last_day)),
        ]);
    }
    let filters = [
        "-s CD",
        "-s F,TO",
        "-s ca",
        "-s R",
        "-s PD",
        "--state=OOM,NF,RQ",
        "-s PENDING,FAILED",
        "-r gpu",
        "--partition=mpi,gpu",
        "-q high,low",
        "-A lab01,lab02,lab03,lab04,lab05,lab49",
        "-g lab03,30049",
        "-N n[441-500]",
        "-N n[001-020],n300",
        "-i 2-8",
        "-i 1",
        "-k 60",
        "-k 2:00:00 -K 1-0",
        "--name=vasp_1,train_2,cfd_63,bash_7",
        "-x 200,300,400,500",
        "-F SchedBackfill",
        "-M bench",
    ];
    let switches = [
        "-X",
        "-D",
        "-T",
        "-n",
        "-P",
        "-p",
        "--delimiter=;",
        "--noconvert",
        "--units=G",
        "--units=k",
        "-L",
    ];
    let mut options: Vec<&str> =
        (0..random.u8(..2)).filter(|_| !by_id).map(|_| pick(random, &filters)).collect();
    options.extend(switches.iter().filter(|_| random.u8(..5) == 0));
    if options.iter().any(|option| option.starts_with("-N")) {
        // Slurm finds nothing by node unless exactly one cluster is named.
        options.retain(|option| *option != "-L");
    }
    words.extend(options.iter().flat_map(|option| option.split(' ')).map(str::to_owned));

    // Only some steps are listed if a window, a node or an id cuts through a job.
    let is_whole = options.contains(&"-X") || (by_id && !words[2].contains('.'));
    let may_ask = |field: &&str| {
        let is_cut = if field.ends_with("CPU") { !is_whole } else { options.contains(&"-T") };
        !NEVER_ASKED.contains(field) && !(is_cut && NOT_ASKED_OF_PARTS.contains(field))
    };
    match random.u8(..8) {
        0 => {}
        1 => words.push("-b".into()),
        _ => {
            let chosen: Vec<&str> =
                (0..random.u8(1..25)).map(|_| pick(random, fields)).filter(may_ask).collect();
            let with_width = |field: &str| {
                format!("{field}{}", pick(random, &["", "", "", "%5", "%-14", "%40"]))
            };
            let list: Vec<String> = ["jobid"].into_iter().chain(chosen).map(with_width).collect();
            words.extend(["-o".into(), list.join(",")]);
        }
    }
    (words, pick(random, &["standard", "standard", "%s", "%d.%m.%y %H:%M"]))
}

#[test]
fn sacct_prints_the_same_bytes_as_slurms() {
    let baseline = Baseline::start(5000);
    let fields = Ran::from(baseline.slurm("sacct").arg("-e").output().unwrap()).succeeded();
    let ids = baseline
        .ledger
        .sql("SELECT unnest([job, job_id::VARCHAR]) FROM jobs ORDER BY job_key, run");
    let (fields, ids): (Vec<&str>, Vec<&str>) =
        (fields.split_whitespace().collect(), ids.iter().map(String::as_str).collect());
    let (mut lines, mut failures) = (0, Vec::new());

    for seed in 0..COMMANDS {
        let (words, time_format) = sacct_command(&mut Rng::with_seed(seed), &fields, &ids);
        let [theirs, ours] =
            [baseline.slurm("sacct"), baseline.ledger.command("sacct --as-recorded")].map(
                |mut command| {
                    Ran::from(
                        command
                            .args(&words)
                            .env("SLURM_TIME_FORMAT", time_format)
                            .output()
                            .unwrap(),
                    )
                    .succeeded()
                },
            );

        lines += theirs.lines().count();
        if theirs != ours {
            let first = theirs
                .lines()
                .chain([""])
                .zip(ours.lines().chain([""]))
                .find(|(theirs, ours)| theirs != ours);
            failures.push(format!("seed {seed}: sacct {}\n{first:?}", words.join(" ")));
        }
    }
    assert!(failures.is_empty(), "{} differ:\n{}", failures.len(), failures.join("\n"));
    assert!(lines > 20_000, "the commands selected only {lines} lines");
}

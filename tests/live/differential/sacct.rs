//! Generated sacct command lines.

use fastrand::Rng;

use super::{pick, time};

/// Differences that docs/differences.md lists are kept out of the generated commands. Slurm 22.05 prints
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

/// The words of a command line, and the value of SLURM_TIME_FORMAT.
pub fn command(random: &mut Rng, fields: &[&str], ids: &[&str]) -> (Vec<String>, &'static str) {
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
        "-W beta",
        "-N n[001-250]",
        "-u u0769,u0099,u0001",
        "-u u0769 -a -u u0099",
        "-u u0769 -u -1",
        "-q high -q low",
        "-r \"gpu,mpi\"",
        "--state='CD,F,'",
        "-K 60",
        "-F StartRecieved",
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
        !(NEVER_ASKED.contains(field) || (is_cut && NOT_ASKED_OF_PARTS.contains(field)))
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

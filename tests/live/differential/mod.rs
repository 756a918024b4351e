//! Generated command lines, run on real Slurm and on a ledger imported from it.

mod sacct;
mod sreport;

use std::process::Command;

use fastrand::Rng;
use rayon::prelude::*;

use crate::baseline::Baseline;
use crate::daemon::Daemon;
use crate::support::Ran;

const SACCT: [&str; 2] = ["sacct --as-recorded", "sacct --as-recorded --data backfilled"];
const SREPORT: [&str; 4] = [
    "sreport --as-recorded --data backfilled",
    "sreport --data backfilled",
    "sreport --as-recorded",
    "sreport",
];

fn pick<'a>(random: &mut Rng, items: &[&'a str]) -> &'a str {
    items[random.usize(..items.len())]
}

fn time(random: &mut Rng, month: u8, day: u8) -> String {
    let (hour, minute) = (random.u8(..24), random.u8(..60));
    match random.u8(..8) {
        0 => format!("2025-{month:02}-{day:02}"),
        1 => format!("{month:02}/{day:02}/25-{hour:02}:{minute:02}"),
        2 => format!("{month:02}{day:02}25"),
        3 => format!("2025-{month:02}-{day:02}T{hour:02}:{minute:02}"),
        4 => format!("2025-{month:02}-{day:02}-{hour:02}:{minute:02}"),
        5 => format!("{month:02}.{day:02}.25T{hour:02}:{minute:02}"),
        6 => format!("{hour}:{minute:02} 2025-{month:02}-{day:02}"),
        _ => format!("2025-{month:02}-{day:02}T{hour:02}:{minute:02}:{:02}", random.u8(..60)),
    }
}

/// One command, run on both.
struct Outcome {
    /// sledger's command, with any options of its own.
    ours: &'static str,
    lines: usize,
    difference: Option<String>,
}

/// sreport cuts a figure that is too wide for its column, where sledger widens the column. Such a
/// command is compared with -P.
fn cuts_a_figure(theirs: &str, ours: &str) -> bool {
    let is_cut = |(theirs, ours): (&str, &str)| {
        let start = theirs.trim_end_matches('+');
        ours.len() > theirs.len()
            && ours.starts_with(start)
            && start.starts_with(|c: char| c.is_ascii_digit())
    };
    !theirs.contains('|') && theirs.split_whitespace().zip(ours.split_whitespace()).any(is_cut)
}

fn compare(
    baseline: &Baseline,
    ours: &[&'static str],
    words: &[String],
    time_format: &str,
) -> Vec<Outcome> {
    let run = |mut command: Command| {
        Ran::from(command.args(words).env("SLURM_TIME_FORMAT", time_format).output().unwrap())
    };
    let theirs = run(baseline.slurm(ours[0].split(' ').next().unwrap()));
    let outcome = |&ours: &&'static str| {
        let printed = run(baseline.sledger(ours));
        if ours.starts_with("sreport") && cuts_a_figure(&theirs.out, &printed.out) {
            return compare(baseline, &[ours], &[words, &["-P".into()]].concat(), time_format)
                .remove(0);
        }
        let difference = ((theirs.status, printed.status) != (0, 0) || theirs.out != printed.out)
            .then(|| {
                let mut lines = theirs.out.lines().chain([""]).zip(printed.out.lines().chain([""]));
                let (expected, found) = lines.find(|(a, b)| a != b).unwrap_or_default();
                format!(
                    "{ours} {}\n{expected}\n{found}\n{}{}",
                    words.join(" "),
                    theirs.err,
                    printed.err
                )
            });
        Outcome { ours, lines: theirs.out.lines().count(), difference }
    };
    ours.iter().map(outcome).collect()
}

/// Many of its values have Slurm's faults, so only some are compared.
fn assert_json_has_the_same_runs(baseline: &Baseline) {
    let runs = |mut command: Command| -> Vec<String> {
        command.args(["-aX", "-S", "2025-01-01", "-E", "2025-07-01", "--json"]);
        let printed = Ran::from(command.output().unwrap()).succeeded();
        let answer: serde_json::Value = serde_json::from_str(&printed).unwrap();
        let jobs = answer["jobs"].as_array().unwrap().iter();
        let paths = ["/job_id", "/state", "/flags", "/time/start", "/time/end", "/tres"];
        jobs.map(|job| paths.map(|path| job.pointer(path).unwrap().to_string()).join(" ")).collect()
    };
    let theirs = runs(baseline.slurm("sacct"));
    assert!(theirs.iter().any(|run| run.contains("REQUEUED")));
    assert_eq!(runs(baseline.sledger(SACCT[1])), theirs);
}

#[test]
fn sacct_and_sreport_print_the_same_bytes_as_slurms() {
    let baseline = Baseline::varied(5000);
    baseline.backfill("backfilled");
    // So one ledger answers through a server, which is also much quicker, and the other alone.
    let _server = Daemon::server(&mut baseline.sledger("serve --data backfilled"));
    assert_json_has_the_same_runs(&baseline);
    let fields = Ran::from(baseline.slurm("sacct").arg("-e").output().unwrap()).succeeded();
    let ids = baseline
        .ledger
        .sql("SELECT unnest([job, job_id::VARCHAR]) FROM jobs ORDER BY job_key, run");
    let (fields, ids): (Vec<&str>, Vec<&str>) =
        (fields.split_whitespace().collect(), ids.iter().map(String::as_str).collect());
    let year = sreport::Year::of(&baseline.ledger);
    let of_seed = |seed| {
        let (words, time_format) = sacct::command(&mut Rng::with_seed(seed), &fields, &ids);
        let mut outcomes = compare(&baseline, &SACCT, &words, time_format);
        let mut random = Rng::with_seed(seed);
        // Every third is also asked about an edge that only the database can get right.
        for cuts_suspension in [false, true].into_iter().take(if seed % 3 == 0 { 2 } else { 1 }) {
            let (words, needs_slurms_rules) = sreport::command(&mut random, &year, cuts_suspension);
            let applies = |ours: &&str| {
                (!needs_slurms_rules || ours.contains("--as-recorded"))
                    && (!cuts_suspension || ours.contains("backfilled"))
            };
            let ours: Vec<&str> = SREPORT.into_iter().filter(applies).collect();
            outcomes.extend(compare(&baseline, &ours, &words, "standard"));
        }
        outcomes
    };

    let seeds: usize = std::env::var("SLEDGER_SEEDS").map_or(120, |count| count.parse().unwrap());
    // Slurm's commands spend most of their time waiting.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
    let outcomes: Vec<Outcome> =
        pool.install(|| (0..seeds as u64).into_par_iter().flat_map_iter(of_seed).collect());

    let differences: Vec<&str> =
        outcomes.iter().filter_map(|outcome| outcome.difference.as_deref()).collect();
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
    for ours in SACCT.into_iter().chain(SREPORT) {
        let lines: usize = outcomes
            .iter()
            .filter(|outcome| outcome.ours == ours)
            .map(|outcome| outcome.lines)
            .sum();
        assert!(lines > 5000 * seeds / 300, "{ours} was compared on only {lines} lines");
    }
}

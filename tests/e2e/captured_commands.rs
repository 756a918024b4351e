//! Each sacct and sreport command of the captures, run on a ledger through links of those names.

use std::fs;
use std::ops::Range;

use crate::support::{Ledger, RELEASES, fixture};

/// The commands ran one after another, in the few seconds after the capture began.
const SECONDS_IN: Range<i64> = 0..15;

struct Capture {
    release: &'static str,
    ledger: Ledger,
}

impl Capture {
    fn new(release: &'static str, files: &[&str]) -> Self {
        let ledger = Ledger::new();
        ledger.import_fixtures(
            &format!("captures/{release}"),
            &[files, &["scontrol-config.txt", "sacctmgr-tres.txt"]].concat(),
            "--valid-from 2026-01-01",
        );
        for name in ["sacct", "sreport"] {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_sledger"), ledger.path(name)).unwrap();
        }
        Self { release, ledger }
    }

    fn read(&self, file: &str) -> Vec<u8> {
        fs::read(fixture(&format!("captures/{}/{file}", self.release))).unwrap()
    }

    fn text(&self, file: &str) -> String {
        String::from_utf8(self.read(file)).unwrap()
    }

    fn names(&self, prefix: &str) -> Vec<String> {
        let files = fs::read_dir(fixture(&format!("captures/{}", self.release))).unwrap();
        let names = files.filter_map(|file| {
            Some(file.ok()?.file_name().to_str()?.strip_suffix(".cmd")?.to_owned())
        });
        names.filter(|name| name.starts_with(prefix)).collect()
    }

    fn began_at(&self) -> i64 {
        format!("{}Z", self.text("captured-at.txt").trim())
            .parse::<jiff::Timestamp>()
            .unwrap()
            .as_second()
    }

    /// `bash` is for the quoting in the command.
    fn run(&self, name: &str, now: i64) -> Vec<u8> {
        let stand_in = |name| format!("{name}() {{ ./{name} --as-recorded \"$@\"; }};");
        let script =
            [stand_in("sacct"), stand_in("sreport"), self.text(&format!("{name}.cmd"))].concat();
        let mut bash = self.ledger.program("bash");
        bash.args(["-c", &script]).env("SLEDGER_NOW", format!("@{now}")).output().unwrap().stdout
    }
}

/// Output without what docs/differences.md lists as different: Slurm's nonsense for a negative wait
/// times CPUs, and job 39's suspension at the edge of a window.
fn comparable(name: &str, output: &[u8]) -> Vec<Vec<u8>> {
    let delimiter = if name.ends_with("delimited") { 0x1f } else { b'|' };
    let lines = output
        .split(|&byte| byte == b'\n')
        .filter(|line| !(name == "sacct-truncated" && line.starts_with(b"39 ")));
    let without_nonsense = |line: &[u8]| {
        let mut cells: Vec<&[u8]> = line.split(|&byte| byte == delimiter).collect();
        if let Some(wait) = cells.iter().position(|cell| cell == b"INVALID") {
            cells.drain(wait + 1..wait + 3);
        }
        cells.join(&delimiter)
    };
    lines.map(without_nonsense).collect()
}

#[test]
fn sacct_prints_the_captured_bytes() {
    for release in RELEASES {
        // Only a dump made with --noconvert has the frequencies that --noconvert prints.
        let [usual, unconverted] = ["sacct-by-id.txt", "sacct-all-delimited.txt"]
            .map(|dump| Capture::new(release, &[dump]));
        let names = usual.names("sacct-");
        assert_eq!(names.len(), 22);

        for name in names.iter().filter(|name| *name != "sacct-json") {
            let capture = if name.ends_with("delimited") { &unconverted } else { &usual };
            let expected = comparable(name, &capture.read(&format!("{name}.txt")));
            let matches_at = |seconds| {
                comparable(name, &capture.run(name, capture.began_at() + seconds)) == expected
            };

            assert!(SECONDS_IN.into_iter().any(matches_at), "{release} {name}");
        }
    }
}

#[test]
fn sreport_prints_the_captured_bytes() {
    for release in RELEASES {
        let listings = [
            "sacctmgr-assoc-ids.txt",
            "sacctmgr-event.txt",
            "sacctmgr-reservation.txt",
            "scontrol-reservation.txt",
        ];
        let capture = Capture::new(release, &[&["sacct-by-id.txt"], &listings[..]].concat());
        let names = capture.names("sreport-");
        assert_eq!(names.len(), 10);

        for name in names {
            // The capture's rollup was made to the end of the hour, and job reports do not use it.
            let moments = match name.starts_with("sreport-job") {
                true => SECONDS_IN.map(|seconds| capture.began_at() + seconds).collect(),
                false => vec![(capture.began_at() / 3600 + 1) * 3600],
            };
            let expected = capture.text(&format!("{name}.txt"));
            let printed_at = |&now: &i64| String::from_utf8(capture.run(&name, now)).unwrap();

            assert!(
                moments.iter().any(|now| printed_at(now) == expected),
                "{release} {name}:\n{expected}\n{}",
                printed_at(&moments[0])
            );
        }
    }
}

/// Each line of Slurm's JSON, after the keys that lead to it.
fn with_paths(json: &str) -> Vec<(String, &str)> {
    let mut keys: Vec<&str> = Vec::new();
    let with_path = |line| {
        let text = str::trim_start(line);
        keys.resize((line.len() - text.len()) / 2, "");
        keys.extend(text.split_once("\": ").map(|(key, _)| &key[1..]));
        (keys.iter().filter(|key| !key.is_empty()).copied().collect::<Vec<_>>().join("."), line)
    };
    json.lines().map(with_path).collect()
}

/// The values that docs/differences.md lists as wrong in Slurm's JSON.
fn is_wrong_in_slurm(release: &str, path: &str, line: &str) -> bool {
    let is_any = |parts: &[&str]| parts.iter().any(|part| path.contains(part));
    let hides_a_code =
        path.contains("exit_code") && (line.contains("SUCCESS") || line.ends_with(" 0"));
    is_any(&["actual_frequency", "reservation.name"])
        || (release == "22.05.8"
            && (hides_a_code || is_any(&["jobs.time.system", "jobs.time.total", "jobs.time.user"])))
        || (release == "26.05.5" && is_any(&["association.account", "association.user"]))
}

#[test]
fn sacct_prints_the_captured_json() {
    for release in RELEASES {
        // Microseconds, and a few other values, are in no text dump.
        let capture = Capture::new(release, &["sacct-by-id.txt", "sacct-json.txt"]);
        let expected = capture.text("sacct-json.txt");
        let differences = |seconds: i64| {
            let printed =
                String::from_utf8(capture.run("sacct-json", capture.began_at() + seconds)).unwrap();
            assert_eq!(printed.chars().last(), expected.chars().last(), "{release}");
            let pairs = with_paths(&expected).into_iter().zip(printed.lines().chain([""]));
            // The capture was made by root.
            let differing = pairs.filter(|((path, theirs), ours)| {
                theirs != ours
                    && !is_wrong_in_slurm(release, path, theirs)
                    && !path.starts_with("meta.client")
            });
            differing
                .map(|((path, theirs), ours)| format!("{path}: {theirs} | {ours}"))
                .collect::<Vec<_>>()
        };

        let fewest = (0..3).map(differences).min_by_key(Vec::len).unwrap();
        assert!(fewest.is_empty(), "{release}:\n{}", fewest[..fewest.len().min(20)].join("\n"));
    }
}

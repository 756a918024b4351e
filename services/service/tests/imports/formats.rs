//! Sources other than sacct's delimited text, alone and together.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use sledger_api::Warning;
use sledger_api::requests::RefundRuns;
use sledger_api::requests::WhichRuns;
use sledger_collector::saved::ReadOptions;

use crate::asking::{no_options, with_times_in};
use crate::support::{HEADER, Ledger, RELEASES, assert_has, fixture, job, signed};

#[track_caller]
fn assert_within(part: &[String], whole: &[String]) {
    let strays: Vec<&String> = part.iter().filter(|record| !whole.contains(record)).collect();
    assert!(strays.is_empty(), "{strays:#?} are not in {whole:#?}");
}

#[test]
fn json_holds_the_same_records_as_the_text_of_the_same_query() {
    for release in RELEASES {
        let [json, text] =
            ["sacct-json.txt", "sacct-all.txt"].map(|file| Ledger::of_capture(release, &[file]));

        assert_eq!(json.records(), text.records(), "{release}");
    }
}

#[test]
fn text_json_and_the_completion_log_together_count_nothing_twice() {
    for release in RELEASES {
        let text = Ledger::of_capture(release, &["sacct-by-id.txt"]);
        let files = ["jobcomp.txt", "sacct-json.txt", "sacct-by-id.txt", "scontrol-job.txt"];

        let all = Ledger::of_capture(release, &files);

        assert_eq!(all.records(), text.records(), "{release}");
        // The log has the size that job 40 had before its resize, which slurmdbd 26.05 loses.
        let disagreement = (release == "26.05.5").then(|| "sources-disagree 40".to_owned());
        assert_eq!(all.findings(), [Vec::from_iter(disagreement), text.findings()].concat());
    }
}

/// The text log does not say when the first run of a resized job began.
const CHARGED: &str = "SELECT job_id, user_name, account, partition, state, started_at, ended_at, cpus, nodes \
    FROM jobs WHERE ended_at IS NOT NULL AND state <> 'RESIZING' ORDER BY ALL";

#[test]
fn a_completion_log_alone_gives_the_ended_runs() {
    for release in RELEASES {
        let [log, text] = ["jobcomp.txt", "sacct-by-id.txt"]
            .map(|file| Ledger::of_capture(release, &[file]).sql(CHARGED));

        assert!(log.len() > 35);
        assert_within(&log, &text);
    }
}

#[test]
fn kafkas_and_elasticsearchs_records_are_the_runs_that_sacct_lists() {
    for release in ["24.11.5", "26.05.5"] {
        let text = Ledger::of_capture(release, &["kafka/sacct-same-run.txt"]);
        let lines =
            fs::read_to_string(fixture(&format!("captures/{release}/kafka/finish.kcat.jsonl")));
        let payload = |line| {
            let message: serde_json::Value = serde_json::from_str(line).unwrap();
            message["payload"].as_str().unwrap().to_owned()
        };
        let lines = lines.unwrap();
        let plain: Vec<String> = lines.lines().map(payload).collect();
        let hits = format!(
            "{{\"hits\": {{\"hits\": [{{\"_source\": {}}}]}}}}",
            plain.join("}, {\"_source\": ")
        );
        let query = "SELECT job_id, state, started_at, ended_at FROM jobs WHERE ended_at IS NOT NULL ORDER BY ALL";
        let listed = text.sql(query);

        for records in [&lines, &plain.join("\n"), &hits] {
            let ledger = Ledger::new();
            // Their times are UTC, whatever the zone.
            ledger.add_with(records, with_times_in("Asia/Tokyo"));

            let runs = ledger.sql(query);
            assert_eq!(runs.len(), plain.len());
            assert_within(&runs, &listed);
        }
    }
}

#[test]
fn sources_that_differ_on_a_charge_are_flagged_and_slurmdbds_is_believed() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=2,node=1")));

    ledger.import(
        r#"{"jobid": 1, "account": "biology", "state": "COMPLETED", "nodes": "n1", "tres_alloc": "cpu=2,node=1",
            "@submit": "2025-03-01T00:00:00", "@start": "2025-03-01T00:00:00", "@end": "2025-03-01T01:00:00"}"#,
    );

    assert_eq!(ledger.sql("SELECT account FROM jobs"), ["physics"]);
    assert_eq!(ledger.findings(), ["sources-disagree 1"]);
}

#[test]
fn a_value_cut_to_its_column_is_unknown_and_never_replaces_a_whole_one() {
    let ledger = Ledger::of_capture("24.11.5", &["sacct-default.txt"]);
    let first = "SELECT name, other_fields['JobName+'], account, state FROM jobs WHERE job = '1'";
    assert_eq!(ledger.sql(first), [",exclusive+,physics,COMPLETED"]);
    assert_eq!(
        ledger.sql("SELECT step FROM steps WHERE job = '1' ORDER BY 1"),
        ["0", "batch", "extern"]
    );

    assert_eq!(
        ledger.sql("SELECT name = 'two' || chr(10) || 'lines', account FROM jobs WHERE job = '23'"),
        ["true,biology"]
    );

    ledger.import_fixtures("captures/24.11.5", &["sacct-by-id.txt"], no_options());

    assert_eq!(ledger.records(), Ledger::of_capture("24.11.5", &["sacct-by-id.txt"]).records());
}

#[test]
fn a_dump_with_no_times_is_listed_and_said_to_be_in_no_month() {
    let ledger = Ledger::new();

    let reply = ledger.offer("JobID|State|NCPUS\n1|COMPLETED|4\n7.0|FAILED|1\n");

    assert!(reply.warnings.contains(&Warning::RowsWithoutTimes { rows: 1 }), "{reply:?}");
    assert_eq!(ledger.slurm("sacct -anP -o JobID,State").printed(), "1|COMPLETED\n7.0|FAILED\n");
    assert_eq!(ledger.seconds("cpu"), 0);
}

#[test]
fn compressed_files_read_as_the_plain_ones_and_cut_ones_are_refused() {
    for file in ["sacct-by-id.txt", "sacct-json.txt"] {
        let path = fixture(&format!("captures/24.11.5/{file}"));
        let gzip = Command::new("gzip").args(["-c", &path]).output().unwrap().stdout;
        let zstd = zstd::encode_all(fs::File::open(&path).unwrap(), 0).unwrap();
        let expected = Ledger::of_capture("24.11.5", &[file]).contents();

        for packed in [gzip, zstd] {
            let ledger = Ledger::new();
            ledger.offer(&packed[..packed.len() / 2]).why_failed();

            // Files that were appended to, as by `>>`.
            ledger.add(packed.repeat(2));

            assert_eq!(ledger.contents(), expected);
        }
    }
}

#[test]
fn day_first_times_need_their_format() {
    let dump = "JobID;Start;End;NCPUS\n1;01.03.2025 00:00:00;02.03.2025 00:00:00;1\n";
    let ledger = Ledger::new();
    assert_has(&ledger.offer(dump).why_rejected(), "--time-format");
    let day_first = ReadOptions { time_format: Some("%d.%m.%Y %H:%M:%S".into()), ..no_options() };

    ledger.add_with(dump, day_first.clone());

    let rule = "-".repeat(19);
    let columns = format!(
        "JobID {:>19} {:>19} NCPUS\n----- {rule} {rule} -----\n2     01.03.2025 00:00:00 02.03.2025 00:00:00     2\n",
        "Start", "End"
    );
    ledger.add_with(columns, day_first);

    assert_eq!(ledger.seconds("cpu"), (1 + 2) * 86_400);
}

#[test]
fn ledgers_merge_by_their_folders_or_their_avro_files() {
    let other = Ledger::of_capture("24.11.5", &["sacct-by-id.txt", "slurm.conf"]);
    other.ok(&RefundRuns {
        which: WhichRuns { jobs: vec!["10".into()], ..WhichRuns::default() },
        signature: signed("fault"),
    });
    let by_file = other.path("ledger/journal/000001.avro");
    let merge = |ledger: &Ledger, source: PathBuf| ledger.import_paths([source], no_options());
    let expected = other.contents();

    for source in [other.path("ledger"), by_file.clone()] {
        let ledger = Ledger::of_capture("24.11.5", &["sacct-all.txt"]);
        assert_eq!(merge(&ledger, source).counts().rejected, 0);
        assert_eq!(ledger.contents(), expected);
    }

    // Import 1 is another import in the ledger that takes these in.
    other.import(&format!("{HEADER}{}", job("900", 0..1, "n1", "cpu=1")));
    other.retract(1);
    let ledger = Ledger::with(&format!("{HEADER}{}", job("901", 0..1, "n1", "cpu=1")));
    assert_eq!(merge(&ledger, other.path("ledger")).counts().rejected, 0);
    assert_eq!(ledger.sql("SELECT job FROM jobs ORDER BY 1"), ["900", "901"]);
    assert_has(&merge(&ledger, by_file).why_rejected(), "that ledger's folder");
}

#[test]
fn what_is_past_a_limit_is_refused_and_the_rest_loads() {
    let ledger = Ledger::new();
    ledger.write("loop.conf", "ClusterName=lab\nInclude loop.conf\n");
    ledger.write("deep.json", "{\"jobs\": [".to_owned() + &"[".repeat(1 << 20));
    ledger.write("hosts.conf", "ClusterName=lab\nNodeName=n[1-999999999] Gres=gpu:1\n");
    ledger.write("array.txt", "JobID|State\n1_[0-999999999]|PENDING\n2|PENDING\n");
    for (file, part) in [
        ("loop.conf", "Include"),
        ("deep.json", "nested more than 64 deep"),
        ("hosts.conf", "at most 262144 hosts"),
        ("array.txt", "up to 4000000"),
    ] {
        let reply = ledger.import_paths([ledger.path(file)], no_options());

        let why = if reply.outcome.is_ok() { reply.why_rejected() } else { reply.why_failed() };
        assert_has(&why, part);
    }
    assert_eq!(ledger.sql("SELECT job FROM jobs"), ["2"]);
}

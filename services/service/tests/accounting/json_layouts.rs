//! `--json=LAYOUT`, beside what Slurm 24.11 and 26.05 printed in each layout that they have.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ledger, assert_has, fixture, on_lab_since};
use crate::version::on_release;

const CAPTURED: [(&str, &[u32]); 2] = [("24.11.5", &[40, 41, 42]), ("26.05.5", &[42, 43, 44, 45])];
const SACCT: &str = "sacct --as-recorded -j 1,2,3,4,5,6";

fn captured(release: &str, file: &str) -> String {
    fs::read_to_string(fixture(&format!("layouts/{release}/{file}"))).unwrap()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The captured jobs. Microseconds, and a few other values, are only in the JSON.
fn with_jobs(release: &str, newest: u32) -> Ledger {
    let ledger = Ledger::of_capture(release, &["scontrol-config.txt", "sacctmgr-tres.txt"])
        .at(captured(release, "captured-at.txt").trim());
    let files = ["sacct.txt", &format!("sacct-v0.0.{newest}.json")];
    ledger
        .import_fixtures(&format!("layouts/{release}"), &files, on_lab_since("2026-01-01"))
        .answer();
    ledger
}

/// Each value with its path, in the document's order.
fn leaves(path: &str, value: &Value) -> Vec<(String, Value)> {
    let within = |name: &str, value| leaves(&format!("{path}/{name}"), value);
    match value {
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().flat_map(|(at, item)| within(&at.to_string(), item)).collect()
        }
        Value::Object(members) => members.iter().flat_map(|(key, it)| within(key, it)).collect(),
        _ => vec![(path.to_owned(), value.clone())],
    }
}

/// The same members in the same order, with the same values but where `may_differ`.
#[track_caller]
fn assert_alike(
    ours: &Value,
    slurms: &Value,
    may_differ: impl Fn(&str, &Value) -> bool,
    what: &str,
) {
    let [ours, slurms] = [ours, slurms].map(|document| leaves("", document));
    for (ours, slurms) in ours.iter().zip(&slurms) {
        assert_eq!(ours.0, slurms.0, "{what}");
        assert!(
            ours.1 == slurms.1 || may_differ(&slurms.0, &slurms.1),
            "{what}: {ours:?}, not {slurms:?}"
        );
    }
    assert_eq!(ours.len(), slurms.len(), "{what}");
}

/// What docs/differences.md lists, and the caller's group, which is this host's.
fn is_wrong_in_slurm(path: &str, value: &Value) -> bool {
    let is_any = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
    is_any(&["/actual_frequency", "/client/group"])
        || is_any(&["/planned/number"]) && value.as_i64().is_some_and(|wait_s| wait_s < 0)
        || is_any(&["/association/account", "/association/user"]) && value == ""
}

#[test]
fn sacct_prints_each_layout_as_slurm_does() {
    for (release, layouts) in CAPTURED {
        let ledger = with_jobs(release, layouts[layouts.len() - 1]);
        for layout in layouts {
            let ours = parsed(&ledger.printed(&format!("{SACCT} --json=v0.0.{layout}")));

            let slurms = parsed(&captured(release, &format!("sacct-v0.0.{layout}.json")));
            assert_alike(&ours, &slurms, is_wrong_in_slurm, &format!("{release} v0.0.{layout}"));
        }
    }
}

/// No capture has v0.0.39. This is v0.0.40's, with the changes that 23.02's API reference shows.
#[test]
fn the_layout_of_23_02_has_plainer_states_exit_codes_and_steps() {
    let respell_exit = |exit: &mut Value| {
        let (status, code) = (&exit["status"][0], &exit["return_code"]["number"]);
        *exit = match status.as_str() {
            Some("SIGNALED") => {
                let signal = json!({"signal_id": exit["signal"]["id"]["number"], "name": "Killed"});
                json!({"status": status, "return_code": -127, "signal": signal})
            }
            _ => json!({"status": status, "return_code": code}),
        };
    };
    let mut expected = parsed(&captured("24.11.5", "sacct-v0.0.40.json"));
    for job in expected["jobs"].as_array_mut().unwrap() {
        job["association"].as_object_mut().unwrap().shift_remove("id");
        job["state"]["current"] = job["state"]["current"][0].take();
        respell_exit(&mut job["exit_code"]);
        respell_exit(&mut job["derived_exit_code"]);
        // Job 2 asked for 500 MiB a node, and the others got 1000 MiB a CPU.
        job["required"]["memory"] = json!(if job["job_id"] == 2 { 500 } else { i64::MIN + 1000 });
        for step in job["steps"].as_array_mut().unwrap() {
            step["state"] = step["state"][0].take();
            respell_exit(&mut step["exit_code"]);
            for end in ["start", "end"] {
                step["time"][end] = step["time"][end]["number"].take();
            }
            let (job_id, step_id) = step["step"]["id"].as_str().unwrap().split_once('.').unwrap();
            step["step"]["id"] = json!({"job_id": parsed(job_id), "step_id": step_id});
        }
    }

    let ours = parsed(&with_jobs("24.11.5", 42).printed(&format!("{SACCT} --json=v0.0.39")));

    assert_alike(&ours["jobs"], &expected["jobs"], is_wrong_in_slurm, "v0.0.39");
}

#[test]
fn json_of_23_02_has_its_own_metadata_and_names_a_steps_component() {
    let ledger = on_release("23.02.6");
    ledger.import(
        "JobID|JobIDRaw|Flags|Start\n20+1|21|SchedMain,StartReceived|1746000000\n20+1.0+1|21.0+1||1746000000\n",
    );

    let mut ours = parsed(&ledger.printed("sacct -j 20 --json"));

    let job = ours["jobs"].take()[0].take();
    assert_eq!(job["flags"], json!(["STARTED_ON_SCHEDULE"]));
    assert_eq!(
        job["steps"][0]["step"]["id"],
        json!({"job_id": 21, "step_het_component": 1, "step_id": "0"})
    );
    let meta = json!({
        "plugins": {"data_parser": "data_parser/v0.0.39", "accounting_storage": "accounting_storage/slurmdbd"},
        "command": ["sacct", "-j", "20", "--json"],
        "Slurm": {"version": {"major": 23, "micro": 6, "minor": 2}, "release": "23.02.6"},
    });
    let expected = json!({"meta": meta, "jobs": null, "warnings": [], "errors": []});
    assert_alike(&ours, &expected, |_, _| false, "23.02");
}

#[test]
fn a_cluster_gets_the_json_of_its_own_release() {
    for (version, layout, is_own) in [
        ("21.08.8", 38, false),
        ("22.05.8", 38, true),
        ("23.02.6", 39, true),
        ("23.11.10", 40, true),
        ("24.05.8", 41, true),
        ("24.11.5", 42, true),
        ("25.05.8", 43, true),
        ("25.11.7", 44, true),
        ("26.05.5", 45, true),
        ("26.11.0", 45, false),
    ] {
        let ledger = on_release(version);
        for option in ["--json", "--json=latest"] {
            let reply = ledger.slurm(&format!("sacct {option}"));

            assert_eq!(reply.warnings.is_empty(), is_own, "{version}: {reply:?}");
            assert_has(&reply.printed(), &format!("v0.0.{layout}\""));
        }
    }
}

#[test]
fn json_layouts_are_listed_and_others_are_refused() {
    let ledger = Ledger::of_capture("24.11.5", &["scontrol-config.txt", "sacctmgr-assoc-ids.txt"]);
    for (command, oldest) in [("sacct", 38), ("sshare", 40)] {
        let names: Vec<String> = (oldest..=45).map(|it| format!("data_parser/v0.0.{it}")).collect();

        let listed = Ledger::new().printed(&format!("{command} --json=list"));

        assert_eq!(listed.lines().collect::<Vec<_>>(), names);
        assert_has(
            &ledger.printed(&format!("{command} --json={}", names[2])),
            &format!("v0.0.{}", oldest + 2),
        );
        for layout in [oldest - 1, 46] {
            let why = ledger.wrong_usage(&format!("{command} --json=v0.0.{layout}"));
            assert_has(&why, &format!("The layouts are v0.0.{oldest}, "));
        }
    }
}

#[test]
fn sshare_prints_each_layout_as_slurm_does() {
    for (release, layouts) in CAPTURED {
        let files = ["scontrol-config.txt", "sacctmgr-tres.txt", "sacctmgr-assoc-ids.txt"];
        let ledger =
            Ledger::of_capture(release, &files).at(captured(release, "captured-at.txt").trim());
        for layout in layouts {
            let mut ours = parsed(&ledger.printed(&format!("sshare -a --json=v0.0.{layout}")));
            ours["shares"]["shares"].as_array_mut().unwrap().truncate(2);

            // `Infinity` is not JSON.
            let slurms = captured(release, &format!("sshare-v0.0.{layout}.json"));
            let slurms = parsed(&slurms.replace("Infinity", "1.8446744073709552e19"));
            // Root's normalized shares are 0 to sshare's six decimals.
            let may_differ = |path: &str, _: &Value| path == "/shares/0/shares_normalized/number";
            assert_alike(
                &ours["shares"],
                &slurms["shares"],
                may_differ,
                &format!("{release} v0.0.{layout}"),
            );
        }
    }
}

#[test]
fn json_of_23_02_gives_a_failure_no_exit_code_of_0_and_a_step_its_component() {
    let hidden = json!({"status": "SUCCESS", "return_code": 0});
    let time = json!({"start": 1746000000, "end": 1746000060});
    let step = |component: u32, state: &str| {
        let id = json!({"job_id": 21, "step_het_component": component, "step_id": "0"});
        json!({"step": {"id": id}, "state": state, "exit_code": hidden, "time": time})
    };
    let job = json!({
        "cluster": "lab", "job_id": 21, "state": {"current": "FAILED"}, "exit_code": hidden, "time": time,
        "required": {"memory_per_cpu": null}, "steps": [step(0, "COMPLETED"), step(1, "FAILED")],
    });
    let ledger = on_release("23.02.6");

    ledger.import(&json!({"jobs": [job]}).to_string());

    assert_eq!(ledger.printed("sacct -nP -j 21 -o JobID,ExitCode"), "21|\n21.0+0|0:0\n21.0+1|\n");
}

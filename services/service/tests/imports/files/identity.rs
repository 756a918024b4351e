//! One run is one run, however it was dumped.

use itertools::Itertools;
use sledger_api::requests::RunReport;
use sledger_api::{TimeRange, Warning};
use sledger_billing::Code;
use sledger_rollup::reports::Dimension;

use super::text;
use crate::asking::{no_options, usage, usage_in};
use crate::support::{HEADER, Ledger, RELEASES, assert_has, job, on_cluster};

const BY_LABEL: &str = "raw-ids/by-label.psv";
const BY_RAW_ID: &str = "raw-ids/by-raw-id.psv";

#[test]
fn a_dump_by_label_and_one_by_raw_id_have_the_same_tasks() {
    for files in [[BY_LABEL, BY_RAW_ID], [BY_RAW_ID, BY_LABEL]] {
        let ledger = Ledger::of_files(&files);

        assert_eq!(ledger.usage("cpu_hours"), "8.0");
        assert_eq!(
            ledger.sql("SELECT job, job_id FROM jobs ORDER BY job"),
            ["900_1,901", "900_2,900"]
        );
        assert_eq!(ledger.findings(), [""; 0]);
        ledger.assert_equals_replay();
    }
}

#[test]
fn a_record_with_both_ids_overrules_a_match() {
    let ledger = Ledger::of_files(&[BY_LABEL, BY_RAW_ID]);
    let both = text(BY_LABEL).replace("JobID|", "JobID|JobIDRaw|");

    let both = both.replace("900_1|", "900_1|900|").replace("900_2|", "900_2|901|");
    ledger.add(both);

    assert_eq!(ledger.sql("SELECT job, job_id FROM jobs ORDER BY job"), ["900_1,900", "900_2,901"]);
    ledger.assert_equals_replay();
}

#[test]
fn retracting_one_dump_leaves_the_other_whole() {
    let ledger = Ledger::of_files(&[BY_LABEL, BY_RAW_ID]);

    ledger.retract(1);

    assert_eq!(ledger.sql("SELECT job FROM jobs ORDER BY job"), ["900", "901"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_label_and_a_raw_id_with_no_time_in_common_are_a_doubt() {
    let ledger = Ledger::of_files(&[BY_LABEL]);

    ledger.add("JobIDRaw|User|Elapsed|NCPUS\n901|ann|01:00:00|4\n");

    assert!(ledger.close_march().doubts().contains(&Code::ChargedTwice));
}

#[test]
fn the_pieces_of_a_truncated_run_are_joined_and_give_way_to_the_whole() {
    let [january, february] =
        ["january", "february"].map(|it| format!("truncated-windows/{it}.psv"));
    let whole =
        text(&january).replace("2025-02-01T00:00:00|04:00:00", "2025-02-01T06:00:00|10:00:00");
    let by_month = |ledger: &Ledger| {
        ledger.sql("SELECT month, tres_seconds / 3600 FROM usage_monthly WHERE tres = 'cpu' ORDER BY month")
    };

    for files in [[&*january, &february], [&february, &january]] {
        let ledger = Ledger::of_files(&files);
        let joined = by_month(&ledger);
        ledger.add(&whole);

        assert_eq!(joined, ["2025-01-01,8.0", "2025-02-01,12.0"]);
        assert_eq!((by_month(&ledger), ledger.findings()), (joined, vec![]));
    }
    let ledger = Ledger::of_files(&[&february]);
    ledger.add(&whole);
    assert_eq!(ledger.usage("cpu_hours"), "20.0");
}

#[test]
fn a_completion_logs_unknown_cluster_is_no_name() {
    let ledger = Ledger::new();
    ledger.add_with(text("jobcomp-cluster-unknown/job.txt"), on_cluster("west"));

    ledger.add(text("jobcomp-cluster-unknown/jobcomp.log"));

    assert_eq!(ledger.sql("SELECT cluster, job, cpus * elapsed_s FROM jobs"), ["west,7,14400"]);
}

#[test]
fn one_cluster_under_two_names_is_a_doubt_until_one_is_retracted() {
    let ledger = Ledger::of_files(&[BY_LABEL]);

    ledger.add_with(text(BY_LABEL), on_cluster("west"));

    assert_has(&ledger.evidence(), "The cluster west has a run with the same id");
    assert!(ledger.ask(&usage()).charged_twice().contains(&("west", 2)));
    ledger.assert_equals_replay();
    ledger.retract(2);
    assert_eq!(ledger.findings(), [""; 0]);
}

#[test]
fn a_dump_with_only_the_last_run_of_a_requeued_job_is_pointed_out() {
    let run = |id, hour: u32| job(id, hour..hour + 1, "n1", "cpu=1");
    let without = [HEADER, &run("1", 0), &run("2", 9), &run("3", 2)].concat();
    let with = without.clone() + &run("2", 1).replace("COMPLETED", "REQUEUED");

    let [without, with] = [without, with].map(|dump| {
        Ledger::new().add(dump).warnings.into_iter().find_map(|warning| match warning {
            Warning::RequeuesMissing { jobs, example, .. } => Some((jobs, example)),
            _ => None,
        })
    });

    assert_eq!(without, Some((1, 2)));
    assert_eq!(with, None);
}

#[test]
fn very_many_runs_of_one_id_with_no_times_stay_apart() {
    let row = |run: u32| {
        format!("7|COMPLETED|{}|00:{:02}.{:03}|cpu=4\n", 30 + run % 600, run / 1000, run % 1000)
    };
    let dump =
        format!("JobID|State|ElapsedRaw|TotalCPU|AllocTRES\n{}", (1..=12_000).map(row).join(""));

    let ledger = Ledger::with(&dump);

    // 20 times each length from 30 s to 629 s, on 4 CPUs.
    let hours = f64::from(20 * (30 + 629) * 300 * 4) / 3600.0;
    assert_eq!(
        [ledger.usage("jobs"), ledger.usage("cpu_hours")],
        ["12000".into(), hours.to_string()]
    );
    assert_eq!(ledger.findings(), ["run-ambiguous 7"]);
}

#[test]
fn a_suspension_stays_in_the_window_that_shows_it() {
    let february = text("truncated-windows/february.psv").replace("|06:00:00|", "|01:00:00|");
    let with_start_and_end = text("truncated-windows/january.psv") + &february;
    let without_start = with_start_and_end
        .lines()
        .map(|row| {
            row.split('|').enumerate().filter(|(at, _)| *at != 5).map(|(_, cell)| cell).join("|")
                + "\n"
        })
        .join("");

    for dump in [with_start_and_end, without_start] {
        let ledger = Ledger::with(&dump);

        let turn = Some(ledger.time("2025-02-01"));
        let months = [(None, turn), (turn, None)]
            .map(|(from, to)| ledger.figure("cpu_hours", &usage_in(TimeRange { from, to })));
        assert_eq!(months, ["8.0", "2.0"], "{dump}");
    }
}

#[test]
fn a_real_truncated_dump_adds_nothing_to_the_whole_one() {
    for release in RELEASES {
        let whole = Ledger::of_capture(release, &["sacct-all.txt", "sacct-default.txt"]);
        let expected = (whole.sql("SELECT job, run FROM jobs ORDER BY ALL"), whole.findings());

        whole.import_fixtures(
            &format!("captures/{release}"),
            &["sacct-truncated.txt"],
            no_options(),
        );

        assert_eq!(
            (whole.sql("SELECT job, run FROM jobs ORDER BY ALL"), whole.findings()),
            expected
        );
    }
}

#[test]
fn a_uid_in_place_of_a_deleted_users_name_makes_no_other_task() {
    let ledger = Ledger::of_files(&[BY_LABEL]);

    ledger.add(text(BY_RAW_ID).replace("ann", "1001"));

    let by_user = RunReport { by: vec![Dimension::User], ..usage() };
    assert_eq!(ledger.rows(&by_user), ["ann,2,8.0,2.0,0.0,"]);
    assert_eq!(ledger.findings(), [""; 0]);
}

#[test]
fn a_second_name_is_noticed_whatever_columns_its_dump_has() {
    for other in [
        &text(BY_RAW_ID),
        "JobID|Start|Elapsed|NCPUS\n900_1|2025-03-03T10:00:00|01:00:00|4\n",
        "JobID|Submit|Start|End|NCPUS\n900_1|2025-03-03T09:00:00|2025-03-03T10:30:00|2025-03-03T11:00:00|4\n",
        "JobID|User|Elapsed|NCPUS\n900_1|ann|01:00:00|4\n",
    ] {
        let ledger = Ledger::of_files(&[BY_LABEL]);

        ledger.add_with(other, on_cluster("west"));

        assert_ne!(ledger.ask(&usage()).charged_twice(), [], "{other}");
    }
}

#[test]
fn the_length_of_a_piece_is_not_taken_for_that_of_the_whole() {
    let ledger = Ledger::new();
    let lasting = |elapsed| {
        format!(
            "JobID|Submit|End|Elapsed|NCPUS\n3|2025-01-31T20:00:00|2025-02-01T06:00:00|{elapsed}|2\n"
        )
    };

    for dump in [lasting("06:00:00"), lasting("10:00:00"), text("truncated-windows/january.psv")] {
        ledger.import(&dump);
    }

    assert_eq!(ledger.usage("cpu_hours"), "20.0");
}

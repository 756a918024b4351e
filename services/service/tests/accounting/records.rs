//! Accounting rules, each of which some tool has got wrong.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use itertools::Itertools;
use sledger_api::Warning;
use sledger_api::requests::CorrectJob;
use sledger_rollup::reports::{Dimension, ReportName};

use crate::asking::{in_berlin, of_job, report};
use crate::support::{HEADER, Ledger, assert_has, fixture, job, on_cluster};

const HOUR: i64 = 3600;

fn holding(tres: &str) -> Ledger {
    Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "n1", tres)))
}

#[test]
fn typed_and_untyped_gpus_are_never_added() {
    let ledger = holding("cpu=1,gres/gpu:a100=2,gres/gpu=2");

    assert_eq!(ledger.report(ReportName::Gpus), ["gpu,a100,1,7200,2.0"]);
    assert_eq!(ledger.seconds("gres/gpu"), 2 * HOUR);
}

#[test]
fn typed_gpus_alone_give_the_total() {
    let ledger = holding("cpu=1,gres/gpu:v100=1,gres/gpu:t4=2");

    assert_eq!(
        ledger.sql("SELECT count, origin FROM job_tres WHERE tres = 'gres/gpu'"),
        ["3,resolved"]
    );
}

#[test]
fn a_mig_instance_keeps_its_whole_type() {
    assert_eq!(
        holding("gres/gpu:a100_3g.20gb=1,gres/gpu=1").report(ReportName::Gpus),
        ["mig,a100_3g.20gb,1,3600,1.0"]
    );
}

#[test]
fn fractions_and_measurements_of_gpus_are_not_gpus() {
    let ledger = holding("cpu=1,gres/gpumem=4G,gres/gpuutil=80,gres/mps=50,gres/shard=2");

    assert_eq!(ledger.sql("SELECT gpus FROM jobs"), ["0"]);
    assert_eq!([ledger.seconds("gres/shard"), ledger.seconds("gres/mps")], [2 * HOUR, 50 * HOUR]);
}

#[test]
fn every_run_of_a_requeued_job_counts_with_its_own_steps() {
    let rows = [
        ("7", "00:00", "01:00", "REQUEUED"),
        ("7.0", "00:00", "01:00", "CANCELLED"),
        ("7", "01:00", "02:30", "REQUEUED"),
        ("7.0", "01:00", "02:30", "CANCELLED"),
        ("7", "03:00", "03:30", "COMPLETED"),
        ("7.0", "03:10", "03:30", "COMPLETED"),
    ];
    let with_submit = rows.map(|(id, start, end, state)| {
        format!("{id}|2025-03-01T{start}:00|2025-03-01T{end}:00|{state}|1|2025-03-01T{start}:00\n")
    });
    let without = with_submit.clone().map(|row| format!("{}\n", row.rsplit_once('|').unwrap().0));
    let ledger = Ledger::with(&format!("JobID|Start|End|State|NCPUS\n{}", without.concat()));

    for _ in 0..2 {
        assert_eq!(ledger.seconds("cpu"), 3 * HOUR);
        assert_eq!(
            ledger.sql("SELECT run, elapsed_s FROM steps ORDER BY 1"),
            ["1,3600", "2,5400", "3,1200"]
        );
        ledger.import(&format!("JobID|Start|End|State|NCPUS|Submit\n{}", with_submit.concat()));
    }
    assert_eq!(ledger.printed("sacct -nPX -j 7 -o State"), "COMPLETED\n");
    assert_eq!(ledger.printed("sacct -nPXD -j 7 -o State"), "REQUEUED\nREQUEUED\nCOMPLETED\n");
}

#[test]
fn an_id_that_wraps_is_two_jobs() {
    let row = job("5", 0..1, "n1", "cpu=1");
    let ledger = Ledger::with(&format!(
        "{HEADER}{}{}",
        row.replace("2025", "2017"),
        row.replace("2025", "2026").replace("ana", "ben")
    ));

    assert_eq!(
        ledger.sql("SELECT year(started_at), user_name FROM jobs ORDER BY 1"),
        ["2017,ana", "2026,ben"]
    );
    assert!(ledger.findings().is_empty());
}

#[test]
fn a_pending_range_shrinks_as_its_tasks_start() {
    let header = "JobID|JobIDRaw|Submit|Start|End|State|AllocTRES\n";
    let pending = |tasks| {
        format!("{header}800_[{tasks}%500]|800|2025-03-01T00:00:00|Unknown|Unknown|PENDING|\n")
    };
    let task = |task, raw| {
        format!(
            "{header}800_{task}|{raw}|2025-03-01T00:00:00|2025-03-01T01:00:00|2025-03-01T02:00:00|COMPLETED|cpu=1\n"
        )
    };
    let jobs = "SELECT job FROM jobs ORDER BY array_task_id";
    let ledger = Ledger::with(&pending("9201-10000"));
    assert_eq!(ledger.seconds("cpu"), 0);

    ledger.import(&task(9201, 801));
    assert_eq!(ledger.sql(jobs), ["800_9201", "800_[9202-10000%500]"]);
    ledger.import(&pending("9999-10000"));
    ledger.import(&task(9999, 802));
    assert_eq!(ledger.sql(jobs), ["800_9201", "800_9999", "800_[10000%500]"]);
    // The last task takes over the range's own raw id, which this dump does not show.
    ledger.import(&task(10000, 800).replace("JobIDRaw|", "").replace("|800|", "|"));
    assert_eq!(ledger.sql(jobs), ["800_9201", "800_9999", "800_10000"]);
    ledger.assert_equals_replay();
}

#[test]
fn a_task_is_one_record_under_either_id() {
    let rest = "2025-03-01T00:00:00|2025-03-01T01:00:00|cpu=1\n";
    let ledger = Ledger::with(&format!("JobID|Start|End|AllocTRES\n900_91|{rest}"));
    ledger.import(&format!("JobIDRaw|Start|End|AllocTRES\n992|{rest}"));
    ledger.import(&format!("JobID|JobIDRaw|Start|End|AllocTRES\n900_91|992|{rest}"));

    assert_eq!(ledger.seconds("cpu"), HOUR);
    for id in ["900_91", "992", "900"] {
        assert_eq!(ledger.printed(&format!("sacct -nP -j {id} -o JobID,JobIDRaw")), "900_91|992\n");
        assert_has(&ledger.explain(id), "Job 900_91 on cluster lab");
    }
}

#[test]
fn components_and_special_steps_belong_to_their_jobs() {
    let rows = ["100+0", "100+1", "100+1.0", "110", "110.interactive"]
        .map(|id| job(id, 0..1, "n1", "cpu=1"));
    let ledger = Ledger::with(&format!("{HEADER}{}", rows.concat()));

    assert_eq!(ledger.sql("SELECT job FROM jobs ORDER BY 1"), ["100+0", "100+1", "110"]);
    assert_eq!(
        ledger.sql("SELECT job, step FROM steps JOIN jobs USING (cluster, job, run) ORDER BY 1"),
        ["100+1,0", "110,interactive"]
    );
    assert_eq!(ledger.seconds("cpu"), 3 * HOUR);
}

#[test]
fn a_job_across_the_repeated_hour_is_placed_by_its_elapsed_time() {
    let ledger = Ledger::new();
    let dump =
        "JobID|Start|End|Elapsed|NCPUS\n1|2023-10-29T02:50:00|2023-10-29T02:10:00|00:20:00|1\n";
    ledger.add(dump, in_berlin());

    assert_eq!(
        ledger.sql("SELECT started_at, ended_at FROM jobs"),
        ["2023-10-29T00:50:00,2023-10-29T01:10:00"]
    );
    assert!(ledger.findings().is_empty());
}

#[test]
fn suspension_releases_only_the_cpus() {
    // A dump without Suspended still shows it, in an Elapsed that falls short.
    for (column, value) in [("Suspended", "06:00:00"), ("Elapsed", "04:00:00")] {
        let ledger = Ledger::with(&format!(
            "JobID|Start|End|{column}|AllocTRES\n1|2025-03-01T00:00:00|2025-03-01T10:00:00|{value}|cpu=8,gres/gpu=1,mem=1G\n"
        ));

        assert_eq!(
            [ledger.seconds("cpu"), ledger.seconds("gres/gpu"), ledger.seconds("mem")],
            [32 * HOUR, 10 * HOUR, 1024 * 10 * HOUR]
        );
    }
}

#[test]
fn a_job_that_never_started_has_no_usage() {
    // Before 22.05, Start was the moment of cancellation.
    let ledger = Ledger::with(
        "JobID|Start|End|State|NodeList|Timelimit|NCPUS\n\
         1|None|2025-03-01T01:00:00|CANCELLED by 1000|None assigned|Partition_Limit|8\n\
         2|2025-03-01T01:00:00|2025-03-01T01:00:00|CANCELLED by 1000|None assigned|UNLIMITED|8\n",
    );

    assert_eq!(
        ledger.sql("SELECT state, started_at, cpus FROM jobs"),
        ["CANCELLED,,0", "CANCELLED,,0"]
    );
    assert_eq!(ledger.report(ReportName::Usage), ["0,0.0,0.0,0.0,0.0"]);
    assert_eq!(
        ledger.printed("sacct -nP -j 1 -o Start,State,Timelimit"),
        "None|CANCELLED by 1000|Partition_Limit\n"
    );
}

#[test]
fn a_runaway_is_closed_by_a_correction_and_then_by_its_real_end() {
    let header = "JobID|Submit|Start|End|Elapsed|State|Timelimit|NCPUS\n9|2025-03-01T00:00:00|2025-03-01T00:00:00";
    let ledger = Ledger::with(&format!("{header}|Unknown|30-00:00:00|RUNNING|01:00:00|1\n"));
    assert_eq!(
        (ledger.findings(), ledger.seconds("cpu")),
        (vec!["runaway-job 9".to_owned()], 30 * 24 * HOUR)
    );

    let ended_at = Some(ledger.time("2025-03-01T01:00:00"));
    ledger.ok(&CorrectJob { ended_at, ..of_job("9", "runaway") });
    assert_eq!((ledger.findings(), ledger.seconds("cpu")), (vec![], HOUR));

    ledger.import(&format!("{header}|2025-03-01T00:40:00|00:40:00|FAILED|01:00:00|1\n"));
    assert_eq!(ledger.sql("SELECT state, elapsed_s FROM jobs"), ["FAILED,2400"]);
}

#[test]
fn memory_requests_are_totals() {
    let rows = ["4Gc", "4Gn", "4G", "0n"]
        .into_iter()
        .zip(1..)
        .map(|(request, id)| format!("{id}|COMPLETED|8|2|{request}\n"));
    let ledger =
        Ledger::with(&format!("JobID|State|NCPUS|NNodes|ReqMem\n{}", rows.collect::<String>()));

    assert_eq!(
        ledger.sql("SELECT job, req_mem_mib FROM jobs ORDER BY 1"),
        ["1,32768", "2,8192", "3,4096", "4,"]
    );
}

#[test]
fn memory_efficiency_counts_every_task() {
    let ledger = Ledger::with(
        "JobID|State|NTasks|MaxRSS|AllocTRES\n1|COMPLETED|||mem=16000M\n1.0|COMPLETED|8|1900M|mem=16000M\n\
         2|COMPLETED|||mem=16000M\n2.0|COMPLETED|8||mem=16000M\n",
    );

    assert_eq!(ledger.sql("SELECT job, memory_efficiency FROM jobs ORDER BY 1"), ["1,0.95", "2,"]);
}

#[test]
fn impossible_measurements_are_no_values() {
    let ledger = Ledger::with(
        "JobID|State|Elapsed|NCPUS|UserCPU|SystemCPU|ConsumedEnergyRaw|AllocTRES\n\
         1|COMPLETED|00:26:00|2|1-17:00:00|00:00:00|5|cpu=2\n\
         2|COMPLETED|00:26:00|2|00:50:00|00:00:00|18446744073709551614|cpu=2,energy=18446744073709551614\n",
    );

    assert_eq!(
        ledger.sql("SELECT avg(total_cpu_ms), avg(energy_joules) FROM jobs"),
        ["3000000.0,5.0"]
    );
    assert_eq!(ledger.findings(), ["impossible-value 1"]);
    assert_eq!(ledger.sql("SELECT count(*) FROM job_tres WHERE tres = 'energy'"), ["0"]);
}

#[test]
fn a_record_that_fits_several_runs_is_not_charged() {
    let run = |hours| job("3", hours, "n1", "cpu=1").replace("COMPLETED", "REQUEUED");
    let ledger = Ledger::with(&format!("{HEADER}{}{}", run(0..1), run(2..3)));
    ledger.import("JobID|State|Elapsed|NCPUS\n3|REQUEUED|01:00:00|1\n");

    assert_eq!(ledger.findings(), ["run-ambiguous 3"]);
    assert_eq!(ledger.seconds("cpu"), 2 * HOUR);
}

#[test]
fn records_that_disagree_on_a_charge_are_reported() {
    let ledger = holding("cpu=1,gres/gpu=4");
    ledger.import(&format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=1,gres/gpu=2")));
    assert_eq!(ledger.findings(), ["sources-disagree 1"]);

    ledger.ok(&CorrectJob { tres: Some("gres/gpu=4".into()), ..of_job("1", "checked") });
    assert_eq!((ledger.findings(), ledger.seconds("gres/gpu")), (vec![], 4 * HOUR));
}

/// Slurm 22.05 printed such rows, a second or two apart. Each order must give the same.
fn in_both_orders(header: &str, early: &str, late: &str) -> [Ledger; 2] {
    [[early, late], [late, early]].map(|[first, second]| {
        let ledger = Ledger::with(&format!("{header}\n{first}\n"));
        ledger.import(&format!("{header}\n{second}\n"));
        ledger
    })
}

#[test]
fn a_row_made_from_a_jobs_end_alone_gives_way_to_the_whole_one() {
    for ledger in in_both_orders(
        "JobID|JobName|Partition|QOS|Submit|Start|End|State|NCPUS",
        "14|allocation||Unknown|1740787200|1740787201|1740787202|FAILED|1",
        "14|exit-3|cpu|normal|1740787200|1740787201|1740787202|FAILED|1",
    ) {
        assert_eq!(ledger.sql("SELECT name, partition, qos FROM jobs"), ["exit-3,cpu,normal"]);
        assert_eq!(ledger.findings(), [""; 0]);
    }
}

#[test]
fn made_up_values_give_way_whatever_the_columns_and_however_far_the_other_row_had_come() {
    for ledger in in_both_orders(
        "JobID|JobName|UID|Group|Priority|Submit|Eligible|Start|End|ElapsedRaw|State|NCPUS",
        "14|exit-3|1004|teachers|77|1740787200|1740787200|1740787201|Unknown|1|RUNNING|1",
        "14|allocation|0|root|0|1740787200|Unknown|1740787201|1740787204|3|FAILED|1",
    ) {
        let sacct = "sacct -nPj 14 -o JobName,UID,Group,Priority,Eligible,ElapsedRaw,State";
        assert_eq!(ledger.printed(sacct), "exit-3|1004|teachers|77|2025-03-01T00:00:00|3|FAILED\n");
    }
}

/// The job of `end-only` as it was while it ran, and the row that slurmdbd made of its end.
fn true_and_made_up_rows(release: &str) -> [BTreeMap<String, String>; 2] {
    let [mut running, made_up] = ["true.psv", "end.psv"].map(|file| {
        let dump = fs::read_to_string(fixture(&format!("end-only/{release}/{file}"))).unwrap();
        let (names, cells) = dump.trim_end_matches('\n').split_once('\n').unwrap();
        let row = names.split('|').zip(cells.split('|'));
        row.map(|(name, cell)| (name.to_owned(), cell.to_owned())).collect::<BTreeMap<_, _>>()
    });
    // A record of a job that still runs is trusted less than any that has its end.
    running.extend([("State", "RUNNING"), ("End", "Unknown")].map(|(a, b)| (a.into(), b.into())));
    if release == "26.05.5" {
        let unusual = [("Restarts", "2"), ("Exclusive", "USER"), ("OverSubscribe", "OK")];
        running.extend(unusual.map(|(name, cell)| (name.into(), cell.into())));
    }
    [running, made_up]
}

#[test]
fn no_column_of_a_real_row_made_from_a_jobs_end_wins_alone_or_with_the_rest() {
    const FIELDS: &str = "JobName,User,UID,Group,GID,Account,Partition,QOS,QOSRAW,Priority,Flags,Eligible,\
        Timelimit,ReqCPUS,ReqMem,ReqNodes,ReqTRES,WCKey,Restarts,Exclusive,OverSubscribe,OriginalSLUID";
    for release in ["22.05.8", "26.05.5"] {
        let [running, made_up] = true_and_made_up_rows(release);
        let dump = |row: &BTreeMap<String, String>, id: usize, is_wanted: &dyn Fn(&str) -> bool| {
            let cells =
                row.iter().filter(|(name, _)| is_wanted(name) && !name.starts_with("JobID"));
            let (names, cells): (Vec<_>, Vec<_>) = cells.map(|(a, b)| (&**a, &**b)).unzip();
            format!("JobID|{}\n{id}|{}\n", names.join("|"), cells.join("|"))
        };
        // The job with id 3 comes as JSON, the next with every column, and each other with one.
        let (true_first, made_up_first, mut ids) = (Ledger::new(), Ledger::new(), vec![3, 4]);
        let mut made_up_files = vec![
            fixture(&format!("end-only/{release}/end.json")).into(),
            made_up_first.write("made-up-4", dump(&made_up, 4, &|_| true)),
        ];
        for (field, id) in FIELDS.split(',').zip(5..) {
            let is_wanted = |name: &str| ["Submit", "Start", "End", "State", field].contains(&name);
            let row = dump(&made_up, id, &is_wanted);
            made_up_files.push(made_up_first.write(&format!("made-up-{id}"), row));
            ids.push(id);
        }
        let rows = ids.iter().map(|&id| dump(&running, id, &|_| true));
        let true_files = [true_first.write("true", rows.collect::<String>())];
        let import = |ledger: &Ledger, files: &[PathBuf]| {
            ledger.add_files(files.to_vec(), on_cluster("lab"));
            ledger.printed(&format!("sacct -DXP -j {} -o JobID,{FIELDS}", ids.iter().join(",")))
        };

        let expected = import(&true_first, &true_files);
        assert_has(&expected, "\n3|train|alice|61001|alice|61001|biology|gpu|premium|2|");
        assert_has(
            &import(&made_up_first, &made_up_files),
            "\n4|allocation|alice|0|root|0|biology||",
        );

        for found in [import(&true_first, &made_up_files), import(&made_up_first, &true_files)] {
            found.lines().zip_eq(expected.lines()).for_each(|(a, b)| assert_eq!(a, b, "{release}"));
        }
    }
}

#[test]
fn a_job_that_is_really_named_allocation_keeps_its_values() {
    let ledger = Ledger::with(
        "JobID|JobName|Priority|Submit|Start|End|State\n14|allocation|77|1740787200|1740787201|1740790801|COMPLETED\n",
    );
    ledger.import("JobID|Partition|Submit|State\n14|cpu|1740787200|PENDING\n");

    assert_eq!(
        ledger.printed("sacct -nPj 14 -o JobName,Priority,Partition"),
        "allocation|77|cpu\n"
    );
}

#[test]
fn a_row_that_still_runs_just_after_its_resize_is_no_further_run() {
    for ledger in in_both_orders(
        "JobID|DBIndex|Submit|Start|End|ElapsedRaw|State|NCPUS",
        "40|74|1740787200|1740787200|Unknown|4|RUNNING|2\n\
         40|78|1740787203|1740787203|Unknown|1|RUNNING|1",
        "40|74|1740787200|1740787200|1740787203|3|RESIZING|2\n\
         40|78|1740787203|1740787200|1740787207|7|COMPLETED|1",
    ) {
        assert_eq!(ledger.sql("SELECT state FROM jobs ORDER BY run"), ["RESIZING", "COMPLETED"]);
        assert_eq!(ledger.seconds("cpu"), 2 * 3 + 4);
        assert_eq!(ledger.findings(), [""; 0]);
    }
}

#[test]
fn a_step_that_exceeds_its_job_is_reported_and_not_charged() {
    let ledger = Ledger::with(&format!(
        "{HEADER}{}{}",
        job("1", 0..1, "n1", "cpu=1,gres/gpu=1"),
        job("1.0", 0..1, "n1", "cpu=1,gres/gpu=2")
    ));

    assert_eq!(ledger.findings(), ["step-exceeds-job 1.0"]);
    assert_eq!(ledger.seconds("gres/gpu"), HOUR);
}

#[test]
fn the_last_second_of_a_suspended_run_is_not_lost_between_hours() {
    let ledger = Ledger::with(
        "JobID|Start|End|Suspended|NCPUS\n1|2025-03-01T22:17:03|2025-03-03T05:00:01|00:33:07|3\n",
    );
    let ran_s = (30 * HOUR + 42 * 60 + 58) - (33 * 60 + 7);

    assert_eq!(ledger.seconds("cpu"), 3 * ran_s);
    let by_day: f64 = ledger
        .rows(&report(ReportName::Usage, &[Dimension::Day]))
        .iter()
        .map(|row| row.split(',').nth(2).unwrap().parse::<f64>().unwrap())
        .sum();
    assert_eq!((by_day * 3600.0).round() as i64, 3 * ran_s);
}

#[test]
fn a_row_that_was_cut_short_never_beats_the_whole_one() {
    let whole = format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=128,gres/gpu=4"));
    let ledger = Ledger::new();

    let warnings = ledger.add(whole.split("8,gres").next().unwrap(), on_cluster("lab"));
    assert!(matches!(warnings[..], [Warning::EndsInMidLine { .. }]), "{warnings:?}");
    ledger.import(&whole);

    assert_eq!([ledger.seconds("cpu"), ledger.seconds("gres/gpu")], [128 * HOUR, 4 * HOUR]);
    assert_eq!(ledger.findings(), ["sources-disagree 1"]);
}

#[test]
fn a_job_submitted_in_the_repeated_hour_is_one_run_in_local_and_epoch_times() {
    let ledger =
        Ledger::with("JobID|Submit|Start|End|NCPUS\n1|1698543000|1698552000|1698588000|4\n");
    let local = "JobID|Submit|Start|End|NCPUS\n1|2023-10-29T02:30:00|2023-10-29T05:00:00|2023-10-29T15:00:00|4\n";

    ledger.add(local, in_berlin());

    assert_eq!((ledger.seconds("cpu"), ledger.findings()), (40 * HOUR, vec![]));
}

#[test]
fn runs_that_overlap_or_differ_in_partition_are_reported() {
    let rows = [
        job("1", 0..8, "n1", "cpu=1"),
        job("1", 2..8, "n1", "cpu=1"),
        job("2", 0..1, "n1", "cpu=1"),
    ];
    let ledger =
        Ledger::with(&format!("{HEADER}{}{}", rows.concat(), rows[2].replace("main", "other")));

    assert_eq!(
        ledger.sql("SELECT job, cause FROM findings ORDER BY 1"),
        ["1,overlapping runs", "2,partition"]
    );
}

#[test]
fn a_zero_start_and_a_revoked_sibling_carry_no_usage() {
    let ledger = Ledger::with(
        "JobID|State|Start|End|Elapsed|NCPUS|NNodes\n1|FAILED|1970-01-01T00:00:00|2025-03-01T01:00:00|00:00:00|4|1\n\
         2|REVOKED|2025-03-01T00:00:00|2025-03-01T01:00:00|01:00:00|4|1\n",
    );

    assert_eq!([ledger.seconds("cpu"), ledger.seconds("node")], [0, 0]);
}

#[test]
fn a_job_with_no_limit_of_its_own_runs_away_from_its_partitions() {
    let ledger = Ledger::with(
        "JobID|Partition|Start|Elapsed|State|Timelimit\n9|main|2025-03-01T00:00:00|30-00:00:00|RUNNING|Partition_Limit\n",
    );
    assert!(ledger.findings().is_empty());

    ledger.import("PartitionName=main MaxTime = 01:00:00\n");

    assert_eq!(ledger.findings(), ["runaway-job 9"]);
}

//! sacct's and sreport's options at their edges, as Slurm 22.05 takes them, and long answers.

use std::fmt::Write;

use crate::support::{Ledger, assert_has, on_cluster};

/// With a few fields these take three pages. With all, they are too many to hold.
const JOBS: u32 = 26_000;
const MARCH: u32 = 1_740_787_200;

/// Later ids were submitted earlier, every third job has a step, and every seventh was requeued.
fn dump() -> String {
    let mut dump = String::from("JobID|Submit|Start|End|State|NCPUS|NodeList\n");
    for id in 1..=JOBS {
        let (at, node) = (MARCH + 10 * (JOBS - id), id % 2);
        let mut row = |step, at: u32, state| {
            writeln!(dump, "{id}{step}|{at}|{at}|{}|{state}|{id}|n{node}", at + 1).unwrap();
        };
        if id % 7 == 0 {
            row("", at, "REQUEUED");
        }
        row("", at + 5, "COMPLETED");
        if id % 3 == 0 {
            row(".0", at + 5, "COMPLETED");
        }
    }
    dump
}

#[test]
fn an_answer_has_the_same_rows_in_the_same_order_however_it_is_read() {
    let ledger = Ledger::with(&dump());
    let rows_of = |id: u32, has_duplicates: bool| {
        let first = (has_duplicates && id.is_multiple_of(7)).then(|| format!("{id}|{id}|REQUEUED"));
        let step = id.is_multiple_of(3).then(|| format!("{id}.0|{id}|COMPLETED"));
        first.into_iter().chain([format!("{id}|{id}|COMPLETED")]).chain(step)
    };
    // A page has 12,000 runs. That many are found up to job 10,500, and listed up to 12,000.
    let edges = [10_500, 10_501, 12_000, 12_001].map(|last| ("", 1, last));
    let on_a_node = [("-N n0", 2, 24_000), ("-N n0", 2, 24_002), ("-N n0 -D", 2, 24_000)];
    let whole = [("", 1, JOBS), ("-N n0 -o ALL", 2, JOBS), ("-N n0,n1 -o ALL", 1, JOBS)];
    for (options, every, last) in edges.into_iter().chain(on_a_node).chain(whole) {
        let ids = (1..=last).rev().filter(|id| id % every == 0);
        let expected = ids.flat_map(|id| rows_of(id, options.contains("-D")));
        let printed = ledger.printed(&format!(
            "sacct -anP -S 2025-03-01 -I 1-{last} -o JobID,NCPUS,State {options}"
        ));
        let first_three = |line: &str| line.split('|').take(3).collect::<Vec<_>>().join("|");
        assert!(printed.lines().map(first_three).eq(expected), "{options} up to {last}");
    }
}

#[test]
fn a_step_has_its_ids_and_is_found_by_them_with_or_without_its_job() {
    let dump = |rows: &str| format!("JobID|JobIDRaw|Start|NodeList\n{rows}");
    let ledger = Ledger::with(&dump("7_1|8|1746000000|n1\n7_1.0|8.0|1746000000|n1\n"));
    let listed = |options: &str| {
        let printed =
            ledger.printed(&format!("sacct -anP -S 2025-04-01 -o JobID,JobIDRaw {options}"));
        printed.trim().replace('\n', " ")
    };
    assert_eq!(listed(""), "7_1|8 7_1.0|8.0");

    ledger.import(&dump(
        "7_2.0|9.0|1746000060|n[2-3]\n7_2.1|9.1|1746000070|n4\n20+1.0|21.0|1746000120|n3\n",
    ));

    for (options, rows) in [
        ("-j 7", "7_1|8 7_1.0|8.0 7_2.0|9.0 7_2.1|9.1"),
        ("-j 7_2.1", "7_2.1|9.1"),
        ("-j 9", "7_2.0|9.0 7_2.1|9.1"),
        ("-j 20", "20+1.0|21.0"),
        ("-j 20+1", "20+1.0|21.0"),
        ("-N n3", "7_2.0|9.0 20+1.0|21.0"),
    ] {
        assert_eq!(listed(options), rows, "{options}");
    }
}

/// Job 3 was requeued on n1, and ran again on n2.
fn small() -> Ledger {
    Ledger::with(
        "JobID|User|Account|QOS|Flags|Timelimit|Submit|Start|End|State|NodeList|NCPUS
1|ana|physics|high|SchedMain,StartRecieved|01:00:00|2025-04-30T10:00:00|2025-04-30T10:00:00|2025-04-30T11:00:00|COMPLETED|n1|1
2|bo|biology|low|SchedMain,StartReceived|02:00:00|2025-04-30T11:00:00|2025-04-30T11:00:00|2025-04-30T12:00:00|FAILED|n3|1
3|cy|physics|low|SchedMain|02:00:00|2025-04-30T12:00:00|2025-04-30T12:00:00|2025-04-30T13:00:00|REQUEUED|n1|1
3|cy|physics|low|SchedMain|02:00:00|2025-04-30T13:00:00|2025-04-30T13:00:00|2025-04-30T14:00:00|COMPLETED|n2|1
",
    )
}

/// Asked then, 04/01 is in 2025.
const JANUARY: &str = "2026-01-15";
const APRIL: &str = "sacct -anP -o JobID -S 04/01 -E 2025-04-31";

#[test]
fn options_select_what_slurms_do() {
    let ledger = small().at(JANUARY);
    for (options, ids) in [
        ("", "1 2 3"),
        ("-u bo", "2"),
        ("-u bo -a", "1 2 3"),
        ("-u bo -u -1", "1 2 3"),
        ("-u -1 -u bo", "2"),
        ("-u ana -a -u bo", "1 2"),
        ("-q high -q low", "2 3"),
        ("-N n1", "1"),
        ("-N n1 -D", "1 3"),
        ("-N 'n2 n3'", "2 3"),
        ("-N n1 -N n2", "1"),
        ("-A \"physics\"", "1 3"),
        ("-C ''", "1 2 3"),
        ("--state=\"F,TO,\"", "2"),
        ("-K 60", "1 2 3"),
        ("-k 1 -K 60", "1"),
        ("-F StartRecieved", "1 2"),
    ] {
        assert_eq!(
            ledger.printed(&format!("{APRIL} {options}")).trim().replace('\n', " "),
            ids,
            "{options}"
        );
    }
}

#[test]
fn all_clusters_and_named_ones_combine_as_in_slurm() {
    let ledger = small().at(JANUARY);
    let other =
        "JobID|User|Account|NCPUS|Submit|Start|End\n9|di|art|1|1746000000|1746000000|1746000060\n";
    ledger.add(other, on_cluster("west"));

    for (options, rows) in [("-L -M west", 1), ("-M all -M west", 1), ("-M west -L", 4)] {
        assert_eq!(
            ledger.printed(&format!("{APRIL} {options}")).lines().count(),
            rows,
            "{options}"
        );
    }
    for options in ["-a clusters=west", "-M nowhere -M west"] {
        let top = format!(
            "sreport -nP user top start=2025-04-01 end=2025-05-01 format=cluster {options}"
        );
        assert_eq!(ledger.printed(&top), "west\n", "{options}");
    }
}

/// West's job 3 is like lab's, and was submitted at the same moments.
fn two_clusters() -> Ledger {
    let ledger = small();
    let other = "JobID|Submit|Start|End|State
3|2025-04-30T12:00:00|2025-04-30T12:00:00|2025-04-30T13:00:00|REQUEUED
3|2025-04-30T13:00:00|2025-04-30T13:00:00|2025-04-30T14:00:00|COMPLETED
";
    ledger.add(other, on_cluster("west"));
    ledger
}

#[test]
fn jobs_that_tie_come_in_the_order_in_which_their_clusters_are_named() {
    let ledger = two_clusters();

    assert_eq!(ledger.printed("sacct -nP -j 3 -o Cluster -M west,lab"), "west\nlab\n");
    assert_eq!(ledger.printed("sacct -nP -j 3 -o Cluster -M lab,west"), "lab\nwest\n");
}

#[test]
fn the_oldest_json_has_every_run_and_is_sorted_only_across_clusters() {
    let ledger = two_clusters();
    for (clusters, expected) in [
        ("lab", "lab 3 R, lab 2 F, lab 3 C"),
        ("west,lab", "lab 2 F, west 3 R, lab 3 R, west 3 C, lab 3 C"),
    ] {
        let printed = ledger.printed(&format!("sacct -j 2,3 -M {clusters} --json=v0.0.38"));

        let answer: serde_json::Value = serde_json::from_str(&printed).unwrap();
        let jobs = answer["jobs"].as_array().unwrap().iter().map(|job| {
            let [cluster, state] =
                [&job["cluster"], &job["state"]["current"]].map(|text| text.as_str().unwrap());
            format!("{cluster} {} {}", job["job_id"], &state[..1])
        });
        assert_eq!(jobs.collect::<Vec<_>>().join(", "), expected);
    }
}

/// The row and the values are from Slurm 26.05.
#[test]
fn json_of_tasks_that_were_cancelled_unstarted_has_slurms_markers() {
    let ledger = Ledger::with(
        "JobID|JobIDRaw|DBIndex|State|Eligible|Start|End
26_[3,5,7,9%1]|26|9950293326360992768|CANCELLED by 0|Unknown|None|2026-12-29T22:31:38
",
    );

    let answer: serde_json::Value =
        serde_json::from_str(&ledger.printed("sacct -j 26 --json")).unwrap();

    let job = &answer["jobs"][0];
    assert_eq!(job["array"]["task"], "0x2A8");
    assert_eq!(job["time"]["start"], 4_294_967_294_u32);
    assert_eq!(job["sluid"], "s8M5MB1YWAZQ00");
}

#[test]
fn a_slip_is_not_taken_for_no_jobs_or_for_all() {
    let ledger = small().at(JANUARY);
    for option in ["-u", "-q", "-F"] {
        assert_has(
            &ledger.slurm(&format!("{APRIL} {option} slip")).said(),
            &format!("matches {option}"),
        );
    }
    let reply = ledger.slurm(&format!("{APRIL} -u bo -q high"));
    assert!(reply.outcome.is_ok() && reply.warnings.is_empty(), "{reply:?}");
    assert_has(
        &ledger.wrong_usage(&format!("{APRIL} -s CG")),
        "does not record the state COMPLETING",
    );
    for option in ["-u", "-A", "-r", "-M", "--name"] {
        assert_has(&ledger.wrong_usage(&format!("{APRIL} {option} ''")), "names nothing");
    }
    assert_has(&ledger.wrong_usage(&format!("{APRIL} -k 0")), "a limit of 0");
    assert_has(&ledger.wrong_usage("sreport user top accounts="), "Accounts= names nothing");
}

#[test]
fn a_top_count_of_minus_one_is_everyone() {
    let top = small()
        .printed("sreport -P user top start=2025-04-01 end=2025-04-31 topcount=-1 format=login");

    assert_has(&top, "Top 4294967295 Users 2025-04-01T00:00:00 - 2025-04-30T23:59:59");
    assert!(top.ends_with("Login\ncy\nana\nbo\n"), "{top}");
}

#[test]
fn groupings_add_up_and_an_unknown_tres_is_left_out() {
    let (ledger, april) = (small(), "start=2025-04-01 end=2025-05-01");

    let sizes =
        ledger.printed(&format!("sreport -P job sizes flatview {april} grouping=4 grouping=16"));
    assert_has(&sizes, "|0-3 CPUs|4-15 CPUs|>= 16 CPUs|");
    let top = ledger.slurm(&format!(
        "sreport -nP -T cpu,gres/fpga user top {april} users=bo format=tresname,used"
    ));
    assert_has(&top.said(), "knows no TRES gres/fpga");
    assert_eq!(top.printed(), "cpu|60\n");
}

#[test]
fn steps_are_cut_only_to_a_window_that_has_a_start() {
    let ledger = Ledger::with(
        "JobID|Start|End\n7|2025-04-30T10:00:00|2025-04-30T12:00:00\n7.0|2025-04-30T10:00:00|2025-04-30T12:00:00\n",
    );
    let sacct = "sacct -nPT -j 7 -o Elapsed -E 2025-04-30T11:00";

    assert_eq!(ledger.printed(sacct), "01:00:00\n02:00:00\n");
    assert_eq!(ledger.printed(&format!("{sacct} -S 2025-04-30")), "01:00:00\n01:00:00\n");
}

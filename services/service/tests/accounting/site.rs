//! Site facts, and what they resolve.

use std::fs;

use sledger_api::Warning;
use sledger_api::requests::RetractImport;
use sledger_collector::saved::ReadOptions;

use crate::asking::valid_from;
use crate::support::{HEADER, Ledger, RESERVATIONS, assert_has, fixture, job, on_cluster, signed};

const MODELS: &str =
    "SELECT job, tres, count, origin FROM job_tres WHERE tres LIKE 'gres/gpu:%' ORDER BY ALL";

#[test]
fn slurm_conf_is_read_with_includes_defaults_and_node_sets() {
    let ledger =
        Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "g02", "billing=1,cpu=1,gres/gpu=2")));
    ledger.write("etc/slurm.conf", "clustername=LAB # a comment\nAccountingStorageTRES=gres/gpu\nAccountingStoragePass=hunter2\nInclude /etc/slurm/conf.d/*.conf\n");
    ledger.write("etc/conf.d/1.conf", "NodeName=DEFAULT Gres=gpu:a100:4 \\\n  Feature=fast\nNodeName=g[01-02]\nNodeSet=quick Feature=fast\n");
    ledger.write("etc/conf.d/2.conf", "PartitionName=DEFAULT TRESBillingWeights=\"CPU=1,GRES/gpu=10\"\nPartitionName=main Nodes=quick\n");

    ledger.add_files([ledger.path("etc/slurm.conf")], valid_from("2020-01-01"));

    assert_eq!(ledger.sql(MODELS), ["1,gres/gpu:a100,2,resolved"]);
    assert_has(&ledger.findings_in_words(), "the weights of partition main give 21");
}

#[test]
fn an_include_that_is_missing_or_circular_is_a_rejected_line() {
    let ledger = Ledger::new();
    let conf = ledger.write(
        "slurm.conf",
        "ClusterName=lab\nInclude gone.conf\nInclude slurm.conf\nNodeName=n[2-1]\n",
    );

    let reply = ledger.import_paths([conf], ReadOptions::default());

    for (number, part) in [
        (2, "the included file is missing"),
        (3, "Include goes in a circle"),
        (4, "\"n[2-1]\" is not a list"),
    ] {
        let says_so = |warning: &Warning| match warning {
            Warning::RowRejected { line, reason, .. } => *line == number && reason.contains(part),
            _ => false,
        };
        assert!(reply.warnings.iter().any(says_so), "{part}: {reply:?}");
    }
    assert!(reply.answer()[0].counts.rejected > 0);
}

#[test]
fn each_job_is_judged_by_the_inventory_of_its_day() {
    let row = |id, year| job(id, 0..1, "g1", "cpu=1,gres/gpu=1").replace("2025", year);
    let ledger = Ledger::with(&format!(
        "{HEADER}{}{}{}",
        row("1", "2019"),
        row("2", "2021"),
        row("3", "2025")
    ));

    ledger.add("HOSTNAMES,GRES\ng1,gpu:h100:4\n", valid_from("2024-01-01"));
    ledger.add("NodeName=g1 Gres=gpu:v100:4\n", valid_from("2020-01-01"));

    assert_eq!(
        ledger.sql(MODELS),
        ["1,gres/gpu:v100,1,inferred", "2,gres/gpu:v100,1,resolved", "3,gres/gpu:h100,1,resolved"]
    );
    ledger.assert_equals_replay();
}

#[test]
fn gres_conf_gives_the_models_that_slurm_conf_leaves_out() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "g1", "gres/gpu=3")));
    ledger.import("NodeName=g1 Gres=gpu:4\n");
    ledger.import("NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia[0-1]\nNodeName=g1 Name=gpu Type=l4 File=/dev/nvidia[2-3]\n");

    // Three of these four cards must include one of each.
    assert_eq!(ledger.sql(MODELS), ["1,gres/gpu:l4,1,resolved", "1,gres/gpu:t4,1,resolved"]);
}

#[test]
fn a_hash_stays_unknown_until_exactly_one_name_fits() {
    let dump =
        "JobID|Start|End|AllocGRES\n1|2025-03-01T00:00:00|2025-03-01T01:00:00|1634168983:2\n";
    let gres = "SELECT tres, count FROM job_tres";
    let ledger = Ledger::with(dump);
    assert_eq!(
        (ledger.sql(gres), ledger.findings()),
        (vec!["gres/1634168983,2".into()], vec!["gres-unknown 1".into()])
    );

    ledger.import("GresTypes=fpga1\n");
    assert_eq!(
        (ledger.sql(gres), ledger.findings()),
        (vec!["gres/fpga1,2".into()], vec!["gres-id-resolved 1".into()])
    );

    ledger.import("GresTypes=fpga1,gpga0\n");
    assert_has(&ledger.findings_in_words(), "a hash that matches fpga1 and gpga0");
}

#[test]
fn tres_ids_mean_what_each_clusters_table_says() {
    let ledger = Ledger::new();
    for (cluster, name, hours) in [("a", "gpu", 0..1), ("b", "shard", 1..2)] {
        let row = job("1", hours, "n1", "1=4,2=1000,1001=2");
        ledger.add(&format!("{HEADER}{row}"), on_cluster(cluster));
        assert_eq!(ledger.findings(), ["gres-unknown 1"]);
        ledger.add(&format!("Type|Name|ID\ncpu||1\ngres|{name}|1001\n"), on_cluster(cluster));
    }

    assert_eq!(
        ledger
            .sql("SELECT cluster, tres, count FROM job_tres WHERE origin = 'resolved' ORDER BY 1"),
        ["a,gres/gpu,2", "b,gres/shard,2"]
    );
    assert_eq!(ledger.sql("SELECT DISTINCT cpus, mem_mib FROM jobs"), ["4,1000"]);
}

#[test]
fn a_request_stands_in_for_an_allocation_only_on_one_node() {
    let ledger = Ledger::with(
        "JobID|State|NodeList|ReqGRES\n1|COMPLETED|n1|gpu:2\n2|COMPLETED|n[1-2]|gpu:2\n",
    );

    assert_eq!(ledger.sql("SELECT job, gpus FROM jobs ORDER BY 1"), ["1,2", "2,"]);
    assert_eq!(ledger.sql("SELECT origin FROM job_tres WHERE tres = 'gres/gpu'"), ["inferred"]);
}

#[test]
fn scontrol_says_what_a_job_held_on_each_node() {
    let ledger = Ledger::new();
    ledger.import_fixtures("cases/wrong-step-gpu", &["jobs.psv"], ReadOptions::default());
    let scontrol = "JobId=10342997 JobName=train\n   UserId=ana(1001) JobState=RUNNING RunTime=00:00:05\n   \
        SubmitTime=2020-04-21T18:00:00 StartTime=2020-04-21T18:33:34 EndTime=2020-04-22T18:33:34\n   \
        NodeList=gpu504-37,gpu510-17\n     Nodes=gpu504-37 CPU_IDs=0-9 GRES=gpu:gtx1080ti:3(IDX:0-2)\n     \
        Nodes=gpu510-17 CPU_IDs=0-9 GRES=gpu:rtx2080ti:5(IDX:0,2-5)\n";

    ledger.add(scontrol, ReadOptions::default());

    assert_eq!(
        ledger.sql(MODELS),
        ["10342997,gres/gpu:gtx1080ti,3,resolved", "10342997,gres/gpu:rtx2080ti,5,resolved"]
    );
    assert_eq!(
        ledger.sql("SELECT step, gpus FROM steps ORDER BY 1"),
        ["0,4", "batch,3", "extern,8"]
    );
    assert_eq!(ledger.findings(), ["gres-type-mismatch 10342997.0"]);
}

#[test]
fn a_job_on_several_nodes_holds_what_the_others_cannot_supply() {
    let ledger = Ledger::with("NodeName=g[1-2] Gres=gpu:4\n");
    // Of 6 GPUs on two such nodes, at least 2 are on each.
    ledger.import(&format!(
        "{HEADER}{}{}",
        job("1", 0..4, "g[1-2]", "gres/gpu=6"),
        job("2", 0..1, "g1", "gres/gpu=2")
    ));
    assert!(ledger.findings().is_empty());

    ledger.import(&format!("{HEADER}{}", job("3", 2..3, "g2", "gres/gpu=3")));
    ledger.import(&format!("{HEADER}{}", job("4", 3..5, "g2", "gres/gpu=3")));
    assert_eq!(ledger.findings(), ["node-overallocated"]);
    assert_has(
        &ledger.findings_in_words(),
        "02:00:00Z to 2025-03-01T04:00:00Z, g2 had more gres/gpu allocated than it has, with a peak of 5 of 4: jobs 1, 3, 4. 7200 ",
    );
    ledger.assert_equals_replay();
}

#[test]
fn two_descriptions_for_one_date_are_reported_until_one_is_retracted() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "g1", "gres/gpu:t4=1")));
    ledger.import("NodeName=g1 Gres=gpu:l4:4\nPartitionName=main TRESBillingWeights=CPU=1\n");
    ledger.import("NodeName=g1 Gres=gpu:t4:4\nPartitionName=main TRESBillingWeights=CPU=2\n");

    assert_has(&ledger.findings_in_words(), "differ on the GRES of nodes: g1.");
    assert_has(
        &ledger.findings_in_words(),
        "differ on the weights of partition main: CPU=1 or CPU=2.",
    );
    assert_eq!(ledger.sql(MODELS), ["1,gres/gpu:t4,1,recorded"]);

    ledger.ok(&RetractImport { import: 2, signature: signed("typo") });
    assert!(ledger.findings().is_empty());
}

#[test]
fn a_missing_include_does_not_reset_settings_to_their_defaults() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "g1", "billing=2,cpu=1")));
    ledger.import("ClusterName=lab\nAccountingStorageTRES=gres/gpu\nNodeName=g1 Gres=gpu:4\nPartitionName=main TRESBillingWeights = CPU=2\n");

    let reply =
        ledger.import_with("ClusterName=lab\nInclude gone.conf\n", valid_from("2022-01-01"));
    assert_eq!(reply.answer()[0].counts.rejected, 1);

    assert!(ledger.findings().is_empty());
}

#[test]
fn sinfo_may_have_other_columns_in_any_order() {
    for sinfo in [
        "GRES|PARTITION|NODELIST\ngpu:t4:4,nic:1|main*|g[1,3]\n",
        "PARTITION  GRES  HOSTNAMES\nmain  gpu:t4:4(S:0-1)  g1\n",
    ] {
        let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "g1", "gres/gpu=1")));
        ledger.import(sinfo);

        assert_eq!(ledger.sql(MODELS), ["1,gres/gpu:t4,1,resolved"]);
    }
}

/// A listing, and the day of March 2025 on which it was made.
type Poll = (String, &'static str);

fn reservation_case(case: &str, file: &str) -> String {
    fs::read_to_string(fixture(&format!("cases/{case}/{file}"))).unwrap()
}

fn resized(file: &str) -> String {
    reservation_case("reservation-resized", file)
}

/// What scontrol showed while the course still had one node.
fn before_the_resize() -> String {
    resized("scontrol.txt").replace("n[1-4]", "n1").replace("=64", "=16")
}

fn ledger_of<'a>(polls: impl IntoIterator<Item = &'a Poll>) -> Ledger {
    let ledger = Ledger::new();
    let tree = "Account|User|ID|ParentName|Share\nphysics||4|root|1\nteaching||6|root|1\n";
    ledger.add(tree, ReadOptions { cluster: Some("pine".into()), ..valid_from("2025-01-01") });
    for (listing, day) in polls {
        ledger.at(&format!("2025-03-{day}")).add(listing, ReadOptions::default());
    }
    ledger.add(&resized("jobs.psv"), ReadOptions::default());
    ledger
}

/// Idle CPU-hours by account, which must be the same in either order of import.
#[track_caller]
fn idle_hours(polls: &[Poll]) -> Vec<String> {
    let [forward, backward] = [ledger_of(polls), ledger_of(polls.iter().rev())];
    assert_eq!(forward.contents(), backward.contents());
    assert_eq!(forward.findings(), [""; 0]);
    forward
        .sql("SELECT account, sum(tres_seconds) // 3600 FROM unused_hourly GROUP BY 1 ORDER BY 1")
}

#[test]
fn a_resized_reservation_is_charged_by_what_it_held_at_each_time() {
    let polls = ["sacctmgr.psv", "scontrol.txt"].map(|file| (resized(file), "11T12:00:00"));

    assert_eq!(idle_hours(&polls), [format!("teaching,{}", 16 * 240 + 64 * 24)]);
}

#[test]
fn scontrol_alone_dates_each_change_by_the_poll_that_shows_it() {
    let grown = resized("scontrol.txt");
    let handed_over_and_shortened = grown.replace("teaching", "physics").replace("03-12", "03-08");

    assert_eq!(
        idle_hours(&[
            (before_the_resize(), "02"),
            (grown, "04"),
            (handed_over_and_shortened, "06")
        ]),
        [format!("physics,{}", 64 * 2 * 24), format!("teaching,{}", (16 * 3 + 64 * 2) * 24)]
    );
}

#[test]
fn what_a_reservation_held_is_not_guessed_where_no_listing_says() {
    let second_record = resized("sacctmgr.psv").lines().step_by(2).collect::<Vec<_>>().join("\n");
    let noon = "11T12:00:00";

    let ledger = ledger_of(&[(second_record + "\n", noon), (resized("scontrol.txt"), noon)]);
    assert_eq!(ledger.sql("SELECT sum(tres_seconds) // 3600 FROM unused_hourly"), ["1536"]);
    assert_has(&ledger.findings_in_words(), "no listing shows what it held before");

    let ledger = ledger_of(&[(before_the_resize(), noon), (resized("scontrol.txt"), noon)]);
    assert_has(&ledger.findings_in_words(), "differ on what reservation course held");
}

#[test]
fn a_floating_reservation_is_never_accounted() {
    let listing = reservation_case("reservation-time-float", "scontrol.txt");
    let later = listing.replace("T14", "T15").replace("T12", "T13");

    let ledger = ledger_of(&[(listing, "11T12:00:00"), (later, "11T13:00:00")]);

    assert_eq!(ledger.sql("FROM unused_hourly"), [""; 0]);
    assert_eq!(ledger.sql("FROM reservations"), [""; 0]);
}

#[test]
fn a_reservation_stays_with_the_association_that_had_its_id() {
    let tree =
        |rows: &str| format!("Cluster|Account|User|ID|ParentName|Share\npine|root||1||1\n{rows}");
    let record = |name: &str, day: u32| {
        let next = day + 1;
        format!("pine|{name}|{day}|2025-03-0{day}T00:00:00|2025-03-0{next}T00:00:00|cpu=1|n1||12\n")
    };

    // Art is deleted and made again, and music is given its first id.
    let polls = [
        (tree("pine|art||12|root|1\n"), "01"),
        (tree("pine|music||12|root|1\npine|art||13|root|1\n"), "05"),
        (format!("{RESERVATIONS}{}{}", record("show", 2), record("concert", 6)), "09"),
    ];

    assert_eq!(idle_hours(&polls), ["art,24", "music,24"]);
}

#[test]
fn a_deleted_association_is_known_by_its_flag_or_by_a_second_listing_without_it() {
    let header = "Account|User|ID|ParentName|Share|Flags\n";
    let present = format!("{header}root||1||1|\nphysics||2|root|1|\nphysics|ana|3||1|\n");
    let all = format!("{present}old||4|physics|1|\nold|ana|5||1|\n");
    let flagged = format!("{present}old||4|physics|1|Deleted\nold|ana|5||1|Deleted\n");
    let accounts = |ledger: &Ledger| ledger.printed("sshare -nP -o Account").replace(' ', "");

    for listings in [format!("{all}{present}"), flagged] {
        let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 23..23, "n1", "cpu=1")));
        ledger.import(&listings);
        ledger.import(
            "ReservationName=own StartTime=2025-03-01T00:00:00 EndTime=2025-03-01T02:00:00 TRES=cpu=1 Users=ana\n",
        );

        assert_eq!(accounts(&ledger), "root\nphysics\n");
        assert_eq!(ledger.sql("SELECT parent FROM associations WHERE id = 4"), ["physics"]);
        assert_eq!(ledger.sql("SELECT DISTINCT account FROM unused_hourly"), ["physics"]);
    }
    let some_accounts = format!("{all}{header}physics||2|root|1|\n");
    assert_eq!(accounts(&Ledger::with(&some_accounts)), "root\nphysics\nold\n");
}

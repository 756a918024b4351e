//! sacctmgr's listings, the rollups, and sreport where real Slurm cannot be the oracle.

use jiff::tz::TimeZone;
use sledger_api::requests::{CorrectJob, ReplayJournal};
use sledger_collector::saved::ReadOptions;
use sledger_slurm::names::AccountName;

use crate::asking::{in_berlin, of_job, valid_from};
use crate::support::{
    EVENTS, HEADER, Ledger, RELEASES, RESERVATIONS, TREE, assert_has, job, with_capacity,
};

const DAY: &str = "start=2025-03-01 end=2025-03-02";

/// In CPU-hours: allocated, down, planned down, planned and idle.
fn utilization(ledger: &Ledger, options: &str) -> String {
    let format = "format=Allocated,Down,PlannedDown,Planned,Idle";
    ledger.printed(&format!("sreport -nP -t hours cluster Utilization {format} {options}"))
}

#[test]
fn a_dump_and_a_listing_give_the_same_tree() {
    for release in RELEASES {
        let tree = "SELECT account, user_name, parent, shares FROM associations ORDER BY ALL";
        let [dump, file, listing] = ["sacctmgr-dump.txt", "lab.cfg", "sacctmgr-assoc-ids.txt"]
            .map(|file| Ledger::of_capture(release, &[file]).sql(tree));

        assert_eq!((&dump, &file), (&listing, &listing), "{release}");
        assert!(listing.len() == 11 && listing.contains(&"physics,,science,2".into()));
    }
}

#[test]
fn qos_events_and_reservations_load_as_listed() {
    let files = ["sacctmgr-qos.txt", "sacctmgr-event.txt", "sacctmgr-reservation.txt"];
    let ledger = Ledger::of_capture("24.11.5", &files);

    assert_eq!(
        ledger.sql("SELECT name, usage_factor::INT FROM qos ORDER BY 1"),
        ["normal,1", "premium,2"]
    );
    assert_eq!(
        ledger.sql("SELECT node, reason, epoch(ended_at - started_at)::INT FROM node_events WHERE node > '' ORDER BY 1"),
        ["cpu2,power supply,5", "rtx1,\"fan | \"\"noisy\",5"]
    );
    assert_eq!(ledger.sql("SELECT name, tres FROM reservations"), ["course,cpu=16"]);
}

#[test]
fn a_share_holds_from_its_date_until_the_next() {
    let ledger = Ledger::with(TREE);

    ledger.add(&TREE.replace("2|root|1", "2|root|7"), valid_from("2025-06-01"));

    assert_eq!(
        ledger.sql(
            "SELECT shares, valid_until::DATE FROM associations WHERE id = 2 ORDER BY valid_from"
        ),
        ["1,2025-06-01", "7,"]
    );
}

#[test]
fn days_follow_the_clusters_clocks() {
    let dump = "JobID|Start|End|NCPUS\n1|2025-03-29T00:00:00|2025-04-01T01:00:00|1\n2|2025-10-26T00:00:00|2025-10-27T00:00:00|1\n";
    let ledger = Ledger::new();
    ledger.add(dump, in_berlin());
    let hours = |view: &str, period: &str| {
        ledger.sql(&format!(
            "SELECT {period}, tres_seconds // 3600 FROM {view} WHERE tres = 'cpu' ORDER BY 1"
        ))
    };

    let days = ["2025-03-29,24", "2025-03-30,23", "2025-03-31,24", "2025-04-01,1", "2025-10-26,25"];
    assert_eq!(hours("usage_daily", "day"), days);
    assert_eq!(hours("usage_monthly", "month"), ["2025-03-01,71", "2025-04-01,1", "2025-10-01,25"]);

    ledger.add("", ReadOptions { cluster_timezone: Some(TimeZone::UTC), ..ReadOptions::default() });
    assert_eq!(hours("usage_monthly", "month"), ["2025-03-01,72", "2025-10-01,25"]);
}

#[test]
fn late_and_corrected_records_reach_every_rollup() {
    let ledger = with_capacity(&format!("{HEADER}{}", job("1", 20..23, "n1", "cpu=2")));
    ledger.import(&format!("{HEADER}{}", job("2", 0..2, "n1", "cpu=4")));
    ledger.import(&format!(
        "{EVENTS}lab|n2|2025-03-01T05:00:00|2025-03-01T08:00:00|DOWN|fan|cpu=5\n"
    ));
    ledger.ok(&CorrectJob { account: Some(AccountName::new("biology")), ..of_job("2", "slip") });
    let by_user = |options: &str| {
        ledger
            .printed(&format!("sreport -nP -t hours {options} user Top {DAY} format=Account,Used"))
    };

    assert_eq!(utilization(&ledger, DAY), format!("14|15|0|0|{}\n", 240 - 14 - 15));
    assert_eq!(by_user(""), "biology|8\nphysics|6\n");
    assert_eq!(by_user("--as-recorded"), "physics|14\n");
    let monthly = "SELECT account, tres_seconds // 3600 FROM usage_monthly ORDER BY 1";
    assert_eq!(ledger.sql(monthly), ["biology,8", "physics,6"]);
    let before = ledger.contents();
    ledger.ok(&ReplayJournal::default());
    assert_eq!(ledger.contents(), before);
}

#[test]
fn a_small_job_leaves_the_rest_of_its_reservation_to_the_holders() {
    let row = job("1", 0..1, "n1", "cpu=1").replace('\n', "|course\n");
    let ledger = with_capacity(&(HEADER.replace('\n', "|Reservation\n") + &row));
    ledger.import(&format!(
        "{RESERVATIONS}lab|course|1|2025-03-01T00:00:00|2025-03-01T02:00:00|cpu=4|n1||5\n"
    ));
    let by_user = |options: &str| {
        ledger
            .printed(&format!("sreport -nP -t hours {options} user Top {DAY} format=Account,Used"))
    };

    assert_eq!(utilization(&ledger, DAY), "8|0|0|0|232\n");
    assert_eq!(by_user(""), "biology|7\nphysics|1\n");
    // slurmdbd takes all four CPUs as used while the job runs.
    assert_eq!(by_user("--as-recorded"), "biology|4\nphysics|1\n");
    assert_eq!(ledger.sql("SELECT sum(tres_seconds) // 3600 FROM unused_hourly"), ["7"]);
}

#[test]
fn a_reservation_costs_what_it_came_to_and_not_what_was_planned() {
    let ledger = with_capacity(&format!("{HEADER}{}", job("1", 23..23, "n1", "cpu=1")));
    let list = |now: &str, start: &str, end: &str| {
        let row = format!(
            "{RESERVATIONS}lab|course|1|2025-03-01T{start}:00|2025-03-01T{end}:00|cpu=1|n1||5\n"
        );
        ledger.at(&format!("2025-03-01T{now}")).add(&row, valid_from("2020-01-01"));
        ledger.sql("SELECT coalesce(sum(tres_seconds), 0) // 3600 FROM unused_hourly")
    };

    // It is moved before it begins, then made longer, and then ended early.
    assert_eq!(list("01:00", "02:00", "04:00"), ["0"]);
    assert_eq!(list("07:00", "06:00", "08:00"), ["2"]);
    assert_eq!(list("09:00", "06:00", "20:00"), ["14"]);
    assert_eq!(list("12:00", "06:00", "10:00"), ["4"]);
}

#[test]
fn a_filter_on_a_column_that_no_dump_had_says_so() {
    let ledger = with_capacity(&format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=1")));

    assert_has(&ledger.slurm("sacct -a -S 2025-03-01 -q high").said(), "have no qos");
    assert_has(&ledger.slurm(&format!("sreport job sizes gid=5 {DAY}")).said(), "have no groups");
    assert_has(&ledger.slurm(&format!("sreport job SizesByWckey {DAY}")).said(), "have no wckeys");
    let reply = ledger.slurm("sacct -a -S 2025-03-01 -r gpu");
    assert!(reply.outcome.is_ok() && reply.warnings.is_empty(), "{reply:?}");
}

#[test]
fn a_report_that_lacks_facts_names_the_command_that_gives_them() {
    let ledger = Ledger::with(&format!("{HEADER}{}", job("1", 0..1, "n1", "cpu=1")));

    for (report, listing) in [
        ("cluster Utilization", "show event"),
        ("-t percent user TopUsage", "show event"),
        ("cluster AccountUtilizationByUser", "show assoc"),
    ] {
        let message = ledger.failure(&format!("sreport {report} {DAY}"));

        assert_has(&message, &format!("sacctmgr -P {listing}"));
    }
    // A cluster may well have had none.
    let reply = ledger.slurm(&format!("sreport -n reservation Utilization {DAY}"));
    assert_has(&reply.said(), "sacctmgr -P show reservation");
    assert_eq!(reply.printed(), "");
}

#[test]
fn what_sreport_cannot_honour_is_refused_by_name() {
    let ledger = with_capacity("JobID\n1\n");

    for (words, part) in [
        ("--federation cluster Utilization", "--federation"),
        ("cluster Utilization colour=green", "no condition colour"),
        ("-T gres/gpus cluster Utilization", "no TRES gres/gpus"),
        ("user Bottom", "the user reports are TopUsage"),
    ] {
        assert_has(&ledger.wrong_usage(&format!("sreport {words}")), part);
    }
}

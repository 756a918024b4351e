//! Fair-share from the ledger, and beside a controller's.

use std::fs;

use clap::Parser;
use jiff::tz::TimeZone;
use serde_json::Value;
use sledger_api::requests::{
    ListCorrections, ListStatus, RunSlurmCommand, ShareListing, UndoCorrection,
};
use sledger_api::{Bytes, Clock, Error, Warning};
use sledger_collector::saved::ReadOptions;
use sledger_fairshare::Assumption;
use sledger_slurm::names::ClusterName;

use crate::asking::valid_from;
use crate::captures::import;
use crate::support::{
    HEADER, Ledger, PRIORITY_CONF, RELEASES, Reply, assert_has, fixture, job, on_cluster,
    on_lab_since, signed, slurm_command, with_shares,
};

const USERS: &str = "sshare -a -U -nP -o User,RawUsage,FairShare";

fn lines(text: &str) -> Vec<&str> {
    text.lines().collect()
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct CommandLine {
    #[command(subcommand)]
    command: sledger_service::slurm::Command,
}

impl Ledger {
    /// Reads a controller's saved listing, as a caller does before it asks.
    fn read_listing(&self, listing: &str) -> Result<Option<ShareListing>, Error> {
        let path = self.write("listing", listing);
        let line = CommandLine::try_parse_from(["sshare", "--compare", path.to_str().unwrap()]);
        line.unwrap().command.read_listing(&self.clock)
    }

    #[track_caller]
    fn compare(&self, listing: &str, options: &str) -> Reply<Bytes> {
        let request = slurm_command(&format!("sshare --compare listing {options}"));
        self.ask(&RunSlurmCommand { listing: self.read_listing(listing).unwrap(), ..request })
    }
}

/// With what the controller's sshare showed.
fn uncharged_job() -> (Ledger, String) {
    let (ledger, case) = (Ledger::new(), "cases/uncharged-job");
    ledger.import_fixtures(
        case,
        &["jobs.psv", "associations.psv", "slurm.conf"],
        valid_from("2020-01-01"),
    );
    (ledger, fs::read_to_string(fixture(&format!("{case}/sshare.psv"))).unwrap())
}

#[test]
fn a_job_that_slurm_never_charged_counts_until_the_reset() {
    let (ledger, listing) = uncharged_job();
    let at = |day| ledger.at(day).printed("sshare -a -nP -o Account,User,RawUsage,FairShare");

    assert_eq!(
        lines(&at("2020-03-11")),
        [
            "root||6816|",
            " root|root|0|1.000000",
            " robotics||6816|",
            "  robotics|ana|0|0.800000",
            "  robotics|ben|0|0.800000",
            "  robotics|cleo|6816|0.200000",
            "  robotics|dev|0|0.800000",
        ]
    );
    assert_has(&at("2020-03-10T14:01:20"), "cleo|1920|");
    assert_eq!(
        ledger.at("2020-04-02").printed("sshare -a -P -o Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS"),
        listing
    );
}

#[test]
fn a_comparison_names_the_job_and_the_setting_and_raises_a_finding() {
    let (ledger, listing) = uncharged_job();
    let compare = |options| ledger.at("2020-03-11").compare(&listing, options).printed();
    let found = || ledger.sql("SELECT message FROM findings WHERE kind = 'usage-not-charged'");

    let said = compare("--dry-run");

    assert_has(&said, "usage-not-charged: robotics/cleo: the controller lacks 6816 of 6816.");
    assert_has(&said, "Job 776_2 ran for 00:03:33");
    assert_has(&said, "Add limits to AccountingStorageEnforce in slurm.conf");
    assert_eq!(found(), [""; 0]);
    assert_eq!(compare(""), said);
    assert_has(&found().concat(), "robotics/cleo is 0 in the controller, and 6816 in the ledger");
    ledger.assert_equals_replay();
    ledger.refund("776_2");
    assert_eq!(found(), [""; 0]);
}

#[test]
fn importing_a_configuration_that_loses_short_jobs_warning() {
    let warning = |conf: &str| {
        let warnings = Ledger::new().add(conf, ReadOptions::default());
        warnings.into_iter().find(|it| matches!(it, Warning::ShortJobsAreFree { .. }))
    };
    let conf = fs::read_to_string(fixture("cases/uncharged-job/slurm.conf")).unwrap();

    assert_has(&warning(&conf).unwrap().message(), "AccountingStorageEnforce lacks limits");
    assert!(warning(&conf.replace("AccountingStorageEnforce", "#")).is_some());
    assert_eq!(warning(&conf.replace("=associations", "=safe")), None);
}

#[test]
fn each_release_is_matched_in_layout_and_rank_and_agrees_in_usage() {
    for release in RELEASES {
        let ledger = Ledger::new();
        let read =
            |name| fs::read_to_string(fixture(&format!("captures/{release}/{name}"))).unwrap();
        let files = [
            "sacct-by-id.txt",
            "scontrol-config.txt",
            "scontrol-partition.txt",
            "sacctmgr-assoc-ids.txt",
            "sacctmgr-qos.txt",
        ];
        import(&ledger, release, &files);
        let ledger = ledger.at(read("captured-at.txt").trim());
        let sshare = |options| ledger.printed(&format!("sshare {options}"));
        // The controller's usage is as of its last recalculation, so these columns are left out.
        let without = |text: String, columns: std::ops::Range<usize>| -> Vec<String> {
            let cut = |line: &str| {
                [&line[..columns.start], &line[columns.end.min(line.len())..]].concat()
            };
            text.lines()
                .enumerate()
                .map(|(at, line)| if at < 2 { line.into() } else { cut(line) })
                .collect()
        };

        assert_eq!(without(sshare("-a"), 55..81), without(read("sshare.txt"), 55..81));
        assert_eq!(without(sshare("-al"), 55..999), without(read("sshare-long.txt"), 55..999));
        for file in ["sshare.txt", "sshare-long.txt", "sshare-long-parsable.txt"] {
            assert_has(
                &ledger.compare(&read(file), "--dry-run").printed(),
                "The controller agrees",
            );
        }
    }
}

#[test]
fn usage_has_the_fraction_of_billing_and_the_factor_of_its_qos() {
    let ledger = with_shares("");
    assert_eq!(
        lines(&ledger.printed(USERS)),
        ["cleo|7200|1.000000", "ana|21600|0.333333", "ben|5400|0.666667"]
    );

    ledger.import("Name|UsageFactor\npremium|2.5\n");
    let row = job("4", 0..1, "n1", "billing=1,cpu=1|premium").replace("ana", "ben");
    ledger.import(&(HEADER.replace('\n', "|QOS\n") + &row));

    assert_has(&ledger.printed(USERS), "ben|14400|");
}

#[test]
fn a_refund_changes_the_factor_and_undoing_it_restores_it() {
    let ledger = with_shares("");
    let before = ledger.printed(USERS);

    ledger.refund("1");

    assert_eq!(
        lines(&ledger.printed(USERS)),
        ["cleo|7200|0.333333", "ana|0|1.000000", "ben|5400|0.666667"]
    );
    assert_eq!(ledger.printed(&format!("{USERS} --as-recorded")), before);
    let said = ledger.compare("Account|User|RawUsage\nphysics|ana|21600\n", "").printed();
    assert_has(&said, "Job 1 ran for 02:00:00 from 2025-03-01T00:00:00, and was refunded: 21600");
    let id = ledger.rows(&ListCorrections)[0].split(',').next().unwrap().to_owned();
    ledger.ok(&UndoCorrection { id, signature: signed("mistaken") });
    assert_eq!(ledger.printed(USERS), before);
    assert_eq!(ledger.findings(), [""; 0]);
}

#[test]
fn decay_is_the_same_from_the_days_sums_as_from_the_runs() {
    let [ledger, undecayed] =
        ["PriorityDecayHalfLife=1-0\n", ""].map(|it| with_shares(it).at("2025-03-04T02:00"));
    let ana = "sshare -u ana -U -nP -o RawUsage";

    // With k = -ln(1 - 0.693 / 86400): 3 × (1 - e^(-7200 k)) / k × e^(-259200 k) = 2624.65
    assert_eq!(ledger.printed(ana), "2624\n");
    assert_eq!(undecayed.printed(&format!("{ana} --half-life 1-0")), "21600|2624\n");
}

#[test]
fn a_setting_that_is_learned_later_sums_the_days_anew() {
    let ledger = with_shares("");
    let conf = PRIORITY_CONF.replace("Life=0", "Life=1-0");

    ledger.add(&conf, valid_from("2025-02-01"));

    assert_eq!(ledger.at("2025-03-04T02:00").printed("sshare -u ana -U -nP -o RawUsage"), "2624\n");
}

#[test]
fn usage_stays_with_the_association_that_it_ran_under() {
    let ledger = with_shares("");
    let list = |day: &str, rows: &str| {
        let listing = format!("Account|User|Partition|ID|Share\n{rows}");
        ledger.add(&listing, on_lab_since(day));
    };
    let under = |id: &str, association: &str| {
        let row =
            job(id, 0..1, "n1", &format!("billing=1,cpu=1|{association}")).replace("ana", "dev");
        ledger.import(&(HEADER.replace('\n', "|AssocID\n") + &row));
    };
    list("2025-01-01", "physics|dev||7|1\n");
    under("4", "7");

    list("2025-04-01", "physics|dev|main|8|1\n");

    let dev = "sshare -u dev -U -nP -o Partition,RawUsage";
    assert_eq!(ledger.printed(dev), "|3600\nmain|0\n");
    under("5", "8");
    assert_eq!(ledger.printed(dev), "|3600\nmain|3600\n");
}

#[test]
fn a_listing_that_is_partial_or_undated_leaves_the_findings_alone() {
    let (ledger, listing) = uncharged_job();
    ledger.at("2020-03-11").compare(&listing, "").answer();
    let before = ledger.findings();
    let mut by_the_real_clock = ledger.clone();
    by_the_real_clock.clock = Clock::real(TimeZone::UTC);

    let partial = ledger.at("2020-03-12").compare("Account|User|RawUsage\nrobotics|ana|0\n", "");
    let future = ledger.at("2099-01-01").compare(&listing, "");
    let undated = by_the_real_clock.compare(&listing, "");

    [partial, future, undated]
        .iter()
        .for_each(|reply| assert_has(&reply.said(), "is not recorded"));
    assert!(before.contains(&"usage-not-charged".into()) && ledger.findings() == before);
}

#[test]
fn a_usage_factor_may_have_changed_before_that_was_seen() {
    let ledger = with_shares("");
    ledger.import("Name|UsageFactor\npremium|1\n");
    ledger.import(
        &(HEADER.replace('\n', "|QOS\n")
            + &job("4", 0..1, "n1", "billing=1,cpu=1|premium").replace("ana", "ben")),
    );
    let compare = || ledger.compare("Account|User|RawUsage\nphysics|ben|5400\n", "").printed();
    assert_has(&compare(), "the controller lacks 3600");

    ledger.add("Name|UsageFactor\npremium|0\n", on_lab_since("2025-03-01T02:00"));

    assert_has(&compare(), "The controller agrees");
}

#[test]
fn what_if_stands_beside_what_is_and_records_nothing() {
    let ledger = with_shares("");
    let (imports, ana) =
        (ledger.rows(&ListStatus::Imports), "sshare -u ana -U -nP -o RawUsage,FairShare");
    let supposing = |options: &str| ledger.printed(&format!("{ana} {options}")).trim().to_owned();

    assert_eq!(supposing("--shares physics=30,physics/ana=9"), "21600|21600|0.333333|1.000000");
    assert_eq!(supposing("--weights main:CPU=1,Mem=1G"), "21600|43200|0.333333|0.333333");
    assert_eq!(
        supposing("--weights CPU=1,Mem=1G --formula max-tres"),
        "21600|28800|0.333333|0.666667"
    );
    assert_eq!(supposing("--reset-period yearly"), "21600|0|0.333333|1.000000");
    // 2^-((12/19 + (15/19 - 12/19) / 2) / (3/8))
    assert_eq!(supposing("--algorithm classic"), "21600|21600|0.333333|0.268923");
    assert_has(&ledger.wrong_usage("sshare --shares chemistry=2"), "no association chemistry");
    let misspelt = ledger.slurm("sshare --weights mian:GRES/gpuu=2");
    for name in ["mian", "gres/gpuu"] {
        let assumption = Assumption::UnusedWeight { name: name.into() };
        let warning = Warning::FairShareAssumption { cluster: ClusterName::new("lab"), assumption };
        assert!(misspelt.warnings.contains(&warning), "{misspelt:?}");
    }
    assert_eq!(ledger.rows(&ListStatus::Imports), imports);
}

#[test]
fn history_follows_a_factor_over_time() {
    let ledger = with_shares("").at("2025-03-01T02:00");
    let history = "sshare -u cleo -nP -o RawUsage,FairShare --history 2025-03-01 --every 60";

    assert_eq!(
        lines(&ledger.printed(history)),
        [
            "2025-03-01T00:00:00|0|1.000000",
            "2025-03-01T01:00:00|0|1.000000",
            "2025-03-01T02:00:00|7200|1.000000"
        ]
    );
    assert_has(&ledger.printed(&history.replace("cleo", "ana")), "01:00:00|10800|0.333333");
}

#[test]
fn json_has_the_figures_of_the_table() {
    let document: Value =
        serde_json::from_str(&with_shares("").printed("sshare -u ana -U --json")).unwrap();

    let ana = &document["shares"]["shares"][0];
    assert_eq!(
        (&ana["name"], &ana["parent"], &ana["usage"]),
        (&"ana".into(), &"physics".into(), &21600.into())
    );
    assert_eq!(ana["tres"]["usage"][0], serde_json::json!({"name": "cpu", "value": 14400.0}));
}

#[test]
fn what_is_lacking_or_cannot_be_read_is_named() {
    let without_tree = Ledger::with(&(HEADER.to_owned() + &job("1", 0..1, "n1", "cpu=1")));
    let ledger = with_shares("");

    assert_has(&without_tree.failure("sshare"), "lacks its associations");
    assert_has(
        &with_shares("PriorityDecayHalfLife=soon\n").failure("sshare"),
        "PriorityDecayHalfLife=soon",
    );
    let unreadable = ledger.read_listing("Account|User|RawUsage\nphysics|ana|1.2E+04\n");
    assert_has(&unreadable.unwrap_err().sentence(), "line 2");
    let foreign = ledger.compare("Account|User|RawUsage\nelsewhere|ana|1\n", "");
    assert_has(&foreign.error().sentence(), "none of the listed associations");
    let imported = ledger.import_with("Account|User|RawUsage\nphysics|ana|1\n", on_cluster("lab"));
    assert_has(&imported.error().sentence(), "--compare");
}

#[test]
fn under_reset_period_now_each_start_and_reconfiguration_clears_the_usage() {
    // ana holds 3 of billing from 00:00 to 02:00.
    let ledger = with_shares("");
    let usage_after_poll = |at: &str, booted_at: &str, settings: &str| {
        let config = format!(
            "Configuration data as of 2025-03-01T{at}:00\nBOOT_TIME = 2025-03-01T{booted_at}:00\n{settings}"
        );
        ledger.add(&config, valid_from(&format!("2025-03-01T{at}")));
        ledger.printed("sshare -u ana -U -nP -o RawUsage").trim().parse::<i64>().unwrap()
    };
    let [now, none] = ["NOW", "NONE"].map(|it| format!("PriorityUsageResetPeriod = {it}\n"));
    let since = |minute: i64| 3 * (120 - minute) * 60;

    assert_eq!(usage_after_poll("00:10", "00:05", &none), since(0));
    // 22.05 keeps its boot time through a reconfiguration.
    assert_eq!(usage_after_poll("00:20", "00:05", &now), since(20));
    assert_eq!(usage_after_poll("00:30", "00:05", &now), since(20));
    assert_eq!(usage_after_poll("00:40", "00:35", &now), since(35));
    assert_eq!(
        usage_after_poll("00:50", "00:35", &format!("{now}PriorityCalcPeriod = 1\n")),
        since(50)
    );
    assert_eq!(usage_after_poll("01:00", "00:55", &none), since(50));
}

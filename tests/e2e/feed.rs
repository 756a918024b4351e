//! Feeding a stand-in for a controller, which keeps each job's SiteFactor in a file. The live tests
//! have the real one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::daemon::{Daemon, settles_at};
use crate::support::{HEADER, Ledger, Ran, assert_has, with_shares};

const STAND_IN: &str = r#"#!/bin/bash
if [[ $1 == --local ]]; then
    shift
elif grep -q fed_display config; then
    sibling=134217729
fi
case "${0##*/} $*" in
    'scontrol show config') cat config ;;
    squeue*) printf '%s\n' '11|11|11|PD|ana|main|physics' '12|12|12|PD|ben|main,other|physics' \
        '13|13|13|PD|cleo|main|biology' '14|14|14|PD|eve|main|physics' '15|15|15|R|ana|main|physics' \
        ${sibling:+"$sibling|$sibling|$sibling|PD|ana|main|physics"} ;;
    sprio*) for id in 11 12 13 14 $sibling; do echo "$id 1 $(<"site/$id") 0"; done ;;
    'scontrol update'*)
        echo "$*" >>updates
        for id in $(tr , ' ' <<<"${2#*=}"); do echo "${3#*=}" >"site/$id"; done ;;
esac
"#;
const CONFIG: &str = "ClusterName = lab\nPriorityType = priority/multifactor\n";

struct Controller(Ledger);

impl Controller {
    /// The ledger last heard from the cluster so long ago. Job 13 has a SiteFactor of the site's own.
    fn new(ago_s: i64) -> Self {
        let ledger = with_shares("");
        let at = jiff::Timestamp::now().as_second() - ago_s;
        let row = format!("9|ana|physics|main|{at}|{at}|{at}|COMPLETED|n1|billing=1,cpu=1\n");
        let mut import = ledger.command("import heard --cluster lab");
        ledger.write("heard", HEADER.to_owned() + &row);
        Ran::from(import.env_remove("SLEDGER_NOW").output().unwrap()).succeeded();
        for name in ["bin/scontrol", "bin/squeue", "bin/sprio"] {
            ledger.write(name, STAND_IN);
            fs::set_permissions(ledger.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for (id, value) in [(11, "0"), (12, "0"), (13, "77"), (14, "0")] {
            ledger.write(&format!("site/{id}"), value);
        }
        ledger.write("config", CONFIG);
        ledger.write("updates", "");
        ledger.write("sledger.toml", "[collect]\nslurm_bin = 'bin'\n");
        Self(ledger)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(line);
        command.env_remove("SLEDGER_NOW");
        command.env("SLEDGER_CONFIG", "sledger.toml").env("XDG_STATE_HOME", "state");
        command
    }

    fn feed(&self, options: &str) -> Ran {
        self.command(&format!("feed {options}")).output().unwrap().into()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path(file)).unwrap()
    }

    fn site_factors(&self) -> String {
        [11, 12, 13, 14].map(|id| self.read(&format!("site/{id}")).trim().to_owned()).join(" ")
    }
}

#[test]
fn a_feed_shows_then_changes_only_what_differs_and_can_be_undone() {
    let controller = Controller::new(0);

    let shown = controller.feed("--weight 900");

    assert_has(&shown.out, "Job 11 of physics/ana, FairShare 0.333333: SiteFactor from 0 to 300");
    assert_has(&shown.err, "such as 14, whose association the ledger lacks");
    assert_has(&shown.err, "such as 13, whose SiteFactor something else has set");
    assert_eq!(controller.read("updates"), "");
    controller.feed("--weight 900 --apply").succeeded();
    assert_eq!(controller.site_factors(), "300 600 77 0");
    controller.feed("--weight 900 --apply --overwrite").succeeded();
    assert_eq!(controller.site_factors(), "300 600 900 0");
    assert_eq!(controller.read("updates").lines().count(), 3);

    controller.0.write("site/12", "5");
    controller.feed("--undo --apply").succeeded();
    assert_eq!(controller.site_factors(), "0 5 77 0");
}

#[test]
fn the_jobs_of_a_federations_other_clusters_are_left_alone() {
    let controller = Controller::new(0);
    controller.0.write("config", format!("{CONFIG}FederationParameters = fed_display\n"));
    controller.0.write("site/134217729", "0");

    controller.feed("--weight 900 --apply").succeeded();

    assert_eq!(controller.site_factors(), "300 600 77 0");
    assert_eq!(controller.read("site/134217729"), "0");
}

#[test]
fn a_stale_ledger_is_never_applied() {
    let controller = Controller::new(1000);

    let refused = controller.feed("--apply");

    assert_eq!((refused.status, &*controller.read("updates")), (1, ""));
    assert_has(&refused.err, "the ledger is stale");
    assert_eq!(controller.feed("--apply --now 2025-03-02").status, 2);
    controller.feed("--apply --max-age 3600").succeeded();
    assert_eq!(controller.site_factors(), "3333 6667 77 0");
}

#[test]
fn a_weight_that_would_count_twice_is_warned_of() {
    let controller = Controller::new(0);
    assert!(!controller.feed("").err.contains("twice"));

    controller.0.write("config", format!("{CONFIG}PriorityWeightFairShare = 3000\n"));

    let ran = controller.feed("");
    assert_has(&ran.err, "PriorityWeightFairshare is 3000, so fair-share would count twice");
    assert_has(&ran.out, "from 0 to 1000");
}

#[test]
fn following_a_server_brings_a_refund_to_the_queue() {
    let controller = Controller::new(0);
    let server = Daemon::server(&mut controller.command("serve"));
    let line = format!(
        "--data elsewhere feed --server {} --follow --interval 1 --apply --weight 900",
        server.url()
    );
    let token = controller.0.ok("login");
    let feed = Daemon::start(controller.command(&line).env("SLEDGER_TOKEN", token.trim()));
    settles_at("300 600 77 0", || controller.site_factors());
    assert_has(&controller.feed("--apply").err, "another feed is running");

    controller.0.ok("correct refund 1 --reason outage");

    settles_at("900 600 77 0", || controller.site_factors());
    feed.stop();
}

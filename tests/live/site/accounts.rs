//! Accounts that are deleted before, and between, a collector's polls.

use sledger_slurm::sacctmgr::{ASSOCIATIONS, RESERVATIONS};

use super::{Site, next_second};
use crate::daemon::settles_at;
use crate::support::Ledger;

const TREE: &str = "SELECT account, user_name, parent FROM associations \
    WHERE valid_until IS NULL AND account IN ('early', 'brief') ORDER BY ALL";
const IDLE: &str = "SELECT reservation, account, sum(tres_seconds) FROM unused_hourly \
    WHERE tres = 'cpu' GROUP BY ALL ORDER BY ALL";

/// A new account below science runs a job and holds a reservation, which grows. Then it is deleted.
fn live_and_die(site: &Site, account: &str) {
    let lab = &site.lab;
    lab.run(&format!(
        "sacctmgr -i add account {account} Parent=science; sacctmgr -i add user carol Account={account}"
    ));
    let job = format!("--uid=carol --gid=carol -A {account} -p gpu -o /dev/null --wrap true");
    settles_at("known\n", || lab.run(&format!("sbatch --test-only {job} && echo known || true")));
    let id = lab.run(&format!("sbatch --parsable {job}"));
    let name = format!("ReservationName={account}");
    lab.run(&format!(
        "scontrol create {name} StartTime=now Duration=60 Nodes=cpu1 Accounts={account}"
    ));
    next_second();
    lab.run(&format!("scontrol update {name} Nodes=cpu[1-2]"));
    next_second();
    lab.run(&format!("scontrol delete {name}"));
    site.await_state(id.trim(), "COMPLETED");
    let deleted =
        format!("SELECT count(*) FROM lab_resv_table WHERE resv_name = '{account}' AND deleted");
    settles_at("1\n", || site.sql(&deleted));
    lab.run(&format!("sacctmgr -i delete account {account}"));
}

/// slurmdbd's rows, each of 16 CPUs for a node.
fn idle_by_slurmdbd(site: &Site) -> Vec<String> {
    let rows = site.sql(
        "SELECT concat_ws(',', resv_name, resv_name, sum((time_end - time_start) * if(nodelist = 'cpu1', 16, 32)))
         FROM lab_resv_table GROUP BY resv_name ORDER BY resv_name",
    );
    rows.lines().map(str::to_owned).collect()
}

/// Idle time is counted up to the ledger's last record, which is then a job's.
fn run_a_job(site: &Site) {
    let id = site.lab.run("sbatch --parsable -p gpu -o /dev/null --wrap true");
    site.await_state(id.trim(), "COMPLETED");
}

#[track_caller]
fn assert_is_as_slurm_has_it(site: &Site, ledger: &Ledger, tree: &[&str]) {
    assert_eq!(ledger.sql(TREE), tree);
    assert_eq!(ledger.sql(IDLE), idle_by_slurmdbd(site));
    // A deleted association has no part in fair-share.
    let rows = "-a -nP -o Account,User,RawShares";
    settles_at(site.sledger(ledger, &format!("sshare {rows}")).succeeded().lines().count(), || {
        site.lab.run(&format!("sshare {rows}")).lines().count()
    });
}

pub fn deleted_ones_keep_their_place_and_their_reservations(site: &Site) {
    let (collected, listed, backfilled) =
        (Ledger::on_real_clock(), Ledger::on_real_clock(), Ledger::on_real_clock());
    live_and_die(site, "early");
    run_a_job(site);
    site.collect(&collected);
    let tree = ["early,carol,", "early,,science"];
    assert_is_as_slurm_has_it(site, &collected, &tree);

    listed.write("sacctmgr", site.lab.run(&format!("{ASSOCIATIONS}; {RESERVATIONS}")));
    listed.write("jobs", site.lab.run("sacct -aXP -o Cluster,JobID,Account,Start,End,AllocTRES"));
    site.sledger(&listed, "import sacctmgr jobs").succeeded();
    assert_is_as_slurm_has_it(site, &listed, &tree);

    // One comes and goes between two polls, and the other is made again elsewhere, without its user.
    live_and_die(site, "brief");
    site.lab.run("sacctmgr -i add account early Parent=teaching");
    run_a_job(site);
    site.collect(&collected);
    site.backfill(&backfilled, "").succeeded();
    let tree = ["brief,carol,", "brief,,science", "early,carol,", "early,,teaching"];
    assert_is_as_slurm_has_it(site, &collected, &tree);
    assert_is_as_slurm_has_it(site, &backfilled, &tree);
    collected.assert_equals_replay();
}

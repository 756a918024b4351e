//! Jobs that a real slurmdbd makes hard to collect. One lab serves for all, since each takes a while to start.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::daemon::settles_at;
use crate::lab::{Lab, OLDEST};
use crate::support::{Ledger, Ran, assert_has};

/// A ledger, and a collector that runs under the real clock and proves nothing, so that it stands alone.
struct Site<'a> {
    ledger: Ledger,
    lab: &'a Lab,
}

impl<'a> Site<'a> {
    /// Slurm's commands run as `user`.
    fn new(lab: &'a Lab, user: &str, since: &str) -> Self {
        let ledger = Ledger::on_real_clock();
        for name in ["sacct", "sacctmgr", "scontrol", "sdiag", "squeue", "sreport", "sshare"] {
            let run = format!(
                "{} run {} -u {user}",
                crate::in_repository("tests/lab/slurm-lab"),
                lab.path("").display()
            );
            // A proof begins by asking for slurmdbd's configuration.
            let guard =
                "[[ ${0##*/}$* != 'sacctmgrshow config' ]] || { echo no proof >&2; exit 1; }";
            ledger.write(
                &format!("bin/{name}"),
                format!("#!/bin/bash\n{guard}\nexec {run} {name} \"$@\"\n"),
            );
            fs::set_permissions(
                ledger.path(&format!("bin/{name}")),
                fs::Permissions::from_mode(0o755),
            )
            .unwrap();
        }
        ledger.write(
            "sledger.toml",
            format!("[collect]\nslurm_bin = 'bin'\nsshare_interval_s = 0\nsince = '{since}'\n"),
        );
        Self { ledger, lab }
    }

    /// Gives its error, if that is not of the proof.
    fn collect(&self) -> Option<String> {
        let mut command = self.ledger.command("collect --config sledger.toml");
        let ran = Ran::from(command.output().unwrap());
        (ran.status != 0 && !ran.err.contains("no proof")).then_some(ran.err)
    }

    #[track_caller]
    fn assert_has_slurmdbds_cpu_seconds(&self, condition: &str) {
        assert_eq!(self.collect(), None);
        let theirs = self.lab.query(&format!(
            "SELECT count(*), sum((time_end - time_start) * regexp_substr(tres_alloc, '(?<=^1=)[0-9]+')) FROM lab_job_table WHERE tres_alloc <> '' AND {condition}"
        ));
        let ours = self.ledger.sql("SELECT count(*) || chr(9) || sum(cpus * elapsed_s) FROM jobs WHERE started_at IS NOT NULL AND ended_at IS NOT NULL");
        assert_eq!(ours, theirs);
    }
}

/// Copies job 1 as jobs of one CPU, which ran between two times that may depend on `seq`, their id.
fn plant(lab: &Lab, ids: &str, state: u32, start: &str, end: &str) {
    lab.query(&format!(
        "INSERT INTO lab_job_table (id_job, state, time_submit, time_eligible, time_start, time_end, timelimit, tres_alloc,
            id_assoc, id_user, id_group, id_qos, account, `partition`, job_name, nodelist, nodes_alloc, cpus_req, priority,
            id_resv, id_wckey, het_job_id, het_job_offset, state_reason_prev)
        SELECT seq, {state}, {start}, {start}, {start}, {end}, 4294967295, '1=1,4=1',
            id_assoc, id_user, id_group, id_qos, account, `partition`, 'planted', nodelist, 1, 1, 1, 0, 0, 0, het_job_offset, 0
        FROM lab_job_table, seq_{ids} WHERE id_job = 1"
    ));
}

#[test]
fn no_job_escapes_the_collector() {
    let lab = Lab::new();
    lab.up(OLDEST, &[]);

    texts_and_holds_hide_no_job(&lab);
    a_job_of_which_slurmdbd_has_only_the_end_is_charged(&lab);
    a_row_that_the_controller_does_not_know_is_a_runaway(&lab);
    windows_narrow_to_the_longest_that_is_allowed(&lab);
    a_query_that_dies_passes_nothing_over(&lab);
}

fn texts_and_holds_hide_no_job(lab: &Lab) {
    lab.run(
        r#"submit() { setpriv --reuid=bob --regid=bob --init-groups sbatch -t 5 "$@"; }
        submit --wrap "$(seq -f ': line %g' 300; echo sleep 2)"
        submit --comment "$(printf '\x1f%.0s' {1..600})" --wrap 'sleep 2'
        started='until sacct -nXj $SLURM_JOB_ID | grep -q RUNNING; do sleep 0.2; done'
        submit -c4 --wrap "$started"'; scontrol hold $SLURM_JOB_ID; sleep 3'
        submit -a 1-3%2 --wrap 'until [ -e go ]; do sleep 0.2; done'
        until [[ $(sacct -nXj 4 | grep -c RUNNING) = 2 ]]; do sleep 0.2; done
        scontrol hold 4; sleep 2; scancel 4_3; touch go"#,
    );
    lab.await_quiet();
    let held = "SELECT count(*) FROM lab_job_table WHERE time_eligible = 0 AND time_end > time_start AND tres_alloc <> ''";
    settles_at(["3"], || lab.query(held));

    let site = Site::new(lab, "root", "now-1hour");
    site.assert_has_slurmdbds_cpu_seconds("true");

    let lengths = "SELECT len(split(other_fields['SubmitLine'], chr(10))), len(other_fields['Comment']) FROM jobs WHERE job_id <= 2 ORDER BY job_id";
    assert_eq!(site.ledger.sql(lengths), ["301,", "1,600"]);
}

fn a_job_of_which_slurmdbd_has_only_the_end_is_charged(lab: &Lab) {
    let site = Site::new(lab, "root", "now-1hour");
    lab.halt("slurmdbd");
    lab.run(
        "setpriv --reuid=bob --regid=bob --init-groups sbatch -t 5 -c2 --wait --wrap 'sleep 2'",
    );
    assert_has(&site.collect().unwrap(), "sacct failed");
    lab.resume();
    lab.await_quiet();
    // The start follows by another way within seconds, unless MaxDBDMsgs has dropped it.
    settles_at(["7"], || {
        lab.query(
            "SELECT count(*) FROM lab_job_table WHERE time_end > 0 AND job_name <> 'allocation'",
        )
    });
    lab.query(
        "UPDATE lab_job_table SET time_eligible = 0, job_name = 'allocation', id_user = 0, id_qos = 0, `partition` = '' WHERE id_job = 7",
    );

    site.assert_has_slurmdbds_cpu_seconds("true");
}

fn a_row_that_the_controller_does_not_know_is_a_runaway(lab: &Lab) {
    plant(lab, "100_to_100", 1, "unix_timestamp() - 20 * 86400", "0");
    assert_has(&lab.run("echo n | sacctmgr show runawayjobs || true"), "planted");
    let site = Site::new(lab, "root", "now-1hour");

    site.assert_has_slurmdbds_cpu_seconds("id_job < 100");

    assert!(site.ledger.findings().contains(&"runaway-job 100".into()));
    assert_eq!(site.ledger.sql("SELECT elapsed_s FROM jobs WHERE job_id = 100"), ["0"]);
    lab.query("DELETE FROM lab_job_table WHERE id_job = 100");
}

fn windows_narrow_to_the_longest_that_is_allowed(lab: &Lab) {
    plant(
        lab,
        "101_to_104",
        3,
        "unix_timestamp() - (seq - 100) * 9 * 86400",
        "unix_timestamp() - (seq - 100) * 9 * 86400 + 60",
    );
    lab.run("echo MaxQueryTimeRange=7-0 >> ../etc/slurmdbd.conf");
    lab.halt("slurmdbd");
    lab.resume();
    let too_wide =
        lab.run("setpriv --reuid=bob --regid=bob --init-groups sacct -S now-8days 2>&1 || true");
    assert_has(&too_wide, "Too wide");

    Site::new(lab, "bob", "now-40days").assert_has_slurmdbds_cpu_seconds("true");
}

fn a_query_that_dies_passes_nothing_over(lab: &Lab) {
    plant(lab, "1000_to_1099", 3, "unix_timestamp() - 3000", "unix_timestamp() - 2900");
    let (site, recent) = (Site::new(lab, "root", "now-1hour"), "id_job NOT BETWEEN 101 AND 104");
    // Only queries of jobs are slow. slurmdbd would not survive the death of its others.
    lab.query(
        "RENAME TABLE lab_job_table TO quick_jobs;
        CREATE VIEW lab_job_table AS SELECT * FROM quick_jobs WHERE sleep(id_job > 0) = 0;
        SET GLOBAL max_statement_time = 2",
    );
    assert_eq!(lab.run("sacct -a -n -S now-1hour"), "", "the query dies, and sacct exits with 0");

    site.collect();
    lab.query(
        "SET STATEMENT max_statement_time = 0 FOR SET GLOBAL max_statement_time = 0;
        DROP VIEW lab_job_table; RENAME TABLE quick_jobs TO lab_job_table",
    );

    site.assert_has_slurmdbds_cpu_seconds(recent);
}

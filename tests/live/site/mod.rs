//! What a collector and a backfill learn of a real cluster's accounts, reservations and jobs.
//!
//! A cluster takes a while to start, so the cases of one release share it.

mod accounts;
mod clusters;
mod end_only;
mod imitation;

use std::thread;

use crate::daemon::settles_at;
use crate::lab::{Lab, NEWEST, OLDEST};
use crate::support::{Ledger, Ran};

struct Site {
    lab: Lab,
    release: &'static str,
}

impl Site {
    /// A ledger under the real clock, with this cluster's commands.
    fn sledger(&self, ledger: &Ledger, line: &str) -> Ran {
        ledger.write("sledger.toml", self.lab.collect_table());
        let mut command = ledger.command(line);
        command.env("SLEDGER_CONFIG", "sledger.toml");
        command.output().unwrap().into()
    }

    /// Site facts are dated to the second, so each poll gets a second of its own.
    #[track_caller]
    fn collect(&self, ledger: &Ledger) {
        next_second();
        self.sledger(ledger, "collect --since now-1hour").succeeded();
    }

    fn backfill(&self, ledger: &Ledger, options: &str) -> Ran {
        let socket = self.lab.path("run/mariadb.sock");
        let url = format!("mysql://root@localhost/slurm_acct_db?socket={}", socket.display());
        self.sledger(ledger, &format!("import {url} {options}"))
    }

    #[track_caller]
    fn sql(&self, statements: &str) -> String {
        let options = format!("--defaults-file={} -NB", self.lab.path("etc/my.cnf").display());
        self.lab.run(&format!("mariadb {options} slurm_acct_db <<'SQL'\n{statements}\nSQL"))
    }

    /// Waits until slurmdbd has that state for a job.
    #[track_caller]
    fn await_state(&self, id: &str, state: &str) {
        settles_at(state, || self.lab.run(&format!("sacct -nPXj {id} -o State")).trim().to_owned());
    }
}

fn next_second() {
    let now = || jiff::Timestamp::now().as_second();
    let began_at = now();
    settles_at(true, || now() > began_at);
}

/// A name, and what is checked.
type Case = (&'static str, fn(&Site));

const END_ONLY: Case = ("end_only", end_only::made_up_values_never_win);
const ACCOUNTS: Case = ("accounts", accounts::deleted_ones_keep_their_place_and_their_reservations);
const IMITATION: Case = ("imitation", imitation::no_text_of_a_users_decides_the_gpu_model);
const CLUSTERS: Case = ("clusters", clusters::a_deleted_one_is_read_if_its_tables_are_there);

/// Each case runs though an earlier one has failed.
fn check(release: &'static str, cases: &[Case]) {
    let site = Site { lab: Lab::new(), release };
    site.lab.up(release, &[]);
    let has_failed = |case: fn(&Site)| thread::scope(|it| it.spawn(|| case(&site)).join().is_err());
    let failed = cases.iter().copied().filter(|(_, case)| has_failed(*case)).map(|(name, _)| name);
    assert_eq!(failed.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn deleted_accounts_made_up_rows_and_imitated_records_on_22_05() {
    check(OLDEST, &[END_ONLY, ACCOUNTS, IMITATION]);
}

#[test]
fn deleted_accounts_and_clusters_made_up_rows_and_imitated_records_on_26_05() {
    check(NEWEST, &[END_ONLY, ACCOUNTS, IMITATION, CLUSTERS]);
}

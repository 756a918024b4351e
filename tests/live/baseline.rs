//! A real slurmdbd that holds a synthetic year, and a ledger imported from it.

use std::net::TcpListener;
use std::process::Command;

use sledger_slurm::sacctmgr::{EVENTS, PRESENT_ASSOCIATIONS, RESERVATIONS};

use crate::in_repository;
use crate::support::{Ledger, Ran};

pub struct Baseline {
    pub ledger: Ledger,
    zone: &'static str,
}

impl Baseline {
    pub fn plain(jobs: u32) -> Self {
        Self::start(&format!("--jobs {jobs}"), "UTC")
    }

    /// With reservations, wckeys, every kind of event, and clocks that change.
    pub fn varied(jobs: u32) -> Self {
        Self::start(&format!("--jobs {jobs} --varied"), "Europe/Berlin")
    }

    fn start(options: &str, zone: &'static str) -> Self {
        let baseline = Self { ledger: Ledger::new(), zone };
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut up = baseline.script("up");
        up.args(options.split(' ')).args(["--port", &port.to_string()]);
        Ran::from(up.output().unwrap()).succeeded();

        let jobs = "sacct -a -D -P -S 2025-01-01 -E 2026-03-01 --noconvert -o ALL";
        let listings = [jobs, PRESENT_ASSOCIATIONS, EVENTS, RESERVATIONS, "sacctmgr -P show tres"];
        for (number, listing) in listings.into_iter().enumerate() {
            let (name, words) = listing.split_once(' ').unwrap();
            let output =
                baseline.slurm(name).args(words.split(' ')).env("SLURM_TIME_FORMAT", "%s").output();
            baseline.ledger.write(&number.to_string(), Ran::from(output.unwrap()).succeeded());
        }
        let conf = in_repository("tests/lab/baseline-slurm.conf");
        baseline.ledger.ok(&format!(
            "import 0 1 2 3 4 '{conf}' --valid-from 2024-01-01 --slurm-version 22.05 --timezone {zone}"
        ));
        baseline
    }

    /// Makes another ledger from slurmdbd's tables.
    pub fn backfill(&self, name: &str) {
        let socket = self.ledger.path("slurm/db.sock");
        let import = format!(
            "import mysql://root@localhost/acct?socket={} --data {name} --valid-from 2024-01-01 --slurm-version 22.05",
            socket.display()
        );
        Ran::from(self.sledger(&import).output().unwrap()).succeeded();
    }

    /// One of sledger's commands, on a host with the baseline's time zone and users.
    pub fn sledger(&self, line: &str) -> Command {
        let mut command = self.ledger.command(line);
        command.envs([("TZ", self.zone), ("LD_PRELOAD", "libnss_wrapper.so")]);
        command.env("NSS_WRAPPER_PASSWD", self.ledger.path("slurm/passwd"));
        command.env("NSS_WRAPPER_GROUP", self.ledger.path("slurm/group"));
        command
    }

    fn script(&self, action: &str) -> Command {
        let mut command = self.ledger.program("python3");
        command.args([&in_repository("tests/lab/slurmdbd-baseline"), action, "slurm"]);
        command
    }

    /// One of Slurm's own commands.
    pub fn slurm(&self, name: &str) -> Command {
        self.ledger.program(self.ledger.path(&format!("slurm/bin/{name}")))
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        let _ = self.script("down").output();
    }
}

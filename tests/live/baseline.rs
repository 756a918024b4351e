//! A real slurmdbd that holds a synthetic year, and a ledger imported from it.

use std::net::TcpListener;
use std::process::Command;

use crate::in_repository;
use crate::support::{Ledger, Ran};

pub struct Baseline {
    pub ledger: Ledger,
}

impl Baseline {
    pub fn start(jobs: u32) -> Self {
        let baseline = Self { ledger: Ledger::new() };
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut up = baseline.script("up");
        up.args(["--jobs", &jobs.to_string(), "--port", &port.to_string()]);
        Ran::from(up.output().unwrap()).succeeded();

        let everything = "-a -D -P -S 2025-01-01 -E 2026-03-01 --noconvert -o ALL";
        let dump = baseline.slurm("sacct").args(everything.split(' ')).output().unwrap();
        baseline.ledger.write("dump.txt", Ran::from(dump).succeeded());
        let conf = in_repository("tests/lab/baseline-slurm.conf");
        baseline
            .ledger
            .ok(&format!("import dump.txt '{conf}' --valid-from 2024-01-01 --slurm-version 22.05"));
        baseline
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

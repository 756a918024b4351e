//! A Slurm that can be made to misbehave. Its sacct answers from a second ledger, and its other
//! commands from files. A file named `fault` is run before each. The live tests have the real one.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Ledger, Ran, fixture};

const STAND_IN: &str = r#"#!/bin/bash
[[ ! -e fault ]] || . ./fault
case "${0##*/} $*" in
    'sacct --version') echo slurm 26.05.5 ;;
    'sacct --helpformat') cat fields ;;
    sacct\ *) SLEDGER_DATA=slurmdbd exec ./sledger sacct "$@" ;;
    'scontrol show config') cat config.txt ;;
    scontrol*node) cat node.txt ;;
    'sshare --version') echo slurm 26.05.5 ;;
    sshare*) cat shares ;;
    squeue*) cat queue ;;
    sdiag*) echo "DBD Agent queue size: $(<unsent)" ;;
    sreport*) [[ $* =~ start=([0-9-]*) ]] && sed -n "s/^${BASH_REMATCH[1]} //p" rolled-up ;;
    'sacctmgr show config') cat slurmdbd-config ;;
esac
"#;
pub const FIELDS: &str =
    "JobID JobIDRaw User Account Partition State Submit Start End Elapsed AllocTRES";

pub struct Site(pub Ledger);

impl Site {
    pub fn new() -> Self {
        let ledger = Ledger::on_real_clock();
        for name in ["sacct", "scontrol", "sacctmgr", "squeue", "sdiag", "sreport", "sshare"]
            .map(|name| format!("bin/{name}"))
        {
            ledger.write(&name, STAND_IN);
            fs::set_permissions(ledger.path(&name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for name in ["config.txt", "node.txt"] {
            ledger.write(
                name,
                fs::read(fixture(&format!("captures/26.05.5/scontrol-{name}"))).unwrap(),
            );
        }
        symlink(env!("CARGO_BIN_EXE_sledger"), ledger.path("sledger")).unwrap();
        ledger.write("fields", FIELDS);
        ledger.write("unsent", "0");
        ["queue", "rolled-up", "slurmdbd-config"].iter().for_each(|name| ledger.write(name, ""));
        ledger.write("shares", "Account|User|Partition|RawUsage|FairShare\nroot|||0|\n");
        ledger.write(
            "sledger.toml",
            format!("[collect]\nslurm_bin = 'bin'\nsince = '{}'\n", Self::at(-7200)),
        );
        Self(ledger)
    }

    /// The collector goes by the real clock.
    pub fn at(seconds_from_now: i64) -> String {
        let at = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds_from_now);
        at.strftime("%FT%T").to_string()
    }

    /// slurmdbd learns of a job of 10 CPU-seconds, which ended so long ago.
    pub fn record(&self, id: u32, ago_s: i64, comment: &str) {
        let end = jiff::Timestamp::now().as_second() - ago_s;
        let start = end - 10;
        self.tell(&format!(
            "{id}|ana|physics|main|COMPLETED|{start}|{start}|{end}|10|cpu=1|{comment}"
        ));
    }

    pub fn tell(&self, row: &str) {
        let header =
            "JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES|Comment";
        self.tell_dump(&format!("{header}\n{row}\n"));
    }

    pub fn tell_dump(&self, dump: &str) {
        self.0.pipe("import - --cluster lab --data slurmdbd", dump).succeeded();
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        let mut command = self.0.command(line);
        command.env("SLEDGER_CONFIG", "sledger.toml");
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn configure(&self, line: &str) {
        self.0
            .write("sledger.toml", fs::read_to_string(self.0.path("sledger.toml")).unwrap() + line);
    }
}

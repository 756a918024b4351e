//! A real Slurm cluster, through `tests/lab/slurm-lab`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use itertools::Itertools;
use tempfile::TempDir;

use crate::daemon::settles_at;
use crate::in_repository;
use crate::kafka::{free_ports, output_of};
use crate::pipeline::Host;

/// Debian's name for the release with Slurm 26.05.
pub const NEWEST: &str = "forky";
/// The host's own, which is 22.05.
pub const OLDEST: &str = "";

pub struct Lab {
    dir: TempDir,
}

impl Lab {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
        Self { dir }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn script(&self, action: &str) -> Command {
        let mut command = Command::new(in_repository("tests/lab/slurm-lab"));
        command.arg(action).arg(self.dir.path()).env("TZ", "UTC");
        command
    }

    /// `settings` are lines of slurm.conf.
    pub fn up(&self, release: &str, settings: &[&str]) {
        self.up_with(release, &["--port", &free_ports().to_string()], settings);
    }

    pub fn up_with(&self, release: &str, options: &[&str], settings: &[&str]) {
        let mut up = self.script("up");
        up.args(["--release", release]).args(options);
        output_of(up.args(settings.iter().flat_map(|line| ["--set", line])));
    }

    /// `up` resumes it.
    pub fn down(&self) {
        output_of(&mut self.script("down"));
    }

    /// Stops `slurmdbd` or `mariadb`.
    pub fn halt(&self, daemon: &str) {
        output_of(self.script("halt").arg(daemon));
    }

    pub fn resume(&self) {
        output_of(&mut self.script("resume"));
    }

    /// Runs statements in slurmdbd's database, and gives the rows with tabs between their cells.
    #[track_caller]
    pub fn query(&self, sql: &str) -> Vec<String> {
        let defaults = format!("--defaults-file={}", self.path("etc/my.cnf").display());
        let rows = output_of(self.script("run").args([
            "mariadb",
            &defaults,
            "-NB",
            "slurm_acct_db",
            "-e",
            sql,
        ]));
        rows.lines().map(String::from).collect()
    }

    /// Waits until no job is left, and slurmdbd has been told all about them.
    pub fn await_quiet(&self) {
        settles_at("", || self.run("squeue -h"));
        settles_at(true, || self.run("sdiag").contains("DBD Agent queue size: 0"));
    }

    pub fn run_workload(&self) {
        output_of(Command::new(in_repository("tests/lab/workload")).arg(self.dir.path()));
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        output_of(self.script("run").args(["bash", "-ec", script]))
    }

    /// Ends the jobs that the workload leaves, so that no figure moves with the clock.
    pub fn end_all_jobs(&self) {
        self.run("for user in alice bob carol; do scancel -u $user; done");
        settles_at("", || self.run("squeue -h"));
        let ids = self.all_ids();
        settles_at(false, || self.run(&format!("sacct -nP -o End -j {ids}")).contains("Unknown"));
    }

    /// Only a list of ids finds the jobs that were never eligible.
    pub fn all_ids(&self) -> String {
        self.run("seq -s, 100").trim().to_owned()
    }

    /// The table of a configuration that follows this cluster closely.
    pub fn collect_table(&self) -> String {
        format!(
            "[collect]\nslurm_bin = '{}'\ninterval_s = 3\nsite_interval_s = 10\n",
            self.path("bin").display()
        )
    }

    /// All but those in which docs/differences.md has Slurm wrong about a job that was cancelled
    /// unstarted, and ConsumedEnergy, which is listed there too.
    pub fn all_fields(&self) -> String {
        const LEFT_OUT: [&str; 6] =
            ["Reserved", "ResvCPU", "ResvCPURAW", "PlannedCPU", "PlannedCPURAW", "ConsumedEnergy"];
        self.run("sacct -e").split_whitespace().filter(|field| !LEFT_OUT.contains(field)).join(",")
    }

    /// Waits until a ledger's sacct prints what Slurm's does.
    #[track_caller]
    pub fn assert_sacct_is_equalled(&self, host: &Host, fields: &str) {
        self.assert_jobs_are_equalled(host, &self.all_ids(), fields);
    }

    #[track_caller]
    pub fn assert_jobs_are_equalled(&self, host: &Host, ids: &str, fields: &str) {
        let options = format!("-M lab -a -D -P -j {ids} -o {fields}");
        let mut lines = 0;
        settles_at(Vec::<(String, String)>::new(), || {
            let (real, own) = (
                self.run(&format!("sacct {options}")),
                host.ok(&format!("sacct --as-recorded {options}")),
            );
            lines = real.lines().count();
            let pairs = real.lines().chain(["(end)"]).zip(own.lines().chain(["(end)"]));
            let unlike = pairs.filter(|(real, own)| real != own).flat_map(|(real, own)| {
                let cells = real.split('|').zip_longest(own.split('|')).zip(fields.split(','));
                let cells =
                    cells.filter(|(pair, _)| pair.as_ref().both().is_none_or(|(a, b)| a != b));
                cells
                    .map(|(pair, field)| (field.to_owned(), format!("{pair:?}")))
                    .chain([("in".into(), own.chars().take(150).collect())])
            });
            unlike.take(20).collect::<Vec<_>>()
        });
        assert!(lines > 135, "the workload has more jobs and steps than {lines}");
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let fields = "JobID,JobIDRaw,State,Submit,Eligible,Start,End,Suspended,AllocTRES";
            let sacct = ["sacct", "-aDPX", "-o", fields, "-j", &(1..=150).join(",")];
            let rows = self.script("run").args(sacct).output().map(|it| it.stdout);
            eprintln!("slurmdbd's jobs:\n{}", String::from_utf8_lossy(&rows.unwrap_or_default()));
        }
        let _ = self.script("down").output();
    }
}

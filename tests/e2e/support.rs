//! A scratch ledger, and the binary run on it under a fixed clock and time zone.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

#[allow(dead_code, reason = "each program of tests uses a part of it")]
#[path = "../common/mod.rs"]
mod common;

pub use common::*;

/// `SLEDGER_BIN_DIR` names other binaries to test, such as a tarball's.
pub fn binary(name: &str) -> PathBuf {
    match std::env::var_os("SLEDGER_BIN_DIR") {
        Some(dir) => Path::new(&dir).join(name),
        None => Path::new(env!("CARGO_BIN_EXE_sledger")).with_file_name(name),
    }
}

pub struct Ledger {
    scratch: TempDir,
    /// `None` if its commands go by the real clock.
    now: Option<&'static str>,
}

/// What a command did.
#[derive(Debug, PartialEq)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

impl Ledger {
    pub fn new() -> Self {
        Self { scratch: TempDir::new().unwrap(), now: Some(NOW) }
    }

    /// For one that collects, since a poll is always dated by the real clock.
    pub fn on_real_clock() -> Self {
        Self { now: None, ..Self::new() }
    }

    /// A ledger with one dump in it, on the cluster `lab`.
    pub fn with(dump: &str) -> Self {
        let ledger = Self::new();
        ledger.import(dump);
        ledger
    }

    pub fn of_capture(release: &str, files: &[&str]) -> Self {
        let ledger = Self::new();
        let options = "--cluster lab --valid-from 2026-01-01";
        ledger.import_fixtures(&format!("captures/{release}"), files, options);
        ledger
    }

    /// A path in the folder where commands run.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.scratch.path()).stdin(Stdio::null());
        command.envs([("TZ", "UTC"), ("SLEDGER_DATA", "ledger"), ("SLURM_CONF", "none")]);
        command
            .env_remove("SACCT_FORMAT")
            .env_remove("SLURM_TIME_FORMAT")
            .env_remove("SLEDGER_CONFIG")
            .env_remove("SLEDGER_SERVER")
            .env_remove("SLEDGER_TOKEN")
            .env_remove("SLEDGER_NOW")
            .env_remove("SUDO_USER");
        command.envs(self.now.map(|now| ("SLEDGER_NOW", now)));
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(binary("sledger"));
        command.args(words(line));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self
            .command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).succeeded()
    }

    /// The message of a command that must end with `status`.
    #[track_caller]
    pub fn fails(&self, status: i32, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!(ran.status, status, "{ran:?}");
        ran.err
    }

    /// Imports any supported text for the cluster `lab`, with facts dated far back.
    #[track_caller]
    pub fn import(&self, text: &str) -> String {
        self.pipe("import - --cluster lab --valid-from 2010-01-01", text).succeeded()
    }

    /// Imports files of a folder of fixtures.
    #[track_caller]
    pub fn import_fixtures(&self, folder: &str, files: &[&str], options: &str) -> String {
        let paths: Vec<String> = files
            .iter()
            .map(|file| format!("'{}'", fixture(&format!("{folder}/{file}"))))
            .collect();
        self.ok(&format!("import {} {options}", paths.join(" ")))
    }

    /// The rows of a table, as CSV without its header.
    #[track_caller]
    pub fn rows(&self, line: &str) -> Vec<String> {
        self.ok(&format!("{line} --format csv")).lines().skip(1).map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<String> {
        let ran: Ran = self.command("sql --format csv").arg(query).output().unwrap().into();
        ran.succeeded().lines().skip(1).map(str::to_owned).collect()
    }

    /// Checks that what was done step by step is what a replay gives.
    #[track_caller]
    pub fn assert_equals_replay(&self) {
        assert_eq!(self.ok("verify"), "The journal is whole.\nThe store agrees with it.\n");
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.status, 0, "{self:?}");
        self.out
    }
}

/// What is in a page's blocks of code in one language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

//! Running Slurm's commands, each under a time limit.

use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use jiff::tz::TimeZone;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, Uid, User};
use sledger_daemon::{Stop, config};
use sledger_slurm::time::UnixSeconds;
use sledger_sources::site::unless_null;
use sledger_sources::{Batch, Input, Options, sshare};

/// Collecting cannot work as things are set up, however often it is tried.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);

/// A command exited with an error.
#[derive(Debug, thiserror::Error)]
#[error("{name} failed ({status}): {}", stderr.lines().last().unwrap_or("it gave no reason"))]
pub struct CommandFailed {
    name: String,
    status: ExitStatus,
    pub stderr: String,
}

pub struct Slurm {
    bin: PathBuf,
    timeout: Duration,
    stop: Stop,
}

impl Slurm {
    pub fn new(settings: &config::Collect, stop: &Stop) -> Self {
        Self {
            bin: settings.slurm_bin.clone().unwrap_or_default(),
            timeout: Duration::from_secs(settings.timeout_s.get().into()),
            stop: stop.clone(),
        }
    }

    /// What a command printed, if it succeeded in time. Its times are in UTC.
    pub fn run(&self, name: &str, arguments: &[&str]) -> Result<File> {
        self.run_in_zone("UTC", name, arguments)
    }

    fn run_in_zone(&self, zone: &str, name: &str, arguments: &[&str]) -> Result<File> {
        let (mut out, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new(self.bin.join(name));
        command
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(out.try_clone()?)
            .stderr(errors.try_clone()?);
        // These would filter or reshape the answer.
        let is_option = |key: &str| {
            [
                "SACCT",
                "SCONTROL_",
                "SPRIO_",
                "SQUEUE_",
                "SREPORT_",
                "SSHARE_",
                "SLURM_TIME_FORMAT",
                "SLURM_CLUSTERS",
            ]
            .iter()
            .any(|start| key.starts_with(start))
        };
        for (key, _) in std::env::vars_os().filter(|(key, _)| key.to_str().is_some_and(is_option)) {
            command.env_remove(key);
        }
        // With the last, a link to sledger owns up to being one when it is asked for its version.
        command.envs([("TZ", zone), ("SLURM_BITSTR_LEN", "0"), ("SLEDGER_OWN_VERSION", "1")]);
        let mut child = command.process_group(0).spawn().map_err(|error| {
            Unfit(format!(
                "{name} cannot be run: {error}. Put it on the PATH, or set collect.slurm_bin"
            ))
        })?;
        let began = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if began.elapsed() > self.timeout || self.stop.is_asked() {
                killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL)?;
                child.wait()?;
                bail!("{name} did not answer in {} s, and was killed", began.elapsed().as_secs());
            }
            self.stop.sleep(
                (began.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_secs(1)),
            );
        };
        if !status.success() {
            errors.rewind()?;
            bail!(CommandFailed { name: name.to_owned(), status, stderr: text_of(errors)? });
        }
        out.rewind()?;
        Ok(out)
    }

    pub fn text(&self, name: &str, arguments: &[&str]) -> Result<String> {
        Ok(text_of(self.run(name, arguments)?)?)
    }

    pub fn text_in_zone(&self, zone: &str, name: &str, arguments: &[&str]) -> Result<String> {
        Ok(text_of(self.run_in_zone(zone, name, arguments)?)?)
    }

    /// The events in what a command prints.
    pub fn read(&self, name: &str, arguments: &[&str], now: UnixSeconds) -> Result<Batch> {
        let printed = self.run(name, arguments)?;
        // scontrol's way of printing nothing: "No reservations in the system".
        if printed.metadata()?.len() < 64 && text_of(printed.try_clone()?)?.starts_with("No ") {
            return Ok(Batch::default());
        }
        (&printed).rewind()?;
        read(printed, now).with_context(|| format!("reading what {name} printed"))
    }

    /// Says whether `condition` came true within `timeout`.
    pub fn wait_until(&self, timeout: Duration, condition: impl Fn() -> bool) -> bool {
        let began = Instant::now();
        while !condition() {
            if began.elapsed() >= timeout || self.stop.is_asked() {
                return false;
            }
            self.stop.sleep(Duration::from_millis(500));
        }
        true
    }

    /// Checks that the command is Slurm's own, and not a link to sledger with the same name.
    pub fn ensure_is_slurm_command(&self, name: &str) -> Result<()> {
        let version = self.text(name, &["--version"])?;
        if !version.trim_start().starts_with("slurm") {
            bail!(Unfit(format!(
                "the {name} that was found is {:?}, and not Slurm's. Set collect.slurm_bin to the folder of Slurm's commands",
                version.trim()
            )));
        }
        Ok(())
    }

    /// The usage that the controller has.
    pub fn shares(&self) -> Result<Vec<sshare::Listed>> {
        self.ensure_is_slurm_command("sshare")?;
        sshare::read(self.run("sshare", &sshare::ARGUMENTS)?).context("reading what sshare printed")
    }

    /// The controller's values of some settings. Empty for one that is not set.
    pub fn settings<const N: usize>(&self, keys: [&str; N]) -> Result<[String; N]> {
        let config = self.text("scontrol", &["show", "config"])?;
        Ok(keys.map(|key| unless_null(setting(&config, key).unwrap_or_default()).to_owned()))
    }

    /// The value of one of slurmdbd's settings. Empty if it is not set.
    pub fn slurmdbd_setting(&self, key: &str) -> Result<String> {
        let config = self.text("sacctmgr", &["show", "config"])?;
        Ok(setting(&config, key).unwrap_or_default().to_owned())
    }

    pub fn cluster_name(&self) -> Result<String> {
        let [name] = self.settings(["ClusterName"])?;
        ensure!(!name.is_empty(), "scontrol shows no ClusterName");
        Ok(name.to_lowercase())
    }

    /// Under PrivateData, sacct leaves out other users' jobs without any warning.
    pub fn ensure_all_jobs_are_visible(&self) -> Result<()> {
        let Some(user) = User::from_uid(Uid::effective())?.filter(|user| !user.uid.is_root())
        else {
            return Ok(());
        };
        let config = self.text("sacctmgr", &["show", "config"])?;
        let values = |key| config.lines().filter_map(move |line| setting(line, key));
        if values("PrivateData").all(|hidden| hidden.eq_ignore_ascii_case("none"))
            || values("SlurmUser").any(|name| name.ends_with(&format!("({})", user.uid)))
        {
            return Ok(());
        }
        let level =
            self.text("sacctmgr", &["-nP", "show", "user", &user.name, "format=AdminLevel"])?;
        if !["Operator", "Administrator"].contains(&level.trim()) {
            bail!(Unfit(format!(
                "PrivateData may hide records from {0}. Collect as SlurmUser, or run `sacctmgr modify user {0} set AdminLevel=Operator`",
                user.name
            )));
        }
        Ok(())
    }
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    io::copy(&mut file, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn setting<'a>(config: &'a str, key: &str) -> Option<&'a str> {
    let pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs
        .into_iter()
        .find(|(name, _)| name.trim().eq_ignore_ascii_case(key))
        .map(|(_, value)| value.trim())
}

/// All of one output, whose times are in UTC.
fn read(printed: impl io::Read + Send + Sync + 'static, now: UnixSeconds) -> Result<Batch> {
    let mut all = Batch::default();
    for batch in Input::open(printed, Path::new("-"), &Options::at(TimeZone::UTC, now))? {
        all.absorb(batch?);
    }
    Ok(all)
}

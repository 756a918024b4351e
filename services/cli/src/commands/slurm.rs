//! `sledger sacct`, `sreport` and `sshare`: their arguments go to the service as they are.

use std::io::{self, IsTerminal};
use std::{env, fs};

use nix::unistd::Gid;
use sledger_api::Result;
use sledger_api::requests::RunSlurmCommand;
use sledger_service::slurm::Command;
use sledger_slurm::names::ClusterName;

use crate::shell::Shell;

pub fn run(command: &Command, shell: &Shell) -> Result<()> {
    let variable = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
    let request = RunSlurmCommand {
        arguments: shell.arguments.clone(),
        variables: RunSlurmCommand::VARIABLES.into_iter().filter_map(variable).collect(),
        gid: Gid::current().into(),
        local_cluster: local_cluster(),
        is_at_terminal: io::stdout().is_terminal(),
        listing: command.read_listing(&shell.clock)?,
    };
    shell.ask(&request).map(drop)
}

fn local_cluster() -> Option<ClusterName> {
    let path = env::var_os("SLURM_CONF").unwrap_or_else(|| "/etc/slurm/slurm.conf".into());
    fs::read_to_string(path).ok()?.to_lowercase().lines().find_map(|line| {
        Some(ClusterName::new(line.trim().strip_prefix("clustername=")?.split([' ', '#']).next()?))
    })
}

//! `sledger sacct`, `sreport` and `sshare`: their arguments go to the service as they are.

use std::io::{self, Write};

use sledger_api::Result;
use sledger_api::requests::RunSlurmCommand;
use sledger_client::caller;
use sledger_service::slurm::Command;

use crate::shell::Shell;

pub fn run(command: &Command, shell: &Shell) -> Result<()> {
    if let Some(version) = caller::own_version(&shell.arguments) {
        return Ok(writeln!(io::stdout(), "{version}")?);
    }
    let listing = command.read_listing(&shell.clock)?;
    shell
        .ask(&RunSlurmCommand { listing, ..caller::slurm_command(shell.arguments.clone()) })
        .map(drop)
}

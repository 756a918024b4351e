//! `--version`, from which programs that call Slurm learn which options and output to expect.

use std::io::Write;

use anyhow::Result;
use sledger_api::Error;

use crate::failure::classify;
use crate::slurm::context::Context;
use crate::slurm::options;

/// Prints the version that the command imitates for these clusters.
pub fn print(named: &[String], all: bool, context: &mut Context<'_>) -> Result<()> {
    // A cluster's version is not private.
    let clusters = match context.call.read_all().map_err(classify) {
        Ok(ledger) => options::clusters(ledger.query(), named, all, context)?,
        // Slurm's commands answer before there is a cluster, and installers count on that.
        Err(missing @ Error::NoLedger { .. }) => {
            context.warn(format!("{missing}, so this is the newest Slurm that sledger knows"));
            Vec::new()
        }
        Err(error) => return Err(error.into()),
    };
    let version = options::version(options::newest(&clusters), options::release(&clusters));
    Ok(writeln!(context.out, "slurm {version}")?)
}

//! sacct, sreport and sshare. They keep Slurm's contract, which is arguments in and bytes out, so
//! their options are read here and not by the programs.

mod context;
mod options;
mod sacct;
mod sreport;
mod sshare;
mod version;

use std::io::Write;

use anyhow::Result;
use clap::Parser;
use context::Context;
use sledger_api::requests::{RunSlurmCommand, ShareListing};
use sledger_api::{Bytes, Clock, Error, Role};

use crate::call::Call;
use crate::failure::classify;

/// A program can make these its own subcommands, to have their help and completions.
#[derive(clap::Subcommand)]
pub enum Command {
    /// List jobs and steps, with Slurm's own options and output
    Sacct(Box<sacct::Args>),
    /// Report usage and utilization, with Slurm's own options and output
    Sreport(sreport::Args),
    /// Show fair-share with Slurm's own options and output, or compare it with the controller's
    Sshare(Box<sshare::Args>),
}

impl Command {
    /// What `sshare --compare` names. It is read with the caller's rights, before the request is made.
    pub fn read_listing(&self, clock: &Clock) -> Result<Option<ShareListing>, Error> {
        match self {
            Self::Sshare(args) => sshare::read_listing(args, clock).map_err(classify),
            _ => Ok(None),
        }
    }
}

#[derive(Parser)]
#[command(name = "sledger", no_binary_name = true)]
struct CommandLine {
    // The caller has acted on these three already.
    #[arg(long, global = true, hide = true)]
    data: Option<String>,
    #[arg(long, global = true, hide = true)]
    server: Option<String>,
    #[arg(long, global = true, hide = true)]
    now: Option<String>,

    #[command(subcommand)]
    command: Command,
}

fn parse(request: &RunSlurmCommand) -> Result<Command, clap::Error> {
    CommandLine::try_parse_from(&request.arguments).map(|line| line.command)
}

pub(crate) fn role(request: &RunSlurmCommand) -> Role {
    match parse(request) {
        Ok(Command::Sreport(args)) => args.role(),
        // Without its listing, a comparison only says that it cannot be made.
        Ok(Command::Sshare(args))
            if args.compare.compare.is_some() && request.listing.is_none() =>
        {
            Role::User
        }
        Ok(Command::Sshare(args)) => args.role(),
        // A line that cannot be read is not run either.
        Ok(Command::Sacct(_)) | Err(_) => Role::User,
    }
}

pub(crate) fn run(request: &RunSlurmCommand, call: &Call<'_>) -> Result<Bytes> {
    let mut context = Context::new(request, call);
    match parse(request) {
        Ok(Command::Sacct(args)) => args.run(&mut context),
        Ok(Command::Sreport(args)) => args.run(&mut context),
        Ok(Command::Sshare(args)) => sshare::run(&args, &mut context),
        // `--help`, for a client that knows no options.
        Err(text) if !text.use_stderr() => Ok(write!(context.out, "{text}")?),
        Err(error) => {
            let text = error.to_string();
            Err(Error::wrong_usage(text.strip_prefix("error: ").unwrap_or(&text).trim_end()).into())
        }
    }?;
    context.out.flush()?;
    Ok(Bytes)
}

//! One module for each command.

mod collect;
mod correct;
mod demo;
mod explain;
mod feed;
mod findings;
mod import;
mod quarantine;
mod replay;
mod report;
mod sacct;
mod serve;
mod slurm;
mod sql;
mod sreport;
mod sshare;
mod status;
mod verify;

use anyhow::Result;
pub use sshare::Listing;

use crate::context::{Context, Outcome};

/// The commands that stand in for Slurm's own, through a link of the same name.
pub const SLURM_COMMANDS: [&str; 3] = ["sacct", "sreport", "sshare"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Load a bundled real capture into a scratch ledger, and show the main reports
    Demo(demo::Args),
    /// Read sacct dumps, slurmdbd's database, completion logs, site files, or another ledger
    Import(import::Args),
    /// Pull what is new from this host's Slurm; the first time, all its history
    Collect(collect::Args),
    /// Take events from Kafka or Slurm as they come, and answer commands meanwhile
    Serve(serve::Args),
    /// List jobs and steps, with Slurm's own options and output
    Sacct(Box<sacct::Args>),
    /// Report usage and utilization, with Slurm's own options and output
    Sreport(sreport::Args),
    /// Show fair-share with Slurm's own options and output, or hold it against the controller's
    Sshare(Box<sshare::Args>),
    /// Give the ledger's fair-share to the scheduler, as each pending job's SiteFactor
    Feed(feed::Args),
    /// Run a read-only query on the ledger's views
    Sql(sql::Args),
    /// Show a named report, or list them
    Report(report::Args),
    /// Show what is wrong in the data
    Findings(findings::Args),
    /// Show one job's events, repairs and charge
    Explain(explain::Args),
    /// Record a correction, list them, or undo one
    #[command(subcommand)]
    Correct(correct::Command),
    /// Rebuild the store from the journal, and show what changed
    Replay(replay::Args),
    /// Show the ledger's clusters, imports and streams
    Status(status::Args),
    /// Prove a period complete, and fetch what is missing
    Verify(verify::Args),
    /// List the messages from Kafka that could not be taken, retry them or give them up
    #[command(subcommand)]
    Quarantine(quarantine::Command),
}

impl Command {
    pub fn run(&self, context: &mut Context) -> Result<Outcome> {
        match self {
            Self::Import(args) => return args.run(context),
            Self::Collect(args) => return args.run(context),
            Self::Serve(args) => args.run(context),
            Self::Verify(args) => args.run(context),
            Self::Quarantine(command) => command.run(context),
            Self::Demo(args) => args.run(context),
            Self::Sacct(args) => args.run(context),
            Self::Sreport(args) => args.run(context),
            Self::Sshare(args) => args.run(context),
            Self::Feed(args) => args.run(context),
            Self::Sql(args) => args.run(context),
            Self::Report(args) => args.run(context),
            Self::Findings(args) => args.run(context),
            Self::Explain(args) => args.run(context),
            Self::Correct(command) => command.run(context),
            Self::Replay(args) => args.run(context),
            Self::Status(args) => args.run(context),
        }?;
        Ok(Outcome::Done)
    }

    /// Reads what only its caller may, before it goes to a server.
    pub fn prepare(&self, context: &mut Context) -> Result<()> {
        if let Self::Sshare(args) = self {
            context.caller.listing = args.compare.fetch(context)?;
        }
        Ok(())
    }

    /// Whether it leaves the ledger as it is.
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Sacct(_) | Self::Sreport(_) | Self::Sql(_) | Self::Report(_) => true,
            Self::Explain(_) | Self::Status(_) | Self::Feed(_) => true,
            Self::Sshare(args) => !args.compare.records(),
            Self::Correct(correct::Command::List { .. }) => true,
            Self::Quarantine(quarantine::Command::List { .. }) => true,
            Self::Findings(args) => !args.acknowledge,
            _ => false,
        }
    }

    /// Whether it runs in its caller's process even if the ledger has a server. These touch the
    /// caller's files, Slurm or SQL, which must not happen with the server's rights.
    pub fn runs_with_caller(&self) -> bool {
        match self {
            Self::Demo(_) | Self::Import(_) | Self::Collect(_) | Self::Serve(_) => true,
            Self::Sql(_) | Self::Verify(_) => true,
            Self::Feed(args) => args.print_factors.is_none(),
            Self::Replay(args) => args.makes_a_ledger(),
            _ => false,
        }
    }
}

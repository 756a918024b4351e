//! One module for each command.

mod correct;
mod demo;
mod explain;
mod findings;
mod import;
mod replay;
mod report;
mod sacct;
mod slurm;
mod sql;
mod sreport;
mod status;

use anyhow::Result;

use crate::context::{Context, Outcome};

/// The commands that stand in for Slurm's own, through a link of the same name.
pub const SLURM_COMMANDS: [&str; 2] = ["sacct", "sreport"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Load a bundled real capture into a scratch ledger, and show the main reports
    Demo(demo::Args),
    /// Read sacct dumps, slurmdbd's database, completion logs, site files, or another ledger
    Import(import::Args),
    /// List jobs and steps, with Slurm's own options and output
    Sacct(Box<sacct::Args>),
    /// Report usage and utilization, with Slurm's own options and output
    Sreport(sreport::Args),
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
    /// Show the ledger's clusters and imports
    Status(status::Args),
}

impl Command {
    pub fn run(&self, context: &mut Context) -> Result<Outcome> {
        match self {
            Self::Import(args) => return args.run(context),
            Self::Demo(args) => args.run(context),
            Self::Sacct(args) => args.run(context),
            Self::Sreport(args) => args.run(context),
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

    /// Whether it is safe to run again after failing part of the way.
    pub fn is_read_only(&self) -> bool {
        match self {
            Self::Findings(args) => !args.acknowledge,
            _ => !matches!(
                self,
                Self::Demo(_) | Self::Import(_) | Self::Correct(_) | Self::Replay(_)
            ),
        }
    }
}

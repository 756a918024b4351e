//! One module for each command.

mod access;
mod backup;
mod collect;
mod correct;
mod demo;
mod explain;
mod export;
mod feed;
mod findings;
mod import;
mod quarantine;
mod rate;
mod replay;
mod report;
mod sacct;
mod serve;
mod slurm;
mod sql;
mod sreport;
mod sshare;
mod statement;
mod status;
mod verify;

use anyhow::Result;
use clap::CommandFactory;
use sledger_daemon::Generate;
use sledger_daemon::config::Role;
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
    /// Set prices, or list them
    #[command(subcommand)]
    Rate(rate::Command),
    /// Show what each account owes for a month
    Statement(statement::Args),
    /// Record a month's statement as billed, so that nothing moves it
    Close(statement::close::Args),
    /// Write the views as Parquet, by cluster and month
    Export(export::Args),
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
    /// Check the journal and the store, or prove a period complete against slurmdbd
    Verify(verify::Args),
    /// Copy the journal, or what it has gained, into a folder; also beside a server
    Backup(backup::Args),
    /// List the messages from Kafka that could not be taken, retry them or give them up
    #[command(subcommand)]
    Quarantine(quarantine::Command),
    /// Make a token by which a server can know a caller
    Token(access::Token),
    /// Get a short-lived token from a server that knows you by its socket or by MUNGE
    Login,
    /// Show who the server takes you for, and your role
    Whoami(access::Whoami),
    /// Make shell completions or man pages
    #[command(subcommand)]
    Generate(Generate),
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
            Self::Rate(command) => command.run(context),
            Self::Statement(args) => args.run(context),
            Self::Close(args) => args.run(context),
            Self::Export(args) => args.run(context),
            Self::Findings(args) => args.run(context),
            Self::Explain(args) => args.run(context),
            Self::Correct(command) => command.run(context),
            Self::Replay(args) => args.run(context),
            Self::Status(args) => args.run(context),
            Self::Token(args) => args.run(context),
            Self::Login => access::log_in(context),
            Self::Whoami(args) => args.run(context),
            Self::Backup(args) => args.run(context),
            Self::Generate(what) => Ok(what.run(crate::Cli::command(), &mut context.out)?),
        }?;
        Ok(Outcome::Done)
    }

    /// Reads what only its caller may, before it goes to a server.
    pub fn prepare(&self, context: &mut Context) -> Result<()> {
        match self {
            Self::Sshare(args) => context.caller.listing = args.compare.fetch(context)?,
            Self::Sql(args) => context.caller.query = args.read_file()?,
            _ => {}
        }
        Ok(())
    }

    /// The least role that may run it. Only an operator's commands change the ledger.
    pub fn role(&self) -> Role {
        match self {
            Self::Sshare(args) if args.compare.records() => Role::Operator,
            Self::Sshare(args) if args.is_for_analysts() => Role::Analyst,
            Self::Sreport(args) if args.is_for_analysts() => Role::Analyst,
            Self::Sacct(_) | Self::Sreport(_) | Self::Sshare(_) | Self::Report(_) => Role::User,
            Self::Statement(_) | Self::Explain(_) | Self::Login | Self::Whoami(_) => Role::User,
            Self::Rate(rate::Command::List { .. }) => Role::User,
            Self::Status(args) if args.lag => Role::User,
            Self::Sql(_) | Self::Status(_) | Self::Feed(_) | Self::Export(_) => Role::Analyst,
            Self::Correct(correct::Command::List { .. }) => Role::Analyst,
            Self::Quarantine(quarantine::Command::List { .. }) => Role::Analyst,
            Self::Findings(args) if !args.acknowledge => Role::Analyst,
            _ => Role::Operator,
        }
    }

    /// Whether it runs in its caller's process even if the ledger has a server. These touch the
    /// caller's files or Slurm, which must not happen with the server's rights.
    pub fn runs_with_caller(&self) -> bool {
        match self {
            Self::Import(_) | Self::Collect(_) | Self::Token(_) | Self::Generate(_) => true,
            Self::Verify(args) => args.asks_slurm(),
            Self::Feed(args) => args.print_factors.is_none(),
            _ => self.needs_folder(),
        }
    }

    /// Whether it works on a ledger's own files, which `--server` does not reach.
    pub fn needs_folder(&self) -> bool {
        match self {
            Self::Demo(_) | Self::Serve(_) | Self::Export(_) | Self::Backup(_) => true,
            Self::Replay(args) => args.makes_a_ledger(),
            _ => false,
        }
    }
}

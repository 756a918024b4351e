//! The command line. Each module turns some commands into requests, and prints their answers.

mod access;
mod billing;
mod budget;
mod correct;
mod decision;
mod enforce;
mod feed;
mod findings;
mod forget;
mod import;
mod organisation;
mod quarantine;
mod rate;
mod report;
mod serve;
mod slurm;
mod sql;
mod status;
mod upkeep;
mod verify;

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use sledger_api::Result;
use sledger_api::requests::{Search, WhoAmI};
use sledger_service::local::export::ExportFormat;

use crate::options::Output;
use crate::shell::{Outcome, Shell};

/// An event-sourced accounting ledger for Slurm clusters.
///
/// Times are read and shown in TZ. Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some
/// records were rejected, 4 not allowed by the server.
#[derive(Parser)]
#[command(name = "sledger", version, max_term_width = 100)]
pub struct Cli {
    /// The ledger's folder [default: ~/.local/share/sledger]
    #[arg(
        long,
        global = true,
        env = "SLEDGER_DATA",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    pub data: Option<PathBuf>,

    /// Ask this server, at a URL or a socket's path. It knows you by SLEDGER_TOKEN, MUNGE or the socket
    #[arg(
        long,
        global = true,
        env = "SLEDGER_SERVER",
        value_name = "URL",
        help_heading = "Global options"
    )]
    pub server: Option<String>,

    /// Act as if it were this time
    #[arg(
        long,
        global = true,
        env = "SLEDGER_NOW",
        value_name = "TIME",
        help_heading = "Global options"
    )]
    pub now: Option<String>,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the main reports on a bundled real capture, or serve a synthetic year
    Demo(DemoArgs),
    /// Read sacct dumps, slurmdbd's database, completion logs, site files, or another ledger
    Import(import::Import),
    /// Fetch what is new from this host's Slurm; the first time, all its history
    Collect(import::Collect),
    /// Take events from Kafka or Slurm as they come, and answer commands meanwhile
    Serve(serve::Args),
    #[command(flatten)]
    Slurm(sledger_service::slurm::Command),
    /// Give the ledger's fair-share to the scheduler, as each pending job's SiteFactor
    Feed(feed::Args),
    /// Run a read-only query on the ledger's views
    Sql(sql::Args),
    /// Show a named report, or list them
    Report(report::Report),
    /// List runs with their usage and cost, or those behind a report's figures
    Jobs(report::Jobs),
    /// Find a job by any of its ids, or a user or an account by a part of its name
    Search {
        text: String,
        #[command(flatten)]
        output: Output,
    },
    /// Set or list the attributes of accounts, such as PI, department and charge code
    #[command(subcommand)]
    Account(organisation::Account),
    /// Set or list the attributes of users, such as full names
    #[command(subcommand)]
    User(organisation::User),
    /// Set or show the centre's name, address and currency
    #[command(subcommand, alias = "center")]
    Centre(organisation::Centre),
    /// Set prices, or list them
    #[command(subcommand)]
    Rate(rate::Rate),
    /// Charge or credit an account an amount of its own. Its invoice shows the reason
    Adjust(rate::Adjust),
    /// Show what each account owes for a month, a quarter or a year
    Statement(billing::Statement),
    /// Record a month's statement as billed, so that it never changes
    Close(billing::Close),
    /// Void the latest closing, which stays on record with its invoices' numbers
    Reopen(billing::Reopen),
    /// Write or list a month's invoices; drafts, if it is open
    Invoice(billing::Invoice),
    /// Grant hours or money, show what is left, and have Slurm enforce it
    #[command(subcommand)]
    Budget(budget::Command),
    /// Write the views as Parquet files or Delta tables, by cluster and month
    Export {
        /// A new folder, or an earlier export to bring up to date
        dir: PathBuf,
        /// parquet or delta [default: that of the earlier export, or else parquet]
        #[arg(long, value_parser = |text: &str| text.parse::<ExportFormat>().or(Err("expected parquet or delta")))]
        format: Option<ExportFormat>,
    },
    /// Show what is wrong in the data
    Findings(findings::Args),
    /// Show one job's events, repairs and charge
    Explain(report::Explain),
    /// Record a correction, list them, or undo one
    #[command(subcommand)]
    Correct(correct::Command),
    /// Erase a person, or the personal data of old records, and change no total
    Forget(forget::Args),
    /// Rebuild the store from the journal, and show what changed
    Replay(upkeep::Replay),
    /// Build this version's store beside an older server, which then needs only a restart
    Upgrade,
    /// Show the ledger's clusters, imports and streams
    Status(status::Args),
    /// Check the journal and the store, or prove a period complete against slurmdbd
    Verify(verify::Args),
    /// Copy the journal, or what it has gained, into a folder; also while a server is running
    Backup {
        /// A new folder, or an earlier backup to bring up to date
        dir: PathBuf,
    },
    /// List the messages from Kafka that could not be taken, retry them or give them up
    #[command(subcommand)]
    Quarantine(quarantine::Command),
    /// Make a token by which a server can know a caller
    Token(access::Token),
    /// Get a short-lived token from a server that knows you by its socket or by MUNGE
    Login,
    /// Show who the server takes you for, and your role
    Whoami(Output),
    /// Make shell completions, man pages, the command reference or the API's description
    #[command(subcommand)]
    Generate(Generate),
}

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Keep the demo's ledger in this new folder, to explore with --data, or to serve
    #[arg(long, value_name = "DIR")]
    pub into: Option<PathBuf>,

    /// Make up a year of a centre, with prices, budgets and closed months, in that folder
    #[arg(long, group = "synthetic", requires = "into")]
    pub year: bool,

    /// Make up such a year, and serve its portal
    #[arg(long, group = "synthetic")]
    pub serve: bool,

    /// How many jobs that year has
    #[arg(long, value_name = "N", default_value_t = 20_000, requires = "synthetic", value_parser = clap::value_parser!(u32).range(1000..=2_000_000))]
    pub jobs: u32,

    /// Where it is served [default: 127.0.0.1:9477]
    #[arg(long, value_name = "ADDR", requires = "serve")]
    pub listen: Option<SocketAddr>,
}

#[derive(clap::Subcommand)]
pub enum Generate {
    #[command(flatten)]
    Help(sledger_daemon::Generate),
    /// Print the HTTP API's OpenAPI document
    Openapi,
}

impl Command {
    pub fn run(&self, shell: &Shell) -> Result<Outcome> {
        match self {
            Self::Import(args) => return args.run(shell),
            Self::Collect(args) => return args.run(shell),
            Self::Demo(_) => unreachable!("the demo runs commands, and is not run by one"),
            Self::Serve(args) => args.run(shell),
            Self::Slurm(command) => slurm::run(command, shell),
            Self::Feed(args) => args.run(shell),
            Self::Sql(args) => args.run(shell),
            Self::Report(args) => args.run(shell),
            Self::Jobs(args) => args.run(shell),
            Self::Search { text, output } => {
                shell.list(&Search { text: text.clone() }, output.format)
            }
            Self::Rate(command) => command.run(shell),
            Self::Statement(args) => args.run(shell),
            Self::Close(args) => args.run(shell),
            Self::Reopen(args) => args.run(shell),
            Self::Invoice(args) => args.run(shell),
            Self::Budget(command) => command.run(shell),
            Self::Adjust(args) => args.run(shell),
            Self::Account(args) => args.run(shell),
            Self::User(args) => args.run(shell),
            Self::Centre(args) => args.run(shell),
            Self::Export { dir, format } => upkeep::export(dir, *format, shell),
            Self::Findings(args) => args.run(shell),
            Self::Explain(args) => args.run(shell),
            Self::Correct(command) => command.run(shell),
            Self::Forget(args) => args.run(shell),
            Self::Replay(args) => args.run(shell),
            Self::Upgrade => upkeep::upgrade(shell),
            Self::Status(args) => args.run(shell),
            Self::Verify(args) => args.run(shell),
            Self::Backup { dir } => upkeep::back_up(dir, shell),
            Self::Quarantine(command) => command.run(shell),
            Self::Token(args) => args.run(),
            Self::Login => access::log_in(shell),
            Self::Whoami(output) => shell.list(&WhoAmI, output.format),
            Self::Generate(Generate::Help(what)) => {
                Ok(what.run(Cli::command(), &mut std::io::stdout())?)
            }
            Self::Generate(Generate::Openapi) => {
                Ok(std::io::stdout().write_all(sledger_server::openapi_document().as_bytes())?)
            }
        }?;
        Ok(Outcome::Done)
    }

    /// Whether it works on a ledger's own files, which `--server` does not reach.
    pub fn needs_folder(&self) -> bool {
        match self {
            Self::Demo(_)
            | Self::Serve(_)
            | Self::Export { .. }
            | Self::Backup { .. }
            | Self::Upgrade => true,
            Self::Replay(args) => args.second_ledger().is_some(),
            _ => false,
        }
    }
}

//! sshare's options.

use std::path::PathBuf;

use anyhow::Result;
use sledger_api::Role;
use sledger_daemon::ConfigFile;
use sledger_fairshare::{Settings, WhatIf};
use sledger_query::Query;
use sledger_reports::grid::Grid;
use sledger_reports::sshare::Selection;
use sledger_slurm::digits;
use sledger_store::Cluster;
use sledger_tables::Format;

use super::what_if::WhatIfArgs;
use crate::slurm::context::Context;
use crate::slurm::options::{self, Layout};
use crate::{logins, shares};

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true, disable_help_flag = true)]
pub struct Args {
    /// Every user's rows; otherwise only the caller's
    #[arg(short = 'a', long, overrides_with = "users")]
    pub all: bool,
    /// Only these accounts
    #[arg(short = 'A', long, value_delimiter = ',')]
    pub accounts: Vec<String>,
    /// These users' rows
    #[arg(short = 'u', long, value_delimiter = ',', allow_negative_numbers = true)]
    pub users: Vec<String>,
    /// No rows for accounts
    #[arg(short = 'U', long = "Users")]
    pub only_users: bool,
    /// These clusters, or all
    #[arg(short = 'M', long, alias = "cluster", value_delimiter = ',')]
    pub clusters: Vec<String>,
    /// More columns
    #[arg(short = 'l', long)]
    pub long: bool,
    /// A column for each association's partition
    #[arg(short = 'm', long)]
    pub partition: bool,
    /// These columns, each with an optional %WIDTH
    #[arg(short = 'o', long, value_delimiter = ',')]
    pub format: Vec<String>,
    /// List the fields
    #[arg(short = 'e', long)]
    pub helpformat: bool,
    #[command(flatten)]
    pub layout: Layout,
    /// The same as -n
    #[arg(short = 'h')]
    pub headless: bool,
    /// Print JSON, in the layout of the cluster's release or in this one
    #[arg(long, value_name = "VERSION", require_equals = true, conflicts_with_all = ["compare", "history", "WhatIfArgs"])]
    pub json: Option<Option<String>>,
    /// Print the main columns with their types, as csv, json, parquet or arrow
    #[arg(long, value_name = "FORMAT", conflicts_with_all = ["compare", "history", "WhatIfArgs", "json", "format"])]
    pub table: Option<Format>,
    /// With --compare, list every job
    #[arg(short = 'v', long, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Go by Slurm's values, before repairs and corrections
    #[arg(long)]
    pub as_recorded: bool,
    /// Show each row over time, from this time until now
    #[arg(long, value_name = "TIME", conflicts_with = "compare")]
    pub history: Option<String>,
    /// The step of --history, as slurm.conf spells times [default: 1-0]
    #[arg(long, value_name = "LENGTH", requires = "history", value_parser = |text: &str| Settings::seconds(text).filter(|&s| s > 0).ok_or("expected minutes, or a time such as 6:00:00 or 7-0"))]
    pub every: Option<i64>,
    /// Print the cluster's version of Slurm, as Slurm does
    #[arg(short = 'V', long)]
    pub version: bool,
    /// Print help
    #[arg(long, alias = "usage", action = clap::ArgAction::Help)]
    help: (),
    #[command(flatten)]
    pub compare: CompareArgs,
    #[command(flatten)]
    pub what_if: WhatIfArgs,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Beside the controller")]
pub struct CompareArgs {
    /// Compare the ledger with this host's sshare (live), or with its saved output from --now
    #[arg(long, value_name = "FILE|live", conflicts_with_all = ["format", "long"])]
    pub compare: Option<PathBuf>,
    /// Do not record the controller's figures, which `sledger findings` goes by
    #[arg(long, requires = "compare")]
    pub dry_run: bool,
    #[command(flatten)]
    pub config: ConfigFile,
}

impl Args {
    pub fn role(&self) -> Role {
        let is_comparison = self.compare.compare.is_some();
        if is_comparison && !self.compare.dry_run {
            Role::Operator
        } else if is_comparison || self.what_if.over(&WhatIf::default()) != WhatIf::default() {
            // A user could work out from these what others have used.
            Role::Analyst
        } else {
            Role::User
        }
    }

    /// The rules as they really are.
    pub fn real_rules(&self) -> WhatIf {
        WhatIf { as_recorded: self.as_recorded, ..WhatIf::default() }
    }

    pub fn grid(&self) -> Grid {
        let mut grid = self.layout.grid("|");
        grid.has_header &= !self.headless;
        grid
    }

    /// With `spares_accounts`, naming users leaves out the accounts' own rows.
    pub fn selection(
        &self,
        query: Query<'_>,
        cluster: &Cluster,
        context: &Context<'_>,
        spares_accounts: bool,
    ) -> Result<Selection> {
        let name = |user: &String| {
            digits(user).map_or_else(|| user.clone(), |uid| logins::login(uid).to_string())
        };
        let users = match self.users.is_empty() {
            _ if self.all || self.users.iter().any(|user| user == "-1") => Vec::new(),
            true => vec![context.login()],
            false => options::items(&self.users).iter().map(name).collect(),
        };
        let only_users = self.only_users || spares_accounts && !self.users.is_empty();
        let viewer = shares::viewer(cluster, query, context.call)?;
        Ok(Selection { accounts: options::items(&self.accounts), users, only_users, viewer })
    }
}

//! `sledger account`, `user` and `centre`.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use sledger_api::requests::{AssignAttributes, ListAttributes, ListMembers, SetCentre, ShowCentre};
use sledger_api::{Error, Result};
use sledger_events::{Attribute, Owner};
use sledger_organisation::{Since, key};
use sledger_slurm::names::{AccountName, ClusterName, UserName};
use sledger_sources::attributes::{self, Defaults, Listed, xdmod};

use super::decision;
use crate::options::{NewNames, Output, SignatureArgs, read_sheet};
use crate::shell::Shell;

#[derive(clap::Subcommand)]
pub enum Account {
    /// Set attributes of an account, which those below it inherit
    Set(Set),
    /// Set attributes from a CSV file, or from Open XDMoD's files
    Import {
        /// It has the column account, a column for each key, and perhaps the column from. - is standard input
        #[arg(required_unless_present = "xdmod_groups")]
        file: Option<PathBuf>,
        /// XDMoD's hierarchy.csv
        #[arg(long, value_name = "FILE", requires = "xdmod_groups")]
        xdmod_hierarchy: Option<PathBuf>,
        /// XDMoD's group-to-hierarchy.csv, whose groups are taken for accounts
        #[arg(long, value_name = "FILE", conflicts_with = "file", requires_all = ["xdmod_hierarchy", "from"])]
        xdmod_groups: Option<PathBuf>,
        /// The keys for the levels of XDMoD's hierarchy, from the top down
        #[arg(
            long,
            value_name = "KEY,...",
            value_delimiter = ',',
            default_value = "unit,division,department"
        )]
        levels: Vec<String>,
        #[command(flatten)]
        bulk: Bulk,
    },
    /// List the attributes of accounts over time, with what they inherit
    List(List),
    /// List who belongs to, coordinates or is the PI of each account
    Members {
        /// Only these accounts
        #[arg(long, value_delimiter = ',')]
        account: Vec<AccountName>,
        /// Only these users
        #[arg(long, value_delimiter = ',')]
        user: Vec<UserName>,
        /// Only this cluster
        #[arg(long)]
        cluster: Option<ClusterName>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Subcommand)]
pub enum User {
    /// Set attributes of a user, such as a full name
    Set(Set),
    /// Set attributes from a CSV file, or from Open XDMoD's names
    Import {
        /// It has the column user, a column for each key, and perhaps the column from. - is standard input
        #[arg(required_unless_present = "xdmod_names")]
        file: Option<PathBuf>,
        /// XDMoD's names.csv
        #[arg(long, value_name = "FILE", conflicts_with = "file", requires = "from")]
        xdmod_names: Option<PathBuf>,
        #[command(flatten)]
        bulk: Bulk,
    },
    /// List the attributes of users over time
    List(List),
}

#[derive(clap::Subcommand)]
pub enum Centre {
    /// Set what invoices say of the centre, and its currency
    Set {
        /// The keys are name, address, contact, tax_id, payment, currency, invoice_prefix and banner. KEY= removes one
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = pair)]
        details: Vec<(String, String)>,
        #[command(flatten)]
        signature: SignatureArgs,
    },
    /// Show the centre's details
    Show(Output),
}

#[derive(clap::Args)]
pub struct Set {
    /// The account's name, or the user's login
    name: String,

    /// Such as pi=ada, department=Physics or code=G-1234. KEY= ends a value
    #[arg(required = true, value_name = "KEY=VALUE", value_parser = pair)]
    values: Vec<(String, String)>,

    /// From this day on, by each cluster's clocks, or from this time
    #[arg(long, value_name = "DATE")]
    from: String,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
pub struct Bulk {
    /// For rows that have no date: from this day on, by each cluster's clocks, or from this time
    #[arg(long, value_name = "DATE")]
    from: Option<String>,

    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
struct Scope {
    /// Only on this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    #[command(flatten)]
    names: NewNames,

    #[command(flatten)]
    signature: SignatureArgs,
}

#[derive(clap::Args)]
pub struct List {
    /// Only these
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// Only on this cluster
    #[arg(long)]
    cluster: Option<ClusterName>,

    #[command(flatten)]
    output: Output,
}

fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected KEY=VALUE. Put quotes around a value that has spaces")?;
    Ok((key::spelled(key), value.trim().into()))
}

fn since(text: &str, shell: &Shell) -> Result<Since> {
    Since::typed(text, shell.clock.zone()).map_err(|error| Error::invalid("--from", error))
}

impl Account {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self::Members { account, user, cluster, output } => {
                let request = ListMembers {
                    cluster: cluster.clone(),
                    accounts: account.clone(),
                    users: user.clone(),
                };
                shell.list(&request, output.format)
            }
            Self::Set(set) => set.run(Owner::Account, shell),
            Self::List(list) => list.run(Owner::Account, shell),
            Self::Import {
                xdmod_hierarchy: Some(hierarchy),
                xdmod_groups: Some(groups),
                levels,
                bulk,
                ..
            } => {
                let (from, levels) = (
                    bulk.needed_since(shell)?,
                    levels.iter().map(|it| key::spelled(it)).collect_vec(),
                );
                levels
                    .iter()
                    .try_for_each(|it| key::check(it))
                    .map_err(|error| Error::invalid("--levels", error))?;
                let hierarchy =
                    read_sheet(hierarchy, |bytes| xdmod::Hierarchy::read(bytes, levels.len()))?;
                let values =
                    read_sheet(groups, |bytes| hierarchy.read_groups(bytes, &levels, from))?;
                bulk.scope.assign(Owner::Account, values, Some(groups), shell)
            }
            Self::Import { file, bulk, .. } => bulk.import(Owner::Account, file.as_deref(), shell),
        }
    }
}

impl User {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self::Set(set) => set.run(Owner::User, shell),
            Self::List(list) => list.run(Owner::User, shell),
            Self::Import { xdmod_names: Some(names), bulk, .. } => {
                let from = bulk.needed_since(shell)?;
                let values = read_sheet(names, |bytes| xdmod::read_names(bytes, from))?;
                bulk.scope.assign(Owner::User, values, Some(names), shell)
            }
            Self::Import { file, bulk, .. } => bulk.import(Owner::User, file.as_deref(), shell),
        }
    }
}

impl Centre {
    pub fn run(&self, shell: &Shell) -> Result<()> {
        match self {
            Self::Show(output) => shell.list(&ShowCentre, output.format),
            Self::Set { details, signature } => decision::print(
                &shell.ask(&SetCentre { details: details.clone(), signature: signature.read() })?,
                shell,
            ),
        }
    }
}

impl Set {
    fn run(&self, of: Owner, shell: &Shell) -> Result<()> {
        if let Some(key) = self.values.iter().map(|(key, _)| key).duplicates().next() {
            return Err(Error::invalid(key, "it is given twice"));
        }
        let name = if of == Owner::Account {
            self.name.trim().to_lowercase()
        } else {
            self.name.trim().into()
        };
        let valid_from = since(&self.from, shell)?.to_string();
        let values = self.values.iter().cloned().map(|(key, value)| {
            let value = Some(value).filter(|it| !it.is_empty());
            (0, Attribute { name: name.clone(), key, value, valid_from: valid_from.clone() })
        });
        self.scope.assign(of, values.collect(), None, shell)
    }
}

impl Bulk {
    fn needed_since(&self, shell: &Shell) -> Result<Since> {
        since(self.from.as_deref().unwrap_or_default(), shell)
    }

    fn import(&self, of: Owner, file: Option<&Path>, shell: &Shell) -> Result<()> {
        let file = file.ok_or_else(|| Error::wrong_usage("name a file"))?;
        let since = self.from.as_deref().map(|text| since(text, shell)).transpose()?;
        let values = read_sheet(file, |bytes| {
            attributes::read(bytes, of, &Defaults { since, zone: shell.clock.zone() })
        })?;
        self.scope.assign(of, values, Some(file), shell)
    }
}

impl Scope {
    fn assign(
        &self,
        of: Owner,
        values: Vec<Listed>,
        file: Option<&Path>,
        shell: &Shell,
    ) -> Result<()> {
        let request = AssignAttributes {
            of,
            values,
            file: file.map(|path| path.display().to_string()),
            cluster: self.cluster.clone(),
            allows_new_names: self.names.new,
            signature: self.signature.read(),
        };
        decision::print(&shell.ask(&request)?, shell)
    }
}

impl List {
    fn run(&self, of: Owner, shell: &Shell) -> Result<()> {
        shell.list(
            &ListAttributes { of, names: self.names.clone(), cluster: self.cluster.clone() },
            self.output.format,
        )
    }
}
